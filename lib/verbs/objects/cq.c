/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues and their channels. */

#include "objects/objects.h"

#define WC_FLAGS                                                       \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

/* A channel may outlive its context, as in the kernel, and so keeps the context's memory. */
struct vb_channel {
	struct vb_event_queue queue;
	uint32_t generation;
	struct ibv_comp_channel ibv;
};

VB_EXPORT struct ibv_comp_channel *
ibv_create_comp_channel(struct ibv_context *context)
{
	struct vb_channel *channel;

	VB_FORWARD(context, ibv_create_comp_channel, context);
	if (vb_lock() != 0)
		return NULL;
	channel = vb_event_queue_create(sizeof(*channel));
	if (channel != NULL) {
		channel->generation = vb_process.generation;
		channel->ibv = (struct ibv_comp_channel){context, channel->queue.fd, 0};
		vb_context_of(context)->events.users++;
	}
	vb_unlock();
	return channel != NULL ? &channel->ibv : NULL;
}

VB_EXPORT int
ibv_destroy_comp_channel(struct ibv_comp_channel *ibv)
{
	struct vb_channel *channel = VB(channel, ibv);
	bool used;

	VB_FORWARD(ibv->context, ibv_destroy_comp_channel, ibv);
	if (vb_lock() != 0)
		return errno;
	used = ibv->refcnt > 0 && channel->generation == vb_process.generation;
	vb_unlock();
	if (used)
		return vb_refuse(EBUSY, "the completion channel still has queues");
	vb_event_queue_release(&vb_context_of(ibv->context)->events);
	vb_event_queue_close(&channel->queue);
	return 0;
}

/* libibverbs' own ibv_ack_cq_events() serves, since it touches only public members. */
VB_EXPORT int
ibv_get_cq_event(struct ibv_comp_channel *ibv, struct ibv_cq **result, void **cq_context)
{
	struct vb_channel *channel = VB(channel, ibv);
	struct vb_event *entry;

	VB_FORWARD(ibv->context, ibv_get_cq_event, ibv, result, cq_context);
	if (vb_enter(channel->generation) != 0)
		return -1;
	vb_progress_expect_sleep();
	entry = vb_event_queue_take(&channel->queue);
	if (entry != NULL) {
		struct vb_cq *cq = entry->about;

		cq->notifications++;
		*result = &cq->ibv;
		*cq_context = cq->ibv.cq_context;
	}
	vb_unlock();
	if (entry == NULL)
		return -1;
	free(entry);
	return 0;
}

static void
notify(void *context)
{
	struct vb_cq *cq = context;

	vb_event_queue_post(&VB(channel, cq->ibv.channel)->queue, cq->notification);
	cq->notification = NULL;
}

static int
req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct vb_cq *cq = VB(cq, ibv);
	int ret;

	if (ibv->channel == NULL)
		return 0;
	ret = vb_enter(cq->object.generation);
	if (ret != 0)
		return ret;
	cq->notification = cq->notification ?: malloc(sizeof(*cq->notification));
	if (cq->notification != NULL) {
		cq->notification->about = cq;
		ret = vb_check(solicited_only ? rove_cq_arm_solicited(cq->rove) :
						rove_cq_arm(cq->rove));
		vb_progress_expect_sleep();
	} else {
		ret = ENOMEM;
	}
	vb_unlock();
	return ret;
}

static int
release(struct vb_object *object)
{
	struct vb_cq *cq = (struct vb_cq *)object;
	int ret = rove_cq_destroy(cq->rove);

	if (ret < 0)
		return ret;
	free(cq->notification);
	if (cq->ibv.channel != NULL) {
		vb_event_queue_discard(&VB(channel, cq->ibv.channel)->queue, cq);
		cq->ibv.channel->refcnt--;
	}
	return 0;
}

static void
await_acks(struct vb_object *object)
{
	struct vb_cq *cq = (struct vb_cq *)object;

	VB_AWAIT_ACKS(&cq->ibv, comp_events_completed, cq->notifications);
	VB_AWAIT_ACKS(&cq->ibv, async_events_completed, object->events);
}

/* An adapter's queue has at least one entry more than was asked for, and reports one fewer. */
static uint32_t
entries_for(uint32_t cqe)
{
	return cqe == 0 ? 0 : vb_round_size(cqe + 1);
}

static int
check_attr(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;

	if ((attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) || (attr->wc_flags & ~WC_FLAGS) ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return vb_refuse(
			EOPNOTSUPP,
			"a CQ has only the standard members and timestamps, and can overrun");
	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return vb_refuse(EINVAL, "rove0 has only completion vector 0");
	if (attr->channel != NULL &&
	    (attr->channel->context != context ||
	     VB(channel, attr->channel)->generation != vb_process.generation))
		return vb_refuse(EINVAL, "the channel is another context's, or another process's");
	return 0;
}

static struct ibv_cq_ex *
create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	static const struct vb_class class = {release, await_acks, offsetof(struct ibv_cq, handle)};
	struct rove_cq_attr ours = {
		.size = sizeof(ours), .cqe = entries_for(attr->cqe), .notify = notify};
	struct vb_cq *cq;
	int ret;

	if (check_attr(context, attr) != 0)
		return NULL;
	ours.context = cq = vb_object_begin(sizeof(*cq), &class, NULL);
	if (cq == NULL)
		return NULL;
	cq->ibv.context = context;
	cq->ibv.channel = attr->channel;
	cq->ibv.cq_context = attr->cq_context;
	cq->ibv.cqe = ours.cqe - 1;
	pthread_mutex_init(&cq->ibv.mutex, NULL);
	pthread_cond_init(&cq->ibv.cond, NULL);
	pthread_mutex_init(&cq->polling, NULL);
	vb_poll_ops(&cq->ex);
	ret = vb_check(rove_cq_create(vb_process.device, &ours, &cq->rove));
	if (ret == 0 && attr->channel != NULL)
		attr->channel->refcnt++;
	return vb_object_end(&cq->object, &cq->ex, ret);
}

VB_EXPORT struct ibv_cq *
ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
	      struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {cqe, cq_context, channel, .comp_vector = vector};

	VB_FORWARD(context, ibv_create_cq, context, cqe, cq_context, channel, vector);
	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

VB_EXPORT int
ibv_resize_cq(struct ibv_cq *ibv, int cqe)
{
	struct vb_cq *cq = VB(cq, ibv);
	int ret;

	VB_FORWARD(ibv->context, ibv_resize_cq, ibv, cqe);
	ret = VB_CALL(cq, rove_cq_resize(cq->rove, entries_for(cqe)));
	if (ret == 0)
		ibv->cqe = entries_for(cqe) - 1;
	return ret;
}

VB_EXPORT int
ibv_destroy_cq(struct ibv_cq *cq)
{
	VB_FORWARD(cq->context, ibv_destroy_cq, cq);
	return vb_object_destroy(&VB(cq, cq)->object);
}

void
vb_cq_ops(struct verbs_context *verbs)
{
	verbs->create_cq_ex = create_cq_ex;
	verbs->context.ops.poll_cq = vb_poll_cq;
	verbs->context.ops.req_notify_cq = req_notify_cq;
}
