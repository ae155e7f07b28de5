/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two ports that are cabled together. They are modelled adapters, or those that on-hardware names.
 * Each test opens them anew, and fails if it leaves an mbuf or an adapter's object behind.
 */

#ifndef TEST_MLX5DV_FIXTURE_H
#define TEST_MLX5DV_FIXTURE_H

#include <rte_ethdev.h>
#include <rte_pmd_mlx5dv.h>

#include "support/frame.h"
#include "support/runner.h"

/* The ports, and the adapters behind the first two. The third shares the sender's. */
enum {
	SENDER,
	RECEIVER,
	NEIGHBOUR
};

#define MAX_BURST 512
#define assert_ok(call) assert_int_equal(call, 0)

struct setup {
	const char *devargs;
	uint16_t queues;
	uint16_t descriptors;
	uint16_t mtu;
	uint64_t rx_offloads;
	uint64_t tx_offloads;
	uint64_t rss_types;
	struct rte_mempool *rx_pool;
	bool interrupts;
	bool deferred;
	bool stopped;
};

extern struct rte_mempool *pool;
/* An address that no port has. */
extern struct rte_ether_addr stranger;

int probe(uint16_t port, const char *devargs);
/* Returns the first error. */
int configure(uint16_t port, struct setup setup);
void open_ports(struct setup setup);
/* Stops a port, and returns as configure() does. */
int reconfigure(uint16_t port, struct setup setup);
void close_ports(void);
#define OPEN(...) open_ports((struct setup){__VA_ARGS__})

/* On hardware, these skip the test. */
void model_set(int adapter, const char *name, uint64_t value);
uint64_t model_get(int adapter, const char *name);
bool on_model(void);
/* Checks what only the model can tell, and lets the test go on without it. */
#define assert_model(adapter, name, value) \
	assert_true(!on_model() || model_is(adapter, name, value))
bool model_is(int adapter, const char *name, uint64_t value);

/*
 * Call before opening an adapter that the test will remove. libmlx5 keeps the memory of each DevX
 * object that it then fails to destroy, so LeakSanitizer has to look away until the test ends.
 */
void expect_removal(void);

/* Returns once the adapters have done all that they can. */
void settle(void);
/* For loops that wait for another thread: sleeps a little, and fails the test after a minute. */
void keep_waiting(void);

/* A "segment" of 0 fills each mbuf. */
struct rte_mbuf *to_mbuf(const struct frame *frame, uint16_t segment);
void send_mbufs(struct rte_mbuf **mbufs, unsigned int count);
void send_mbuf(struct rte_mbuf *m);
void send_on(uint16_t port, uint16_t queue, struct rte_mbuf *m);
void send_frame(const struct frame *frame);
void assert_mbuf_holds(const struct rte_mbuf *m, const struct frame *frame);
/* Asks the queue for "burst" mbufs, and has to get "count". */
void receive(uint16_t queue, struct rte_mbuf **mbufs, unsigned int burst, unsigned int count);
/* The next mbuf on the queue, which has to hold this frame. It lasts until the next call. */
const struct rte_mbuf *expect_on(uint16_t queue, const struct frame *frame);
void expect_nothing(void);
/* Sends a frame, and expects it unchanged on queue 0. */
const struct rte_mbuf *pass(const struct frame *frame);
/* Sends one frame, and expects another. */
const struct rte_mbuf *pass_as(const struct frame *sent, uint16_t queue,
			       const struct frame *expected);
/* Like pass(), for mbufs that the caller has made, in one burst. */
void pass_mbufs(struct rte_mbuf **mbufs, struct frame **expected, unsigned int count);
/* The same for a frame that is sent in mbufs of "segment" bytes. */
void pass_chain(const struct frame *frame, uint16_t segment);
void assert_not_taken(const struct frame *frame);
/* Sends bursts of changing size with lengths from "shortest" to "longest", and compares them. */
void pass_many(unsigned int count, uint32_t shortest, uint32_t longest);
/* Waits until the sender holds no mbuf. Returns how many packets that freed. */
int finish_sending(void);

struct rte_eth_stats stats_of(uint16_t port);
uint64_t xstat(uint16_t port, const char *name);
/* Fails unless the text has been logged since the last call. */
void assert_logged(const char *text);

int fixture_teardown(void **state);
#define TEST(name) TEST_WITH(name, NULL, fixture_teardown)
/* A program may define this as true. */
extern bool fixture_hugepages;

#endif
