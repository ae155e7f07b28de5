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
	bool takes_receive;
	struct rove_sge local[MAX_PIECES], remote[MAX_PIECES];
	uint32_t length;
	struct rove_wc send_wc, recv_wc; /* the members that the model can know */
};

struct script {
	struct arena local, remote;
	unsigned int count;
	struct operation operations[MAX_OPERATIONS];
};

/* The arenas' `real` memory must be registered between these two calls. */
void script_create(struct script *script, uint32_t mtu);
void script_write(struct script *script, uint32_t mtu);
void script_destroy(struct script *script);

/* Each fails the seed if the real memory differs from the model's. */
void script_check_pieces(const struct arena *arena, const struct rove_sge *pieces,
			 unsigned int count);
void script_check_all(const struct script *script);
/* Overwrites what a completed request has sent, as a program may. */
void script_reuse(struct script *script, const struct operation *operation);

#endif
