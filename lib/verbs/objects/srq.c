/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */

#include "objects/objects.h"

#define XRC_MASK (IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

static struct rove_srq_attr
translate(struct vb_srq *srq, const struct ibv_srq_attr *attr)
{
	return (struct rove_srq_attr){sizeof(struct rove_srq_attr), srq, attr->max_wr,
				      attr->max_sge, .limit = attr->srq_limit};
}

static void
count_uses(const struct vb_srq *srq, int change)
{
	srq->worker->queues += change;
	VB(pd, srq->ibv.pd)->queues += change;
	if (srq->xrcd != NULL) {
		srq->xrcd->users += change;
		srq->cq->users += change;
	}
}

static int
release(struct vb_object *object)
{
	struct vb_srq *srq = (struct vb_srq *)object;
	int ret = rove_srq_destroy(srq->rove);

	if (ret == 0)
		count_uses(srq, -1);
	return ret;
}

static void
await_acks(struct vb_object *object)
{
	VB_AWAIT_ACKS((struct ibv_srq *)object->ibv, events_completed, object->events);
}

static int
check_init_attr(struct ibv_context *context, const struct ibv_srq_init_attr_ex *init,
		enum ibv_srq_type type)
{
	if ((init->comp_mask & ~(IBV_SRQ_INIT_ATTR_TYPE | XRC_MASK)) || type > IBV_SRQT_XRC)
		return vb_refuse(EOPNOTSUPP, "rove0 has no tag matching");
	if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_PD) || init->pd == NULL ||
	    init->pd->context != context)
		return vb_refuse(EINVAL, "an SRQ needs a protection domain of its own context");
	if (type == IBV_SRQT_XRC &&
	    ((~init->comp_mask & XRC_MASK) || init->xrcd == NULL || init->cq == NULL ||
	     !vb_object_is_usable(&VB(xrcd, init->xrcd)->object, context) ||
	     !vb_object_is_usable(&VB(cq, init->cq)->object, context)))
		return vb_refuse(EINVAL,
				 "an XRC SRQ needs an XRC domain and a CQ of its own context");
	return 0;
}

static struct ibv_srq *
create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	static const struct vb_class class = {release, await_acks,
					      offsetof(struct ibv_srq, handle)};
	enum ibv_srq_type type =
		init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? init->srq_type : IBV_SRQT_BASIC;
	struct rove_srq_attr attr;
	struct vb_srq *srq;
	int ret = 0;

	if (check_init_attr(context, init, type) != 0)
		return NULL;
	srq = vb_object_begin(sizeof(*srq), &class, &VB(pd, init->pd)->object);
	if (srq == NULL)
		return NULL;
	srq->ibv = (struct ibv_srq){context, init->srq_context, init->pd,
				    .mutex = PTHREAD_MUTEX_INITIALIZER,
				    .cond = PTHREAD_COND_INITIALIZER};
	init->attr.max_wr = vb_round_size(init->attr.max_wr);
	init->attr.max_sge = vb_round_size(init->attr.max_sge ?: 1);
	attr = translate(srq, &init->attr);
	attr.limit = 0; /* verbs ignores it here */
	attr.allocator = VB(pd, init->pd)->allocator;
	if (type == IBV_SRQT_XRC) {
		srq->xrcd = VB(xrcd, init->xrcd);
		srq->cq = VB(cq, init->cq);
		srq->worker = vb_workers;
		ret = vb_cq_place(srq->cq, srq->worker);
		attr.xrcd = srq->xrcd->rove;
		attr.cq = srq->cq->rove[0];
	} else {
		srq->worker = vb_worker_of_thread();
	}
	attr.worker = srq->worker->index;
	ret = ret ?: vb_check(rove_srq_create(VB(pd, init->pd)->rove, &attr, &srq->rove));
	if (ret == 0)
		count_uses(srq, 1);
	return vb_object_end(&srq->object, &srq->ibv, ret);
}

VB_EXPORT struct ibv_srq *
ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	struct ibv_srq_init_attr_ex extended = {init->srq_context, init->attr, IBV_SRQ_INIT_ATTR_PD,
						.pd = pd};
	struct ibv_srq *srq;

	VB_FORWARD(pd->context, ibv_create_srq, pd, init);
	srq = create_srq_ex(pd->context, &extended);
	init->attr = extended.attr;
	return srq;
}

static int
get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	if (VB(srq, srq)->xrcd == NULL)
		return vb_refuse(EOPNOTSUPP, "only an XRC SRQ has a number");
	*number = rove_srq_num(VB(srq, srq)->rove);
	return 0;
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

void
vb_srq_ops(struct verbs_context *verbs)
{
	verbs->create_srq_ex = create_srq_ex;
	verbs->get_srq_num = get_srq_num;
}
