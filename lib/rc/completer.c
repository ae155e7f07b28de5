/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's receive side: completes what is acknowledged, and goes back for the rest. */

#include "rc/rc.h"

void
rv_rc_fail_send(struct rv_rc *rc, enum rove_wc_status status, const char *reason)
{
	rv_qp_complete_send(&rc->qp, status);
	rv_qp_fail(&rc->qp, reason);
}

/* The oldest unacknowledged packet always belongs to the oldest WQE. */
static void
go_back(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;

	req->next = req->unacked;
	req->cursor = rc->qp.sq.tail;
	req->cursor_psn = req->oldest_psn;
	req->stalled = false;
}

/* Takes `count` more packets as acknowledged. Returns false if that has failed the QP. */
static inline bool
acknowledge(struct rv_rc *rc, uint32_t count)
{
	struct rv_requester *req = &rc->req;
	bool overtaken = count > req->next - req->unacked;

	if (count == 0)
		return true;
	req->unacked += count;
	while (!rv_wq_empty(&rc->qp.sq)) {
		const struct rv_send_wqe *wqe = rv_wq_at(&rc->qp.sq, rc->qp.sq.tail);
		uint32_t packets = rv_rc_packets(rc, wqe->length);

		if (req->unacked - req->oldest_psn < packets)
			break;
		req->oldest_psn += packets;
		if (unlikely(!rv_qp_complete_send(&rc->qp, ROVE_WC_SUCCESS))) {
			rv_qp_fail(&rc->qp, RV_OVERRUN);
			return false;
		}
	}
	/* What was about to be sent again had arrived after all. */
	if (unlikely(overtaken))
		go_back(rc);

	req->retries_left = req->retry_cnt;
	req->rnr_retries_left = req->rnr_retry;
	req->rnr_wait = req->resent = req->stalled = false;
	rv_rc_restart_timer(rc);
	return true;
}

static void
retry(struct rv_rc *rc)
{
	struct rv_requester *req = &rc->req;

	if (req->retries_left == 0) {
		req->gave_up = true;
		rv_rc_fail_send(rc, ROVE_WC_RETRY_EXC_ERR, "retry exceeded");
		return;
	}
	req->retries_left--;
	req->resent = true;
	go_back(rc);
	rv_rc_restart_timer(rc);
}

static void
wait_for_receiver(struct rv_rc *rc, uint8_t timer_code)
{
	struct rv_requester *req = &rc->req;
	struct rv_turn *turn = rc->qp.turn;

	if (req->rnr_retries_left == 0) {
		rv_rc_fail_send(
			rc, ROVE_WC_RNR_RETRY_EXC_ERR,
			"RNR retry exceeded: the peer has no receive posted; post them sooner, or raise rnr_retry");
		return;
	}
	if (req->rnr_retry != RV_RNR_RETRY_FOREVER)
		req->rnr_retries_left--;
	/* The peer is there, so earlier silences no longer count. */
	req->retries_left = req->retry_cnt;
	req->resent = false;
	req->rnr_wait = true;
	req->deadline = turn->now + rv_ticks(turn, UINT64_C(1000) * rv_rnr_delay_us(timer_code));
	go_back(rc);
}

/* The NAK is for `unacked`. */
static __rte_cold void
take_nak(struct rv_rc *rc, uint8_t syndrome)
{
	uint64_t *counters = rc->qp.turn->counters;

	if ((syndrome & RV_SYNDROME_KIND) == RV_RNR_NAK) {
		counters[RV_RX_RNR_NAKS]++;
		if (!rc->req.rnr_wait)
			wait_for_receiver(rc, syndrome & RV_SYNDROME_VALUE);
		return;
	}
	switch (syndrome) {
	case RV_NAK_SEQUENCE:
		counters[RV_RX_SEQUENCE_NAKS]++;
		/*
		 * One loss earns one immediate resend. Soft-RoCE follows an RNR NAK with this one,
		 * which must not cut the delay short.
		 */
		if (!rc->req.resent && !rc->req.rnr_wait)
			retry(rc);
		break;
	case RV_NAK_INVALID_REQUEST:
		rv_rc_fail_send(
			rc, ROVE_WC_REM_INV_REQ_ERR,
			"the peer found a request invalid: check that the path MTUs are equal, its receives large enough, and the operation allowed on its QP");
		break;
	case RV_NAK_REMOTE_ACCESS:
		rv_rc_fail_send(
			rc, ROVE_WC_REM_ACCESS_ERR,
			"the peer refused access: check the rkey, the address, the length and the region's rights");
		break;
	case RV_NAK_REMOTE_OPERATION:
		rv_rc_fail_send(rc, ROVE_WC_REM_OP_ERR,
				"the peer could not execute a request: see its QP's error");
		break;
	default:
		rv_rc_fail_send(rc, ROVE_WC_BAD_RESP_ERR, "the peer sent a reserved NAK code");
	}
}

void
rv_rc_response(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_requester *req = &rc->req;
	uint32_t before = rv_psn_distance(req->unacked, packet->psn);
	uint8_t syndrome;

	if (unlikely(before >= req->unsent - req->unacked)) {
		rc->qp.turn->counters[RV_DROP_STALE_RESPONSE]++;
		return;
	}
	if (unlikely(packet->opcode != RV_ACKNOWLEDGE)) {
		if (acknowledge(rc, before))
			rv_rc_fail_send(rc, ROVE_WC_BAD_RESP_ERR,
					"the peer's response does not fit the request");
		return;
	}
	/* An ACK covers its own PSN, and a NAK all those before its own. */
	syndrome = packet->extension[0];
	if (likely((syndrome & RV_SYNDROME_KIND) == RV_KIND_ACK))
		acknowledge(rc, before + 1);
	else if (acknowledge(rc, before))
		take_nak(rc, syndrome);
}

void
rv_rc_expire(struct rv_rc *rc)
{
	if (rc->req.rnr_wait || rv_wq_empty(&rc->qp.sq)) {
		rc->req.rnr_wait = false;
		rv_rc_restart_timer(rc);
	} else {
		rc->qp.turn->counters[RV_TIMEOUTS]++;
		retry(rc);
	}
}
