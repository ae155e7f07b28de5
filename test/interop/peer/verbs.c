/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoint on libibverbs. It shares no code with Rove. */

#include <err.h>
#include <string.h>

#include "endpoint.h"

#define PORT 1
#define MAX_GIDS 16
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

static void
check(int code, const char *what)
{
	if (code != 0)
		errx(1, "%s: %s", what, strerror(code));
}

static void *
need(void *object, const char *what)
{
	if (object == NULL)
		err(1, "%s", what);
	return object;
}

#define CHECK(call) check(call, #call)
#define NEED(call) need(call, #call)

static struct ibv_context *
open_device(const char *name)
{
	struct ibv_device **list = NEED(ibv_get_device_list(NULL)), **device = list;
	struct ibv_context *opened;

	while (*device != NULL && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (*device == NULL)
		errx(1, "there is no device %s", name);
	opened = NEED(ibv_open_device(*device));
	ibv_free_device_list(list);
	return opened;
}

static int
find_gid(const struct in6_addr *address)
{
	union ibv_gid gid;

	for (int index = 0; index < MAX_GIDS; index++)
		if (ibv_query_gid(context, PORT, index, &gid) == 0 &&
		    memcmp(gid.raw, address, sizeof(gid.raw)) == 0)
			return index;
	errx(1, "the device does not have that address");
}

uint32_t
endpoint_open(struct device_name which, void *memory, size_t length, struct address *local)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = {MAX_MESSAGES, MAX_MESSAGES, MAX_SGE, MAX_SGE, MAX_INLINE},
	};
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = ACCESS,
	};

	context = open_device(which.name);
	pd = NEED(ibv_alloc_pd(context));
	mr = NEED(ibv_reg_mr(pd, memory, length, ACCESS));
	init.send_cq = init.recv_cq = cq =
		NEED(ibv_create_cq(context, 2 * MAX_MESSAGES, NULL, NULL, 0));
	qp = NEED(ibv_create_qp(pd, &init));
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	local->qpn = qp->qp_num;
	local->rkey = mr->rkey;
	return mr->lkey;
}

void
endpoint_connect(const struct address *local, const struct address *remote, uint32_t mtu)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = {.is_global = 1, .port_num = PORT, .grh.hop_limit = 64},
		.path_mtu = IBV_MTU_256 + __builtin_ctz(mtu / 256),
		.dest_qp_num = remote->qpn,
		.rq_psn = remote->psn,
		.sq_psn = local->psn,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRY_COUNT,
		.rnr_retry = RNR_RETRY,
		.min_rnr_timer = MIN_RNR_TIMER,
	};

	attr.ah_attr.grh.sgid_index = find_gid(&local->gid);
	memcpy(attr.ah_attr.grh.dgid.raw, &remote->gid, sizeof(remote->gid));
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

void
endpoint_close(void)
{
	CHECK(ibv_destroy_qp(qp));
	CHECK(ibv_destroy_cq(cq));
	CHECK(ibv_dereg_mr(mr));
	CHECK(ibv_dealloc_pd(pd));
	CHECK(ibv_close_device(context));
}

void
endpoint_post_send(struct ibv_send_wr *wr)
{
	CHECK(ibv_post_send(qp, wr, &wr));
}

void
endpoint_post_recv(struct ibv_recv_wr *wr)
{
	CHECK(ibv_post_recv(qp, wr, &wr));
}

bool
endpoint_progress(void)
{
	return false; /* the kernel does the work */
}

bool
endpoint_poll(struct ibv_wc *wc)
{
	int count = ibv_poll_cq(cq, 1, wc);

	if (count < 0)
		errx(1, "ibv_poll_cq failed");
	return count > 0;
}
