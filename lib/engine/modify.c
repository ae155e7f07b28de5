/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves a QP between states: checks the transition and each attribute, then applies them all. */

#include <errno.h>

#include "diag/error.h"
#include "engine/qp.h"
#include "engine/sized.h"

#define STATES (ROVE_QPS_ERR + 1)
#define DEFAULT_HOP_LIMIT 64
/* RoCEv2 keeps its source ports here. A connection has one, so that ECMP keeps it in order. */
#define SOURCE_PORT_BASE 0xc000

static const char *const state_names[STATES] = {
	[ROVE_QPS_RESET] = "RESET", [ROVE_QPS_INIT] = "INIT", [ROVE_QPS_RTR] = "RTR",
	[ROVE_QPS_RTS] = "RTS",	    [ROVE_QPS_ERR] = "ERR",
};

/* Every state may also go to RESET and to ERR, with no attributes. */
static const struct transition {
	uint32_t needs, takes;
} transitions[STATES][STATES] = {
	[ROVE_QPS_RESET][ROVE_QPS_INIT] = {ROVE_QP_ACCESS_FLAGS, 0},
	[ROVE_QPS_INIT][ROVE_QPS_INIT] = {0, ROVE_QP_ACCESS_FLAGS},
	[ROVE_QPS_INIT][ROVE_QPS_RTR] = {ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN |
						 ROVE_QP_RQ_PSN | ROVE_QP_MIN_RNR_TIMER,
					 ROVE_QP_ACCESS_FLAGS},
	[ROVE_QPS_RTR][ROVE_QPS_RTS] = {ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT |
						ROVE_QP_RNR_RETRY,
					ROVE_QP_ACCESS_FLAGS | ROVE_QP_MIN_RNR_TIMER},
	[ROVE_QPS_RTS][ROVE_QPS_RTS] = {0, ROVE_QP_ACCESS_FLAGS | ROVE_QP_MIN_RNR_TIMER},
};

/* The name of the lowest bit. */
static const char *
mask_name(uint32_t mask)
{
#define NAME(bit) \
	case bit: \
		return #bit
	switch (mask & -mask) {
		NAME(ROVE_QP_ACCESS_FLAGS);
		NAME(ROVE_QP_AV);
		NAME(ROVE_QP_PATH_MTU);
		NAME(ROVE_QP_TIMEOUT);
		NAME(ROVE_QP_RETRY_CNT);
		NAME(ROVE_QP_RNR_RETRY);
		NAME(ROVE_QP_RQ_PSN);
		NAME(ROVE_QP_MIN_RNR_TIMER);
		NAME(ROVE_QP_SQ_PSN);
		NAME(ROVE_QP_DEST_QPN);
	default:
		return "an unknown mask bit";
	}
#undef NAME
}

static int
check_transition(uint32_t from, uint32_t to, uint32_t mask)
{
	struct transition rule;
	uint32_t extra;

	if (to >= STATES || state_names[to] == NULL)
		return rv_fail(EINVAL, "unknown QP state %u", to);
	rule = transitions[from][to];
	extra = mask & ~(ROVE_QP_STATE | rule.needs | rule.takes);
	if (to != ROVE_QPS_RESET && to != ROVE_QPS_ERR && (rule.needs | rule.takes) == 0)
		return rv_fail(EINVAL,
			       "a QP cannot go from %s to %s: the order is RESET, INIT, RTR, RTS",
			       state_names[from], state_names[to]);
	if (rule.needs & ~mask)
		return rv_fail(EINVAL, "going from %s to %s needs %s", state_names[from],
			       state_names[to], mask_name(rule.needs & ~mask));
	if (extra != 0)
		return rv_fail(EINVAL, "going from %s to %s does not take %s", state_names[from],
			       state_names[to], mask_name(extra));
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
		{ROVE_QP_AV, "sl", attr->av.sl, 15},
		{ROVE_QP_AV, "flow_label", attr->av.flow_label, RTE_IPV6_HDR_FL_MASK},
	};

	for (size_t i = 0; i < RTE_DIM(ranges); i++)
		if ((mask & ranges[i].bit) && ranges[i].value > ranges[i].most)
			return rv_fail(EINVAL, "%s is %u; the most is %u", ranges[i].name,
				       ranges[i].value, ranges[i].most);
	if ((mask & ROVE_QP_ACCESS_FLAGS) &&
	    (attr->access_flags & ~(ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)))
		return rv_fail(EINVAL, "a QP does not take the access flags %#x",
			       attr->access_flags);
	return 0;
}

static int
check_path(const struct rove_device *device, const struct in6_addr *source,
	   const struct rove_qp_attr *attr)
{
	const struct in6_addr *peer = &attr->av.dgid;
	uint32_t most = rv_device_path_mtu(device, rv_is_ipv6(peer));

	if (IN6_IS_ADDR_UNSPECIFIED(peer) || IN6_IS_ADDR_MULTICAST(peer))
		return rv_fail(EINVAL, "the peer's GID %s is not a unicast address",
			       rv_address_text(peer));
	if (rv_is_ipv6(source) != rv_is_ipv6(peer))
		return rv_fail(
			EINVAL,
			"our GID %u is %s and the peer's is %s: choose GIDs of one IP version",
			attr->av.sgid_index, rv_address_text(source), rv_address_text(peer));
	if (!rte_is_power_of_2(attr->path_mtu) || attr->path_mtu < RV_MIN_MTU ||
	    attr->path_mtu > RV_MAX_MTU)
		return rv_fail(EINVAL,
			       "the path MTU is %u; it must be 256, 512, 1024, 2048 or 4096",
			       attr->path_mtu);
	if (attr->path_mtu > most)
		return rv_fail(
			EINVAL,
			"path MTU %u does not fit the Ethernet MTU %u of %s: use %u, or raise that to %u",
			attr->path_mtu, device->interface.mtu, device->name, most,
			attr->path_mtu + RV_MAX_OVERHEAD);
	return 0;
}

/* The one step that can fail for more than a wrong argument, so it comes before the others. */
static int
set_path(struct rove_qp *qp, const struct rove_qp_attr *attr)
{
	struct rove_device *device = qp->worker->device;
	const struct rove_av *av = &attr->av;
	struct rv_path_attr path = {
		.src_mac = device->interface.mac,
		.dst = av->dgid,
		.flow_label = av->flow_label,
		.src_port = SOURCE_PORT_BASE | (qp->rc.qp.num ^ attr->dest_qp_num),
		.vlan = device->interface.vlan,
		.priority = av->sl % 8,
		.traffic_class = av->traffic_class,
		.hop_limit = av->hop_limit != 0 ? av->hop_limit : DEFAULT_HOP_LIMIT,
	};
	int ret = rove_device_gid(device, av->sgid_index, &path.src);

	if (ret == 0)
		ret = check_path(device, &path.src, attr);
	if (ret < 0)
		return ret;
	rv_path_init(&qp->rc.path, &path);
	ret = rv_neighbour_attach(qp, &path.src, &path.dst);
	if (ret < 0)
		return ret;
	qp->av = *av;
	qp->icrc_errors_before = qp->worker->turn.counters[RV_DROP_BAD_ICRC];
	return 0;
}

int
rove_qp_modify(struct rove_qp *qp, const struct rove_qp_attr *theirs, uint32_t mask)
{
	struct rv_qp *base = &qp->rc.qp;
	struct rove_qp_attr attr;
	int ret = rv_sized_read(&attr, sizeof(attr), theirs, "rove_qp_attr");

	if (ret < 0)
		return ret;
	if (!(mask & ROVE_QP_STATE))
		attr.state = base->state;
	qp->worker->turn.now = rv_worker_clock(qp->worker);
	ret = check_transition(base->state, attr.state, mask);
	if (ret == 0)
		ret = check_ranges(&attr, mask);
	if (ret == 0 && (mask & ROVE_QP_AV))
		ret = set_path(qp, &attr);
	if (ret < 0)
		return ret;

	rv_rc_modify(&qp->rc, &attr, mask);
	if (mask & ROVE_QP_TIMEOUT)
		qp->timeout_code = attr.timeout;
	if (attr.state == ROVE_QPS_RESET)
		rv_qp_disconnect(qp);
	else if (attr.state == ROVE_QPS_ERR)
		rv_qp_fail(base, "the program moved the QP to the error state");
	else
		base->state = attr.state;
	return 0;
}
