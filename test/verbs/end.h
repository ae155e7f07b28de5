/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of an RC connection, made with nothing but libibverbs. */
#ifndef RV_TEST_VERBS_END_H
#define RV_TEST_VERBS_END_H

#include <stdbool.h>
#include <sys/types.h>

#include <infiniband/verbs.h>

#include "support/system.h"
#include "support/unit.h"

#define DEPTH 64
#define MAX_INLINE 64
#define REGION (1 << 18)
/* No test measures time. This only ends one that hangs. */
#define TIMEOUT_S 60

/* What a peer needs to know. */
struct end_info {
	uint32_t qpn, rkey;
	uint64_t addr;
};

struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *cq_ex;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *bytes;
	struct end_info peer;
};

/* The ends of a test with PAIR_TEST(), which are connected to each other. */
extern struct end near, far;

int pair_open(void **state);
int pair_close(void **state);
#define PAIR_TEST(name) TEST_WITH(name, pair_open, pair_close)

struct ibv_context *open_rove0(void);
/* Its QP is in RESET. */
void end_open(struct end *end);
void end_close(struct end *end);
struct end_info end_describe(const struct end *end);
/* Every connection starts from the same PSN. */
void end_connect(struct end *end, struct end_info peer);
void end_move(struct end *end, enum ibv_qp_state state);

/* Both use the start of the region, at either end, and return as the call does. */
int end_receive(struct end *end, uint64_t id);
int end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, unsigned int flags);
/* Waits for one completion, and checks its status. */
struct ibv_wc end_await(struct end *end, enum ibv_wc_status status);

/* Runs a function in a child, where a failed assertion aborts. */
pid_t child_start(void (*function)(void));
/* The same, with an end of the child's own on the device `spec`, and connected to `end`. */
pid_t child_connect(struct end *end, const char *spec, void (*function)(struct end *own));
void child_finish(pid_t child);

#endif
