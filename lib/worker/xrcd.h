/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's XRC domains. Only the thread that owns the worker may call these. */
#ifndef RV_WORKER_XRCD_H
#define RV_WORKER_XRCD_H

#include "worker/worker.h"

struct rv_relay_queue {
	STAILQ_HEAD(, rv_relay_message) messages;
	uint32_t count;
	struct rv_timer timer;
};

struct rove_xrcd {
	struct rv_xrc_domain domain;
	struct rv_worker *worker;
	LIST_ENTRY(rove_xrcd) link;
	uint32_t opens, srqs;
	uint32_t creations_until_search; /* of proxies: see xrc_proxy.c */
	LIST_HEAD(, rv_xrc) qps[RV_XRC_ROLES];
	/* If the domain is a file's: a descriptor that keeps its inode number from being reused. */
	int file;
	struct rv_shared_claims claims;
	struct rv_route route;
	struct rv_relay_queue queue;
	struct rv_events unheard; /* of the QPs that the program has no handle for */
};

static inline struct rove_xrcd *
rv_xrcd_of(struct rv_xrc_domain *domain)
{
	return container_of(domain, struct rove_xrcd, domain);
}

static inline bool
rv_qp_has_role(const struct rove_qp *qp, enum rv_xrc_role role)
{
	return qp->base.type == ROVE_QPT_XRC_RECV && qp->xrc.target->role == role;
}

/* `keys` are the device's. */
int rv_xrcd_open(struct rv_worker *worker, struct rv_keys *keys, const struct rove_xrcd_attr *attr,
		 struct rove_xrcd **xrcd);
int rv_xrcd_close(struct rove_xrcd *xrcd);
struct rove_xrcd *rv_xrcd_find(const struct rv_worker *worker, uint64_t id);

int rv_xrcd_add_srq(struct rove_xrcd *xrcd, struct rove_srq *srq);
void rv_xrcd_remove_srq(struct rove_srq *srq);

/* A QP of type XRC_RECV joins its domain as a target. */
int rv_xrcd_add_qp(struct rove_qp *qp);
/* Returns false if other handles keep the QP, which is then an orphan. */
bool rv_xrcd_remove_qp(struct rove_qp *qp);
/* Creates a handle or a proxy for the target `qpn`. */
int rv_xrcd_create_qp(struct rove_xrcd *xrcd, enum rv_xrc_role role, uint32_t qpn,
		      struct rove_qp **qp);
/* Whether another worker or process has the target `qpn`. */
bool rv_xrcd_has_foreign_target(const struct rove_xrcd *xrcd, uint32_t qpn);
int rv_xrcd_open_qp(struct rove_xrcd *xrcd, uint32_t qpn, struct rove_qp **qp);
/* The QP that a program's handle stands for. It is NULL, with an error set, for another worker's.
 */
struct rove_qp *rv_xrcd_resolve(const struct rove_qp *qp);

/* xrc_queue.c. The first sets the domain's `post`. The second drops what still finds no room. */
void rv_relay_queue_init(struct rove_xrcd *xrcd);
void rv_relay_queue_close(struct rove_xrcd *xrcd);

/* xrc_proxy.c. Takes a packet with RV_OP_RELAY, and returns its counter. */
enum rv_counter rv_proxy_input(struct rv_worker *worker, const struct rv_packet *packet);

#endif
