/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands Rove's asynchronous events to the contexts that they concern. */

#include "objects/objects.h"
#include "rdmacm/device.h"

#define BURST 16

struct event {
	struct vb_event entry;
	uint32_t *given; /* the object's count of events */
	struct ibv_async_event ibv;
};

static void
post(struct ibv_context *context, const struct event *event)
{
	struct event *copy = malloc(sizeof(*copy));

	if (copy == NULL) {
		vb_notice("an event is lost, for lack of memory");
		return;
	}
	*copy = *event;
	vb_event_queue_post(&vb_context_of(context)->events, &copy->entry);
}

static void
deliver(const struct rove_event *from)
{
	struct event event = {.entry.about = from->context,
			      .ibv.event_type = (enum ibv_event_type)from->type};
	struct vb_srq *srq = from->context;
	struct vb_cq *cq = from->context;
	struct vb_qp *qp = from->context;
	struct vb_context *context;

	if (from->type == ROVE_EVENT_DEVICE_FATAL)
		vb_cm_remove_device();
	if (from->context == NULL) {
		event.ibv.element.port_num = 1;
		LIST_FOREACH(context, &vb_contexts, link)
			post(&context->verbs.context, &event);
	} else if (from->type == ROVE_EVENT_CQ_ERR) {
		event.given = &cq->events;
		event.ibv.element.cq = &cq->ibv;
		post(cq->ibv.context, &event);
	} else if (from->type == ROVE_EVENT_SRQ_LIMIT_REACHED) {
		event.given = &srq->events;
		event.ibv.element.srq = &srq->ibv;
		post(srq->ibv.context, &event);
	} else {
		if (from->type == ROVE_EVENT_QP_ACCESS_ERR && rove_qp_error(qp->rove) != NULL)
			vb_notice("QP %#x: %s", qp->ibv.qp_num, rove_last_error());
		event.given = &qp->events;
		event.ibv.element.qp = &qp->ibv;
		post(qp->ibv.context, &event);
	}
}

void
vb_events_deliver(void)
{
	struct rove_event events[BURST];
	int count;

	do {
		count = rove_event_poll(vb_process.device, events, BURST);
		for (int i = 0; i < count; i++)
			deliver(&events[i]);
	} while (count == BURST);
}

/* libibverbs' own ibv_ack_async_event() serves, since it touches only public members. */
VB_EXPORT int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *result)
{
	struct event *event = NULL;
	int ret;

	VB_FORWARD(context, ibv_get_async_event, context, result);
	if (vb_lock() != 0)
		return -1;
	ret = vb_process_inspect() ?: vb_progress_start();
	if (ret == 0) {
		vb_events_deliver();
		event = (struct event *)vb_event_queue_take(&vb_context_of(context)->events);
		ret = errno;
	}
	if (event != NULL && event->given != NULL)
		++*event->given;
	vb_unlock();
	if (event == NULL) {
		errno = ret;
		return -1;
	}
	*result = event->ibv;
	free(event);
	return 0;
}
