/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, describes and destroys QPs. */

#include "api/qp.h"

#include <errno.h>
#include <inttypes.h>

#include "api/sized.h"
#include "diag/error.h"
#include "link/ethdev/guest.h"
#include "queue/mbufs.h"
#include "transport/rc/slow_path.h"
#include "worker/control_call.h"

#define KNOWN_FLAGS \
	(ROVE_QP_SIGNAL_ALL | ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS | ROVE_QP_NO_OWN_MULTICAST)

_Static_assert(sizeof(struct rove_qp) + sizeof(struct rv_throttle) <= 1024,
	       "an idle QP costs at most 1 KiB beyond its queues");

static int
check_init_attr(const struct rove_pd *pd, const struct rove_qp_init_attr *attr)
{
	if (attr->send_cq == NULL || attr->recv_cq == NULL)
		return rv_fail(EINVAL,
			       "a QP needs both a send_cq and a recv_cq, which may be the same");
	if (rv_device_first(attr->send_cq->device) != pd->device ||
	    attr->recv_cq->device != attr->send_cq->device)
		return rv_fail(
			EINVAL,
			"a QP's completion queues must belong to its own device, and to one worker");
	if (attr->srq != NULL && attr->srq->device != attr->send_cq->device)
		return rv_fail(
			EINVAL,
			"a QP's shared receive queue must belong to its own device and worker");
	if (attr->type > ROVE_QPT_UD)
		return rv_fail(EINVAL, "unknown QP type %u", attr->type);
	if (attr->flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown QP flags %#x", attr->flags & ~KNOWN_FLAGS);
	return rv_mbufs_check_pool(attr->mbuf_pool);
}

/* A QP and its two queues are one allocation. */
static int
build(struct rove_pd *pd, const struct rove_qp_init_attr *attr, struct rove_qp **result)
{
	const size_t start = RTE_CACHE_LINE_ROUNDUP(sizeof(struct rove_qp));
	struct rove_device *device = attr->send_cq->device;
	struct rv_wq sq, rq;
	struct rove_qp *qp;
	int ret =
		rv_wq_plan_send(&sq, attr->max_send_wr, attr->max_send_sge, attr->max_inline_data);

	if (ret == 0 && attr->srq != NULL)
		ret = rv_wq_plan_recv(&rq, 1, attr->srq->rq.max_sge);
	else if (ret == 0)
		ret = rv_wq_plan_recv(&rq, attr->max_recv_wr, attr->max_recv_sge);
	if (ret != 0)
		return ret;
	qp = rv_alloc(pd->heap, start + rv_wq_bytes(&sq) + rv_wq_bytes(&rq), "a QP with queues");
	if (qp == NULL)
		return -ENOMEM;
	sq.wqes = (uint8_t *)qp + start;
	rq.wqes = sq.wqes + rv_wq_bytes(&sq);
	qp->worker = &device->worker;
	qp->timer = (struct rv_timer){.expires = RV_NEVER, .fire = rv_worker_expire};
	qp->base = (struct rv_qp){
		.sq = sq,
		.rq = rq,
		.events = {&device->events, qp, .context = attr->context},
		.srq = attr->srq,
		.type = attr->type,
		.flags = attr->flags,
		.mbuf_pool = attr->mbuf_pool,
		.reserve = device->guest != NULL ? &device->guest->reserve : NULL,
		.ctx = &device->worker.ctx,
		.pd = pd,
		.recv_pd = attr->srq != NULL ? attr->srq->pd : pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
	};
	*result = qp;
	return 0;
}

static void
reset(struct rove_qp *qp)
{
	if (qp->base.type == ROVE_QPT_RC) {
		rv_rc_reset(&qp->rc);
		qp->route = (struct rv_route){.path = &qp->rc.path, .qp = qp};
	} else {
		rv_qp_reset(&qp->base);
		qp->ud.handles = &qp->worker->device->handles;
		qp->ud.qkey = qp->ud.psn = 0;
	}
	qp->av = (struct rove_av){0};
	qp->timeout_code = 0;
	qp->heard = qp->timeouts = 0;
}

static void
count_uses(const struct rv_qp *base, int change)
{
	base->pd->users += change;
	base->send_cq->users += change;
	base->recv_cq->users += change;
	if (base->srq != NULL)
		base->srq->users += change;
}

/* Adds a new QP to its worker, as a control call. The caller has done the slow work. */
static int
add_to_worker(void *argument)
{
	struct rove_qp *qp = argument;
	struct rv_worker *worker = qp->worker;
	const struct rove_device *device = worker->device;

	if (device->monitor.port.removed)
		return rv_fail(ENODEV, "%s was removed, or has failed: close it", device->name);
	if (worker->qps.used == RV_MAX_QP)
		return rv_fail(ENOSPC, "the device has its limit of %u QPs", RV_MAX_QP);
	qp->base.num = worker->link->slot << RV_SLOT_SHIFT | rv_table_add(&worker->qps, qp);
	reset(qp);
	count_uses(&qp->base, 1);
	return 0;
}

int
rove_qp_create(struct rove_pd *pd, const struct rove_qp_init_attr *theirs, struct rove_qp **result)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE_RESULT(result);
	struct rove_qp_init_attr attr;
	struct rove_qp *qp = NULL;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_qp_init_attr");

	if (ret == 0)
		ret = check_init_attr(pd, &attr);
	if (ret == 0)
		ret = build(pd, &attr, &qp);
	if (ret != 0)
		return ret;
	ret = rove_worker_call(attr.send_cq->device, add_to_worker, qp);
	if (ret < 0) {
		rv_free(qp);
		return ret;
	}
	*result = qp;
	return 0;
}

void
rv_qp_disconnect(struct rove_qp *qp)
{
	if (qp->base.type == ROVE_QPT_RC && rv_rc_has_responses(&qp->rc)) {
		rv_rc_send_last_responses(&qp->rc, RV_BURST);
		rv_worker_flush(qp->worker);
	}
	if (qp->queue != NULL)
		rv_worker_dequeue(qp);
	rv_timer_stop(&qp->timer);
	rv_route_clear(&qp->route);
	reset(qp);
}

/*
 * Removes a QP from its worker, as a control call. `argument` points to the QP pointer, and gets
 * the QP that may now be freed, or NULL.
 */
static int
remove_from_worker(void *argument)
{
	struct rove_qp **place = argument, *qp = *place;

	if (qp->groups > 0)
		return rv_fail(EBUSY, "the QP is still attached to %u multicast groups",
			       qp->groups);
	if (qp->cm_backref != NULL)
		*qp->cm_backref = NULL;
	rv_qp_disconnect(qp);
	rv_event_discard(&qp->base.events);
	rv_table_remove(&qp->worker->qps, qp->base.num % RV_MAX_QP);
	count_uses(&qp->base, -1);
	*place = rv_telemetry_retire_qp(qp);
	return 0;
}

/* The queues may be large, so the calling thread frees the memory. */
int
rove_qp_destroy(struct rove_qp *qp)
{
	RV_REQUIRE(qp, "the QP");
	int ret = rove_worker_call(qp->worker->device, remove_from_worker, &qp);

	if (ret == 0)
		rv_free(qp);
	return ret;
}

uint32_t
rove_qp_num(const struct rove_qp *qp)
{
	return qp->base.num;
}

static struct rove_qp_attr
describe_connection(const struct rove_qp *qp)
{
	const struct rv_rc *rc = &qp->rc;
	struct rove_av av = qp->av;

	if (qp->route.device != NULL)
		av.hop_limit = qp->route.hop.hop_limit;
	return (struct rove_qp_attr){
		.access_flags = rc->qp.access,
		.av = av,
		.path_mtu = rc->mtu,
		.dest_qp_num = rc->dest_qpn,
		.rq_psn = rc->resp.expected & RV_PSN_MASK,
		.sq_psn = rc->req.unsent & RV_PSN_MASK,
		.timeout = qp->timeout_code,
		.retry_cnt = rc->req.retry_cnt,
		.rnr_retry = rc->req.rnr_retry,
		.min_rnr_timer = rc->resp.min_rnr_timer,
		.max_rd_atomic = rc->req.max_rd_atomic,
		.max_dest_rd_atomic = rc->resp.max_dest_rd_atomic,
	};
}

int
rove_qp_query(const struct rove_qp *qp, struct rove_qp_attr *attr)
{
	RV_CONTROL_CALL(qp->worker->device, rove_qp_query, qp, attr);
	struct rove_qp_attr ours;

	if (qp->base.type == ROVE_QPT_RC) {
		ours = describe_connection(qp);
		rv_rc_describe_congestion(&qp->rc, &ours);
	} else {
		ours = (struct rove_qp_attr){.qkey = qp->ud.qkey,
					     .sq_psn = qp->ud.psn & RV_PSN_MASK};
	}
	ours.state = qp->base.state;
	ours.sq_draining = ours.state == ROVE_QPS_SQD && qp->base.sq.tail != qp->base.sq_end;
	return rv_sized_write(attr, &ours, sizeof(ours), "rove_qp_attr");
}

/* Running out of retries has many causes, so this says which of them the evidence points to. */
static void
explain_retry_exceeded(const struct rove_qp *qp)
{
	uint64_t damaged = qp->worker->ctx.counters[RV_DROP_BAD_ICRC] - qp->icrc_errors_before;
	struct rv_link *link = qp->worker->link;
	const char *known = link->diagnose != NULL ? link->diagnose(link, qp->rc.dest_qpn) : NULL;
	const char *peer = rv_address_text(&qp->av.dgid);

	if (rv_route_explain(&qp->route) || rv_route_explain_mtu(&qp->route, qp->rc.mtu))
		return;
	if (rv_rc_is_stalled(&qp->rc) && qp->rc.slow.stall.answered)
		rv_explain(
			"%s answers, but our requests or their responses do not get through: check that the path carries the MTU of %u, that it is not overloaded, and that the PSNs match",
			peer, qp->rc.mtu);
	else if (known != NULL)
		rv_explain("%s", known);
	else if (damaged > 0)
		rv_explain("%" PRIu64 " packets came with ICRC errors and %" PRIu64
			   " whole: something on the path damages or rewrites them, as NAT does",
			   damaged, qp->heard);
	else if (qp->heard == 0 && qp->route.neighbour == NULL)
		rv_explain(
			"no packet at all came from QP %#x on this machine: check that the peer runs, with the same device and options",
			qp->rc.dest_qpn);
	else if (qp->heard == 0)
		rv_explain(
			"no packet at all came from %s: check that the peer runs, that UDP port 4791 gets through, and that the path carries the MTU",
			peer);
	else
		rv_explain(
			"%s sent %" PRIu64
			" packets but does not acknowledge ours: it has stopped, or the path drops them",
			peer, qp->heard);
}

/* Fails if the QP has failed, since a control call brings its error text back only on failure. */
static int
explain(void *argument)
{
	const struct rove_qp *qp = argument;

	if (qp->base.state != ROVE_QPS_ERR && qp->base.state != ROVE_QPS_SQE)
		return 0;
	if (qp->base.type == ROVE_QPT_RC && qp->rc.req.gave_up) {
		explain_retry_exceeded(qp);
		rv_explain("%s: %s", qp->base.failure, rove_last_error());
	} else if (qp->base.refusal.reason == qp->base.failure) {
		rv_explain("%s (key %#" PRIx32 ", address %#" PRIx64 ": %s)", qp->base.failure,
			   qp->base.refusal.key, qp->base.refusal.addr, qp->base.refusal.cause);
	} else {
		rv_explain("%s", qp->base.failure);
	}
	return -EIO;
}

const char *
rove_qp_error(const struct rove_qp *qp)
{
	return rove_worker_call(qp->worker->device, explain, (void *)qp) < 0 ? rove_last_error() :
									       NULL;
}
