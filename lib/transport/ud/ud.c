/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and receives datagrams. */

#include "transport/ud/ud.h"

#include "diag/error.h"
#include "mem/payload.h"
#include "queue/segment.h"

const char rv_ud_too_long[] = "a datagram is longer than the device's path MTU";

/* A request's Q_Key with this bit stands for the QP's own. */
#define OWN_QKEY 0x80000000u
#define NEIGHBOUR_POLL_NS 50000

static int
post_one(struct rv_ud *ud, const struct rove_send_wr *wr)
{
	const struct rove_ah *ah = wr->ud.ah;
	struct rv_send_wqe *wqe = rv_wq_at(&ud->qp.sq, ud->qp.sq.head);
	int ret;

	if (unlikely(wr->opcode != ROVE_WR_SEND && wr->opcode != ROVE_WR_SEND_WITH_IMM))
		return rv_fail(EINVAL, "a UD QP can only send, with or without immediate data");
	if (unlikely(ah == NULL || wr->ud.remote_qpn > RV_QPN_MASK))
		return rv_fail(EINVAL,
			       "a datagram needs an address handle and a QP number of 24 bits");
	ret = rv_wq_post_send(&ud->qp.sq, wr, rv_qp_send_flags(&ud->qp));
	if (unlikely(ret < 0))
		return ret;
	wqe->ud.ah = ah->pd == ud->qp.pd ? ah->key : ~ah->key;
	wqe->ud.qpn = ah->multicast ? ROVE_MULTICAST_QPN : wr->ud.remote_qpn;
	wqe->ud.qkey = wr->ud.remote_qkey;
	return 0;
}

int
rv_ud_post(struct rv_ud *ud, const struct rove_send_wr *wr, unsigned int count)
{
	unsigned int posted = 0;
	int ret = 0;

	while (posted < count && (ret = post_one(ud, &wr[posted])) == 0)
		posted++;
	return posted > 0 ? (int)posted : ret;
}

static __rte_cold bool
await_neighbour(struct rv_qp *qp, const struct rove_ah *ah)
{
	if (qp->ctx->now < ah->give_up) {
		qp->deadline = qp->ctx->now + rv_ticks(qp->ctx, NEIGHBOUR_POLL_NS);
		return false;
	}
	qp->ctx->counters[RV_DROP_UNRESOLVED]++;
	return rv_qp_finish_send(qp);
}

/* After a fault the request is tried again, on the slow path. */
static bool
build(uint8_t *frame, const struct rv_ud *ud, const struct rv_send_wqe *wqe,
      const struct rove_ah *ah, const struct rv_head *head, const uint8_t *payload)
{
	struct rv_staging staging;
	uint8_t *next =
		rv_put32(staging.extension, wqe->ud.qkey & OWN_QKEY ? ud->qkey : wqe->ud.qkey);

	next = rv_put32(next, ud->qp.num);
	if (head->opcode == RV_UD_SEND_ONLY_IMM)
		rv_store32(next, wqe->imm_data);
	if (likely(rv_payload_build(frame, &ah->path, head, &staging, payload)))
		return true;
	rv_wqe_note_fault(ud->qp.pd, wqe, 0);
	return false;
}

static bool
transmit(struct rv_ud *ud, const struct rv_send_wqe *wqe, const struct rove_ah *ah,
	 const uint8_t *payload)
{
	uint8_t opcode = wqe->opcode == ROVE_WR_SEND ? RV_UD_SEND_ONLY : RV_UD_SEND_ONLY_IMM,
		*frame;
	struct rv_ctx *ctx = ud->qp.ctx;
	struct rv_head head = {
		.opcode = opcode,
		.flags = wqe->flags & ROVE_SEND_SOLICITED ? RV_BTH_SOLICITED : 0,
		.qpn = wqe->ud.qpn,
		.psn = ud->psn & RV_PSN_MASK,
		.extension_len = rv_opcodes[opcode].extension_len,
		.payload_len = wqe->length,
	};

	frame = rv_ctx_reserve(ctx, &ah->path, &head);
	if (unlikely(frame == NULL || !build(frame, ud, wqe, ah, &head, payload)))
		return false;
	ud->psn++;
	if (ah->copy_to_self) {
		frame = ctx->loopback->reserve(ctx->loopback, head.qpn,
					       rv_frame_len(&ah->path, &head));
		if (frame != NULL)
			build(frame, ud, wqe, ah, &head, payload);
		else
			ctx->counters[RV_DROP_RX_OVERFLOW]++;
	}
	return true;
}

static bool
send_datagram(struct rv_ud *ud)
{
	struct rv_qp *qp = &ud->qp;
	const struct rv_send_wqe *wqe = rv_qp_oldest_send(qp);
	const struct rove_ah *ah = qp->ctx->handles.objects[wqe->ud.ah % RV_MAX_AH];
	const uint8_t *payload;

	if (unlikely(ah == NULL || ah->key != wqe->ud.ah))
		return rv_qp_refuse_send(
			qp, ROVE_WC_LOC_QP_OP_ERR,
			"a datagram's address handle was destroyed, or is of another protection domain or worker");
	if (unlikely(wqe->length > ah->mtu)) {
		ud->refused_len = wqe->length;
		ud->refused_mtu = ah->mtu;
		return rv_qp_refuse_send(qp, ROVE_WC_LOC_LEN_ERR, rv_ud_too_long);
	}
	payload = rv_segment_payload(qp, wqe, 0, wqe->length);
	if (unlikely(payload == NULL))
		return rv_qp_refuse_send(qp, ROVE_WC_LOC_PROT_ERR, rv_qp_note_bad_send(qp));
	if (unlikely(!ah->path.resolved))
		return await_neighbour(qp, ah);
	return transmit(ud, wqe, ah, payload) && rv_qp_finish_send(qp);
}

void
rv_ud_send_requests(struct rv_ud *ud, unsigned int budget)
{
	while (send_datagram(ud) && rv_ud_has_requests(ud) && --budget > 0)
		;
}

static void
make_grh(uint8_t grh[ROVE_GRH_SIZE], const struct rv_packet *packet)
{
	size_t len = packet->ipv6 ? ROVE_GRH_SIZE : sizeof(struct rte_ipv4_hdr);

	memset(grh, 0, ROVE_GRH_SIZE);
	memcpy(grh + ROVE_GRH_SIZE - len, packet->ip, len);
}

static bool
place(const struct rv_qp *qp, const uint8_t *grh, const struct rv_packet *packet)
{
	const struct rove_sge *list = rv_qp_oldest_recv(qp)->sge;

	return rv_scatter(qp->recv_pd, list, 0, grh, ROVE_GRH_SIZE) &&
	       rv_scatter(qp->recv_pd, list, ROVE_GRH_SIZE, packet->payload, packet->payload_len);
}

enum rv_counter
rv_ud_take_datagram(struct rv_ud *ud, const struct rv_packet *packet)
{
	uint32_t length = ROVE_GRH_SIZE + packet->payload_len;
	struct rv_qp *qp = &ud->qp;
	uint8_t grh[ROVE_GRH_SIZE];
	struct rove_wc *wc;

	if (unlikely(qp->state < ROVE_QPS_RTR || qp->state == ROVE_QPS_ERR))
		return RV_DROP_QP_STATE;
	if (unlikely(be32toh(rv_load32(packet->extension)) != ud->qkey))
		return RV_DROP_WRONG_QKEY;
	if (unlikely(!rv_qp_has_receive(qp)))
		return RV_DROP_NO_RECEIVE;
	/* Anyone can send a datagram that is too long, so that costs a receive and not the QP. */
	if (unlikely(length > rv_qp_oldest_recv(qp)->length)) {
		rv_qp_fail_recv(qp, ROVE_WC_LOC_LEN_ERR);
		return RV_RX_PACKETS;
	}
	make_grh(grh, packet);
	if (qp->mbuf_pool != NULL) {
		if (unlikely(rv_qp_add_payload(qp, packet, packet->qpn != ROVE_MULTICAST_QPN) < 0))
			return RV_DROP_NO_RECEIVE;
	} else if (unlikely(!place(qp, grh, packet))) {
		rv_qp_fail_recv(qp, ROVE_WC_LOC_PROT_ERR);
		rv_qp_fail(qp, rv_qp_note_bad_recv(qp));
		return RV_RX_PACKETS;
	}
	wc = rv_qp_complete_recv(qp, ROVE_WC_RECV, length, packet->solicited);
	if (unlikely(wc == NULL)) {
		rv_qp_fail_overrun(qp);
		return RV_RX_PACKETS;
	}
	wc->src_qp = rv_ud_source_qpn(packet);
	wc->ip_version = packet->ipv6 ? 6 : 4;
	wc->flags = ROVE_WC_GRH;
	if (packet->flags & RV_OP_IMM) {
		wc->flags |= ROVE_WC_WITH_IMM;
		wc->imm_data = rv_packet_immediate(packet);
	}
	/* Last, since it may overwrite the packet's own headers. */
	if (qp->mbuf_pool != NULL) {
		rv_qp_set_grh(qp, grh);
		wc->mbuf = rv_qp_take_message(qp);
	}
	return RV_RX_PACKETS;
}

static void
reset(struct rv_qp *qp)
{
	struct rv_ud *ud = container_of(qp, struct rv_ud, qp);

	rv_qp_reset(qp);
	ud->qkey = ud->psn = 0;
}

/* A datagram is never half sent, so in SQD there is nothing to wait for. */
static void
modify(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_ud *ud = container_of(qp, struct rv_ud, qp);

	if (mask & ROVE_QP_QKEY)
		ud->qkey = attr->qkey;
	if (mask & ROVE_QP_SQ_PSN)
		ud->psn = attr->sq_psn;
	qp->sq_end = attr->state == ROVE_QPS_RTS ? qp->sq.head : qp->sq.tail;
}

static void
query(const struct rv_qp *qp, struct rove_qp_attr *attr)
{
	const struct rv_ud *ud = container_of(qp, const struct rv_ud, qp);

	attr->qkey = ud->qkey;
	attr->sq_psn = ud->psn & RV_PSN_MASK;
}

static bool
expire(struct rv_qp *qp, bool peer_paused __rte_unused)
{
	qp->deadline = RV_NEVER;
	return false;
}

const struct rv_transport rv_ud_transport = {
	.name = "UD",
	.transitions =
		{
			RV_TRANSITION(RESET, INIT, ROVE_QP_QKEY, 0),
			RV_TRANSITION(INIT, INIT, 0, ROVE_QP_QKEY),
			RV_TRANSITION(INIT, RTR, 0, ROVE_QP_QKEY),
			RV_TRANSITION(RTR, RTS, ROVE_QP_SQ_PSN, ROVE_QP_QKEY),
			RV_TRANSITION(RTS, RTS, 0, ROVE_QP_QKEY),
			RV_TRANSITION(RTS, SQD, 0, ROVE_QP_EN_SQD_ASYNC_NOTIFY),
			RV_TRANSITION(SQD, RTS, 0, ROVE_QP_QKEY),
			RV_TRANSITION(SQD, SQD, 0, ROVE_QP_QKEY),
			RV_TRANSITION(SQE, RTS, 0, ROVE_QP_QKEY),
		},
	.reset = reset,
	.modify = modify,
	.query = query,
	.expire = expire,
};
