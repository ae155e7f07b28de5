/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that create, change, describe and destroy QPs. */

#include <errno.h>
#include <inttypes.h>

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "link/ethdev/guest.h"
#include "queue/mbufs.h"
#include "worker/control_call.h"
#include "worker/ports.h"
#include "worker/qp.h"
#include "worker/rails.h"
#include "worker/xrcd.h"

#define KNOWN_FLAGS \
	(ROVE_QP_SIGNAL_ALL | ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS | ROVE_QP_NO_OWN_MULTICAST)

static int add_to_worker(struct rove_qp *qp);
static int remove_from_worker(struct rove_qp *qp, struct rove_qp **unused);
static int explain(const struct rove_qp *qp);
RV_STUB_1(add_to_worker, struct rove_qp *)
RV_STUB_2(remove_from_worker, struct rove_qp *, struct rove_qp **)
RV_STUB_1(explain, const struct rove_qp *)

/* Clears the attributes that an XRC QP ignores. A target's protection domain is its XRC domain's.
 */
static int
adapt_to_xrc(struct rove_pd **pd, struct rove_qp_init_attr *attr)
{
	if ((attr->type == ROVE_QPT_XRC_RECV) != (attr->xrcd != NULL))
		return rv_fail(EINVAL,
			       "a QP of type XRC_RECV needs an xrcd, and no other takes one");
	if (attr->type == ROVE_QPT_XRC_RECV) {
		*pd = &attr->xrcd->domain.pd;
		*attr = (struct rove_qp_init_attr){.flags = attr->flags,
						   .type = attr->type,
						   .context = attr->context,
						   .xrcd = attr->xrcd};
	} else if (attr->type == ROVE_QPT_XRC_SEND) {
		attr->recv_cq = attr->send_cq;
		attr->max_recv_wr = attr->max_recv_sge = 0;
		attr->srq = NULL;
	}
	return 0;
}

static int
check_queues(const struct rove_pd *pd, const struct rove_qp_init_attr *attr)
{
	if (attr->send_cq == NULL || attr->recv_cq == NULL)
		return rv_fail(EINVAL,
			       "a QP needs both a send_cq and a recv_cq, which may be the same");
	if (attr->send_cq->worker->device != rv_device_of(pd) ||
	    attr->recv_cq->worker != attr->send_cq->worker)
		return rv_fail(
			EINVAL,
			"a QP's completion queues must belong to its own device, and to one worker");
	if (attr->srq != NULL && attr->srq->worker != attr->send_cq->worker)
		return rv_fail(
			EINVAL,
			"a QP's shared receive queue must belong to its own device and worker");
	if (attr->srq != NULL && attr->srq->domain != NULL)
		return rv_fail(EINVAL,
			       "an XRC SRQ belongs to no QP: requests name it by its number");
	return 0;
}

static int
check_init_attr(const struct rove_pd *pd, const struct rove_qp_init_attr *attr)
{
	RV_REQUIRE(pd, "the protection domain");
	if (attr->type >= RTE_DIM(rv_transports))
		return rv_fail(EINVAL, "unknown QP type %u", attr->type);
	if (attr->flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown QP flags %#x", attr->flags & ~KNOWN_FLAGS);
	return (attr->xrcd == NULL ? check_queues(pd, attr) : 0) ?:
		       rv_mbufs_check_pool(attr->mbuf_pool);
}

/* A QP and its two queues are one allocation. */
static const struct rove_allocator **
allocator_of(struct rove_qp *qp)
{
	return RTE_PTR_ADD(qp, RTE_CACHE_LINE_ROUNDUP(sizeof(*qp)));
}

static int
build(struct rove_pd *pd, const struct rove_qp_init_attr *attr, struct rove_qp **result)
{
	const size_t start = RTE_CACHE_LINE_ROUNDUP(sizeof(struct rove_qp));
	struct rv_worker *worker = attr->xrcd != NULL ? attr->xrcd->worker : attr->send_cq->worker;
	struct rv_wq sq, rq;
	struct rove_qp *qp;
	uint16_t place;
	size_t queues;
	int ret =
		rv_wq_plan_send(&sq, attr->max_send_wr, attr->max_send_sge, attr->max_inline_data);

	if (ret == 0 && attr->srq != NULL)
		ret = rv_wq_plan_recv(&rq, 1, attr->srq->rq.max_sge);
	else if (ret == 0 && attr->xrcd != NULL)
		ret = rv_wq_plan_recv(&rq, 0, RV_MAX_SGE);
	else if (ret == 0)
		ret = rv_wq_plan_recv(&rq, attr->max_recv_wr, attr->max_recv_sge);
	if (ret != 0)
		return ret;
	queues = rv_wq_bytes(&sq) + rv_wq_bytes(&rq) +
		 (attr->xrcd != NULL ? sizeof(*qp->xrc.target) : 0);
	qp = rv_slab_alloc(&worker->qp_memory, pd->heap,
			   start + (attr->allocator != NULL ? sizeof(void *) : queues),
			   "a QP with queues", &place);
	if (qp == NULL)
		return -ENOMEM;
	qp->worker = worker;
	qp->slab_place = place;
	sq.wqes = (uint8_t *)qp + start;
	if (attr->allocator != NULL) {
		qp->has_allocator = true;
		*allocator_of(qp) = attr->allocator;
		sq.wqes = rv_alloc_with(attr->allocator, pd->heap, queues, "a QP's queues");
	}
	if (sq.wqes == NULL) {
		rv_qp_free(qp);
		return -ENOMEM;
	}
	rq.wqes = sq.wqes + rv_wq_bytes(&sq);
	qp->timer = (struct rv_timer){.expires = RV_NEVER, .fire = rv_worker_expire};
	qp->base = (struct rv_qp){
		.sq = sq,
		.rq = rq,
		.events = {&worker->events, qp, .context = attr->context},
		.srq = attr->srq,
		.type = attr->type,
		.service = rv_transports[attr->type]->service,
		.reliable = rv_transports[attr->type]->reliable,
		.flags = attr->flags,
		.mbuf_pool = attr->mbuf_pool,
		.reserve = worker->guest != NULL ? &worker->guest->reserve : NULL,
		.ctx = &worker->ctx,
		.pd = pd,
		.recv_pd = attr->srq != NULL ? attr->srq->pd : pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
	};
	if (attr->xrcd != NULL) {
		qp->xrc.target = (void *)(rq.wqes + rv_wq_bytes(&rq));
		qp->xrc.target->domain = &attr->xrcd->domain;
	}
	*result = qp;
	return 0;
}

static void
count_uses(const struct rv_qp *base, int change)
{
	if (base->type == ROVE_QPT_XRC_RECV)
		return;
	base->pd->users += change;
	base->send_cq->users += change;
	base->recv_cq->users += change;
	if (base->srq != NULL)
		base->srq->users += change;
}

/* Adds a new QP to its worker, as a control call. The caller has done the slow work. */
static int
add_to_worker(struct rove_qp *qp)
{
	RV_CONTROL_CALL(qp->worker, add_to_worker, qp);
	struct rv_worker *worker = qp->worker;
	int ret;

	if (rv_worker_port_status(worker)->removed)
		return rv_fail(ENODEV, "%s was removed, or has failed: close it",
			       worker->host.name);
	if (worker->qps.used == RV_MAX_QP)
		return rv_fail(ENOSPC, "the device has its limit of %u QPs", RV_MAX_QP);
	qp->base.num = worker->link->slot << RV_SLOT_SHIFT | rv_table_add(&worker->qps, qp);
	qp->base.public_num = qp->base.num;
	ret = qp->base.type == ROVE_QPT_XRC_RECV ? rv_xrcd_add_qp(qp) : 0;
	if (ret < 0) {
		rv_table_remove(&worker->qps, qp->base.num % RV_MAX_QP);
		return ret;
	}
	rv_qp_disconnect(qp);
	count_uses(&qp->base, 1);
	return 0;
}

int
rove_qp_create(struct rove_pd *pd, const struct rove_qp_init_attr *theirs, struct rove_qp **result)
{
	RV_REQUIRE_RESULT(result);
	struct rove_qp_init_attr attr;
	struct rove_qp *qp = NULL;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_qp_init_attr");

	if (ret == 0)
		ret = adapt_to_xrc(&pd, &attr) ?: check_init_attr(pd, &attr);
	if (ret == 0)
		ret = build(pd, &attr, &qp);
	if (ret != 0)
		return ret;
	ret = add_to_worker(qp);
	if (ret < 0) {
		if (attr.allocator != NULL)
			rv_free_with(attr.allocator, qp->base.sq.wqes);
		rv_qp_free(qp);
		return ret;
	}
	*result = qp;
	return 0;
}

/* Removes a QP from its worker, as a control call. `unused` gets a QP that may be freed, or NULL.
 */
static int
remove_from_worker(struct rove_qp *qp, struct rove_qp **unused)
{
	RV_CONTROL_CALL(qp->worker, remove_from_worker, qp, unused);
	struct rv_worker *worker = qp->worker;

	if (qp->groups > 0)
		return rv_fail(EBUSY, "the QP is still attached to %u multicast groups",
			       qp->groups);
	if (qp->cm_backref != NULL)
		*qp->cm_backref = NULL;
	qp->cm_backref = NULL;
	*unused = NULL;
	if (qp->base.type == ROVE_QPT_XRC_RECV && !rv_xrcd_remove_qp(qp))
		return 0;
	rv_qp_disconnect(qp);
	rv_event_discard(&qp->base.events);
	rv_table_remove(&worker->qps, qp->base.num % RV_MAX_QP);
	count_uses(&qp->base, -1);
	/* Either telemetry sees the QP gone from the table, or we see its hazard pointer. */
	atomic_thread_fence(memory_order_seq_cst);
	*unused = qp;
	if (worker->reading == qp) {
		/* It reads one QP at a time, so it is done with the one retired earlier. */
		*unused = worker->retired;
		worker->retired = qp;
	}
	return 0;
}

/* The queues may be large, so the calling thread frees the memory. */
int
rove_qp_destroy(struct rove_qp *qp)
{
	RV_REQUIRE(qp, "the QP");
	const struct rove_allocator *allocator = qp->has_allocator ? *allocator_of(qp) : NULL;
	void *queues = qp->base.sq.wqes;
	int ret = remove_from_worker(qp, &qp);

	if (ret < 0)
		return ret;
	if (allocator != NULL)
		rv_free_with(allocator, queues);
	rv_qp_free(qp);
	return 0;
}

uint32_t
rove_qp_num(const struct rove_qp *qp)
{
	return qp->base.public_num;
}

int
rove_qp_modify(struct rove_qp *qp, const struct rove_qp_attr *theirs, uint32_t mask)
{
	RV_CONTROL_CALL(qp->worker, rove_qp_modify, qp, theirs, mask);
	struct rove_qp_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_qp_attr");

	if (ret == 0 && (mask & ROVE_QP_AV))
		ret = RV_CHECK_RESERVED(&attr.av, "rove_av");
	if (ret == 0 && (qp = rv_xrcd_resolve(qp)) == NULL)
		return -EOPNOTSUPP;
	return ret ?: rv_qp_modify(qp, attr, mask);
}

int
rove_qp_query(const struct rove_qp *qp, struct rove_qp_attr *attr)
{
	RV_CONTROL_CALL(qp->worker, rove_qp_query, qp, attr);
	struct rove_qp_attr ours;

	qp = rv_xrcd_resolve(qp);
	if (qp == NULL)
		return -EOPNOTSUPP;
	ours = rv_qp_describe(qp);
	return rv_sized_write(attr, &ours, sizeof(ours), "rove_qp_attr");
}

/* Running out of retries has many causes, so this says which of them the evidence points to. */
static void
explain_retry_exceeded(const struct rove_qp *qp)
{
	uint64_t damaged =
		(uint32_t)qp->worker->ctx.counters[RV_DROP_BAD_ICRC] - qp->icrc_errors_before;
	struct rv_link *link = qp->worker->link;
	const char *known = link->diagnose != NULL ? link->diagnose(link, qp->base.dest_qpn) : NULL;
	const char *peer = rv_address_text(&qp->av.dgid);
	struct rv_progress progress = rv_qp_inspect(qp);
	/* Every path carries the shortest path MTU, and only a network has an MTU of its own. */
	bool stuck_on_long = progress.stuck_len > RV_MIN_MTU && qp->route.neighbour != NULL;

	if (rv_route_explain(&qp->route) || rv_route_explain_mtu(&qp->route, qp->base.mtu))
		return;
	if (progress.peer_answers && stuck_on_long && known == NULL)
		rv_explain(
			"%s answers short packets, but those with %u bytes of payload do not get through: the path's MTU is probably too small, or else it is overloaded; 'rove doctor %s' measures it",
			peer, progress.stuck_len, peer);
	else if (progress.peer_answers && known == NULL)
		rv_explain(
			"%s answers, but our requests or their responses do not get through: check that the path carries the MTU of %u, that it is not overloaded, and that the PSNs match",
			peer, qp->base.mtu);
	else if (known != NULL)
		rv_explain("%s", known);
	else if (damaged > 0)
		rv_explain("%" PRIu64 " packets came with ICRC errors and %" PRIu64
			   " whole: something on the path damages or rewrites them, as NAT does",
			   damaged, qp->base.heard);
	else if (qp->base.heard == 0 && qp->route.neighbour == NULL)
		rv_explain(
			"no packet at all came from QP %#x on this machine: check that the peer runs, with the same device and options",
			qp->base.dest_qpn);
	else if (qp->base.heard == 0)
		rv_explain(
			"no packet at all came from %s: check that the peer runs, that no firewall drops UDP port 4791, that there is no NAT between the hosts, and that the path carries the MTU; 'rove doctor %s' tells which",
			peer, peer);
	else if (stuck_on_long)
		rv_explain(
			"%s sent %" PRIu64
			" packets but does not acknowledge ours with %u bytes of payload: it has stopped, or the path's MTU is too small for them; 'rove doctor %s' tells which",
			peer, qp->base.heard, progress.stuck_len, peer);
	else
		rv_explain(
			"%s sent %" PRIu64
			" packets but does not acknowledge ours: it has stopped, or the path drops them",
			peer, qp->base.heard);
}

/* Fails if the QP has failed, since a control call brings its error text back only on failure. */
static int
explain(const struct rove_qp *qp)
{
	RV_CONTROL_CALL(qp->worker, explain, qp);
	if (qp->base.state != ROVE_QPS_ERR && qp->base.state != ROVE_QPS_SQE)
		return 0;
	if (rv_qp_inspect(qp).gave_up) {
		explain_retry_exceeded(qp);
		rv_rails_explain(qp);
		rv_explain("%s: %s", qp->base.failure, rove_last_error());
	} else if (qp->base.failure == rv_ud_too_long) {
		rv_explain("%s: it has %u bytes, and the MTU is %u", qp->base.failure,
			   qp->ud.refused_len, qp->ud.refused_mtu);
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
	return explain(qp) < 0 ? rove_last_error() : NULL;
}
