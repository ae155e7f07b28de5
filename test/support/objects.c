/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates objects and moves QPs, for tests whose subject is something else. */

#include "support/objects.h"

#include <err.h>
#include <stdarg.h>

/* For plain programs, which link no runner. */
__attribute__((weak)) void
test_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	verrx(1, format, args);
}

struct rove_cq *
cq_create(struct rove_device *device, uint32_t cqe)
{
	struct rove_cq *cq;

	MUST(rove_cq_create(device, ATTR(rove_cq_attr, .cqe = cqe), &cq));
	return cq;
}

struct rove_mr *
mr_register(struct rove_pd *pd, void *addr, size_t length, uint32_t access)
{
	struct rove_mr *mr;

	MUST(rove_mr_register(pd, ATTR(rove_mr_attr, addr, length, .access = access), &mr));
	return mr;
}

struct rove_qp *
qp_create(struct rove_pd *pd, struct rove_cq *cq, struct rove_qp_init_attr attr)
{
	struct rove_qp *qp;

	attr.size = sizeof(attr);
	attr.send_cq = attr.recv_cq = cq;
	MUST(rove_qp_create(pd, &attr, &qp));
	return qp;
}

struct rove_device_info
device_info(struct rove_device *device)
{
	struct rove_device_info info = {.size = sizeof(info)};

	MUST(rove_device_query(device, &info));
	return info;
}

struct rove_qp_attr
qp_attr(struct rove_qp *qp)
{
	struct rove_qp_attr attr = {.size = sizeof(attr)};

	MUST(rove_qp_query(qp, &attr));
	return attr;
}

uint32_t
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
		[ROVE_QPS_INIT] = ROVE_QP_QKEY, [ROVE_QPS_RTS] = ROVE_QP_SQ_PSN};
	const uint32_t uc = ROVE_QP_ACCESS_FLAGS | ROVE_QP_AV | ROVE_QP_PATH_MTU |
			    ROVE_QP_DEST_QPN | ROVE_QP_RQ_PSN | ROVE_QP_SQ_PSN;

	if (state == ROVE_QPS_SQD)
		return ROVE_QP_EN_SQD_ASYNC_NOTIFY;
	if (type == ROVE_QPT_UC)
		return rc[state] & uc;
	return (type == ROVE_QPT_UD ? ud : rc)[state];
}

int
qp_move(struct rove_qp *qp, struct rove_qp_attr attr, uint32_t state, uint32_t mask)
{
	attr.size = sizeof(attr);
	attr.state = state;
	return rove_qp_modify(qp, &attr, ROVE_QP_STATE | mask);
}

int
qp_start(struct rove_qp *qp, uint32_t type, struct rove_qp_attr attr, uint32_t at_rtr)
{
	int ret = 0;

	for (uint32_t state = ROVE_QPS_INIT; state <= ROVE_QPS_RTS && ret == 0; state++)
		ret = qp_move(qp, attr, state,
			      qp_mask(type, state) | (state == ROVE_QPS_RTR ? at_rtr : 0));
	return ret;
}

struct resources
resources_create(struct rove_device *device, uint32_t cqe, void *memory, size_t length,
		 uint32_t access)
{
	struct resources resources;

	MUST(rove_pd_create(device, &resources.pd));
	resources.cq = cq_create(device, cqe);
	resources.mr = mr_register(resources.pd, memory, length, access);
	return resources;
}

void
resources_destroy(const struct resources *resources)
{
	MUST(rove_mr_deregister(resources->mr));
	MUST(rove_cq_destroy(resources->cq));
	MUST(rove_pd_destroy(resources->pd));
}
