/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that make and end a connection. librdmacm moves the QP itself. */

#include <stdlib.h>

#include <rte_common.h>

#include "rdmacm/cm.h"

#define MAX_RETRIES 7
#define MAX_ACK_TIMEOUT 31
/* The target ACK delay, as an exponent. Rove's REP messages carry this value. */
#define ACK_DELAY 15
#define LOW_24_BITS 0xffffff
#define REJECT_CONSUMER 28
#define REJECT_VENDOR_OPTION 35
#define RELISTEN_WAIT_MS 400
/* The kernel's value, and the longest. Programs that allow few RNR retries rely on it. */
#define RNR_TIMER_655_MS 0

/* The handle of the client that was established last. */
static uint32_t latest_client;

static struct rove_cm_param
translate(const struct vb_cm_id *id, const struct rdma_ucm_conn_param *from,
	  const struct rdma_ucm_ece *ece)
{
	return (struct rove_cm_param){
		.size = sizeof(struct rove_cm_param),
		.private_data = from->private_data,
		.private_data_len = from->private_data_len,
		.qp_num = from->qp_num & LOW_24_BITS,
		.ece_vendor_id = ece->vendor_id & LOW_24_BITS,
		.ece_options = ece->attr_mod,
		.mask = ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_RETRY_CNT |
			ROVE_QP_RNR_RETRY,
		.max_rd_atomic = id->qp_type != IBV_QPT_UD ? from->initiator_depth : 0,
		.max_dest_rd_atomic = id->qp_type != IBV_QPT_UD ? from->responder_resources : 0,
		.retry_cnt = RTE_MIN(from->retry_count, MAX_RETRIES),
		.rnr_retry = RTE_MIN(from->rnr_retry_count, MAX_RETRIES),
		.srq = from->srq != 0,
		.flow_control = from->flow_control & 1,
	};
}

/* The round trip plus the ACK delay. Both are exponents, so the smaller counts only if close. */
static uint8_t
ack_timeout_for(const struct vb_cm_path *path)
{
	int round_trip = path->packet_life_time + 1;

	return RTE_MIN(RTE_MAX(round_trip, ACK_DELAY) + (abs(round_trip - ACK_DELAY) <= 1),
		       MAX_ACK_TIMEOUT);
}

/*
 * A server may use one connection to invite the next, and listen on the port again only afterwards.
 * Linux takes long enough over addresses and QPs to hide that race, and Rove does not. An open
 * connection to the port shows that the server exists, so it is given a moment.
 */
static bool
is_connected_to_peer_of(const struct vb_cm_id *id)
{
	const struct vb_cm_id *other = vb_cm_id_find(latest_client);
	struct rove_cm_info ours, others;

	if (other == NULL || other->state != VB_CM_ESTABLISHED || other->passive)
		return false;
	ours = vb_cm_describe(id);
	others = vb_cm_describe(other);
	return memcmp(&ours.peer, &others.peer, sizeof(struct sockaddr_in6)) == 0;
}

int
vb_cm_connect(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	struct rove_cm_param param = translate(id, &call->connect.conn_param, &call->connect.ece);
	int ret;

	if (id->state != VB_CM_HAS_ROUTE)
		return vb_refuse(EINVAL, "an ID connects once, after it has resolved its route");
	param.mask |= ROVE_QP_TIMEOUT;
	param.timeout = ack_timeout_for(&id->path);
	param.path_mtu = id->path.mtu;
	param.traffic_class = id->path.traffic_class;
	param.sl = id->path.sl;
	param.flow_label = id->path.flow_label;
	param.listener_wait_ms = is_connected_to_peer_of(id) ? RELISTEN_WAIT_MS : 0;
	ret = vb_check(rove_cm_connect(id->rove, &param));
	if (ret == 0) {
		id->state = VB_CM_REQ_SENT;
		id->responder_resources = param.max_dest_rd_atomic;
	}
	return ret;
}

static bool
is_in_handshake(const struct vb_cm_id *id)
{
	return id->state >= VB_CM_REQ_SENT && id->state <= VB_CM_REP_RECEIVED;
}

/* A client can give its request up at any time, and the server learns of that here. */
static int
refuse_state(const struct vb_cm_id *id, const char *cause)
{
	return vb_refuse(EINVAL,
			 id->state == VB_CM_ENDED ? rove_cm_error(id->rove) ?: cause : cause);
}

static int
accept_request(struct vb_cm_id *id, const struct rdma_ucm_accept *command)
{
	struct rove_cm_param param = translate(id, &command->conn_param, &command->ece);
	int ret;

	if (id->state != VB_CM_REQ_RECEIVED)
		return refuse_state(id, "the ID has no request to accept");
	ret = vb_check(rove_cm_accept(id->rove, &param));
	if (ret == 0) {
		id->state = id->qp_type == IBV_QPT_UD ? VB_CM_ENDED : VB_CM_REP_SENT;
		id->responder_resources = param.max_dest_rd_atomic;
	}
	return ret;
}

static int
establish(struct vb_cm_id *id, enum vb_cm_state from)
{
	if (id->state != from)
		return refuse_state(id, "the ID has no handshake to complete");
	if (!id->passive)
		latest_client = id->handle;
	return vb_check(rove_cm_establish(id->rove));
}

/*
 * Without parameters, this is the client saying that its QP is ready. A failure rejects the peer.
 */
int
vb_cm_accept(struct vb_cm_call *call)
{
	const struct rdma_ucm_accept *command = &call->accept;
	struct vb_cm_id *id = call->id;
	uint64_t uid = command->uid;
	int ret;

	if (id->foreign)
		ret = vb_cm_kernel_accept(call);
	else if (command->conn_param.valid)
		ret = accept_request(id, command);
	else
		ret = establish(id, VB_CM_REP_RECEIVED);
	if (ret == 0 && command->conn_param.valid)
		id->uid = uid;
	if (ret != 0 && is_in_handshake(id) && rove_cm_reject(id->rove, NULL, 0) == 0)
		id->state = VB_CM_ENDED;
	return ret;
}

int
vb_cm_reject(struct vb_cm_call *call)
{
	const struct rdma_ucm_reject *command = &call->reject;
	bool of_ece = command->reason == REJECT_VENDOR_OPTION;
	struct vb_cm_id *id = call->id;
	int ret;

	if (command->reason != 0 && command->reason != REJECT_CONSUMER && !of_ece)
		return vb_refuse(EINVAL, "a program rejects with reason 28 or 35");
	if (!is_in_handshake(id))
		return refuse_state(id, "the ID has no handshake to reject");
	ret = vb_check((of_ece ? rove_cm_reject_ece : rove_cm_reject)(
		id->rove, command->private_data, command->private_data_len));
	if (ret == 0)
		id->state = VB_CM_ENDED;
	return ret;
}

/* It does nothing to a handshake, a listener or a connection that has ended. */
int
vb_cm_disconnect(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;

	if (id->state < VB_CM_REQ_SENT && !(id->state == VB_CM_LISTENING && id->on_device))
		return vb_refuse(EINVAL, "the ID has no connection to end");
	vb_cm_catch_up(id);
	vb_cm_deliver();
	if (id->state != VB_CM_ESTABLISHED && id->state != VB_CM_DREQ_RECEIVED)
		return 0;
	id->state = id->state == VB_CM_ESTABLISHED ? VB_CM_DREQ_SENT : VB_CM_TIME_WAIT;
	vb_cm_follow_time_wait(id);
	return vb_check(rove_cm_disconnect(id->rove));
}

int
vb_cm_notify(struct vb_cm_call *call)
{
	if (call->notify.event != IBV_EVENT_COMM_EST)
		return vb_refuse(EINVAL, "the only event to notify of is IBV_EVENT_COMM_EST");
	if (call->id->state == VB_CM_ESTABLISHED)
		return vb_refuse(EISCONN, "the connection has been established already");
	return establish(call->id, VB_CM_REP_SENT);
}

struct ib_uverbs_ah_attr
vb_cm_ah_attr(const struct rove_av *av)
{
	struct ib_uverbs_ah_attr attr = {
		.grh.flow_label = av->flow_label,
		.grh.sgid_index = av->sgid_index,
		.grh.hop_limit = av->hop_limit,
		.grh.traffic_class = av->traffic_class,
		.sl = av->sl,
		.is_global = 1,
		.port_num = 1,
	};

	memcpy(attr.grh.dgid, &av->dgid, sizeof(attr.grh.dgid));
	return attr;
}

/* A QP allows READs and atomics only if its end has offered resources for them. */
static int
describe_connected_qp(const struct vb_cm_id *id, struct ib_uverbs_qp_attr *response)
{
	struct rove_qp_attr attr = {.size = sizeof(attr), .state = response->qp_state};
	const struct vb_cm_option *timeout = &id->options[RDMA_OPTION_ID_ACK_TIMEOUT];
	uint32_t mask = 0;
	int ret;

	if (id->state > VB_CM_ESTABLISHED)
		return refuse_state(id, "the ID's connection has ended");
	ret = vb_check(rove_cm_qp_attr(id->rove, &attr, &mask));
	if (ret != 0)
		return ret;
	*response = (struct ib_uverbs_qp_attr){
		.qp_attr_mask =
			mask | (attr.state == ROVE_QPS_INIT ? IBV_QP_PKEY_INDEX | IBV_QP_PORT : 0),
		.qp_state = attr.state,
		.path_mtu = vb_mtu_code(attr.path_mtu),
		.rq_psn = attr.rq_psn,
		.sq_psn = attr.sq_psn,
		.dest_qp_num = attr.dest_qp_num,
		.qp_access_flags =
			id->responder_resources != 0 ? attr.access_flags : IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = vb_cm_ah_attr(&attr.av),
		.max_rd_atomic = attr.max_rd_atomic,
		.max_dest_rd_atomic = attr.max_dest_rd_atomic,
		.min_rnr_timer = RNR_TIMER_655_MS,
		.port_num = 1,
		.timeout = timeout->len > 0 ? timeout->byte : attr.timeout,
		.retry_cnt = attr.retry_cnt,
		.rnr_retry = attr.rnr_retry,
	};
	return 0;
}

/* A UD QP, and one whose handshake has not begun, get the attributes of INIT for any state. */
int
vb_cm_qp_attr(struct vb_cm_call *call)
{
	const struct vb_cm_id *id = call->id;
	bool datagram = id->qp_type == IBV_QPT_UD;
	struct ib_uverbs_qp_attr response = {
		.qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				(datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		.qp_state = call->qp_attr.qp_state,
		.qkey = datagram ? ROVE_CM_QKEY : 0,
		.port_num = 1,
	};
	int ret = 0;

	if (response.qp_state > IBV_QPS_ERR)
		return vb_refuse(EINVAL, "a QP has no such state");
	if (!id->on_device)
		return vb_refuse(EINVAL, "the ID has no address yet that ties it to a device");
	if (!datagram && id->state >= VB_CM_REQ_SENT)
		ret = describe_connected_qp(id, &response);
	return ret ?: vb_cm_respond(call, call->qp_attr.response, &response, sizeof(response));
}
