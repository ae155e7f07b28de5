/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ends the connections of a Rove peer that has died without disconnecting.
 *
 * Each worker draws an instance number, and announces it in its handshakes. The IDs that lead to
 * one instance share one record, so the cost grows with the peers and not with the connections.
 * doc/peers.md gives the rules and the wire format.
 */
#ifndef RV_WORKER_CM_LIVENESS_H
#define RV_WORKER_CM_LIVENESS_H

#include "cm/message.h"
#include "worker/remote.h"

/* The Q_Key of liveness probes. Its top bit keeps it from ordinary datagrams. */
#define RV_LIVENESS_QKEY 0x80524f56u
#define RV_LIVENESS_LEN 16

struct rove_cm_id;
struct rv_manager;
struct rv_peer;

/* Peers that all wait equally long, and so become due in order. */
struct rv_peer_queue {
	TAILQ_HEAD(, rv_peer) peers;
	struct rv_timer timer;
	uint64_t delay;
	struct rv_manager *manager;
};

struct rv_liveness {
	uint32_t instance; /* 0 until it is announced */
	bool incomplete;   /* a peer has no record, for lack of memory */
	struct rv_peer_queue answering, silent;
};

void rv_liveness_init(struct rv_manager *manager);
/* All IDs must have been freed. */

/* Puts our instance number into a new ID's messages. */
void rv_liveness_announce(struct rove_cm_id *id);
/* Whether the ID's peer has announced an instance number, and so will notice our own death. */
bool rv_liveness_is_mutual(const struct rove_cm_id *id);
/* Starts or stops watching the ID's peer, as its state requires. */
void rv_liveness_follow(struct rove_cm_id *id);
void rv_liveness_forget(struct rove_cm_id *id);

/* A probe is for QP 1, but its QP number may name a slot, so that it wakes no other process. */
static inline bool
rv_liveness_is_probe(const struct rv_packet *packet)
{
	return rv_load32(packet->extension) == RTE_BE32(RV_LIVENESS_QKEY) &&
	       packet->qpn % (1u << RV_SLOT_SHIFT) == RV_MAD_QPN;
}

/* Takes a probe, and returns its counter. `gids` and `back` are those of an answer. */
enum rv_counter rv_liveness_input(struct rv_manager *manager, const struct rv_packet *packet,
				  const struct rv_gid_trailer *gids, const struct rv_path *back);

#endif
