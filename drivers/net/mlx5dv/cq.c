/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, arms and drains completion queues. */

#include <fcntl.h>
#include <string.h>

#include <rte_io.h>

#include "cq.h"

#define ARM_SEQUENCE_SHIFT 28
#define ARM_SEQUENCE_MASK 3U

static int
open_channel(struct mdv_cq *cq, struct ibv_context *context)
{
	cq->channel = ibv_create_comp_channel(context);
	if (cq->channel == NULL)
		return mdv_verbs_error();
	return fcntl(cq->channel->fd, F_SETFL, O_NONBLOCK) == 0 ? 0 : -errno;
}

int
mdv_cq_create(struct mdv_cq *cq, const struct mdv_adapter *adapter, uint32_t size,
	      unsigned int flags)
{
	struct ibv_cq_init_attr_ex attr = {
		/* libmlx5 adds one entry before it rounds up. */
		.cqe = size - 1,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = adapter->ring_pd,
	};
	struct mlx5dv_cq_init_attr dv_attr = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = sizeof(struct mdv_cqe),
	};
	struct mlx5dv_cq dv = {0};
	struct mlx5dv_obj obj = {.cq.out = &dv};
	struct ibv_cq_ex *verbs;
	int ret;

	if (flags & MDV_CQ_INTERRUPT) {
		ret = open_channel(cq, adapter->context);
		if (ret != 0)
			return ret;
		attr.channel = cq->channel;
	}
	if (flags & MDV_CQ_TIMESTAMP)
		attr.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	if (flags & MDV_CQ_COMPRESS) {
		dv_attr.comp_mask |= MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE;
		dv_attr.cqe_comp_res_format = MLX5DV_CQE_RES_FORMAT_HASH;
	}
	verbs = mlx5dv_create_cq(adapter->context, &attr, &dv_attr);
	if (verbs == NULL)
		return mdv_verbs_error();
	obj.cq.in = cq->verbs = ibv_cq_ex_to_cq(verbs);
	ret = mlx5dv_init_obj(&obj, MLX5DV_OBJ_CQ);
	cq->ring = dv.buf;
	cq->records = dv.dbrec;
	cq->size = dv.cqe_cnt;
	cq->uar = dv.cq_uar;
	cq->number = dv.cqn;
	return -ret;
}

void
mdv_cq_destroy(struct mdv_cq *cq)
{
	if (cq->verbs != NULL)
		ibv_destroy_cq(cq->verbs);
	if (cq->channel != NULL)
		ibv_destroy_comp_channel(cq->channel);
	memset(cq, 0, sizeof(*cq));
}

void
mdv_cq_take_events(struct mdv_cq *cq)
{
	struct ibv_cq *source;
	void *context;

	while (ibv_get_cq_event(cq->channel, &source, &context) == 0) {
		ibv_ack_cq_events(source, 1);
		cq->events++;
	}
}

/* ibv_req_notify_cq() would pass libmlx5's consumer index, which never moves. */
void
mdv_cq_arm(struct mdv_cq *cq)
{
	uint32_t request = (cq->events & ARM_SEQUENCE_MASK) << ARM_SEQUENCE_SHIFT |
			   MLX5_CQ_DB_REQ_NOT | (cq->next & MDV_CQ_INDEX_MASK);

	cq->records[MDV_CQ_RECORD_ARM] = rte_cpu_to_be_32(request);
	/* Store to store: the record is in memory before the doorbell reaches the adapter. */
	rte_wmb();
	rte_write64_relaxed(rte_cpu_to_be_64((uint64_t)request << 32 | cq->number),
			    RTE_PTR_ADD(cq->uar, MLX5_CQ_DOORBELL));
	/* The page may be write-combining: push the doorbell out before the caller sleeps. */
	rte_wmb();
}

void
mdv_cq_drain(struct mdv_cq *cq)
{
	const struct mdv_cqe *cqe;

	while ((cqe = mdv_cq_peek(cq, cq->next)) != NULL)
		mdv_cq_skip(cq, mdv_cqe_is_title(cqe) ? rte_be_to_cpu_32(cqe->length) : 1);
	mdv_cq_release(cq);
}
