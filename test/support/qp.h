/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes QPs through their states with the public API. */
#ifndef RV_TEST_SUPPORT_QP_H
#define RV_TEST_SUPPORT_QP_H

#include <rove.h>

/* The attributes that a QP takes on its way from RESET to `state`, at the last step. */
static inline uint32_t
qp_mask(uint32_t type, uint32_t state)
{
	static const uint32_t rc[ROVE_QPS_ERR + 1] = {
		[ROVE_QPS_INIT] = ROVE_QP_ACCESS_FLAGS,
		[ROVE_QPS_RTR] = ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN | ROVE_QP_RQ_PSN |
				 ROVE_QP_MIN_RNR_TIMER | ROVE_QP_MAX_DEST_RD_ATOMIC,
		[ROVE_QPS_RTS] = ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT |
				 ROVE_QP_RNR_RETRY | ROVE_QP_MAX_QP_RD_ATOMIC,
	};
	static const uint32_t ud[ROVE_QPS_ERR + 1] = {
		[ROVE_QPS_INIT] = ROVE_QP_QKEY,
		[ROVE_QPS_RTS] = ROVE_QP_SQ_PSN,
	};

	return (type == ROVE_QPT_UD ? ud : rc)[state];
}

static inline int
qp_move(struct rove_qp *qp, struct rove_qp_attr attr, uint32_t state, uint32_t mask)
{
	attr.size = sizeof(attr);
	attr.state = state;
	return rove_qp_modify(qp, &attr, ROVE_QP_STATE | mask);
}

/* From RESET to RTS. `at_rtr` is a mask of optional attributes, such as ROVE_QP_MODES. */
static inline int
qp_start(struct rove_qp *qp, uint32_t type, struct rove_qp_attr attr, uint32_t at_rtr)
{
	int ret = 0;

	for (uint32_t state = ROVE_QPS_INIT; state <= ROVE_QPS_RTS && ret == 0; state++)
		ret = qp_move(qp, attr, state,
			      qp_mask(type, state) | (state == ROVE_QPS_RTR ? at_rtr : 0));
	return ret;
}

#endif
