/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that make and end a connection. librdmacm moves the QP itself. */

#include <rte_common.h>

#include "cm.h"

#define MAX_RETRIES 7
/*
 * perftest's client connects while its server is only about to listen, and crashes if it is
 * rejected. The kernel takes long enough over addresses and QPs to hide that, and Rove does not.
 */
#define LISTENER_WAIT_MS 400
/* The kernel's, and the longest. Programs that allow few RNR retries count on it. */
#define RNR_TIMER_655_MS 0

static int
no_peer(void)
{
	return vb_refuse(EINVAL, "the ID has no address yet");
}

static struct rove_cm_param
translate(const struct vb_cm_id *id, const struct rdma_ucm_conn_param *from,
	  const struct rdma_ucm_ece *ece)
{
	return (struct rove_cm_param){
		.size = sizeof(struct rove_cm_param),
		.private_data = from->private_data,
		.private_data_len = from->private_data_len,
		.qp_num = from->qp_num,
		.ece_vendor_id = ece->vendor_id,
		.ece_options = ece->attr_mod,
		.mask = ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_RETRY_CNT |
			ROVE_QP_RNR_RETRY | (id->has_ack_timeout ? ROVE_QP_TIMEOUT : 0),
		.max_rd_atomic = id->qp_type == IBV_QPT_RC ? from->initiator_depth : 0,
		.max_dest_rd_atomic = id->qp_type == IBV_QPT_RC ? from->responder_resources : 0,
		.timeout = id->ack_timeout,
		.retry_cnt = RTE_MIN(from->retry_count, MAX_RETRIES),
		.rnr_retry = RTE_MIN(from->rnr_retry_count, MAX_RETRIES),
		.traffic_class = id->tos,
		.srq = from->srq != 0,
		.listener_wait_ms = LISTENER_WAIT_MS,
	};
}

int
vb_cm_connect(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	struct rove_cm_param param = translate(id, &call->connect.conn_param, &call->connect.ece);

	if (id->rove == NULL || !id->routed)
		return vb_refuse(EINVAL, "connecting needs a resolved address and route");
	return vb_check(rove_cm_connect(id->rove, &param));
}

/* Without parameters, it is the client's word that its QP is ready. */
int
vb_cm_accept(struct vb_cm_call *call)
{
	const struct rdma_ucm_accept *command = &call->accept;
	struct vb_cm_id *id = call->id;
	struct rove_cm_param param = translate(id, &command->conn_param, &command->ece);

	if (command->conn_param.valid)
		id->uid = command->uid;
	if (id->foreign)
		return vb_cm_forward(call);
	if (id->rove == NULL)
		return no_peer();
	return vb_check(command->conn_param.valid ? rove_cm_accept(id->rove, &param) :
						    rove_cm_establish(id->rove));
}

int
vb_cm_reject(struct vb_cm_call *call)
{
	const struct rdma_ucm_reject *command = &call->reject;

	if (call->id->rove == NULL)
		return no_peer();
	return vb_check(
		rove_cm_reject(call->id->rove, command->private_data, command->private_data_len));
}

int
vb_cm_disconnect(struct vb_cm_call *call)
{
	int ret = call->id->rove != NULL ? vb_check(rove_cm_disconnect(call->id->rove)) : no_peer();

	return ret == ENOTCONN ? EINVAL : ret;
}

int
vb_cm_notify(struct vb_cm_call *call)
{
	if (call->notify.event != IBV_EVENT_COMM_EST)
		return vb_refuse(EINVAL, "the only event to notify of is IBV_EVENT_COMM_EST");
	return call->id->rove != NULL ? vb_check(rove_cm_establish(call->id->rove)) : no_peer();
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

int
vb_cm_qp_attr(struct vb_cm_call *call)
{
	struct rove_qp_attr attr = {.size = sizeof(attr), .state = call->qp_attr.qp_state};
	const struct vb_cm_id *id = call->id;
	struct ib_uverbs_qp_attr response;
	uint32_t mask = 0;
	int ret = id->rove != NULL ? vb_check(rove_cm_qp_attr(id->rove, &attr, &mask)) : no_peer();

	if (ret != 0)
		return ret;
	if (attr.state == ROVE_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	if (id->has_tos)
		attr.av.traffic_class = id->tos;
	response = (struct ib_uverbs_qp_attr){
		.qp_attr_mask = mask,
		.qp_state = attr.state,
		.path_mtu = vb_mtu_code(attr.path_mtu),
		.qkey = attr.qkey,
		.rq_psn = attr.rq_psn,
		.sq_psn = attr.sq_psn,
		.dest_qp_num = attr.dest_qp_num,
		.qp_access_flags = attr.access_flags,
		.ah_attr = vb_cm_ah_attr(&attr.av),
		.max_rd_atomic = attr.max_rd_atomic,
		.max_dest_rd_atomic = attr.max_dest_rd_atomic,
		.min_rnr_timer = RNR_TIMER_655_MS,
		.port_num = 1,
		.timeout = id->has_ack_timeout ? id->ack_timeout : attr.timeout,
		.retry_cnt = attr.retry_cnt,
		.rnr_retry = attr.rnr_retry,
	};
	return vb_cm_respond(call, call->qp_attr.response, &response, sizeof(response));
}
