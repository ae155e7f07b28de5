/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands Rove's asynchronous events to the contexts that they concern. */

#include "objects/objects.h"
#include "rdmacm/device.h"

struct event {
	struct vb_event entry; /* about an object, or else about NULL */
	struct ibv_async_event ibv;
};

static void
post(struct vb_context *context, const struct rove_event *from)
{
	struct vb_object *object = from->context;
	struct event *event = vb_event_queue_add(&context->events, sizeof(*event), object);

	if (event == NULL)
		return;
	event->ibv.event_type = (enum ibv_event_type)from->type;
	if (object != NULL)
		event->ibv.element.qp = object->ibv; /* the union's CQ and SRQ too */
	else
		event->ibv.element.port_num = 1;
}

static void
deliver(const struct rove_event *from)
{
	struct vb_context *context;

	if (from->type == ROVE_EVENT_DEVICE_FATAL)
		vb_cm_remove_device();
	if (from->type == ROVE_EVENT_QP_ACCESS_ERR)
		vb_qp_explain(from->context);
	if (from->context != NULL)
		post(vb_owner_of(from->context), from);
	else
		LIST_FOREACH(context, &vb_contexts, link)
			post(context, from);
}

void
vb_events_deliver(void)
{
	struct rove_event event;

	/* Every worker reports the port's events. */
	VB_FOREACH_WORKER(worker)
		while (rove_event_poll(worker->rove, &event, 1) == 1)
			if (event.context != NULL || worker->index == 0)
				deliver(&event);
}

/* libibverbs' own ibv_ack_async_event() serves, since it touches only public members. */
VB_EXPORT int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *result)
{
	struct event *event = NULL;

	VB_FORWARD(context, ibv_get_async_event, context, result);
	if (vb_lock_device() != 0)
		return -1;
	if (vb_progress_start() == 0) {
		vb_events_deliver();
		event = vb_event_queue_take(&vb_context_of(context)->events, NULL);
	}
	if (event != NULL && event->entry.about != NULL)
		((struct vb_object *)event->entry.about)->events++;
	vb_unlock();
	if (event == NULL)
		return -1;
	*result = event->ibv;
	free(event);
	return 0;
}
