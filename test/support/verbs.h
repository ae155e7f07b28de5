/* SPDX-License-Identifier: BSD-3-Clause */
/* Steps that programs on plain libibverbs share. They use nothing of Rove. */
#ifndef RV_TEST_SUPPORT_VERBS_H
#define RV_TEST_SUPPORT_VERBS_H

#include <string.h>

#include <infiniband/verbs.h>

/* Returns NULL if there is no such device, or if `open` fails. */
static inline struct ibv_context *
verbs_open(const char *name, struct ibv_context *(*open)(struct ibv_device *device))
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (struct ibv_device **device = list; list != NULL && *device != NULL; device++)
		if (strcmp((*device)->name, name) == 0)
			context = open(*device);
	if (list != NULL)
		ibv_free_device_list(list);
	return context;
}

/* Takes an RC or UD QP from RESET to RTS. Returns as ibv_modify_qp() does. */
static inline int
verbs_start_qp(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	static const int rc[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	static const int ud[] = {[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
				 [IBV_QPS_RTS] = IBV_QP_SQ_PSN};
	const int *masks = qp->qp_type == IBV_QPT_UD ? ud : rc;
	int ret = 0;

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS && ret == 0;
	     attr.qp_state++)
		ret = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return ret;
}

#endif
