/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of Linux for the mask of ibv_modify_qp(), where they go beyond rove_qp_modify()'s. */

#include <stdio.h>

#include "objects/objects.h"

#define STATES (IBV_QPS_ERR + 1)
#define STANDARD_BITS ((IBV_QP_DEST_QPN << 1) - 1)
/* The bits that only the transitions in the table below may have. */
#define RESTRICTED                                                                         \
	(IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_PKEY_INDEX | IBV_QP_PORT | \
	 IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP)
#define RC_TO_RTS (IBV_QP_CUR_STATE | IBV_QP_PATH_MIG_STATE)
#define DEPTHS (IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC)
#define PORT_AND_PKEY (IBV_QP_PORT | IBV_QP_PKEY_INDEX)

struct rule {
	int required, optional;
};

#define FROM_TO(from, to) [IBV_QPS_##from][IBV_QPS_##to]

static const struct rule connected_rules[STATES][STATES] = {
	FROM_TO(RESET, INIT) = {PORT_AND_PKEY, 0},
	FROM_TO(INIT, INIT) = {0, PORT_AND_PKEY},
	FROM_TO(INIT, RTR) = {IBV_QP_MAX_DEST_RD_ATOMIC, IBV_QP_PKEY_INDEX},
	FROM_TO(RTR, RTS) = {IBV_QP_MAX_QP_RD_ATOMIC, RC_TO_RTS},
	FROM_TO(RTS, RTS) = {0, RC_TO_RTS},
	FROM_TO(RTS, SQD) = {0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
	FROM_TO(SQD, RTS) = {0, RC_TO_RTS},
	FROM_TO(SQD, SQD) = {0, PORT_AND_PKEY | IBV_QP_PATH_MIG_STATE},
	FROM_TO(SQE, RTS) = {0, IBV_QP_CUR_STATE},
};

static const struct rule ud_rules[STATES][STATES] = {
	FROM_TO(RESET, INIT) = {PORT_AND_PKEY, 0},
	FROM_TO(INIT, INIT) = {0, PORT_AND_PKEY},
	FROM_TO(INIT, RTR) = {0, IBV_QP_PKEY_INDEX},
	FROM_TO(RTR, RTS) = {0, IBV_QP_CUR_STATE},
	FROM_TO(RTS, RTS) = {0, IBV_QP_CUR_STATE},
	FROM_TO(RTS, SQD) = {0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
	FROM_TO(SQD, RTS) = {0, IBV_QP_CUR_STATE},
	FROM_TO(SQD, SQD) = {0, IBV_QP_PKEY_INDEX},
	FROM_TO(SQE, RTS) = {0, IBV_QP_CUR_STATE},
};

/* The name of the lowest bit. */
static const char *
bit_name(int mask)
{
#define NAME(bit) \
	case bit: \
		return #bit
	switch (mask & -mask) {
		NAME(IBV_QP_CUR_STATE);
		NAME(IBV_QP_EN_SQD_ASYNC_NOTIFY);
		NAME(IBV_QP_PKEY_INDEX);
		NAME(IBV_QP_PORT);
		NAME(IBV_QP_MAX_QP_RD_ATOMIC);
		NAME(IBV_QP_ALT_PATH);
		NAME(IBV_QP_MAX_DEST_RD_ATOMIC);
		NAME(IBV_QP_PATH_MIG_STATE);
	default:
		return "IBV_QP_CAP";
	}
#undef NAME
}

static int
refuse_bit(const char *complaint, int mask)
{
	char cause[128];

	snprintf(cause, sizeof(cause), "this change of a QP's state %s %s", complaint,
		 bit_name(mask));
	return vb_refuse(EINVAL, cause);
}

int
vb_qp_ignored_mask(enum ibv_qp_type type)
{
	if (type == IBV_QPT_XRC_SEND)
		return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (type == IBV_QPT_XRC_RECV)
		return IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
	return 0;
}

int
vb_qp_check_mask(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to, int mask)
{
	struct rule rule;
	int extra;

	if (mask & ~(STANDARD_BITS | IBV_QP_RATE_LIMIT))
		return vb_refuse(EOPNOTSUPP, "the mask of ibv_modify_qp() has unknown bits");
	if ((unsigned int)to >= STATES)
		return vb_refuse(EINVAL, "qp_state is not a state");
	if (from == IBV_QPS_RESET && to == IBV_QPS_ERR)
		return vb_refuse(EINVAL, "a QP cannot go from RESET to ERR");
	rule = (type == IBV_QPT_UD ? ud_rules : connected_rules)[from][to];
	rule.required &= ~(type == IBV_QPT_UC ? DEPTHS : vb_qp_ignored_mask(type));
	extra = mask & RESTRICTED & ~(rule.required | rule.optional);
	if (rule.required & ~mask)
		return refuse_bit("needs", rule.required & ~mask);
	return extra != 0 ? refuse_bit("does not take", extra) : 0;
}
