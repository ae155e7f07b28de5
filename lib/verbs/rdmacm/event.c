/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the connection manager's events into their channels, in the kernel's terms. */

#include <stdlib.h>

#include "rdmacm/cm.h"

#define REJECTED_AS_UNKNOWN 6
#define REJECTED_AS_STALE 10
#define REJECTED_BY_PROGRAM 28
#define REJECTION_PRIVATE_LEN 148
#define SIDR_UNSUPPORTED 1
#define SIDR_REJECTED 2

struct vb_cm_event *
vb_cm_report(struct vb_cm_id *id, uint32_t type, int status)
{
	struct vb_cm_event *event =
		id->uid != 0 ? vb_event_queue_add(id->channel, sizeof(*event), id) : NULL;

	if (event != NULL)
		event->response =
			(struct rdma_ucm_event_resp){id->uid, id->handle, type, .status = status};
	return event;
}

static void
describe_terms(const struct vb_cm_id *id, const struct rove_cm_info *info,
	       struct rdma_ucm_event_resp *response)
{
	struct rdma_ucm_conn_param *conn = &response->param.conn;
	struct rdma_ucm_ud_param *ud = &response->param.ud;

	if (id->qp_type == IBV_QPT_UD) {
		if (response->event == ROVE_CM_EVENT_ESTABLISHED) {
			ud->qp_num = info->qp_num;
			ud->qkey = info->qkey;
			ud->ah_attr = vb_cm_ah_attr(&info->av);
		}
		ud->private_data_len = info->private_data_len;
		memcpy(ud->private_data, info->private_data, info->private_data_len);
		return;
	}
	if (response->event == ROVE_CM_EVENT_REJECTED) {
		conn->private_data_len = REJECTION_PRIVATE_LEN;
		if (info->reject_reason != 0)
			memcpy(conn->private_data, info->private_data, REJECTION_PRIVATE_LEN);
		return;
	}
	conn->qp_num = info->qp_num;
	conn->flow_control = info->flow_control;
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
	id->passive = true;
	event->request = id;
	event->response.id = id->handle;
	return event;
}

static void
deliver_request(const struct rove_cm_event *from, const struct rove_cm_info *info)
{
	struct vb_cm_id *listener = from->context, *id;
	struct vb_cm_event *event = vb_cm_report_request(listener);
	struct in6_addr local = vb_cm_gid_of((const struct sockaddr_in6 *)&info->local);
	struct in6_addr named = vb_cm_gid_of(&listener->source);

	if (event == NULL) {
		rove_cm_destroy(from->id);
		return;
	}
	id = event->request;
	id->rove = from->id;
	id->state = VB_CM_REQ_RECEIVED;
	id->on_device = true;
	id->responder_resources = info->max_dest_rd_atomic;
	/* A client on this host used the address that the listener was bound to. */
	if (IN6_ARE_ADDR_EQUAL(&local, &info->av.dgid) &&
	    IN6_IS_ADDR_V4MAPPED(&local) == IN6_IS_ADDR_V4MAPPED(&named))
		id->source = listener->source;
	rove_cm_set_context(from->id, id);
	describe_terms(id, info, &event->response);
}

/* The event's status is the InfiniBand reject reason. For UD the event is UNREACHABLE. */
static struct vb_cm_event *
report_rejection(struct vb_cm_id *id, int status, uint32_t reason)
{
	id->state = VB_CM_ENDED;
	reason = status == -ESTALE ? REJECTED_AS_STALE : reason ?: REJECTED_BY_PROGRAM;
	if (reason != REJECTED_BY_PROGRAM && !id->passive)
		vb_notice("%s", rove_cm_error(id->rove));
	else
		vb_explain(ECONNREFUSED, rove_cm_error(id->rove));
	if (id->qp_type != IBV_QPT_UD)
		return vb_cm_report(id, ROVE_CM_EVENT_REJECTED, reason);
	return vb_cm_report(id, ROVE_CM_EVENT_UNREACHABLE,
			    reason == REJECTED_BY_PROGRAM ? SIDR_REJECTED : SIDR_UNSUPPORTED);
}

/* A server may reject after its REP. A REJ for an unknown connection counts as a disconnect. */
static struct vb_cm_event *
report_end(struct vb_cm_id *id, int status, uint32_t reason)
{
	if (status == -ECONNRESET && reason != 0 && reason != REJECTED_AS_UNKNOWN)
		return report_rejection(id, status, reason);
	id->state = id->state == VB_CM_DREQ_SENT ? VB_CM_TIME_WAIT : VB_CM_DREQ_RECEIVED;
	vb_cm_report(id, ROVE_CM_EVENT_DISCONNECTED, status == -ETIMEDOUT ? -ETIMEDOUT : 0);
	return NULL;
}

void
vb_cm_follow_time_wait(struct vb_cm_id *id)
{
	if (id->state == VB_CM_TIME_WAIT && id->exit_due) {
		id->state = VB_CM_ENDED;
		vb_cm_report(id, ROVE_CM_EVENT_TIMEWAIT_EXIT, 0);
	}
}

static void
deliver(const struct rove_cm_event *from)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct vb_cm_id *id = from->context;
	struct vb_cm_event *event = NULL;

	rove_cm_query(from->id, &info);
	switch (from->type) {
	case ROVE_CM_EVENT_ADDR_RESOLVED:
		id->state = VB_CM_HAS_ADDR;
		id->on_device = true;
		vb_cm_report(id, from->type, 0);
		break;
	case ROVE_CM_EVENT_CONNECT_REQUEST:
		deliver_request(from, &info);
		break;
	case ROVE_CM_EVENT_CONNECT_RESPONSE:
		id->state = VB_CM_REP_RECEIVED;
		id->responder_resources = info.max_dest_rd_atomic;
		event = vb_cm_report(id, from->type, 0);
		break;
	case ROVE_CM_EVENT_REJECTED:
		event = report_rejection(id, from->status, info.reject_reason);
		break;
	case ROVE_CM_EVENT_ESTABLISHED:
		id->state = id->qp_type == IBV_QPT_UD ? VB_CM_ENDED : VB_CM_ESTABLISHED;
		/* librdmacm generates a client's ESTABLISHED itself, from CONNECT_RESPONSE. */
		if (id->qp_type == IBV_QPT_UD)
			event = vb_cm_report(id, from->type, 0);
		else if (id->passive)
			vb_cm_report(id, from->type, 0);
		break;
	case ROVE_CM_EVENT_DISCONNECTED:
		/* What the peer sent before its DREQ may still wait for the QP's own worker. */
		VB_FOREACH_WORKER(worker)
			if (worker->index > 0)
				vb_progress_hand_over(worker);
		event = report_end(id, from->status, info.reject_reason);
		break;
	case ROVE_CM_EVENT_TIMEWAIT_EXIT:
		id->exit_due = true;
		vb_cm_follow_time_wait(id);
		break;
	default:
		/* Linux reports every lack of response as a timeout. */
		id->state = from->type == ROVE_CM_EVENT_ADDR_ERROR ? VB_CM_BOUND : VB_CM_ENDED;
		if (from->status != 0)
			vb_notice("%s", rove_cm_error(from->id));
		vb_cm_report(id, from->type,
			     from->status == -EHOSTUNREACH ? -ETIMEDOUT : from->status);
	}
	if (event != NULL)
		describe_terms(id, &info, &event->response);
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
	vb_progress_expect_sleep(vb_workers);
	event = vb_event_queue_take(call->channel, NULL);
	if (event == NULL)
		return errno;
	((struct vb_cm_id *)event->entry.about)->reported++;
	if (event->request != NULL)
		vb_cm_take_request(event->entry.about, event->request);
	if (event->group != NULL)
		event->group->reported++;
	vb_cm_respond(call, call->get_event.response, &event->response, sizeof(event->response));
	free(event);
	return 0;
}
