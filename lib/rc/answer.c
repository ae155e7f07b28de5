/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's transmit side: ACKs and NAKs. */

#include "rc/rc.h"

void
rv_rc_send_answer(struct rv_rc *rc)
{
	struct rv_responder *resp = &rc->resp;
	struct rv_turn *turn = rc->qp.turn;
	/* An ACK names the last packet executed, and a NAK the first that was not. */
	uint32_t psn = resp->expected - (resp->answer == RV_ACK);
	struct rv_head head;
	uint8_t *frame;

	rv_head_init(&head, RV_ACKNOWLEDGE, rc->dest_qpn, psn & RV_PSN_MASK, 0);
	rv_head_add_last(&head, htobe32((uint32_t)resp->answer << 24 | (resp->msn & RV_MSN_MASK)));
	frame = rv_turn_reserve(turn, rc->dest_qpn, rv_frame_len(&rc->path, &head));
	if (unlikely(frame == NULL))
		return;
	rv_build(frame, &rc->path, &head, &(struct rv_piece){0}, 1);

	if (unlikely(resp->answer == RV_NAK_SEQUENCE))
		turn->counters[RV_TX_SEQUENCE_NAKS]++;
	if (unlikely((resp->answer & RV_SYNDROME_KIND) == RV_RNR_NAK))
		turn->counters[RV_TX_RNR_NAKS]++;
	resp->answer = 0;
}
