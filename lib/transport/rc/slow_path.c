/* SPDX-License-Identifier: BSD-3-Clause */
/* RC slow path: deferred work, control packets, and the worker's pools of slow-path state. */

#include "transport/rc/slow_path.h"
#include "transport/rc/discovery.h"
#include "transport/rc/pace.h"
#include "transport/rc/read_depth.h"
#include "transport/rc/recovery.h"
#include "transport/rc/reread.h"
#include "transport/rc/responder.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"
#include "transport/rc/xrc_relay.h"

/* Twice RV_RC_SPAN, because one reorder buffer may take only half of the pool. */
#define POOL_PACKETS (2 * RV_RC_SPAN)
#define POOL_RECOVERING_QPS 4096

static const struct {
	size_t size;
	uint32_t capacity;
} pool_sizes[RV_POOL_COUNT] = {
	[RV_POOL_PACKETS] = {sizeof(struct rv_reorder_entry), POOL_PACKETS},
	[RV_POOL_COPIES] = {sizeof(struct rv_packet_copy), POOL_PACKETS},
	[RV_POOL_REORDER_BUFFERS] = {sizeof(struct rv_reorder_buffer), POOL_RECOVERING_QPS},
	[RV_POOL_RECOVERIES] = {sizeof(struct rv_recovery), POOL_RECOVERING_QPS},
	[RV_POOL_DIGESTS] = {sizeof(struct rv_digests), POOL_RECOVERING_QPS},
	[RV_POOL_THROTTLES] = {sizeof(struct rv_throttle), 1u << RV_SLOT_SHIFT},
};

int
rv_rc_map_pools(struct rv_qp *qp, uint32_t modes)
{
	struct rv_rc_shared *shared = rv_rc_shared(qp->ctx);
	int ret = 0;

	if (shared == NULL) {
		shared = rv_alloc(qp->pd->heap, sizeof(*shared), "a worker's connections");
		if (shared == NULL)
			return -ENOMEM;
		STAILQ_INIT(&shared->keepalive_answers);
		qp->ctx->transport_state[ROVE_QPT_RC] = shared;
	}
	for (unsigned int i = 0; i < RV_POOL_COUNT && ret == 0; i++) {
		bool paces = i == RV_POOL_THROTTLES;

		if (paces ? !(modes & ROVE_QP_NO_CONGESTION_CONTROL) :
			    modes & ROVE_QP_SELECTIVE_RECOVERY)
			ret = rv_pool_map(&shared->pools[i], pool_sizes[i].size,
					  pool_sizes[i].capacity,
					  paces ? "congestion control" : "selective recovery");
	}
	return ret;
}

void
rv_rc_free_shared(void *shared)
{
	for (unsigned int i = 0; i < RV_POOL_COUNT; i++)
		rv_pool_unmap(&((struct rv_rc_shared *)shared)->pools[i]);
	rv_free(shared);
}

void
rv_rc_clean_up(struct rv_rc *rc)
{
	rv_rc_drop_reorder_buffer(rc);
	rv_rc_drop_recovery(rc);
	rv_rc_drop_digests(rc);
	rv_rc_drop_throttle(rc);
	rv_rc_drop_keepalive_answer(rc);
	if (rc->qp.type == ROVE_QPT_XRC_RECV)
		rv_relay_stop(rv_xrc_of(rc));
	rc->resp.deferred = 0;
	rc->wake = RV_NEVER;
}

bool
rv_rc_send_control(struct rv_rc *rc, uint8_t opcode, uint32_t psn, uint32_t word,
		   const uint8_t *payload, uint32_t len)
{
	return rv_rc_send_control_on(rc, &rc->qp.path, opcode, psn, word, payload, len);
}

bool
rv_rc_send_control_on(struct rv_rc *rc, const struct rv_path *path, uint8_t opcode, uint32_t psn,
		      uint32_t word, const uint8_t *payload, uint32_t len)
{
	struct rv_head head = {
		.opcode = opcode,
		.qpn = rc->qp.dest_qpn,
		.psn = psn & RV_PSN_MASK,
		.extension_len = rv_opcodes[opcode].extension_len,
		.payload_len = len,
	};
	uint8_t *frame = rv_ctx_reserve(rc->qp.ctx, path, &head);
	struct rv_staging staging = {0};

	if (frame == NULL)
		return false;
	if (opcode == RV_CNP)
		head.qpn |= RV_BTH_BECN;
	rv_put32(staging.extension, word);
	rv_build(frame, path, &head, &staging, payload);
	return true;
}

bool
rv_rc_send_duplicate(struct rv_rc *rc, uint8_t flags, uint64_t va, uint32_t rkey)
{
	struct rv_head head = {
		.opcode = rc->qp.service | RV_WRITE_ONLY,
		.flags = flags,
		.qpn = rc->qp.dest_qpn,
		.psn = ((rc->req.unacked - 1) & RV_PSN_MASK) | RV_BTH_ACK_REQ,
		.extension_len = rv_opcodes[rc->qp.service | RV_WRITE_ONLY].extension_len,
	};
	uint8_t *frame = rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head);
	struct rv_staging staging = {0};

	if (frame == NULL)
		return false;
	/* In XRC it names no SRQ, which a duplicate does not need. */
	rv_put_reth(staging.extension + head.extension_len - sizeof(struct rv_reth), va, rkey, 0);
	rv_build(frame, &rc->qp.path, &head, &staging, NULL);
	rc->qp.ctx->counters[RV_PROBES]++;
	return true;
}

void
rv_rc_take_control(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (packet->opcode == RV_CNP)
		rv_rc_take_cnp(rc);
	else if (packet->opcode >= RV_ADDRESSES)
		rv_spray_take_control(rc, packet);
	else if (!rv_rc_confirm_selective(rc))
		rc->qp.ctx->counters[RV_DROP_NOT_AGREED]++;
	else if (packet->opcode == RV_SACK)
		rv_rc_take_sack(rc, packet);
	else if (packet->opcode == RV_PROBE)
		rv_rc_take_probe(rc, packet);
	else if (packet->opcode == RV_READ_RETRY)
		rv_rc_take_read_retry(rc, packet);
	else
		rv_rc_take_depth(rc, packet);
}

static bool
send_cnp(struct rv_rc *rc)
{
	if (!rv_rc_send_control(rc, RV_CNP, 0, 0, NULL, 0))
		return false;
	rc->qp.ctx->counters[RV_TX_CNPS]++;
	return true;
}

/* The probe's SACK says nothing of packets on other paths, which it may have overtaken. */
static bool
send_probe(struct rv_rc *rc)
{
	if (rc->slow.spray == NULL || rc->req.next == rc->req.unacked)
		return rv_rc_send_probe(rc);
	if (rv_rc_may_probe_paths(rc))
		rv_spray_note_silence(rc);
	/* The probe is dropped if the link has no room, since this port may be the one that failed.
	 */
	if (rc->qp.path.resolved && rv_rc_send_probe(rc))
		rc->slow.probed = rv_spray_horizon(rc, rc->slow.probed);
	return true;
}

/* A QP whose window has collapsed may send no probes between its timeouts. */
static bool
send_keepalive(struct rv_rc *rc)
{
	if (rc->slow.spray == NULL || !rv_rc_is_stalled(rc))
		return rv_rc_send_keepalive(rc);
	/* The keepalive goes first, since a queue that fills drops the end of a burst. */
	if (rc->qp.path.resolved)
		rv_rc_send_keepalive(rc);
	if (rv_rc_may_probe_paths(rc))
		rv_spray_note_silence(rc);
	return true;
}

static bool
run_one(struct rv_rc *rc, enum rv_deferred_work work, unsigned int budget)
{
	switch (work) {
	case RV_DEFER_CNP:
		return send_cnp(rc);
	case RV_DEFER_REORDER:
		return rv_rc_drain_reorder_buffer(rc);
	case RV_DEFER_RETRANSMIT:
		return rv_rc_retransmit(rc, budget);
	case RV_DEFER_PROBE:
		return send_probe(rc);
	case RV_DEFER_KEEPALIVE:
		return send_keepalive(rc);
	case RV_DEFER_OFFER:
		return rv_rc_send_offer(rc);
	case RV_DEFER_RELAY:
		return rc->qp.type == ROVE_QPT_RC ? rv_spray_run_deferred(rc) :
						    rv_relay_run(rv_xrc_of(rc), budget);
	default:
		return true;
	}
}

void
rv_rc_run_deferred(struct rv_rc *rc, unsigned int budget)
{
	for (enum rv_deferred_work work = 1; work <= RV_DEFER_CLEANUP; work <<= 1)
		if (rc->qp.state == ROVE_QPS_ERR)
			rv_rc_clean_up(rc);
		else if ((rc->resp.deferred & work) && run_one(rc, work, budget))
			rc->resp.deferred &= ~work;
}

const struct rv_send_wqe *
rv_rc_seek(const struct rv_rc *rc, struct rv_sq_position *position, uint32_t psn)
{
	if (rv_psn_before(psn, position->psn) || (int32_t)(position->index - rc->qp.sq.tail) < 0)
		*position = rv_rc_oldest_position(rc);
	for (;; position->index++) {
		const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, position->index);
		uint32_t packets = rv_rc_packets(rc, wqe->length);

		if (psn - position->psn < packets)
			return wqe;
		position->psn += packets;
	}
}

/* The requester is rewound for this one packet, so that the same code builds it. */
bool
rv_rc_resend_one(struct rv_rc *rc, struct rv_sq_position position, uint32_t psn)
{
	uint64_t *retransmits = &rc->qp.ctx->counters[RV_RETRANSMITS], before = *retransmits;
	struct rv_requester *req = &rc->req, saved = *req;
	bool dealt_with;

	req->next = psn;
	req->cursor = position.index;
	req->cursor_psn = position.psn;
	req->holds = req->awaited = req->ack_mask = 0;
	/* A WQE whose lkey is no longer valid fails later, when it is the oldest. */
	dealt_with = rv_rc_send_charged(rc) || req->holds == RV_HOLD_PROGRESS;
	saved.holds |= req->holds & RV_HOLD_FAILED;
	*req = saved;
	*retransmits = before;
	return dealt_with;
}
