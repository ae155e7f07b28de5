/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoint on libibverbs. It shares no code with Rove. */

#include <err.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

#include "endpoint.h"
#include "support/verbs.h"

#define PORT 1
#define NETDEV "eth0"
#define MAX_GIDS 16
/* Soft-RoCE hands out the kernel's value of this flag, which is not that of libibverbs. */
#define KERNEL_WITH_INV (1 << 2)
#define ACCESS                                                                       \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_mw *mw;
static struct ibv_srq *srq;
static struct ibv_ah *ah;
static struct ibv_qp *qps[QP_COUNT];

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

static struct ibv_qp *
create_qp(enum qp_name name)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = name == SHARING_ONE || name == SHARING_OTHER ? srq : NULL,
		.qp_type = name == DATAGRAM ? IBV_QPT_UD : IBV_QPT_RC,
		.cap = {MAX_MESSAGES, MAX_MESSAGES, MAX_SGE, MAX_SGE, MAX_INLINE},
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | (name == PLAIN ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE,
	};

	return NEED(ibv_create_qp_ex(context, &init));
}

uint32_t
endpoint_open(struct device_name which, void *memory, size_t length, struct address *local)
{
	context = NEED(verbs_open(which.name, ibv_open_device));
	pd = NEED(ibv_alloc_pd(context));
	mr = NEED(ibv_reg_mr(pd, memory, length, ACCESS | IBV_ACCESS_MW_BIND));
	mw = NEED(ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	cq = NEED(ibv_create_cq(context, 2 * MAX_MESSAGES, NULL, NULL, 0));
	srq = NEED(ibv_create_srq(pd,
				  &(struct ibv_srq_init_attr){.attr = {MAX_MESSAGES, MAX_SGE, 0}}));
	for (enum qp_name name = 0; name < QP_COUNT; name++) {
		qps[name] = create_qp(name);
		local->qpns[name] = qps[name]->qp_num;
	}
	local->rkey = mr->rkey;
	return mr->lkey;
}

static struct ibv_ah_attr
path_to(const struct address *local, const struct in6_addr *gid)
{
	struct ibv_ah_attr path = {.is_global = 1, .port_num = PORT, .grh.hop_limit = 64};

	path.grh.sgid_index = find_gid(&local->gid);
	memcpy(path.grh.dgid.raw, gid, sizeof(*gid));
	return path;
}

void
endpoint_connect(const struct address *local, const struct address *remote, uint32_t mtu)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = ACCESS,
		.qkey = QKEY,
		.ah_attr = path_to(local, &remote->gid),
		.path_mtu = IBV_MTU_256 + __builtin_ctz(mtu / 256),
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
		CHECK(ibv_modify_qp(qps[name], &(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET},
				    IBV_QP_STATE));
		CHECK(verbs_start_qp(qps[name], attr));
	}
}

void
endpoint_close(void)
{
	CHECK(ibv_dealloc_mw(mw));
	for (enum qp_name name = 0; name < QP_COUNT; name++)
		CHECK(ibv_destroy_qp(qps[name]));
	if (ah != NULL)
		CHECK(ibv_destroy_ah(ah));
	CHECK(ibv_destroy_srq(srq));
	CHECK(ibv_destroy_cq(cq));
	CHECK(ibv_dereg_mr(mr));
	CHECK(ibv_dealloc_pd(pd));
	CHECK(ibv_close_device(context));
}

void
endpoint_set_ud_destination(const struct address *local, const struct in6_addr *to)
{
	struct ibv_ah_attr path = path_to(local, to);

	if (ah != NULL)
		CHECK(ibv_destroy_ah(ah));
	ah = NEED(ibv_create_ah(pd, &path));
}

/* Soft-RoCE gets its packets through the IP stack, and leaves it to others to join there. */
static int
join_in_kernel(const struct in6_addr *group)
{
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(group);
	int fd = socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM, 0), index = if_nametoindex(NETDEV);
	struct ip_mreqn four = {{group->s6_addr32[3]}, .imr_ifindex = index};
	struct ipv6_mreq six = {*group, index};

	if ((ipv4 ? setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &four, sizeof(four)) :
		    setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &six, sizeof(six))) < 0)
		err(1, "cannot join the group");
	return fd;
}

void
endpoint_set_member(const struct in6_addr *group, bool member)
{
	static int fd;
	union ibv_gid gid;

	memcpy(gid.raw, group, sizeof(gid.raw));
	CHECK((member ? ibv_attach_mcast : ibv_detach_mcast)(qps[DATAGRAM], &gid, 0));
	if (member)
		fd = join_in_kernel(group);
	else
		close(fd);
}

uint32_t
endpoint_window_key(void)
{
	return mw->rkey;
}

static void
post_atomic_write(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	ibv_wr_atomic_write(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, &wr->wr.atomic.swap);
	CHECK(ibv_wr_complete(qp));
}

void
endpoint_post_send(enum qp_name name, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	if (name == DATAGRAM)
		wr->wr.ud.ah = ah;
	if (wr->opcode == IBV_WR_BIND_MW) {
		wr->bind_mw.mw = mw;
		wr->bind_mw.bind_info.mr = mr;
	}
	if (wr->opcode == IBV_WR_ATOMIC_WRITE)
		post_atomic_write(ibv_qp_to_qp_ex(qps[name]), wr);
	else
		CHECK(ibv_post_send(qps[name], wr, &bad));
	if (wr->opcode == IBV_WR_BIND_MW)
		mw->rkey = wr->bind_mw.rkey;
}

void
endpoint_post_recv(enum qp_name name, struct ibv_recv_wr *wr)
{
	CHECK(qps[name]->srq != NULL ? ibv_post_srq_recv(srq, wr, &wr) :
				       ibv_post_recv(qps[name], wr, &wr));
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
	if (count > 0 && (wc->wc_flags & KERNEL_WITH_INV))
		wc->wc_flags |= IBV_WC_WITH_INV;
	return count > 0;
}
