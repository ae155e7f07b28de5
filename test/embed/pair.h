/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture: two guests, each with a pool of its own, and the test as the cable between them. */
#ifndef RV_TEST_EMBED_PAIR_H
#define RV_TEST_EMBED_PAIR_H

#include <stdbool.h>

#include <rte_mbuf.h>

#include "support/objects.h"
#include "support/system.h"
#include "support/unit.h"

#define MAX_WORKERS 4
#define POOL_SIZE 4095
#define MEMORY_SIZE (1 << 20)
#define DEPTH 256
#define PATH_MTU 1024
#define QKEY 0x11223344
#define ALL_ACCESS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)

/* Host 0 has 198.18.0.1 and 2001:db8::1, and host 1 has .2 and ::2. */
struct host {
	struct rte_mempool *pool;
	struct rove_device *device;
	unsigned int worker_count;
	struct rove_device *workers[MAX_WORKERS];
	struct rove_cq *cqs[MAX_WORKERS];
	struct rove_pd *pd;
	struct rove_mr *mr;
	uint32_t key;
	int port;	   /* whose queues feed its workers, or -1 */
	bool mute;	   /* its frames are not collected */
	uint64_t returned; /* frames that it has given back as not its own */
	uint8_t memory[MEMORY_SIZE];
};

extern struct host hosts[2];
#define A (&hosts[0])
#define B (&hosts[1])
extern uint8_t pattern[MEMORY_SIZE];

struct options {
	const char *spec; /* after the addresses */
	uint32_t flags;
	uint32_t workers;
};

/* Starts the EAL and makes the pools, once. */
int pair_setup(void **state);
/* Fails if an mbuf has not come back to its pool. */
int pair_teardown(void **state);
#define PAIR_TEST(name) TEST_WITH(name, pair_setup, pair_teardown)

#define OPEN(host, ...) open_host(host, (struct options){__VA_ARGS__})
#define OPEN_BOTH(...) (OPEN(A, __VA_ARGS__), OPEN(B, __VA_ARGS__))
void open_host(struct host *host, struct options options);
/* Opens a device that is not a guest. */
int open_own(struct host *host, const char *spec, uint32_t workers);
/* Gives the host's `device` its domain, region and completion queues. */
void furnish(struct host *host, uint32_t workers);
void close_host(struct host *host);
uint64_t counter(const struct host *host, const char *name);

/* The caller may set members of `attr`. close_host() destroys the QP, if create_qp() made it. */
struct rove_qp *create_loose_qp(struct host *host, unsigned int worker,
				struct rove_qp_init_attr attr);
struct rove_qp *create_qp(struct host *host, unsigned int worker, struct rove_qp_init_attr attr);
#define CREATE_QP(host, worker, ...) \
	create_qp(host, worker, (struct rove_qp_init_attr){__VA_ARGS__})
struct rove_av av_to(const struct host *host, uint32_t gid_index);
/* Moves an RC QP to RTS. It returns the first error, for threads that cmocka does not run. */
int connect_qp(struct rove_qp *qp, struct rove_av av, uint32_t peer_qpn);
void connect_qps(struct host *one, struct rove_qp *ours, struct host *other, struct rove_qp *theirs,
		 uint32_t gid_index);
void start_ud(struct rove_qp *qp);

/* Polls each worker once, and gives its frames to worker 0 of the other host. */
void pump(void);
/* Pumps until a completion comes. */
struct rove_wc await(struct host *host, unsigned int worker);
#define await_ok(host, worker) assert_int_equal(await(host, worker).status, ROVE_WC_SUCCESS)
#define PUMP_UNTIL(condition)                                      \
	for (uint64_t until = timeout_tsc(); !(condition); pump()) \
	assert_true(rte_rdtsc() < until)
uint64_t timeout_tsc(void);

#define SGE(host, offset, length) \
	(&(struct rove_sge){(uintptr_t)(host)->memory + (offset), length, (host)->key})
#define TRY_SEND(qp, ...) rove_post_send(qp, &(struct rove_send_wr){__VA_ARGS__}, 1)
#define POST_SEND(qp, ...) assert_ok(TRY_SEND(qp, __VA_ARGS__))
#define POST_RECV(qp, sge) \
	assert_ok(rove_post_recv(qp, &(struct rove_recv_wr){.sg_list = (sge), .num_sge = 1}, 1))
/* Sends the pattern from one host's memory to the other's, and checks it there. */
void exchange(struct host *from, unsigned int sender, struct host *to, unsigned int receiver,
	      uint32_t gid_index, uint32_t length);
/* From each worker to each, in both families. */
void exchange_among_all(struct host *from, struct host *to);

/* Takes every free mbuf out of a pool, and gives them back. */
void drain_pool(struct rte_mempool *pool);
void refill_pool(void);

#endif
