/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and frees the proxies of other workers' XRC targets: see transport/rc/xrc_relay.h. */

#include "transport/rc/xrc_relay.h"
#include "worker/qp.h"
#include "worker/xrcd.h"

#define CONNECT_MASK                                                                       \
	(ROVE_QP_STATE | RV_QP_PEER | ROVE_QP_MIN_RNR_TIMER | ROVE_QP_MAX_DEST_RD_ATOMIC | \
	 ROVE_QP_MODES)

/* A target names its proxy in all but the first turn. */
static struct rove_qp *
find_proxy(const struct rove_xrcd *xrcd, const struct rv_turn *turn)
{
	struct rove_qp *named = rv_worker_find(xrcd->worker, turn->proxy);
	struct rv_xrc *xrc;

	if (named != NULL && rv_qp_has_role(named, RV_XRC_PROXY) &&
	    named->xrc.target->domain == &xrcd->domain && named->base.public_num == turn->target)
		return named;
	LIST_FOREACH(xrc, &xrcd->qps[RV_XRC_PROXY], target->link)
		if (xrc->rc.qp.public_num == turn->target)
			return container_of(xrc, struct rove_qp, xrc);
	return NULL;
}

/* A receive that it has taken for an unfinished message is flushed. */
static void
destroy_proxy(struct rove_qp *proxy)
{
	if (!rv_wq_empty(&proxy->base.rq))
		rv_qp_fail_recv(&proxy->base, ROVE_WC_WR_FLUSH_ERR);
	rove_qp_destroy(proxy);
}

/*
 * A target whose process is killed sends no RV_RELAY_END. Each test for that is a system call, so
 * they are made only when as many proxies have been created as the last search kept.
 */
static void
destroy_abandoned_proxies(struct rove_xrcd *xrcd)
{
	if (xrcd->creations_until_search > 0 && --xrcd->creations_until_search > 0)
		return;
	for (struct rv_xrc *proxy = LIST_FIRST(&xrcd->qps[RV_XRC_PROXY]), *next; proxy != NULL;
	     proxy = next) {
		next = LIST_NEXT(proxy, target->link);
		if (rv_xrcd_has_foreign_target(xrcd, proxy->rc.qp.public_num))
			xrcd->creations_until_search++;
		else
			destroy_proxy(container_of(proxy, struct rove_qp, xrc));
	}
}

static struct rove_qp *
create_proxy(struct rove_xrcd *xrcd, const struct rv_turn *turn)
{
	struct rove_qp_attr attr = {
		.state = ROVE_QPS_INIT,
		.av.dgid = xrcd->route.flow.dst,
		.path_mtu = turn->mtu,
		.dest_qp_num = turn->target,
		.rq_psn = turn->psn,
		.min_rnr_timer = turn->min_rnr_timer,
		.max_dest_rd_atomic = turn->max_dest_rd_atomic,
		.modes = ROVE_QP_NO_CONGESTION_CONTROL,
	};
	struct rove_qp *proxy;
	int ret;

	destroy_abandoned_proxies(xrcd);
	ret = rv_xrcd_create_qp(xrcd, RV_XRC_PROXY, turn->target, &proxy);
	if (ret != 0)
		return NULL;
	ret = rv_qp_modify(proxy, attr, ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS);
	attr.state = ROVE_QPS_RTR;
	if (ret != 0 || rv_qp_modify(proxy, attr, CONNECT_MASK) != 0) {
		rove_qp_destroy(proxy);
		return NULL;
	}
	proxy->xrc.target->connection = turn->connection;
	proxy->xrc.target->serial = turn->serial - 1;
	return proxy;
}

/* The PSNs between its turns were other workers'. Its saved replies stay, for duplicates. */
static void
begin_turn(struct rv_xrc *proxy, const struct rv_turn *turn)
{
	struct rv_responder *resp = &proxy->rc.resp;

	proxy->target->serial = turn->serial;
	proxy->rc.qp.access = turn->access;
	resp->min_rnr_timer = turn->min_rnr_timer & RV_SYNDROME_VALUE;
	resp->expected += rv_psn_distance(resp->expected, turn->psn);
	resp->nak_sent = false;
	/* A pending ACK would now name a PSN that it has not executed. */
	resp->syndrome = 0;
}

static void
take_begin(struct rove_xrcd *xrcd, struct rv_turn *turn)
{
	struct rove_qp *proxy = find_proxy(xrcd, turn);

	if (proxy != NULL && proxy->xrc.target->connection != turn->connection) {
		destroy_proxy(proxy);
		proxy = NULL;
	}
	proxy = proxy ?: create_proxy(xrcd, turn);
	if (proxy != NULL && (int32_t)(turn->serial - proxy->xrc.target->serial) > 0)
		begin_turn(&proxy->xrc, turn);
	turn->proxy = proxy != NULL ? proxy->base.num : 0;
	turn->msn = proxy != NULL ? proxy->rc.resp.msn : 0;
	xrcd->domain.post(&xrcd->domain, RV_RELAY_READY, turn->target, turn);
}

static void
take_ready(struct rove_xrcd *xrcd, const struct rv_turn *turn)
{
	struct rove_qp *target = rv_worker_find(xrcd->worker, turn->target);

	if (target == NULL || target->base.type != ROVE_QPT_XRC_RECV)
		return;
	rv_relay_take_ready(&target->xrc, turn);
	rv_worker_schedule(target);
}

static void
take_end(struct rove_xrcd *xrcd, const struct rv_turn *turn)
{
	struct rove_qp *proxy = find_proxy(xrcd, turn);

	if (proxy != NULL && proxy->xrc.target->connection == turn->connection)
		destroy_proxy(proxy);
}

/* A worker that is not in the domain says so by the path of any other, if it has one. */
static enum rv_counter
refuse(struct rv_worker *worker, const struct rv_packet *packet, struct rv_turn *turn)
{
	struct rove_xrcd *xrcd;

	turn->proxy = 0;
	LIST_FOREACH(xrcd, &worker->xrcds, link) {
		if (packet->opcode == RV_RELAY_BEGIN && xrcd->domain.shared &&
		    rv_path_matches(&xrcd->domain.path, packet)) {
			xrcd->domain.post(&xrcd->domain, RV_RELAY_READY, turn->target, turn);
			break;
		}
	}
	return RV_DROP_REFUSED;
}

enum rv_counter
rv_proxy_input(struct rv_worker *worker, const struct rv_packet *packet)
{
	struct rove_xrcd *xrcd;
	struct rv_turn turn;

	if (packet->payload_len != sizeof(turn))
		return RV_DROP_BAD_LENGTH;
	memcpy(&turn, packet->payload, sizeof(turn));
	turn.target &= RV_QPN_MASK;
	xrcd = rv_xrcd_find(worker, turn.domain);
	if (xrcd == NULL || !xrcd->domain.shared)
		return refuse(worker, packet, &turn);
	if (!rv_path_matches(&xrcd->domain.path, packet))
		return RV_DROP_WRONG_ADDRESS;
	if (packet->opcode == RV_RELAY_BEGIN)
		take_begin(xrcd, &turn);
	else if (packet->opcode == RV_RELAY_READY)
		take_ready(xrcd, &turn);
	else
		take_end(xrcd, &turn);
	return RV_RX_PACKETS;
}
