/* SPDX-License-Identifier: BSD-3-Clause */
/* RC slow path: deferred work, control packets, and the state that a worker's QPs share. */
#ifndef RV_TRANSPORT_RC_SLOW_PATH_H
#define RV_TRANSPORT_RC_SLOW_PATH_H

#include "mem/pool.h"
#include "transport/rc/rc.h"

/* The pools of the state that a QP has only during loss or congestion. */
enum rv_pool_kind {
	RV_POOL_PACKETS,
	RV_POOL_COPIES,
	RV_POOL_REORDER_BUFFERS,
	RV_POOL_RECOVERIES,
	RV_POOL_DIGESTS,
	RV_POOL_THROTTLES,
	RV_POOL_COUNT,
};

struct rv_rc_shared {
	struct rv_pool pools[RV_POOL_COUNT];
	/* The QPs whose ACK of a keepalive waits for the link. */
	STAILQ_HEAD(, rv_rc) keepalive_answers;
	uint64_t congested_until; /* a keepalive has lately met a full queue */
};

/* NULL until one of the worker's QPs is connected. */
static inline struct rv_rc_shared *
rv_rc_shared(const struct rv_ctx *ctx)
{
	return ctx->transport_state[ROVE_QPT_RC];
}

static inline bool
rv_rc_is_congested(const struct rv_ctx *ctx)
{
	return rv_rc_shared(ctx) != NULL && ctx->now < rv_rc_shared(ctx)->congested_until;
}

static inline struct rv_pool *
rv_rc_pool(const struct rv_ctx *ctx, enum rv_pool_kind kind)
{
	return &rv_rc_shared(ctx)->pools[kind];
}

/* Schedules the QP's deferred work for `time` at the latest, unless the QP has failed. */
static inline void
rv_rc_wake_at(struct rv_rc *rc, uint64_t time)
{
	if (rc->qp.state == ROVE_QPS_ERR)
		return;
	rc->wake = RTE_MIN(rc->wake, time);
	rc->qp.deadline = RTE_MIN(rc->qp.deadline, time);
}

/* Maps the pools that a QP in these modes needs. They stay until the worker closes. */
int rv_rc_map_pools(struct rv_qp *qp, uint32_t modes);
void rv_rc_free_shared(void *shared);

/* A step of deferred work that returns false runs again in the next poll iteration. */
void rv_rc_run_deferred(struct rv_rc *rc, unsigned int budget);
void rv_rc_take_control(struct rv_rc *rc, const struct rv_packet *packet);
bool rv_rc_send_control(struct rv_rc *rc, uint8_t opcode, uint32_t psn, uint32_t word,
			const uint8_t *payload, uint32_t len);
/* The same on another path than the QP's current one. */
bool rv_rc_send_control_on(struct rv_rc *rc, const struct rv_path *path, uint8_t opcode,
			   uint32_t psn, uint32_t word, const uint8_t *payload, uint32_t len);
/* Sends an empty WRITE with an acknowledged PSN, which any responder answers and none executes. */
bool rv_rc_send_duplicate(struct rv_rc *rc, uint8_t flags, uint64_t va, uint32_t rkey);
/* Returns the QP's slow-path state to the pools, and cancels its deferred work. */
void rv_rc_clean_up(struct rv_rc *rc);

#endif
