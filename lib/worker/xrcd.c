/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC domains, with their SRQs and target QPs. The workers that share a domain learn what exists in
 * it from claims, which end with their process.
 */

#include "worker/xrcd.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_jhash.h>

#include "diag/error.h"
#include "os/close_on_fork.h"

enum claim {
	CLAIM_DOMAIN,
	CLAIM_TARGET,
	CLAIM_HANDLE, /* of a target */
};

/* Bit 62 keeps a claim above the slot numbers. */
static uint64_t
number_of(const struct rove_xrcd *xrcd, enum claim kind, uint32_t qpn)
{
	return UINT64_C(1) << 62 | (xrcd->domain.id ^ (kind << 24 | qpn) << 4) >> 4;
}

static int
claim(const struct rove_xrcd *xrcd, enum claim kind, uint32_t qpn)
{
	int ret = rv_shared_claim(&xrcd->claims, number_of(xrcd, kind, qpn));

	return ret < 0 ? rv_fail(-ret, "cannot share an XRC domain: %s", strerror(-ret)) : 0;
}

static void
release(const struct rove_xrcd *xrcd, enum claim kind, uint32_t qpn)
{
	rv_shared_claim_release(&xrcd->claims, number_of(xrcd, kind, qpn));
}

static bool
is_claimed_by_others(const struct rove_xrcd *xrcd, enum claim kind, uint32_t qpn)
{
	return rv_shared_claim_test(&xrcd->claims, number_of(xrcd, kind, qpn));
}

struct rove_xrcd *
rv_xrcd_find(const struct rv_worker *worker, uint64_t id)
{
	struct rove_xrcd *xrcd;

	LIST_FOREACH(xrcd, &worker->xrcds, link)
		if (xrcd->domain.id == id)
			break;
	return xrcd;
}

static int
identify(int fd, uint64_t *id)
{
	uint32_t halves[2] = {0};
	struct stat status;

	if (fd == -1) {
		*id = (uint64_t)rv_unpredictable() << 32 | rv_unpredictable();
		return 0;
	}
	if (fstat(fd, &status) < 0)
		return rv_fail(EBADF, "descriptor %d, for an XRC domain, is not open", fd);
	rte_jhash_32b_2hashes((uint32_t[]){status.st_dev, status.st_dev >> 32, status.st_ino,
					   status.st_ino >> 32},
			      4, &halves[0], &halves[1]);
	*id = (uint64_t)halves[0] << 32 | halves[1];
	return 0;
}

static int
check_existence(bool exists, uint32_t oflags)
{
	if (exists && (oflags & O_EXCL))
		return rv_fail(EINVAL, "the file already has an XRC domain, and O_EXCL is set");
	if (!exists && !(oflags & O_CREAT))
		return rv_fail(EAGAIN, "the XRC domain does not exist, and O_CREAT is not set");
	return 0;
}

/* Unlike a duplicate, an O_PATH descriptor can be closed without ending the program's locks. */
static int
share(struct rove_xrcd *xrcd, int fd)
{
	struct rv_worker *worker = xrcd->worker;
	struct rove_av own = {0};
	char path[sizeof("/proc/self/fd/2147483647")];
	int ret;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd & INT32_MAX);
	xrcd->file = rv_close_on_fork(open(path, O_PATH | O_CLOEXEC));
	ret = xrcd->file < 0 ? -errno : rv_shared_claims_open(&xrcd->claims, &worker->link->claims);
	if (ret < 0)
		return rv_fail(-ret, "cannot share an XRC domain: %s", strerror(-ret));
	xrcd->domain.shared = worker->link->shared || worker->has_siblings;
	if (xrcd->domain.shared)
		ret = rv_host_gid(&worker->host, 0, &own.dgid) ?:
			      rv_route_set(&xrcd->route, &worker->host, &own, 0);
	return ret ?: claim(xrcd, CLAIM_DOMAIN, 0);
}

static void
destroy(struct rove_xrcd *xrcd)
{
	rv_relay_queue_close(xrcd);
	release(xrcd, CLAIM_DOMAIN, 0);
	rv_shared_claims_close(&xrcd->claims);
	rv_route_clear(&xrcd->route);
	if (xrcd->file >= 0)
		rv_close_on_fork_close(xrcd->file);
	rv_free(xrcd);
}

static void
ignore_change(struct rv_route *route __rte_unused)
{
}

static const struct rv_route_ops route_ops = {.changed = ignore_change};

/* The claim comes before the test, so two processes with O_EXCL cannot both succeed. */
static int
create(struct rv_worker *worker, struct rv_keys *keys, uint64_t id,
       const struct rove_xrcd_attr *attr, struct rove_xrcd **result)
{
	struct rove_xrcd *xrcd = rv_alloc(worker->host.heap, sizeof(*xrcd), "an XRC domain");
	int ret;

	if (xrcd == NULL)
		return -ENOMEM;
	*xrcd = (struct rove_xrcd){
		.domain = {id, .pd = {keys->table.objects, keys, .heap = worker->host.heap}},
		.worker = worker,
		.file = -1,
		.claims.file = -1,
		.route = {&xrcd->domain.path, .ops = &route_ops},
	};
	rv_events_init(&xrcd->unheard);
	rv_relay_queue_init(xrcd);
	ret = attr->fd != -1 ? share(xrcd, attr->fd) : 0;
	ret = ret ?: check_existence(is_claimed_by_others(xrcd, CLAIM_DOMAIN, 0), attr->oflags);
	if (ret == 0 && worker->ctx.srqs.objects == NULL)
		ret = rv_table_init(&worker->ctx.srqs, RV_MAX_XRC_SRQ);
	if (ret != 0) {
		destroy(xrcd);
		return ret;
	}
	LIST_INSERT_HEAD(&worker->xrcds, xrcd, link);
	*result = xrcd;
	return 0;
}

int
rv_xrcd_open(struct rv_worker *worker, struct rv_keys *keys, const struct rove_xrcd_attr *attr,
	     struct rove_xrcd **result)
{
	struct rove_xrcd *xrcd;
	uint64_t id = 0;
	int ret = identify(attr->fd, &id);

	if (ret != 0)
		return ret;
	xrcd = rv_xrcd_find(worker, id);
	ret = xrcd != NULL ? check_existence(true, attr->oflags) :
			     create(worker, keys, id, attr, &xrcd);
	if (ret != 0)
		return ret;
	xrcd->opens++;
	*result = xrcd;
	return 0;
}

static struct rove_qp *
qp_of(struct rv_xrc *xrc)
{
	return container_of(xrc, struct rove_qp, xrc);
}

int
rv_xrcd_close(struct rove_xrcd *xrcd)
{
	if (xrcd->opens > 1) {
		xrcd->opens--;
		return 0;
	}
	if (xrcd->srqs > 0 || !LIST_EMPTY(&xrcd->qps[RV_XRC_TARGET]) ||
	    !LIST_EMPTY(&xrcd->qps[RV_XRC_HANDLE]))
		return rv_fail(EBUSY, "the XRC domain still has shared receive queues or QPs");
	for (int role = 0; role < RV_XRC_ROLES; role++)
		while (!LIST_EMPTY(&xrcd->qps[role]))
			rove_qp_destroy(qp_of(LIST_FIRST(&xrcd->qps[role])));
	LIST_REMOVE(xrcd, link);
	destroy(xrcd);
	return 0;
}

int
rv_xrcd_add_srq(struct rove_xrcd *xrcd, struct rove_srq *srq)
{
	struct rv_table *srqs = &xrcd->worker->ctx.srqs;

	if (srqs->used == RV_MAX_XRC_SRQ)
		return rv_fail(ENOSPC, "the device has its limit of %u XRC SRQs", RV_MAX_XRC_SRQ);
	srq->domain = &xrcd->domain;
	srq->num = xrcd->worker->link->slot << RV_SLOT_SHIFT | rv_table_add(srqs, srq);
	srq->cq->users++;
	xrcd->srqs++;
	return 0;
}

void
rv_xrcd_remove_srq(struct rove_srq *srq)
{
	struct rove_xrcd *xrcd = rv_xrcd_of(srq->domain);
	struct rv_xrc *xrc;

	for (int role = 0; role < RV_XRC_ROLES; role++)
		LIST_FOREACH(xrc, &xrcd->qps[role], target->link)
			if (xrc->rc.qp.srq == srq)
				rv_xrc_leave_srq(xrc);
	rv_table_remove(&xrcd->worker->ctx.srqs, srq->num % RV_MAX_XRC_SRQ);
	srq->cq->users--;
	xrcd->srqs--;
}

/* Only a target's events reach the program. */
static void
set_role(struct rove_qp *qp, enum rv_xrc_role role)
{
	struct rove_xrcd *xrcd = rv_xrcd_of(qp->xrc.target->domain);

	LIST_REMOVE(&qp->xrc, target->link);
	LIST_INSERT_HEAD(&xrcd->qps[role], &qp->xrc, target->link);
	qp->xrc.target->role = role;
	rv_event_discard(&qp->base.events);
	qp->base.events.events = &xrcd->unheard;
}

static bool
has_own_handle(const struct rove_xrcd *xrcd, uint32_t qpn)
{
	const struct rv_xrc *handle;

	LIST_FOREACH(handle, &xrcd->qps[RV_XRC_HANDLE], target->link)
		if (handle->rc.qp.public_num == qpn)
			return true;
	return false;
}

static bool
has_handle(const struct rove_xrcd *xrcd, uint32_t qpn)
{
	return has_own_handle(xrcd, qpn) || is_claimed_by_others(xrcd, CLAIM_HANDLE, qpn);
}

/* Nothing says when another process closes a handle, so this runs as the domain's QPs come and go.
 */
static void
destroy_unused_orphans(struct rove_xrcd *xrcd)
{
	for (struct rv_xrc *orphan = LIST_FIRST(&xrcd->qps[RV_XRC_ORPHAN]), *next; orphan != NULL;
	     orphan = next) {
		next = LIST_NEXT(orphan, target->link);
		if (!has_handle(xrcd, orphan->rc.qp.num))
			rove_qp_destroy(qp_of(orphan));
	}
}

int
rv_xrcd_add_qp(struct rove_qp *qp)
{
	struct rove_xrcd *xrcd = rv_xrcd_of(qp->xrc.target->domain);
	int ret = claim(xrcd, CLAIM_TARGET, qp->base.num);

	if (ret < 0)
		return ret;
	destroy_unused_orphans(xrcd);
	LIST_INSERT_HEAD(&xrcd->qps[RV_XRC_TARGET], &qp->xrc, target->link);
	return 0;
}

bool
rv_xrcd_remove_qp(struct rove_qp *qp)
{
	struct rove_xrcd *xrcd = rv_xrcd_of(qp->xrc.target->domain);

	if (qp->xrc.target->role == RV_XRC_TARGET && has_handle(xrcd, qp->base.num)) {
		set_role(qp, RV_XRC_ORPHAN);
		return false;
	}
	LIST_REMOVE(&qp->xrc, target->link);
	release(xrcd, CLAIM_TARGET, qp->base.num);
	if (qp->xrc.target->role == RV_XRC_HANDLE && !has_own_handle(xrcd, qp->base.public_num))
		release(xrcd, CLAIM_HANDLE, qp->base.public_num);
	if (qp->xrc.target->role != RV_XRC_ORPHAN)
		destroy_unused_orphans(xrcd);
	return true;
}

int
rv_xrcd_create_qp(struct rove_xrcd *xrcd, enum rv_xrc_role role, uint32_t qpn, struct rove_qp **qp)
{
	struct rove_qp_init_attr attr = {sizeof(attr), .type = ROVE_QPT_XRC_RECV, .xrcd = xrcd};
	int ret = rove_qp_create(NULL, &attr, qp);

	if (ret != 0)
		return ret;
	release(xrcd, CLAIM_TARGET, (*qp)->base.num);
	set_role(*qp, role);
	(*qp)->base.public_num = qpn;
	return 0;
}

bool
rv_xrcd_has_foreign_target(const struct rove_xrcd *xrcd, uint32_t qpn)
{
	return is_claimed_by_others(xrcd, CLAIM_TARGET, qpn);
}

static struct rove_qp *
find_target(const struct rove_xrcd *xrcd, uint32_t qpn)
{
	struct rove_qp *qp = rv_worker_find(xrcd->worker, qpn);

	if (qp == NULL || !(rv_qp_has_role(qp, RV_XRC_TARGET) || rv_qp_has_role(qp, RV_XRC_ORPHAN)))
		return NULL;
	return qp->xrc.target->domain == &xrcd->domain ? qp : NULL;
}

/* The handle is claimed before the target is looked for, so the target cannot go in between. */
int
rv_xrcd_open_qp(struct rove_xrcd *xrcd, uint32_t qpn, struct rove_qp **result)
{
	struct rove_qp *qp;
	int ret = rv_xrcd_create_qp(xrcd, RV_XRC_HANDLE, qpn & RV_QPN_MASK, &qp);

	if (ret != 0)
		return ret;
	ret = claim(xrcd, CLAIM_HANDLE, qp->base.public_num);
	if (ret == 0 && (qpn > RV_QPN_MASK || (find_target(xrcd, qpn) == NULL &&
					       !rv_xrcd_has_foreign_target(xrcd, qpn))))
		ret = rv_fail(EINVAL, "the XRC domain has no target QP %#x", qpn);
	if (ret == 0)
		*result = qp;
	else
		rove_qp_destroy(qp);
	return ret;
}

struct rove_qp *
rv_xrcd_resolve(const struct rove_qp *qp)
{
	struct rove_qp *target = rv_worker_find(qp->worker, qp->base.public_num);

	if (target == NULL)
		rv_explain(
			"another process or worker created QP %#x, and only it can modify or query that",
			qp->base.public_num);
	return target;
}
