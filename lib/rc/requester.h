/* SPDX-License-Identifier: BSD-3-Clause */
/* What the requester's transmit side and its completer share. */
#ifndef RV_RC_REQUESTER_H
#define RV_RC_REQUESTER_H

#include "rc/rc.h"

/* The PSNs that a message of `length` bytes takes. */
static inline uint32_t
rv_rc_packets(const struct rv_rc *rc, uint32_t length)
{
	return ((length - (length > 0)) >> rc->mtu_shift) + 1;
}

/* Sends the next packet of the cursor's WQE. */
bool rv_rc_send_any(struct rv_rc *rc, const struct rv_send_wqe *wqe);

/* Completes the oldest send with an error, and fails the QP. */
__rte_cold void rv_rc_fail_send(struct rv_rc *rc, enum rove_wc_status status, const char *reason);
/* Completes the oldest send, which has succeeded. Returns false if that has failed the QP. */
static __rte_always_inline bool
rv_rc_complete(struct rv_rc *rc)
{
	if (likely(rv_qp_complete_send(&rc->qp, ROVE_WC_SUCCESS)))
		return true;
	rv_rc_halt(rc);
	rv_qp_fail_overrun(&rc->qp);
	return false;
}

#endif
