/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the channel tests: an echo service on guest A, and its clients on guest B. */
#ifndef RV_TEST_EMBED_ENDS_H
#define RV_TEST_EMBED_ENDS_H

#include "pair.h"

#define SERVICE_PORT 7471
#define LONGEST (2u << 20)
#define MAX_ENDS 2100

/* One end of a channel. A client sends numbered messages, and checks each echo. */
struct end {
	struct rove_channel *channel;
	bool deaf;	 /* it reads nothing */
	uint32_t length; /* of each message; 0 for a mixture */
	uint64_t to_send, sent, received;
	unsigned int events[ROVE_CHANNEL_CLOSED + 1];
	struct rove_channel_event last; /* other than READY */
};

struct side {
	struct rove_channel_group *group;
	struct end ends[MAX_ENDS]; /* the service's are in the order of their arrival */
	unsigned int count;
};

extern struct side service, clients;
/* While it is set, all frames are lost. */
extern bool cut;

int ends_setup(void **state);
/* Fails if an mbuf has not come back to its pool. */
int ends_teardown(void **state);
#define ENDS_TEST(name) TEST_WITH(name, ends_setup, ends_teardown)

/* Each opens its guest, with `options` in its spec, and a group that uses the guest's pool. */
void start_service(const char *options, struct rove_channel_group_attr attr);
void start_clients(const char *options, struct rove_channel_group_attr attr);
#define START_SERVICE(options, ...) \
	start_service(options, (struct rove_channel_group_attr){__VA_ARGS__})
#define START_CLIENTS(options, ...) \
	start_clients(options, (struct rove_channel_group_attr){__VA_ARGS__})
#define START_BOTH(options, ...) \
	(START_SERVICE(options, __VA_ARGS__), START_CLIENTS(options, __VA_ARGS__))
/* Ends a side and its guest without a word to the other. */
void kill_side(struct side *side);

const struct sockaddr *service_address(void);
struct end *add_client(uint32_t length, uint64_t to_send);
/* Sends and receives what the client can, as after an event. */
void run_client(struct end *end);
void run_service(struct end *end);
struct rove_channel_info info_of(const struct end *end);
/* Whether each client that reads has had all its echoes. */
bool all_echoed(void);

/* Polls both guests and their groups once. */
void step(void);
#define STEP_UNTIL(condition)                                      \
	for (uint64_t until = timeout_tsc(); !(condition); step()) \
	assert_true(rte_rdtsc() < until)

#endif
