/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The responder's READ, atomic and FLUSH resources: executes these requests and replays duplicates.
 */

#include <stdatomic.h>

#include "transport/rc/requester.h"
#include "transport/rc/reread.h"
#include "transport/rc/responder.h"

/*
 * The memory that a request names, and the access right that it needs on both the QP and the key.
 */
static struct rv_range
target_of(const struct rv_packet *packet)
{
	const uint8_t *at = packet->extension + (packet->opcode == RV_FLUSH ? RV_FETH_LEN : 0);
	const struct rv_reth *reth = (const void *)at;
	struct rv_range range = {be64toh(reth->va), be32toh(reth->length), be32toh(reth->rkey), 0};

	switch (packet->opcode) {
	case RV_READ_REQUEST:
		range.access = ROVE_ACCESS_REMOTE_READ;
		break;
	case RV_ATOMIC_WRITE:
		range.access = ROVE_ACCESS_REMOTE_WRITE;
		break;
	case RV_FLUSH:
		range.access = ROVE_ACCESS_FLUSH_GLOBAL;
		break;
	default:
		range.access = ROVE_ACCESS_REMOTE_ATOMIC;
		range.length = RV_ATOMIC_LEN;
	}
	return range;
}

static __rte_cold bool
refuse_access(struct rv_rc *rc)
{
	return rv_rc_refuse(
		rc, RV_NAK_REMOTE_ACCESS,
		rv_qp_note_refusal(
			&rc->qp,
			"the peer's READ, atomic or FLUSH names memory that its rkey does not grant, or that is not mapped"));
}

/* An empty READ names no memory, so its key is not looked up. */
static bool
may_read(const struct rv_rc *rc, struct rv_range range)
{
	return range.length == 0 || rv_access_allowed(rc->qp.pd, &rc->qp.windows, range);
}

static void
set_range(struct rv_reply *reply, struct rv_range range)
{
	reply->va = range.addr;
	reply->length = range.length;
	reply->rkey = range.key;
}

static bool
prepare_read(struct rv_rc *rc, struct rv_range range, struct rv_reply *reply)
{
	if (unlikely(range.length > RV_MAX_MESSAGE))
		return rv_rc_refuse(rc, RV_NAK_INVALID_REQUEST, "the peer's READ is over 2 GiB");
	if (unlikely(!may_read(rc, range)))
		return refuse_access(rc);
	if (unlikely(rc->resp.head == 0))
		rv_rc_try_digests(rc);
	reply->packets = rv_rc_packets(rc, range.length);
	reply->total_length = range.length;
	set_range(reply, range);
	return true;
}

static bool
execute_atomic(struct rv_rc *rc, const struct rv_packet *packet, struct rv_range range,
	       struct rv_reply *reply)
{
	const struct rv_atomic_eth *eth = (const void *)packet->extension;
	struct rv_atomic atomic = {.operation = RV_ATOMIC_STORE};
	bool stores = packet->opcode == RV_ATOMIC_WRITE;

	if (unlikely(range.addr % RV_ATOMIC_LEN != 0 || range.length != RV_ATOMIC_LEN ||
		     (stores && packet->payload_len != RV_ATOMIC_LEN)))
		return rv_rc_refuse(rc, RV_NAK_INVALID_REQUEST,
				    "the peer's atomic is not of 8 aligned bytes");
	if (stores) {
		atomic.operand = rv_load64(packet->payload);
	} else {
		atomic.operation = packet->opcode == RV_FETCH_ADD ? RV_ATOMIC_ADD : RV_ATOMIC_SWAP;
		atomic.operand = be64toh(eth->swap_add);
		atomic.compare = be64toh(eth->compare);
	}
	if (unlikely(!rv_atomic(rc->qp.pd, &rc->qp.windows, range, &atomic)))
		return refuse_access(rc);
	reply->va = atomic.original;
	return true;
}

/* Earlier WRITEs were stores of this thread, so a fence makes them visible to all. */
static bool
execute_flush(struct rv_rc *rc, const struct rv_packet *packet, struct rv_range range)
{
	uint32_t feth = be32toh(rv_load32(packet->extension));
	uint32_t placement = feth & RV_FETH_PLACEMENT,
		 level = feth >> RV_FETH_LEVEL_SHIFT & RV_FETH_LEVEL;

	if (placement == 0 || level > ROVE_FLUSH_MR)
		return rv_rc_refuse(rc, RV_NAK_INVALID_REQUEST,
				    "the peer's FLUSH has a reserved type or level");
	if (level == ROVE_FLUSH_MR)
		range.length = 0;
	if (placement != ROVE_FLUSH_GLOBAL)
		return rv_rc_refuse(rc, RV_NAK_REMOTE_ACCESS,
				    "the peer's FLUSH asks for persistence, which no rkey grants");
	if (!rv_access_allowed(rc->qp.pd, &rc->qp.windows, range))
		return refuse_access(rc);
	atomic_thread_fence(memory_order_seq_cst);
	return true;
}

/* A requester within max_dest_rd_atomic has already received the reply whose slot is reused. */
static bool
check_room(struct rv_rc *rc)
{
	const struct rv_responder *resp = &rc->resp;
	const struct rv_reply *oldest =
		resp->depth > 0 ? rv_rc_reply_at(resp, resp->head - resp->depth) : NULL;

	if (unlikely(oldest == NULL || (oldest->owed && !oldest->given)))
		return rv_rc_refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"the peer has more READs and atomics outstanding than the QP's max_dest_rd_atomic");
	return true;
}

static bool
execute(struct rv_rc *rc, const struct rv_packet *packet, struct rv_reply *reply)
{
	struct rv_range range = target_of(packet);

	if (unlikely(!(rc->qp.access & range.access)))
		return rv_rc_refuse(
			rc, RV_NAK_INVALID_REQUEST,
			"the peer sent a READ, atomic or FLUSH, which the QP's access flags do not allow");
	if (packet->opcode == RV_READ_REQUEST)
		return prepare_read(rc, range, reply);
	if (packet->opcode == RV_FLUSH)
		return execute_flush(rc, packet, range);
	return execute_atomic(rc, packet, range, reply);
}

void
rv_rc_execute_rd_atomic(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	struct rv_reply reply = {
		.first_psn = resp->expected,
		.packets = 1,
		.msn = resp->msn + 1,
		.opcode = packet->opcode,
		.owed = true,
		.psn = resp->expected,
		.srqn = packet->flags & RV_OP_XRC ? packet->srqn : 0,
	};

	if (!check_room(rc) || !execute(rc, packet, &reply))
		return;
	*rv_rc_reply_at(resp, resp->head++) = reply;
	if (unlikely(resp->head - resp->owed > resp->depth))
		resp->owed = resp->head - resp->depth;
	resp->expected += reply.packets;
	resp->msn++;
	/* The reply acknowledges all earlier requests. */
	if (resp->syndrome == RV_ACK)
		resp->syndrome = 0;
}

/* A duplicate READ may ask for any tail of the original range, and reads the memory again. */
static bool
set_retry_range(struct rv_rc *rc, const struct rv_packet *packet, struct rv_reply *reply,
		uint32_t skipped)
{
	struct rv_range range = target_of(packet);

	if (rv_rc_packets(rc, range.length) > reply->packets - skipped)
		return false;
	set_range(reply, range);
	return true;
}

void
rv_rc_replay_rd_atomic(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_responder *resp = &rc->resp;
	uint32_t psn = resp->expected - rv_psn_distance(packet->psn, resp->expected);

	for (uint32_t age = 1; age <= resp->depth; age++) {
		struct rv_reply *reply = rv_rc_reply_at(resp, resp->head - age);
		uint32_t skipped = psn - reply->first_psn;

		if (skipped >= reply->packets || reply->opcode != packet->opcode)
			continue;
		if (packet->opcode == RV_READ_REQUEST &&
		    !set_retry_range(rc, packet, reply, skipped))
			return;
		if (packet->opcode == RV_READ_REQUEST &&
		    (rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY)) {
			reply->repeated = RTE_MAX(reply->repeated, reply->psn - reply->first_psn);
			rv_rc_keep_digests(rc);
		}
		reply->psn = psn;
		reply->owed = true;
		reply->begun = false;
		if (resp->head - resp->owed < age)
			resp->owed = resp->head - age;
		return;
	}
}
