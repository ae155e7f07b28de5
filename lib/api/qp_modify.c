/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves a QP between states: checks the transition and each attribute, then applies them all. */

#include "api/qp.h"
#include "api/sized.h"
#include "diag/error.h"
#include "net/membership.h"
#include "wire/entropy.h"
#include "worker/control_call.h"

#define STATES (ROVE_QPS_ERR + 1)
#define QP_ACCESS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)
#define QP_MODES (ROVE_QP_SELECTIVE_RECOVERY | ROVE_QP_FIXED_TIMER | ROVE_QP_NO_CONGESTION_CONTROL)

const char *const rv_qp_state_names[STATES] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

/* Every state may also go to RESET and to ERR, with no attributes. */
struct transition {
	bool allowed;
	uint32_t needs, takes;
};

#define RULE(from, to, needs, takes) [ROVE_QPS_##from][ROVE_QPS_##to] = {true, needs, takes}
#define RC_ANY_TIME (ROVE_QP_ACCESS_FLAGS | ROVE_QP_MIN_RNR_TIMER)
#define RC_RETRIES (ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY)

static const struct transition rc_transitions[STATES][STATES] = {
	RULE(RESET, INIT, ROVE_QP_ACCESS_FLAGS, ROVE_QP_MODES),
	RULE(INIT, INIT, 0, ROVE_QP_ACCESS_FLAGS | ROVE_QP_MODES),
	RULE(INIT, RTR,
	     ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN | ROVE_QP_RQ_PSN |
		     ROVE_QP_MIN_RNR_TIMER,
	     ROVE_QP_ACCESS_FLAGS | ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_MODES),
	RULE(RTR, RTS, ROVE_QP_SQ_PSN | RC_RETRIES, RC_ANY_TIME | ROVE_QP_MAX_QP_RD_ATOMIC),
	RULE(RTS, RTS, 0, RC_ANY_TIME),
	RULE(RTS, SQD, 0, ROVE_QP_EN_SQD_ASYNC_NOTIFY),
	RULE(SQD, RTS, 0, RC_ANY_TIME),
	RULE(SQD, SQD, 0,
	     RC_ANY_TIME | RC_RETRIES | ROVE_QP_AV | ROVE_QP_MAX_QP_RD_ATOMIC |
		     ROVE_QP_MAX_DEST_RD_ATOMIC),
};

static const struct transition ud_transitions[STATES][STATES] = {
	RULE(RESET, INIT, ROVE_QP_QKEY, 0), RULE(INIT, INIT, 0, ROVE_QP_QKEY),
	RULE(INIT, RTR, 0, ROVE_QP_QKEY),   RULE(RTR, RTS, ROVE_QP_SQ_PSN, ROVE_QP_QKEY),
	RULE(RTS, RTS, 0, ROVE_QP_QKEY),    RULE(RTS, SQD, 0, ROVE_QP_EN_SQD_ASYNC_NOTIFY),
	RULE(SQD, RTS, 0, ROVE_QP_QKEY),    RULE(SQD, SQD, 0, ROVE_QP_QKEY),
	RULE(SQE, RTS, 0, ROVE_QP_QKEY),
};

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
	struct transition rule;
	uint32_t extra;

	if (to >= STATES)
		return rv_fail(EINVAL, "unknown QP state %u", to);
	rule = (qp->type == ROVE_QPT_UD ? ud_transitions : rc_transitions)[qp->state][to];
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
	const struct rove_device *device = qp->worker->device;
	uint32_t most = rv_device_path_mtu(device, rv_is_ipv6(peer));
	uint32_t tunnel = device->interface.tunnel_overhead;

	if (rv_is_multicast(peer))
		return rv_fail(EINVAL, "the peer's GID %s is not a unicast address",
			       rv_address_text(peer));
	if (device->interface.resolution == RV_RESOLVE_OWN &&
	    rv_interface_owns(&device->interface, peer) && !rv_device_has_siblings(device) &&
	    rv_worker_find(qp->worker, qpn) == NULL)
		return rv_fail(ENETUNREACH,
			       "the peer has our own address, %s: give each end its own ip=",
			       rv_address_text(peer));
	if (!rte_is_power_of_2(mtu) || mtu < RV_MIN_MTU || mtu > RV_MAX_MTU)
		return rv_fail(EINVAL,
			       "the path MTU is %u; it must be 256, 512, 1024, 2048 or 4096", mtu);
	if (mtu == RV_MAX_MTU && device->interface.no_mtu_4096 != NULL)
		return rv_fail(EINVAL, "path MTU 4096 does not fit %s, since %s", device->name,
			       device->interface.no_mtu_4096);
	if (mtu > most)
		return rv_fail(
			EINVAL,
			"path MTU %u does not fit the Ethernet MTU %u of %s: use %u, or raise that to %u",
			mtu, device->interface.mtu + tunnel, device->name, most,
			mtu + RV_MAX_OVERHEAD + tunnel);
	return 0;
}

static int
set_path(struct rove_qp *qp, const struct rove_qp_attr *attr, uint32_t mask)
{
	uint32_t qpn = mask & ROVE_QP_DEST_QPN ? attr->dest_qp_num : qp->rc.dest_qpn;
	struct rove_av av = attr->av;
	int ret = check_peer(qp, &attr->av.dgid, qpn,
			     mask & ROVE_QP_PATH_MTU ? attr->path_mtu : qp->rc.mtu);

	if (!(attr->modes & ROVE_QP_NO_CONGESTION_CONTROL))
		av.traffic_class = (av.traffic_class & ~RV_ECN_MASK) | RV_ECN_CAPABLE;
	if (ret == 0)
		ret = rv_route_set(&qp->route, qp->worker->device, &av,
				   av.flow_label != 0 ? rv_entropy_of_label(av.flow_label) :
							rv_entropy_of_qps(qp->base.num, qpn));
	if (ret < 0)
		return ret;
	qp->av = attr->av;
	qp->icrc_errors_before = qp->worker->ctx.counters[RV_DROP_BAD_ICRC];
	return 0;
}

/* The steps that can fail come first, and the path last of those, since it cannot be undone. */
static int
modify_rc(struct rove_qp *qp, struct rove_qp_attr *attr, uint32_t mask)
{
	struct rv_reply *replies;
	int ret = rv_rc_alloc_replies(
		&qp->rc, mask & ROVE_QP_MAX_DEST_RD_ATOMIC ? attr->max_dest_rd_atomic : 0,
		&replies);

	attr->modes = rv_device_modes(qp->worker->device,
				      mask & ROVE_QP_MODES ? attr->modes : qp->rc.modes);
	if (ret == 0 && (mask & ROVE_QP_AV))
		ret = rv_rc_map_pools(qp->base.ctx, attr->modes);
	if (ret == 0 && (mask & ROVE_QP_AV))
		ret = set_path(qp, attr, mask);
	if (ret < 0) {
		rv_free(replies);
		return ret;
	}
	if (mask & ROVE_QP_ACCESS_FLAGS)
		qp->base.access = attr->access_flags;
	if (mask & ROVE_QP_TIMEOUT)
		qp->timeout_code = attr->timeout;
	rv_rc_modify(&qp->rc, attr, mask, replies);
	return 0;
}

/* A datagram is never half sent, so in SQD there is nothing to wait for. */
static void
modify_ud(struct rv_ud *ud, const struct rove_qp_attr *attr, uint32_t mask)
{
	if (mask & ROVE_QP_QKEY)
		ud->qkey = attr->qkey;
	if (mask & ROVE_QP_SQ_PSN)
		ud->psn = attr->sq_psn;
	ud->qp.sq_end = attr->state == ROVE_QPS_RTS ? ud->qp.sq.head : ud->qp.sq.tail;
}

int
rove_qp_modify(struct rove_qp *qp, const struct rove_qp_attr *theirs, uint32_t mask)
{
	RV_CONTROL_CALL(qp->worker->device, rove_qp_modify, qp, theirs, mask);
	struct rv_qp *base = &qp->base;
	struct rove_qp_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_qp_attr");

	if (ret < 0)
		return ret;
	if (!(mask & ROVE_QP_STATE))
		attr.state = base->state;
	qp->worker->ctx.now = rv_worker_clock(qp->worker);
	ret = check_transition(base, attr.state, mask);
	if (ret == 0)
		ret = check_ranges(&attr, mask);
	if (ret == 0 && base->type == ROVE_QPT_RC)
		ret = modify_rc(qp, &attr, mask);
	else if (ret == 0)
		modify_ud(&qp->ud, &attr, mask);
	if (ret < 0)
		return ret;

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
