/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets one end of a test up, and takes it down. */

#include "peer/endpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>
#include <rte_random.h>

#include "cli/report.h"

#define PSN_MASK 0xffffff
#define PREFETCH_PIECE ((size_t)1 << 30) /* an entry's length has 32 bits */
#define PEER_MASK (ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN | ROVE_QP_RQ_PSN)
#define RNR_TIMER 12 /* 0.64 ms */

bool
endpoint_is_loop(const char *spec)
{
	spec = spec ?: getenv("ROVE_DEVICE");
	return spec != NULL && strcspn(spec, ",") == strlen("loop") &&
	       strncmp(spec, "loop", 4) == 0;
}

int
endpoint_open(struct endpoint *endpoint, const char *spec, const char *eal_args)
{
	static bool said;
	/* Two processes that each pinned themselves might choose the same CPU. */
	struct rove_device_attr attr = {
		.size = sizeof(attr),
		.spec = spec,
		.eal_args = eal_args,
		.lcores = endpoint_is_loop(spec) ? 2 : 0,
		.flags = endpoint->device_flags,
	};
	int ret = rove_device_open(&attr, &endpoint->device);

	endpoint->info.size = sizeof(endpoint->info);
	if (ret == 0)
		ret = rove_device_query(endpoint->device, &endpoint->info);
	if (ret == 0 && !endpoint->info.hugepages && !said) {
		report_note("running without hugepages");
		said = true;
	}
	return check(ret);
}

static int
create_region(struct endpoint *endpoint, size_t size, uint32_t access)
{
	struct rove_mr_attr attr = {
		.size = sizeof(attr),
		.length = size,
		.access = ROVE_ACCESS_LOCAL_WRITE | access,
	};
	int ret = rove_buffer_alloc(endpoint->device, size, &attr.addr);

	if (ret < 0)
		return ret;
	endpoint->buffer = attr.addr;
	return rove_mr_register(endpoint->pd, &attr, &endpoint->mr);
}

/* Its pages are fresh from the kernel, so that the first messages do meet page faults. */
static int
create_region_on_demand(struct endpoint *endpoint, const struct endpoint_attr *wanted)
{
	size_t size = wanted->buffer_size ?: 1;
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rove_mr_attr attr = {
		.size = sizeof(attr),
		.addr = wanted->paging == PAGING_IMPLICIT ? NULL : pages,
		.length = wanted->paging == PAGING_IMPLICIT ? SIZE_MAX : size,
		.access = ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_ON_DEMAND | wanted->access,
	};
	int ret;

	if (pages == MAP_FAILED)
		return fail("cannot map a buffer of %zu bytes: %s", size, strerror(errno));
	endpoint->buffer = pages;
	endpoint->mapped = size;
	ret = rove_mr_register(endpoint->pd, &attr, &endpoint->mr);
	for (size_t at = 0; ret == 0 && wanted->prefetch && at < size; at += PREFETCH_PIECE) {
		struct rove_sge piece = {(uintptr_t)pages + at, RTE_MIN(size - at, PREFETCH_PIECE),
					 rove_mr_lkey(endpoint->mr)};

		ret = rove_prefetch(endpoint->pd, &piece, 1, ROVE_ACCESS_LOCAL_WRITE);
	}
	return check(ret);
}

int
endpoint_create_qp(struct endpoint *endpoint, const struct endpoint_attr *attr, struct rove_qp **qp)
{
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.send_cq = endpoint->cq,
		.recv_cq = endpoint->cq,
		.max_send_wr = attr->send_depth,
		.max_recv_wr = attr->recv_depth,
		.max_send_sge = 1,
		.max_recv_sge = attr->type == ROVE_QPT_UD ? 2 : 1, /* one for the GRH */
		.max_inline_data = attr->inline_size,
		.flags = ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS,
		.srq = endpoint->srq,
		.type = attr->type,
		.xrcd = attr->xrcd,
	};
	struct rove_qp_attr state = {sizeof(state), ROVE_QPS_INIT, .access_flags = attr->access,
				     .qkey = ENDPOINT_QKEY};
	uint32_t mask = attr->type == ROVE_QPT_UD ? ROVE_QP_QKEY : ROVE_QP_ACCESS_FLAGS;
	int ret = rove_qp_create(endpoint->pd, &init, qp);

	return check(ret ?: rove_qp_modify(*qp, &state, ROVE_QP_STATE | mask));
}

int
endpoint_create_memory(struct endpoint *endpoint, const struct endpoint_attr *attr)
{
	struct rove_cq_attr cq = {sizeof(cq),
				  .cqe = attr->completions ?: attr->send_depth + attr->recv_depth};
	int ret = rove_pd_create(endpoint->device, &endpoint->pd);

	if (ret == 0)
		ret = rove_cq_create(endpoint->device, &cq, &endpoint->cq);
	endpoint->local.psn = rte_rand() & PSN_MASK;
	if (ret == 0 && attr->paging != PAGING_NONE)
		return create_region_on_demand(endpoint, attr);
	return check(ret ?: create_region(endpoint, attr->buffer_size, attr->access));
}

int
endpoint_create(struct endpoint *endpoint, const struct endpoint_attr *attr)
{
	int status = endpoint_create_memory(endpoint, attr) ?:
			     endpoint_create_qp(endpoint, attr, &endpoint->qp);

	if (status == STATUS_OK)
		endpoint->local.qpn = rove_qp_num(endpoint->qp);
	return status;
}

int
endpoint_use_gid(struct endpoint *endpoint, uint32_t index)
{
	endpoint->gid_index = index;
	return check(rove_device_gid(endpoint->device, index, &endpoint->local.gid));
}

bool
endpoint_offers_selective(struct rove_qp *qp)
{
	struct rove_qp_attr attr = {sizeof(attr), .modes = ROVE_QP_SELECTIVE_RECOVERY};

	return rove_qp_modify(qp, &attr, ROVE_QP_MODES) == 0 && rove_qp_query(qp, &attr) == 0 &&
	       (attr.modes & ROVE_QP_SELECTIVE_RECOVERY);
}

static uint8_t
usual_timeout(const struct rove_qp *qp)
{
	struct rove_qp_attr attr = {.size = sizeof(attr)};

	rove_qp_query(qp, &attr);
	return attr.modes & ROVE_QP_FIXED_TIMER ? ENDPOINT_FIXED_TIMEOUT : ENDPOINT_TIMEOUT;
}

int
endpoint_connect_qp(struct endpoint *endpoint, const struct endpoint_attr *attr, struct rove_qp *qp,
		    uint32_t peer_qpn)
{
	struct rove_qp_attr to = {
		.size = sizeof(to),
		.state = ROVE_QPS_RTR,
		.av = {.dgid = endpoint->remote.gid,
		       .sgid_index = endpoint->gid_index,
		       .flow_label = attr->flow_label,
		       .hop_limit = attr->hop_limit,
		       .traffic_class = attr->traffic_class,
		       .sl = attr->sl},
		.path_mtu = attr->mtu,
		.dest_qp_num = peer_qpn,
		.rq_psn = endpoint->remote.psn,
		.sq_psn = endpoint->local.psn,
		.retry_cnt = ENDPOINT_RETRIES - attr->fewer_retries,
		.rnr_retry = ENDPOINT_RETRIES,
		.min_rnr_timer = RNR_TIMER,
		.max_rd_atomic = attr->initiator_depth ?: attr->rd_atomic,
		.max_dest_rd_atomic = attr->rd_atomic,
		.modes = attr->modes,
	};
	uint32_t rtr = attr->type == ROVE_QPT_UD ? 0 : PEER_MASK, rts = ROVE_QP_SQ_PSN;
	int ret;

	if (endpoint_is_reliable(attr->type)) {
		rtr |= ROVE_QP_MIN_RNR_TIMER | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_MODES;
		rts |= ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY |
		       ROVE_QP_MAX_QP_RD_ATOMIC;
	}
	ret = rove_qp_modify(qp, &to, ROVE_QP_STATE | rtr);
	to.state = ROVE_QPS_RTS;
	to.timeout = attr->timeout ?: usual_timeout(qp);
	if (ret == 0)
		ret = rove_qp_modify(qp, &to, ROVE_QP_STATE | rts);
	return check(ret);
}

int
endpoint_connect(struct endpoint *endpoint, const struct endpoint_attr *attr)
{
	return endpoint_connect_qp(endpoint, attr, endpoint->qp, endpoint->remote.qpn);
}

int
endpoint_close(struct endpoint *endpoint)
{
	if (endpoint->qp != NULL)
		rove_qp_destroy(endpoint->qp);
	if (endpoint->mr != NULL)
		rove_mr_deregister(endpoint->mr);
	if (endpoint->mapped > 0)
		munmap(endpoint->buffer, endpoint->mapped);
	else
		rove_buffer_free(endpoint->buffer);
	if (endpoint->cq != NULL)
		rove_cq_destroy(endpoint->cq);
	if (endpoint->pd != NULL)
		rove_pd_destroy(endpoint->pd);
	return endpoint->device != NULL ? check(rove_device_close(endpoint->device)) : STATUS_OK;
}

int
endpoint_explain(const struct endpoint *endpoint, const struct rove_wc *wc)
{
	return fail("%s", rove_qp_error(endpoint->qp) ?: rove_wc_status_str(wc->status));
}

json_t *
endpoint_counters(const struct endpoint *endpoint)
{
	struct rove_counter counters[128];
	size_t count = rove_device_counters(endpoint->device, counters, RTE_DIM(counters));
	json_t *object = json_object();

	for (size_t i = 0; i < count && i < RTE_DIM(counters); i++)
		json_object_set_new(object, counters[i].name, json_integer(counters[i].value));
	return object;
}
