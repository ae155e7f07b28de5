/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoint on Rove's public API, whose opcodes, flags and statuses have verbs' values. */

#include <inttypes.h>
#include <stdio.h>

#include "endpoint.h"
#include "support/objects.h"

#define MAX_COUNTERS 256
#define ACCESS                                                                          \
	(ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ | \
	 ROVE_ACCESS_REMOTE_ATOMIC)

static struct rove_device *device;
static struct resources own;
static struct rove_mw *mw;
static struct rove_srq *srq;
static struct rove_ah *ah;
static struct rove_qp *qps[QP_COUNT];

static bool
shares(enum qp_name name)
{
	return name == SHARING_ONE || name == SHARING_OTHER;
}

uint32_t
endpoint_open(struct device_name which, void *memory, size_t length, struct address *local)
{
	struct rove_qp_init_attr init = {
		.max_send_wr = MAX_MESSAGES,
		.max_recv_wr = MAX_MESSAGES,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = MAX_SGE,
		.max_inline_data = MAX_INLINE,
	};

	MUST(rove_device_open(
		ATTR(rove_device_attr, .spec = which.name, .eal_args = which.eal_args), &device));
	own = resources_create(device, 2 * MAX_MESSAGES, memory, length,
			       ACCESS | ROVE_ACCESS_MW_BIND);
	MUST(rove_mw_create(own.pd, ROVE_MW_TYPE_2, &mw));
	MUST(rove_srq_create(
		own.pd, ATTR(rove_srq_attr, .max_wr = MAX_MESSAGES, .max_sge = MAX_SGE), &srq));
	for (enum qp_name name = 0; name < QP_COUNT; name++) {
		init.type = name == DATAGRAM ? ROVE_QPT_UD : ROVE_QPT_RC;
		init.srq = shares(name) ? srq : NULL;
		qps[name] = qp_create(own.pd, own.cq, init);
		local->qpns[name] = rove_qp_num(qps[name]);
	}
	local->rkey = rove_mr_rkey(own.mr);
	return rove_mr_lkey(own.mr);
}

static struct rove_av
path_to(const struct address *local, const struct in6_addr *gid)
{
	return (struct rove_av){*gid, .sgid_index = rove_device_select_gid(device, &local->gid)};
}

void
endpoint_connect(const struct address *local, const struct address *remote, uint32_t mtu)
{
	struct rove_qp_attr attr = {
		.access_flags = ACCESS,
		.qkey = QKEY,
		.av = path_to(local, &remote->gid),
		.path_mtu = mtu,
		.rq_psn = remote->psn,
		.sq_psn = local->psn,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRY_COUNT,
		.rnr_retry = RNR_RETRY,
		.min_rnr_timer = MIN_RNR_TIMER,
		.max_rd_atomic = RD_ATOMIC,
		.max_dest_rd_atomic = RD_ATOMIC,
	};

	for (enum qp_name name = 0; name < QP_COUNT; name++) {
		attr.dest_qp_num = remote->qpns[name];
		MUST(qp_move(qps[name], attr, ROVE_QPS_RESET, 0));
		MUST(qp_start(qps[name], name == DATAGRAM ? ROVE_QPT_UD : ROVE_QPT_RC, attr, 0));
	}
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
	MUST(rove_mw_destroy(mw));
	for (enum qp_name name = 0; name < QP_COUNT; name++)
		MUST(rove_qp_destroy(qps[name]));
	if (ah != NULL)
		MUST(rove_ah_destroy(ah));
	MUST(rove_srq_destroy(srq));
	resources_destroy(&own);
	MUST(rove_device_close(device));
}

void
endpoint_set_ud_destination(const struct address *local, const struct in6_addr *to)
{
	struct rove_av av = path_to(local, to);

	if (ah != NULL)
		MUST(rove_ah_destroy(ah));
	MUST(rove_ah_create(own.pd, &av, &ah));
}

void
endpoint_set_member(const struct in6_addr *group, bool member)
{
	MUST((member ? rove_qp_attach : rove_qp_detach)(qps[DATAGRAM], group));
}

uint32_t
endpoint_window_key(void)
{
	return rove_mw_rkey(mw);
}

static const struct rove_sge *
convert_sges(struct rove_sge *to, const struct ibv_sge *from, int count)
{
	for (int i = 0; i < count; i++)
		to[i] = (struct rove_sge){from[i].addr, from[i].length, from[i].lkey};
	return to;
}

static void
convert_operands(struct rove_send_wr *to, const struct ibv_send_wr *from)
{
	switch (to->opcode) {
	case ROVE_WR_ATOMIC_CMP_AND_SWP:
	case ROVE_WR_ATOMIC_FETCH_AND_ADD:
	case ROVE_WR_ATOMIC_WRITE:
		to->rkey = from->wr.atomic.rkey;
		to->atomic.compare_add = from->wr.atomic.compare_add;
		to->atomic.swap = from->wr.atomic.swap;
		break;
	case ROVE_WR_BIND_MW:
		to->rkey = from->bind_mw.rkey;
		to->remote_addr = from->bind_mw.bind_info.addr;
		to->bind.length = from->bind_mw.bind_info.length;
		to->bind.lkey = rove_mr_lkey(own.mr);
		to->bind.access = from->bind_mw.bind_info.mw_access_flags;
		break;
	default:
		to->ud.ah = ah;
		to->ud.remote_qpn = from->wr.ud.remote_qpn;
		to->ud.remote_qkey = from->wr.ud.remote_qkey;
	}
}

void
endpoint_post_send(enum qp_name name, struct ibv_send_wr *wr)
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

	convert_operands(&ours, wr);
	MUST(rove_post_send(qps[name], &ours, 1));
}

void
endpoint_post_recv(enum qp_name name, struct ibv_recv_wr *wr)
{
	struct rove_sge sges[MAX_SGE];
	struct rove_recv_wr ours = {
		.wr_id = wr->wr_id,
		.sg_list = convert_sges(sges, wr->sg_list, wr->num_sge),
		.num_sge = wr->num_sge,
	};

	MUST(shares(name) ? rove_post_srq_recv(srq, &ours, 1) :
			    rove_post_recv(qps[name], &ours, 1));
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
	int count = rove_cq_poll(own.cq, &ours, 1);

	MUST(count);
	if (count == 0)
		return false;
	for (enum qp_name name = 0; name < QP_COUNT && ours.status != ROVE_WC_SUCCESS; name++)
		if (rove_qp_error(qps[name]) != NULL)
			printf("error %s\n", rove_last_error());
	*wc = (struct ibv_wc){
		.wr_id = ours.wr_id,
		.status = ours.status,
		.opcode = ours.opcode,
		.byte_len = ours.byte_len,
		.imm_data = ours.imm_data,
		.qp_num = ours.qp_num,
		.src_qp = ours.src_qp,
		.wc_flags = ours.flags,
	};
	return true;
}
