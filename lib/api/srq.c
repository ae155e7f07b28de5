/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for shared receive queues. */

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "worker/control_call.h"
#include "worker/xrcd.h"

static int add_to_domain(struct rove_xrcd *xrcd, struct rove_srq *srq);
RV_STUB_2(add_to_domain, struct rove_xrcd *, struct rove_srq *)

static int
check_sizes(uint32_t max_wr, uint32_t limit)
{
	if (max_wr == 0)
		return rv_fail(EINVAL, "a shared receive queue needs a max_wr of at least 1");
	if (limit > max_wr)
		return rv_fail(EINVAL, "the limit of %u is over the queue's size of %u", limit,
			       max_wr);
	return 0;
}

static int
check_xrc(const struct rove_srq_attr *attr, const struct rv_worker *worker)
{
	if (attr->xrcd == NULL && attr->cq == NULL)
		return 0;
	if (attr->xrcd == NULL || attr->cq == NULL || attr->xrcd->worker != worker ||
	    attr->cq->worker != worker)
		return rv_fail(
			EINVAL,
			"an XRC SRQ needs both an xrcd and a cq, of its own device and worker");
	return 0;
}

static int
add_to_domain(struct rove_xrcd *xrcd, struct rove_srq *srq)
{
	RV_CONTROL_CALL(xrcd->worker, add_to_domain, xrcd, srq);
	return rv_xrcd_add_srq(xrcd, srq);
}

int
rove_srq_create(struct rove_pd *pd, const struct rove_srq_attr *theirs, struct rove_srq **result)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE_RESULT(result);
	struct rove_srq_attr attr;
	struct rv_worker *worker;
	struct rove_srq *srq;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_srq_attr");

	if (ret == 0)
		ret = check_sizes(attr.max_wr, attr.limit);
	if (ret == 0)
		ret = rv_device_worker(rv_device_of(pd), attr.worker, &worker) ?:
			      check_xrc(&attr, worker);
	if (ret != 0)
		return ret;
	srq = rv_alloc(pd->heap, sizeof(*srq), "a shared receive queue");
	if (srq == NULL)
		return -ENOMEM;
	srq->limit = attr.limit;
	srq->pd = pd;
	srq->worker = worker;
	srq->events = (struct rv_event_source){&worker->events, srq, .context = attr.context};
	srq->cq = attr.cq;
	srq->allocator = attr.allocator;
	ret = rv_wq_init_recv(&srq->rq, srq->allocator, pd->heap, attr.max_wr, attr.max_sge);
	if (ret == 0 && attr.xrcd != NULL)
		ret = add_to_domain(attr.xrcd, srq);
	if (ret < 0) {
		rv_wq_fini(&srq->rq, srq->allocator);
		rv_free(srq);
		return ret;
	}
	pd->users++;
	*result = srq;
	return 0;
}

int
rove_srq_destroy(struct rove_srq *srq)
{
	RV_REQUIRE(srq, "the shared receive queue");
	RV_CONTROL_CALL(srq->worker, rove_srq_destroy, srq);
	if (srq->users > 0)
		return rv_fail(EBUSY, "the shared receive queue still serves %u QPs", srq->users);
	if (srq->domain != NULL)
		rv_xrcd_remove_srq(srq);
	rv_event_discard(&srq->events);
	rv_wq_fini(&srq->rq, srq->allocator);
	srq->pd->users--;
	rv_free(srq);
	return 0;
}

uint32_t
rove_srq_num(const struct rove_srq *srq)
{
	return srq->num;
}

int
rove_srq_modify(struct rove_srq *srq, const struct rove_srq_attr *theirs, uint32_t mask)
{
	RV_CONTROL_CALL(srq->worker, rove_srq_modify, srq, theirs, mask);
	struct rove_srq_attr attr;
	int ret = RV_READ_ATTR(&attr, theirs, "rove_srq_attr");

	if (ret < 0)
		return ret;
	if (mask & ~(ROVE_SRQ_MAX_WR | ROVE_SRQ_LIMIT))
		return rv_fail(EINVAL, "unknown bits in the mask %#x", mask);
	if (!(mask & ROVE_SRQ_MAX_WR))
		attr.max_wr = srq->rq.depth;
	if (!(mask & ROVE_SRQ_LIMIT))
		attr.limit = srq->limit;
	ret = check_sizes(attr.max_wr, attr.limit);
	if (ret == 0 && attr.max_wr != srq->rq.depth)
		ret = rv_wq_resize_recv(&srq->rq, srq->allocator, srq->pd->heap, attr.max_wr);
	if (ret == 0)
		srq->limit = attr.limit;
	return ret;
}

int
rove_srq_query(const struct rove_srq *srq, struct rove_srq_attr *attr)
{
	RV_CONTROL_CALL(srq->worker, rove_srq_query, srq, attr);
	struct rove_srq_attr ours = {
		.context = srq->events.context,
		.max_wr = srq->rq.depth,
		.max_sge = srq->rq.max_sge,
		.limit = srq->limit,
		.worker = srq->worker->index,
		.xrcd = srq->domain != NULL ? rv_xrcd_of(srq->domain) : NULL,
		.cq = srq->cq,
	};

	return rv_sized_write(attr, &ours, sizeof(ours), "rove_srq_attr");
}
