/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a summary of each ID that listens, connects or is connected. */

#include "worker/cm/manager.h"

void
rv_summary_forget(struct rove_cm_id *id)
{
	if (id->summary == NULL)
		return;
	id->summary->state = RV_CM_IDLE;
	rv_pool_give(&rv_manager_of(id)->worker->cm_summaries, id->summary);
	id->summary = NULL;
}

void
rv_summary_follow(struct rove_cm_id *id)
{
	struct rv_pool *pool = &rv_manager_of(id)->worker->cm_summaries;
	const struct rv_cm_id *base = &id->base;

	if (base->state == RV_CM_IDLE || base->state >= RV_CM_TIME_WAIT) {
		rv_summary_forget(id);
		return;
	}
	if (id->summary == NULL &&
	    rv_pool_map(pool, sizeof(*id->summary), RV_CM_MAX_IDS, "the list of connections") == 0)
		id->summary = rv_pool_take(pool);
	if (id->summary == NULL)
		return;
	*id->summary = (struct rv_cm_summary){
		.address = base->ours.source,
		.peer = base->ours.destination,
		.qpn = base->own_qpn,
		.peer_qpn = base->peer_qpn,
		.backlog = base->backlog,
		.port = base->ours.source_port,
		.peer_port = base->peer_port,
		.port_space = base->port_space,
		.state = base->state,
		.passive = base->passive,
	};
}

const struct rv_cm_summary *
rv_summary_at(const struct rv_pool *summaries, uint32_t index)
{
	const uint8_t *memory;

	if (index >= __atomic_load_n(&summaries->fresh, __ATOMIC_ACQUIRE))
		return NULL;
	memory = __atomic_load_n(&summaries->memory, __ATOMIC_RELAXED);
	if (memory == NULL)
		return NULL;
	return (const void *)(memory +
			      index * RTE_CACHE_LINE_ROUNDUP(sizeof(struct rv_cm_summary)));
}
