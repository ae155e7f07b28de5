/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */

#include "objects/objects.h"

static struct rove_srq_attr
translate(struct vb_srq *srq, const struct ibv_srq_attr *attr)
{
	return (struct rove_srq_attr){sizeof(struct rove_srq_attr), srq, attr->max_wr,
				      attr->max_sge, .limit = attr->srq_limit};
}

static int
release(struct vb_object *object)
{
	struct vb_srq *srq = (struct vb_srq *)object;
	int ret = rove_srq_destroy(srq->rove);

	srq->worker->queues -= ret == 0;
	return ret;
}

static void
await_acks(struct vb_object *object)
{
	VB_AWAIT_ACKS((struct ibv_srq *)object->ibv, events_completed, object->events);
}

VB_EXPORT struct ibv_srq *
ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	static const struct vb_class class = {release, await_acks,
					      offsetof(struct ibv_srq, handle)};
	struct rove_srq_attr attr;
	struct vb_srq *srq;
	int ret;

	VB_FORWARD(pd->context, ibv_create_srq, pd, init);
	srq = vb_object_begin(sizeof(*srq), &class, &VB(pd, pd)->object);
	if (srq == NULL)
		return NULL;
	srq->ibv = (struct ibv_srq){pd->context, init->srq_context, pd,
				    .mutex = PTHREAD_MUTEX_INITIALIZER,
				    .cond = PTHREAD_COND_INITIALIZER};
	init->attr.max_wr = vb_round_size(init->attr.max_wr);
	init->attr.max_sge = vb_round_size(init->attr.max_sge ?: 1);
	attr = translate(srq, &init->attr);
	attr.limit = 0; /* verbs ignores it here */
	srq->worker = vb_worker_of_thread();
	attr.worker = srq->worker->index;
	ret = vb_check(rove_srq_create(VB(pd, pd)->rove, &attr, &srq->rove));
	srq->worker->queues += ret == 0;
	return vb_object_end(&srq->object, &srq->ibv, ret);
}

VB_EXPORT int
ibv_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *from, int mask)
{
	struct vb_srq *srq = VB(srq, ibv);
	struct rove_srq_attr attr = translate(srq, from);

	VB_FORWARD(ibv->context, ibv_modify_srq, ibv, from, mask);
	return VB_CALL(srq, rove_srq_modify(srq->rove, &attr, mask));
}

VB_EXPORT int
ibv_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *result)
{
	struct rove_srq_attr attr = {.size = sizeof(attr)};
	struct vb_srq *srq = VB(srq, ibv);
	int ret;

	VB_FORWARD(ibv->context, ibv_query_srq, ibv, result);
	ret = VB_CALL(srq, rove_srq_query(srq->rove, &attr));
	if (ret == 0)
		*result = (struct ibv_srq_attr){attr.max_wr, attr.max_sge, attr.limit};
	return ret;
}

VB_EXPORT int
ibv_destroy_srq(struct ibv_srq *srq)
{
	VB_FORWARD(srq->context, ibv_destroy_srq, srq);
	return vb_object_destroy(&VB(srq, srq)->object);
}
