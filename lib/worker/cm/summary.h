/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies of what telemetry shows of each listener and connection. An ID may be freed at any time,
 * but a pool's memory stays, so another thread can read these without a lock.
 */
#ifndef RV_WORKER_CM_SUMMARY_H
#define RV_WORKER_CM_SUMMARY_H

#include <netinet/in.h>

#include "mem/pool.h"

struct rove_cm_id;

struct rv_cm_summary {
	void *pool_link; /* while it is unused */
	struct in6_addr address, peer;
	uint32_t qpn, peer_qpn, backlog;
	uint16_t port, peer_port, port_space;
	uint8_t state; /* enum rv_cm_state; RV_CM_IDLE while it is unused */
	uint8_t passive;
};

/* Brings the ID's summary up to date. Without memory for one, the ID is not shown. */
void rv_summary_follow(struct rove_cm_id *id);
void rv_summary_forget(struct rove_cm_id *id);

/* For any thread. Returns NULL beyond the last summary that has ever been used. */
const struct rv_cm_summary *rv_summary_at(const struct rv_pool *summaries, uint32_t index);

#endif
