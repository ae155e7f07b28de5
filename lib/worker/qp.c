/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves a QP between states: checks the transition and each attribute, then applies them all. */

#include "worker/qp.h"

#include "diag/error.h"
#include "net/membership.h"
#include "wire/entropy.h"
#include "worker/rails.h"

#define QP_ACCESS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)
#define QP_MODES (ROVE_QP_SELECTIVE_RECOVERY | ROVE_QP_FIXED_TIMER | ROVE_QP_NO_CONGESTION_CONTROL)

const char *const rv_qp_state_names[RV_QP_STATES] = {"RESET", "INIT", "RTR", "RTS",
						     "SQD",   "SQE",  "ERR"};

/* The name of the lowest bit. */
static const char *
mask_name(uint32_t mask)
{
#define NAME(bit) \
	case bit: \
		return #bit
	switch (mask & -mask) {
		NAME(ROVE_QP_EN_SQD_ASYNC_NOTIFY);
		NAME(ROVE_QP_ACCESS_FLAGS);
		NAME(ROVE_QP_QKEY);
		NAME(ROVE_QP_AV);
		NAME(ROVE_QP_PATH_MTU);
		NAME(ROVE_QP_TIMEOUT);
		NAME(ROVE_QP_RETRY_CNT);
		NAME(ROVE_QP_RNR_RETRY);
		NAME(ROVE_QP_RQ_PSN);
		NAME(ROVE_QP_MAX_QP_RD_ATOMIC);
		NAME(ROVE_QP_MIN_RNR_TIMER);
		NAME(ROVE_QP_SQ_PSN);
		NAME(ROVE_QP_MAX_DEST_RD_ATOMIC);
		NAME(ROVE_QP_DEST_QPN);
		NAME(ROVE_QP_MODES);
	default:
		return "an unknown mask bit";
	}
#undef NAME
}

static int
check_transition(const struct rv_qp *qp, uint32_t to, uint32_t mask)
{
	const char *from = rv_qp_state_names[qp->state];
	struct rv_transition rule;
	uint32_t extra;

	if (to >= RV_QP_STATES)
		return rv_fail(EINVAL, "unknown QP state %u", to);
	rule = rv_transports[qp->type]->transitions[qp->state][to];
	extra = mask & ~(ROVE_QP_STATE | rule.needs | rule.takes);
	if (to != ROVE_QPS_RESET && to != ROVE_QPS_ERR && !rule.allowed)
		return rv_fail(EINVAL,
			       "a QP cannot go from %s to %s: the order is RESET, INIT, RTR, RTS",
			       from, rv_qp_state_names[to]);
	if (rule.needs & ~mask)
		return rv_fail(EINVAL, "going from %s to %s needs %s", from, rv_qp_state_names[to],
			       mask_name(rule.needs & ~mask));
	if (extra != 0)
		return rv_fail(EINVAL, "going from %s to %s does not take %s", from,
			       rv_qp_state_names[to], mask_name(extra));
	if (qp->state == ROVE_QPS_SQD && to == ROVE_QPS_SQD && qp->sq.tail != qp->sq_end)
		return rv_fail(EBUSY, "the QP is still draining: change it once it has drained");
	return 0;
}

static int
check_ranges(const struct rove_qp_attr *attr, uint32_t mask)
{
	const struct {
		uint32_t bit;
		const char *name;
		uint32_t value, most;
	} ranges[] = {
		{ROVE_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, RV_QPN_MASK},
		{ROVE_QP_RQ_PSN, "rq_psn", attr->rq_psn, RV_PSN_MASK},
		{ROVE_QP_SQ_PSN, "sq_psn", attr->sq_psn, RV_PSN_MASK},
		{ROVE_QP_TIMEOUT, "timeout", attr->timeout, 31},
		{ROVE_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 7},
		{ROVE_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, RV_RNR_RETRY_FOREVER},
		{ROVE_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, RV_SYNDROME_VALUE},
		{ROVE_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, RV_MAX_RD_ATOMIC},
		{ROVE_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
		 RV_MAX_RD_ATOMIC},
	};

	/* Unrolled, the table is never built. */
#pragma GCC unroll 16
	for (size_t i = 0; i < RTE_DIM(ranges); i++)
		if ((mask & ranges[i].bit) && ranges[i].value > ranges[i].most)
			return rv_fail(EINVAL, "%s is %u; the most is %u", ranges[i].name,
				       ranges[i].value, ranges[i].most);
	if ((mask & ROVE_QP_ACCESS_FLAGS) && (attr->access_flags & ~QP_ACCESS))
		return rv_fail(EINVAL, "a QP does not take the access flags %#x",
			       attr->access_flags & ~QP_ACCESS);
	if ((mask & ROVE_QP_MODES) && (attr->modes & ~QP_MODES))
		return rv_fail(EINVAL, "unknown QP modes %#x", attr->modes & ~QP_MODES);
	return 0;
}

static int
check_peer(const struct rove_qp *qp, const struct in6_addr *peer, uint32_t qpn, uint32_t mtu)
{
	const struct rv_host *host = &qp->worker->host;
	uint32_t most = rv_host_path_mtu(host, rv_is_ipv6(peer));
	uint32_t tunnel = host->interface.tunnel_overhead;

	if (rv_is_multicast(peer))
		return rv_fail(EINVAL, "the peer's GID %s is not a unicast address",
			       rv_address_text(peer));
	if (host->interface.resolution == RV_RESOLVE_OWN &&
	    rv_interface_owns(&host->interface, peer) && !qp->worker->has_siblings &&
	    rv_worker_find(qp->worker, qpn) == NULL)
		return rv_fail(ENETUNREACH,
			       "the peer has our own address, %s: give each end its own ip=",
			       rv_address_text(peer));
	if (!rte_is_power_of_2(mtu) || mtu < RV_MIN_MTU || mtu > RV_MAX_MTU)
		return rv_fail(EINVAL,
			       "the path MTU is %u; it must be 256, 512, 1024, 2048 or 4096", mtu);
	if (mtu == RV_MAX_MTU && host->interface.no_mtu_4096 != NULL)
		return rv_fail(EINVAL, "path MTU 4096 does not fit %s, since %s", host->name,
			       host->interface.no_mtu_4096);
	if (mtu > most)
		return rv_fail(
			EINVAL,
			"path MTU %u does not fit the Ethernet MTU %u of %s: use %u, or raise that to %u",
			mtu, host->interface.mtu + tunnel, host->name, most,
			mtu + RV_MAX_OVERHEAD + tunnel);
	if (qp->base.service == RV_SERVICE_XRC &&
	    mtu + rv_roce_overhead(rv_is_ipv6(peer)) + RV_XRCETH_LEN >
		    RTE_MIN(host->interface.mtu,
			    RV_MAX_FRAME - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN - tunnel))
		return rv_fail(EINVAL, "path MTU %u leaves no room for XRC's header on %s: use %u",
			       mtu, host->name, mtu / 2);
	return 0;
}

static int
set_path(struct rove_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	uint32_t qpn = mask & ROVE_QP_DEST_QPN ? attr->dest_qp_num : qp->base.dest_qpn;
	struct rove_av av = attr->av;
	int ret = check_peer(qp, &attr->av.dgid, qpn,
			     mask & ROVE_QP_PATH_MTU ? attr->path_mtu : qp->base.mtu);

	if (qp->base.reliable && !(attr->modes & ROVE_QP_NO_CONGESTION_CONTROL))
		av.traffic_class = (av.traffic_class & ~RV_ECN_MASK) | RV_ECN_CAPABLE;
	if (ret == 0)
		ret = rv_route_set(&qp->route, &qp->worker->host, &av,
				   av.flow_label != 0 ? rv_entropy_of_label(av.flow_label) :
							rv_entropy_of_qps(qp->base.num, qpn));
	if (ret < 0)
		return ret;
	rv_rails_close(qp);
	qp->av = attr->av;
	qp->icrc_errors_before = qp->worker->ctx.counters[RV_DROP_BAD_ICRC];
	return 0;
}

/* Applies the attributes that struct rove_qp holds for all transports. */
static void
apply(struct rove_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_qp *base = &qp->base;

	if (mask & ROVE_QP_ACCESS_FLAGS)
		base->access = attr->access_flags;
	if (mask & ROVE_QP_PATH_MTU) {
		base->mtu = attr->path_mtu;
		base->mtu_shift = rte_bsf32(attr->path_mtu);
	}
	if (mask & ROVE_QP_DEST_QPN)
		base->dest_qpn = attr->dest_qp_num;
	if (mask & ROVE_QP_TIMEOUT)
		qp->timeout_code = attr->timeout;
	if (base->reliable)
		base->modes = attr->modes;
}

/* The steps that can fail come first, and the path last of those, since it cannot be undone. */
int
rv_qp_modify(struct rove_qp *qp, struct rove_qp_attr attr, uint32_t mask)
{
	const struct rv_transport *transport = rv_transport_of(qp);
	const uint32_t off = qp->worker->modes_off;
	struct rv_qp *base = &qp->base;
	int ret;

	attr.state = mask & ROVE_QP_STATE ? attr.state : base->state;
	attr.modes = mask & ROVE_QP_MODES ? attr.modes : base->modes;
	ret = check_transition(base, attr.state, mask) ?: check_ranges(&attr, mask);
	/* The bit for selective recovery turns that on, and the other bits turn something off. */
	attr.modes = (attr.modes | off) & ~(off & ROVE_QP_SELECTIVE_RECOVERY);
	if (off & ROVE_QP_SELECTIVE_RECOVERY)
		mask |= ROVE_QP_MODES;
	rv_worker_read_clock(qp->worker);
	if (ret == 0 && transport->prepare != NULL)
		ret = transport->prepare(base, &attr, mask);
	if (ret == 0 && (mask & ROVE_QP_AV))
		ret = set_path(qp, &attr, mask);
	if (ret < 0)
		return ret;

	apply(qp, &attr, mask);
	transport->modify(base, &attr, mask);
	if (mask & ROVE_QP_AV)
		rv_rails_connect(qp);
	if (attr.state == ROVE_QPS_RESET)
		rv_qp_disconnect(qp);
	else if (attr.state == ROVE_QPS_ERR)
		rv_qp_fail(base, "the program moved the QP to the error state");
	else
		base->state = attr.state;
	base->draining = mask & ROVE_QP_EN_SQD_ASYNC_NOTIFY;
	rv_qp_check_drained(base);
	rv_worker_schedule(qp);
	return 0;
}

void
rv_qp_abort(struct rove_qp *qp, const char *reason)
{
	rv_transport_of(qp)->modify(&qp->base, &(struct rove_qp_attr){.state = ROVE_QPS_ERR},
				    ROVE_QP_STATE);
	rv_qp_fail(&qp->base, reason);
	rv_worker_schedule(qp);
}

void
rv_qp_send_last(struct rove_qp *qp)
{
	if (rv_transport_of(qp)->send_last != NULL && rv_transport_of(qp)->send_last(&qp->base))
		rv_worker_flush(qp->worker);
}

static void
follow_route(struct rv_route *route)
{
	struct rove_qp *qp = container_of(route, struct rove_qp, route);

	if (rv_transport_of(qp)->follow_path != NULL)
		rv_transport_of(qp)->follow_path(&qp->base);
	rv_worker_schedule(qp);
}

static void
report_migration(struct rv_route *route)
{
	struct rv_qp *qp = &container_of(route, struct rove_qp, route)->base;

	if (qp->state != ROVE_QPS_ERR)
		rv_event_raise(&qp->events, ROVE_EVENT_PATH_MIG);
}

static uint64_t
count_heard(const struct rv_route *route)
{
	return container_of(route, const struct rove_qp, route)->base.heard;
}

static const struct rv_route_ops route_ops = {follow_route, report_migration, count_heard};

void
rv_qp_disconnect(struct rove_qp *qp)
{
	rv_qp_send_last(qp);
	rv_rails_close(qp);
	if (qp->queue != NULL)
		rv_worker_dequeue(qp);
	rv_timer_stop(&qp->timer);
	rv_route_clear(&qp->route);
	rv_transport_of(qp)->reset(&qp->base);
	qp->route = (struct rv_route){.path = &qp->base.path, .ops = &route_ops};
	qp->av = (struct rove_av){0};
	qp->timeouts = qp->timeout_code = 0;
}

struct rove_qp_attr
rv_qp_describe(const struct rove_qp *qp)
{
	const struct rv_qp *base = &qp->base;
	struct rove_qp_attr attr = {
		.state = base->state,
		.sq_draining = base->state == ROVE_QPS_SQD && base->sq.tail != base->sq_end,
		.access_flags = base->access,
		.av = qp->av,
		.path_mtu = base->mtu,
		.dest_qp_num = base->dest_qpn,
		.timeout = qp->timeout_code,
		.modes = base->modes,
	};

	if (qp->route.host != NULL)
		attr.av.hop_limit = qp->route.hop.hop_limit;
	rv_transport_of(qp)->query(base, &attr);
	return attr;
}

struct rv_progress
rv_qp_inspect(const struct rove_qp *qp)
{
	struct rv_progress progress = {0};

	if (rv_transport_of(qp)->inspect != NULL)
		rv_transport_of(qp)->inspect(&qp->base, &progress);
	return progress;
}
