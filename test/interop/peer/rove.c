/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoint on Rove's public API, whose opcodes, flags and statuses have verbs' values. */

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <rove.h>

#include "endpoint.h"

#define MAX_COUNTERS 256
#define ACCESS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)
#define ATTR(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})

static struct rove_device *device;
static struct rove_pd *pd;
static struct rove_mr *mr;
static struct rove_cq *cq;
static struct rove_qp *qp;

static int
check(int ret)
{
	if (ret < 0)
		errx(1, "%s", rove_last_error());
	return ret;
}

uint32_t
endpoint_open(struct device_name which, void *memory, size_t length, struct address *local)
{
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.max_send_wr = MAX_MESSAGES,
		.max_recv_wr = MAX_MESSAGES,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = MAX_SGE,
		.max_inline_data = MAX_INLINE,
	};

	check(rove_device_open(
		ATTR(rove_device_attr, .spec = which.name, .eal_args = which.eal_args), &device));
	check(rove_pd_create(device, &pd));
	check(rove_mr_register(
		pd, ATTR(rove_mr_attr, .addr = memory, .length = length, .access = ACCESS), &mr));
	check(rove_cq_create(device, ATTR(rove_cq_attr, .cqe = 2 * MAX_MESSAGES), &cq));
	init.send_cq = init.recv_cq = cq;
	check(rove_qp_create(pd, &init, &qp));
	check(rove_qp_modify(qp, ATTR(rove_qp_attr, .state = ROVE_QPS_INIT, .access_flags = ACCESS),
			     ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS));
	local->qpn = rove_qp_num(qp);
	local->rkey = rove_mr_rkey(mr);
	return rove_mr_lkey(mr);
}

void
endpoint_connect(const struct address *local, const struct address *remote, uint32_t mtu)
{
	struct rove_qp_attr attr = {
		.size = sizeof(attr),
		.state = ROVE_QPS_RTR,
		.av.dgid = remote->gid,
		.av.sgid_index = rove_device_select_gid(device, &local->gid),
		.path_mtu = mtu,
		.dest_qp_num = remote->qpn,
		.rq_psn = remote->psn,
		.sq_psn = local->psn,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRY_COUNT,
		.rnr_retry = RNR_RETRY,
		.min_rnr_timer = MIN_RNR_TIMER,
	};

	check(rove_qp_modify(qp, &attr,
			     ROVE_QP_STATE | ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN |
				     ROVE_QP_RQ_PSN | ROVE_QP_MIN_RNR_TIMER));
	attr.state = ROVE_QPS_RTS;
	check(rove_qp_modify(qp, &attr,
			     ROVE_QP_STATE | ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT |
				     ROVE_QP_RNR_RETRY));
}

static void
print_counters(void)
{
	struct rove_counter counters[MAX_COUNTERS];
	unsigned int count = rove_device_counters(device, counters, MAX_COUNTERS);

	for (unsigned int i = 0; i < count && i < MAX_COUNTERS; i++)
		if (counters[i].value != 0)
			printf("counter %s %" PRIu64 "\n", counters[i].name, counters[i].value);
}

void
endpoint_close(void)
{
	print_counters();
	check(rove_qp_destroy(qp));
	check(rove_cq_destroy(cq));
	check(rove_mr_deregister(mr));
	check(rove_pd_destroy(pd));
	check(rove_device_close(device));
}

static const struct rove_sge *
convert_sges(struct rove_sge *to, const struct ibv_sge *from, int count)
{
	for (int i = 0; i < count; i++)
		to[i] = (struct rove_sge){from[i].addr, from[i].length, from[i].lkey};
	return to;
}

void
endpoint_post_send(struct ibv_send_wr *wr)
{
	struct rove_sge sges[MAX_SGE];
	struct rove_send_wr ours = {
		.wr_id = wr->wr_id,
		.sg_list = convert_sges(sges, wr->sg_list, wr->num_sge),
		.num_sge = wr->num_sge,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.imm_data = wr->imm_data,
		.rkey = wr->wr.rdma.rkey,
		.remote_addr = wr->wr.rdma.remote_addr,
	};

	check(rove_post_send(qp, &ours, 1));
}

void
endpoint_post_recv(struct ibv_recv_wr *wr)
{
	struct rove_sge sges[MAX_SGE];
	struct rove_recv_wr ours = {
		.wr_id = wr->wr_id,
		.sg_list = convert_sges(sges, wr->sg_list, wr->num_sge),
		.num_sge = wr->num_sge,
	};

	check(rove_post_recv(qp, &ours, 1));
}

bool
endpoint_progress(void)
{
	return rove_poll(device) > 0;
}

bool
endpoint_poll(struct ibv_wc *wc)
{
	struct rove_wc ours;

	if (check(rove_cq_poll(cq, &ours, 1)) == 0)
		return false;
	if (ours.status != ROVE_WC_SUCCESS)
		warnx("%s", rove_qp_error(qp));
	*wc = (struct ibv_wc){
		.wr_id = ours.wr_id,
		.status = ours.status,
		.opcode = ours.opcode,
		.byte_len = ours.byte_len,
		.imm_data = ours.imm_data,
		.wc_flags = ours.flags,
	};
	return true;
}
