/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs of middle packets, which have a full payload, no extension header and no AckReq. */
#ifndef RV_TRANSPORT_RC_TX_MIDDLE_H
#define RV_TRANSPORT_RC_TX_MIDDLE_H

#include "queue/qp.h"

/* A shorter run would not repay its set-up. */
#define RV_RC_MIN_MIDDLES 3

struct rv_middles {
	const uint8_t *payload; /* of all of them, end to end */
	uint32_t psn, count;
	uint8_t opcode;
	struct rv_rc *digester; /* the QP, if it keeps digests of these; else NULL */
};

/* Lowers `count` to the number that it has sent. Returns false if a page fault was the reason. */
bool rv_rc_send_middles(const struct rv_qp *qp, struct rv_middles *run);

#endif
