/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues and their channels. */

#include "objects/objects.h"
#include "progress/coalesce.h"
#include "progress/event_loop.h"

/* A program drains a CQ when it has armed it, and often again before it reads or writes. */
#define DRAINS 4
#define WC_FLAGS                                                       \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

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
		channel->worker = vb_workers;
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

/* An event loop reads a channel that has an event, or one that does not block. */
static void
prepare_to_read(struct vb_channel *channel, struct vb_worker *worker)
{
	if (!channel->queue.nonblocking && vb_event_queue_is_empty(&channel->queue))
		worker->has_event_loop = worker->event_loop_awake = false;
	if (worker->has_event_loop)
		return;
	vb_coalesce_before_poll(worker);
	vb_progress_expect_sleep(worker);
}

/* libibverbs' own ibv_ack_cq_events() serves, since it touches only public members. */
VB_EXPORT int
ibv_get_cq_event(struct ibv_comp_channel *ibv, struct ibv_cq **result, void **cq_context)
{
	struct vb_channel *channel = VB(channel, ibv);
	struct vb_worker *worker;
	struct vb_event *entry;

	VB_FORWARD(ibv->context, ibv_get_cq_event, ibv, result, cq_context);
	worker = channel->worker;
	if (vb_enter_worker(worker, channel->generation) != 0)
		return -1;
	prepare_to_read(channel, worker);
	entry = vb_event_queue_take(&channel->queue, worker);
	if (entry != NULL) {
		struct vb_cq *cq = entry->about;

		cq->notifications++;
		*result = &cq->ibv;
		*cq_context = cq->ibv.cq_context;
	}
	vb_lock_release(&worker->lock);
	if (entry == NULL)
		return -1;
	free(entry);
	return 0;
}

/* Of the parts of a CQ, only the first to have a completion notifies. */
static void
notify(void *context)
{
	struct vb_cq *cq = context;
	struct vb_event *event = atomic_exchange(&cq->notification, NULL);

	if (event != NULL)
		vb_event_queue_post(&VB(channel, cq->ibv.channel)->queue, event);
	else
		cq->missed = true;
}

/* Programs such as UCX poll, arm and sleep, and rely on an event for what came in between. */
static int
arm_part(struct vb_cq *cq, struct vb_worker *worker, uint32_t flags)
{
	if (cq->solicited_only)
		flags |= ROVE_CQ_SOLICITED_ONLY;
	vb_event_loop_note_arming(worker);
	return vb_check(rove_cq_rearm(cq->rove[worker->index], flags));
}

/* A CQ that is armed for any completion stays so until its event. */
static int
prepare_notification(struct vb_cq *cq, bool solicited_only)
{
	struct vb_event *event = malloc(sizeof(*event));

	if (event == NULL)
		return ENOMEM;
	event->about = cq;
	event = atomic_exchange(&cq->notification, event);
	cq->solicited_only = solicited_only && (event == NULL || cq->solicited_only);
	free(event);
	return 0;
}

static int
req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct vb_cq *cq = VB(cq, ibv);
	uint32_t flags = 0;
	int ret = 0;

	/* The set is read afresh, since a new QP may change it between two locks. */
	for (uint32_t done = 0, rest;
	     ibv->channel != NULL && ret == 0 && (rest = cq->workers & ~done) != 0;) {
		struct vb_worker *worker = &vb_workers[__builtin_ctz(rest)];

		ret = vb_enter_worker(worker, cq->object.generation);
		if (ret != 0)
			break;
		cq->drains = DRAINS;
		ret = done == 0 ? prepare_notification(cq, solicited_only) : 0;
		if (unlikely(cq->missed) && ret == 0) {
			flags = ROVE_CQ_UNREPORTED;
			/* Later on, it may have been set by a part that this call has armed. */
			if (done == 0)
				cq->missed = false;
		}
		ret = ret ?: arm_part(cq, worker, flags);
		vb_lock_release(&worker->lock);
		done |= rest & -rest;
	}
	return ret;
}

static int
create_part(struct vb_cq *cq, const struct vb_worker *worker)
{
	struct rove_cq_attr attr = {sizeof(attr), cq->ibv.cqe + 1, .context = cq, .notify = notify,
				    .allocator = cq->pd != NULL ? cq->pd->allocator : NULL};

	return vb_check(rove_cq_create(worker->rove, &attr, &cq->rove[worker->index]));
}

int
vb_cq_place(struct vb_cq *cq, struct vb_worker *worker)
{
	int ret = cq->rove[worker->index] == NULL ? create_part(cq, worker) : 0;

	if (ret != 0)
		return ret;
	if (!(cq->workers & 1u << worker->index) && cq->notification != NULL)
		ret = arm_part(cq, worker, 0);
	cq->workers = (cq->placed ? cq->workers : 0) | 1u << worker->index;
	cq->placed = true;
	if (cq->ibv.channel != NULL)
		VB(channel, cq->ibv.channel)->worker = worker;
	return ret;
}

/* The parts go only once none has a QP, so that a refusal changes nothing. */
static int
release(struct vb_object *object)
{
	struct vb_cq *cq = (struct vb_cq *)object;

	if (cq->users > 0)
		return vb_refuse(EBUSY, "the CQ still has QPs");
	VB_FOREACH_WORKER(worker)
		if (cq->rove[worker->index] != NULL)
			rove_cq_destroy(cq->rove[worker->index]);
	free(cq->notification);
	if (cq->pd != NULL)
		cq->pd->queues--;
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

	if ((attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
	    (attr->wc_flags & ~WC_FLAGS) || (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return vb_refuse(
			EOPNOTSUPP,
			"a CQ has only the standard members and timestamps, and can overrun");
	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return vb_refuse(EINVAL, "comp_vector must be below num_comp_vectors");
	if (attr->channel != NULL &&
	    (attr->channel->context != context ||
	     VB(channel, attr->channel)->generation != vb_process.generation))
		return vb_refuse(EINVAL, "the channel is another context's, or another process's");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (attr->parent_domain == NULL ||
	     !vb_object_is_usable(&VB(pd, attr->parent_domain)->object, context)))
		return vb_refuse(EINVAL, "a CQ's parent domain must be of its own context");
	return 0;
}

static struct ibv_cq_ex *
create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	static const struct vb_class class = {release, await_acks, offsetof(struct ibv_cq, handle)};
	struct vb_cq *cq;
	int ret;

	if (check_attr(context, attr) != 0)
		return NULL;
	cq = vb_object_begin(sizeof(*cq), &class, NULL);
	if (cq == NULL)
		return NULL;
	cq->ibv.context = context;
	cq->ibv.channel = attr->channel;
	cq->ibv.cq_context = attr->cq_context;
	cq->ibv.cqe = entries_for(attr->cqe) - 1;
	cq->workers = 1;
	pthread_mutex_init(&cq->ibv.mutex, NULL);
	pthread_cond_init(&cq->ibv.cond, NULL);
	pthread_mutex_init(&cq->polling, NULL);
	vb_poll_ops(&cq->ex);
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		cq->pd = VB(pd, attr->parent_domain);
	ret = create_part(cq, vb_workers);
	if (ret == 0 && cq->pd != NULL)
		cq->pd->queues++;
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

static int
resize(struct vb_cq *cq, uint32_t entries)
{
	int ret = 0;

	/* Worker 0's part comes last. It may be unused, and so would take any size. */
	for (uint32_t i = vb_worker_count; ret == 0 && i-- > 0;)
		if (cq->rove[i] != NULL)
			ret = rove_cq_resize(cq->rove[i], entries);
	if (ret == 0)
		cq->ibv.cqe = entries - 1;
	return ret;
}

VB_EXPORT int
ibv_resize_cq(struct ibv_cq *ibv, int cqe)
{
	struct vb_cq *cq = VB(cq, ibv);

	VB_FORWARD(ibv->context, ibv_resize_cq, ibv, cqe);
	return VB_CALL(cq, resize(cq, entries_for(cqe)));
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
