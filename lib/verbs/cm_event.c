/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the connection manager's events into their channels, in the kernel's terms. */

#include <stdlib.h>

#include "cm.h"

#define REJECTED_AS_STALE 10
#define REJECTED_BY_PROGRAM 28
#define SIDR_UNSUPPORTED 1
#define SIDR_REJECTED 2

/* The device whose connection manager is in use. */
static const struct rove_device *watched;

struct vb_cm_event *
vb_cm_report(struct vb_cm_id *id, uint32_t type, int status)
{
	struct vb_cm_event *event = calloc(1, sizeof(*event));

	if (event == NULL) {
		vb_notice("an event is lost, for lack of memory");
		return NULL;
	}
	event->letter.about = id;
	event->response = (struct rdma_ucm_event_resp){id->uid, id->handle, type, .status = status};
	vb_mailbox_post(&id->channel->mailbox, &event->letter);
	return event;
}

static void
describe_terms(const struct vb_cm_id *id, const struct rove_cm_info *info,
	       struct rdma_ucm_event_resp *response)
{
	struct rdma_ucm_conn_param *conn = &response->param.conn;
	struct rdma_ucm_ud_param *ud = &response->param.ud;

	if (id->qp_type == IBV_QPT_UD) {
		ud->qp_num = info->qp_num;
		ud->qkey = info->qkey;
		ud->ah_attr = vb_cm_ah_attr(&info->av);
		ud->private_data_len = info->private_data_len;
		memcpy(ud->private_data, info->private_data, info->private_data_len);
		return;
	}
	conn->qp_num = info->qp_num;
	conn->srq = info->srq;
	conn->responder_resources = info->max_dest_rd_atomic;
	conn->initiator_depth = info->max_rd_atomic;
	conn->retry_count = info->retry_cnt;
	conn->rnr_retry_count = info->rnr_retry;
	conn->private_data_len = info->private_data_len;
	memcpy(conn->private_data, info->private_data, info->private_data_len);
	response->ece = (struct rdma_ucm_ece){info->ece_vendor_id, info->ece_options};
}

struct vb_cm_event *
vb_cm_report_request(struct vb_cm_id *listener)
{
	struct vb_cm_id *id =
		vb_cm_id_create(listener->channel, listener->port_space, listener->qp_type);
	struct vb_cm_event *event =
		id != NULL ? vb_cm_report(listener, ROVE_CM_EVENT_CONNECT_REQUEST, 0) : NULL;

	if (event == NULL) {
		if (id != NULL)
			vb_cm_id_destroy(id);
		return NULL;
	}
	id->passive = id->routed = true;
	id->source = listener->source;
	id->tos = listener->tos;
	id->has_tos = listener->has_tos;
	event->request = id;
	event->response.id = id->handle;
	return event;
}

static void
deliver_request(const struct rove_cm_event *from, const struct rove_cm_info *info)
{
	struct vb_cm_event *event = vb_cm_report_request(from->context);

	if (event == NULL) {
		rove_cm_destroy(from->id);
		return;
	}
	event->request->rove = from->id;
	rove_cm_set_context(from->id, event->request);
	describe_terms(event->request, info, &event->response);
}

/* Its status is InfiniBand's reason, and for UD it counts as unreachable. */
static struct vb_cm_event *
report_rejection(struct vb_cm_id *id, int status, uint32_t reason)
{
	reason = status == -ESTALE ? REJECTED_AS_STALE : reason ?: REJECTED_BY_PROGRAM;
	if (reason != REJECTED_BY_PROGRAM && !id->passive)
		vb_notice("%s", rove_cm_error(id->rove));
	if (id->qp_type == IBV_QPT_RC)
		return vb_cm_report(id, ROVE_CM_EVENT_REJECTED, reason);
	return vb_cm_report(id, ROVE_CM_EVENT_UNREACHABLE,
			    reason == REJECTED_BY_PROGRAM ? SIDR_REJECTED : SIDR_UNSUPPORTED);
}

static void
deliver(const struct rove_cm_event *from)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct vb_cm_id *id = from->context;
	struct vb_cm_event *event = NULL;

	rove_cm_query(from->id, &info);
	switch (from->type) {
	case ROVE_CM_EVENT_CONNECT_REQUEST:
		deliver_request(from, &info);
		break;
	case ROVE_CM_EVENT_CONNECT_RESPONSE:
		event = vb_cm_report(id, from->type, 0);
		break;
	case ROVE_CM_EVENT_REJECTED:
		event = report_rejection(id, from->status, info.reject_reason);
		break;
	case ROVE_CM_EVENT_ESTABLISHED:
		/* librdmacm makes a client's own, from the response. */
		if (id->qp_type == IBV_QPT_UD)
			event = vb_cm_report(id, from->type, 0);
		else if (id->passive)
			vb_cm_report(id, from->type, 0);
		break;
	case ROVE_CM_EVENT_DISCONNECTED:
		vb_cm_report(id, from->type, from->status == -ETIMEDOUT ? -ETIMEDOUT : 0);
		break;
	default:
		if (from->status != 0)
			vb_notice("%s", rove_cm_error(from->id));
		vb_cm_report(id, from->type, from->status);
	}
	if (event != NULL)
		describe_terms(id, &info, &event->response);
}

void
vb_cm_watch(void)
{
	if (watched != vb_process.device)
		vb_progress_wake();
	watched = vb_process.device;
}

int
vb_cm_fd(void)
{
	return vb_process.open && watched == vb_process.device ? rove_cm_fd(vb_process.device) : -1;
}

void
vb_cm_deliver(void)
{
	struct rove_cm_event event;

	while (vb_process.open && rove_cm_poll(vb_process.device, &event) == 1)
		deliver(&event);
	vb_cm_kernel_deliver();
}

int
vb_cm_get_event(struct vb_cm_call *call)
{
	struct vb_cm_event *event;

	vb_cm_deliver();
	vb_progress_expect_sleep();
	event = (struct vb_cm_event *)vb_mailbox_take(&call->channel->mailbox);
	if (event == NULL)
		return errno;
	((struct vb_cm_id *)event->letter.about)->reported++;
	if (event->group != NULL)
		event->group->reported++;
	vb_cm_respond(call, call->get_event.response, &event->response, sizeof(event->response));
	free(event);
	return 0;
}
