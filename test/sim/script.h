/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reference model. It makes up the operations of one direction of a connection, and works
 * out what they do by executing them in order, at once, on a copy of the memory.
 */
#ifndef RV_TEST_SIM_SCRIPT_H
#define RV_TEST_SIM_SCRIPT_H

#include <stdbool.h>

#include <rove.h>

#define MAX_OPERATIONS 40
#define MAX_PIECES 4
#define MAX_INLINE 96
#define MAX_PLACES 3
/* One-sided operations all target the start of the remote arena, so that their order matters. */
#define TARGET_SIZE(script) ((script)->remote.size / 2)

/* A host's memory for one flow, beside what the model says that it will hold in the end. */
struct arena {
	uint8_t *real, *model;
	size_t size, used;
	uint64_t iova;
	uint32_t key;
};

struct operation {
	struct rove_send_wr send;
	struct rove_recv_wr recv;
	bool takes_receive, reads_clock;
	unsigned int place;
	struct rove_sge local[MAX_PIECES], remote[MAX_PIECES];
	uint32_t length;
	struct rove_wc send_wc, recv_wc; /* the members that the model can know */
};

struct script {
	struct arena local, remote;
	/* XRC reaches the remote arena through several SRQs, each with its own key. RC has one
	 * place. */
	unsigned int place_count;
	uint32_t srq_numbers[MAX_PLACES], remote_keys[MAX_PLACES];
	/* A type 2 window over the targets, which the peer binds first, and one of our own. */
	uint32_t window_key, own_window_key, own_region_key;
	bool window_valid, own_window_bound;
	/* The span of the READs that a later store could overtake, but for a fence. */
	uint64_t read_from, read_to;
	bool only_reads;     /* all of the clock, and some long enough to be sprayed */
	uint64_t clock_read; /* by the latest READ of the clock that has completed */
	unsigned int count;
	struct operation operations[MAX_OPERATIONS];
};

/* The arenas' `real` memory must be registered between these two calls. */
void script_create(struct script *script, uint32_t mtu, bool only_reads);
void script_write(struct script *script, uint32_t mtu);
void script_destroy(struct script *script);

/* Each fails the seed if the real memory differs from the model's. */
void script_check_pieces(const struct arena *arena, const struct rove_sge *pieces,
			 unsigned int count);
void script_check_all(const struct script *script);
/* Increments the clock, a counter that the responder's program keeps just beyond the targets. */
void script_tick(struct script *script);
/* Records what a READ of the clock got. Returns false if an earlier READ got a later time. */
bool script_take_clock(struct script *script, const struct operation *operation);
/* Overwrites what a completed request has sent, as a program may. */
void script_reuse(struct script *script, const struct operation *operation);

#endif
