/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the driver's C tests: two ports of one process, on shm. Preload the driver. */
#ifndef RV_TEST_NET_ROVE_PORTS_H
#define RV_TEST_NET_ROVE_PORTS_H

#include <rte_ethdev.h>

#include "support/runner.h"
#include "support/system.h"

#define LISTENER 0
#define CLIENT 1
#define FRAME_LEN 64
#define LONGEST_WAIT_NS 60e9
#define WAIT_UNTIL(condition)                                          \
	for (double until = now_ns() + LONGEST_WAIT_NS; !(condition);) \
	assert_true(now_ns() < until)

extern struct rte_mempool *pool;

/* Starts the EAL. The arguments follow the client's `peer=`. */
void ports_create(const char *client_arguments);
/* RSS sends every frame to the receive queue `target`. */
void configure(uint16_t port, uint16_t queues, bool interrupts, uint16_t target);
/* A teardown, which fails if an mbuf has not come back. */
int ports_stop(void **state);

bool is_up(uint16_t port);
uint64_t xstat(uint16_t port, const char *name);
/* An IPv4 frame that carries a number. */
struct rte_mbuf *make_frame(uint32_t number);
uint32_t number_of(const void *frame);

#endif
