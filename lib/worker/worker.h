/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker: the QPs, timers, link and IP host that one lcore runs. */
#ifndef RV_WORKER_WORKER_H
#define RV_WORKER_WORKER_H

#include <rte_cycles.h>

#include "host/loopback.h"
#include "mem/pool.h"
#include "mem/slab.h"
#include "transport/table.h"
#include "worker/control.h"
#include "worker/pause.h"

#define RV_MAX_QP (1u << RV_SLOT_SHIFT)

struct rove_qp {
	RV_ANY_QP;
	struct rv_worker *worker;
	struct rv_qp_queue *queue; /* that it waits in, or NULL */
	TAILQ_ENTRY(rove_qp) queue_link;
	/* The timer may fire before the QP's deadline, which moves with every ACK. */
	struct rv_timer timer;

	/* Not for the data path. */
	struct rove_av av;
	struct rv_route route;
	struct rove_qp **cm_backref; /* the `qp` member of its connection ID, or NULL */
	uint8_t timeout_code;
	bool has_allocator; /* a pointer to that follows this struct, in place of the queues */
	uint16_t slab_place;
	uint32_t groups; /* multicast groups it is attached to */
	uint32_t timeouts;
	uint32_t icrc_errors_before; /* the worker's count when the QP was connected */
};

TAILQ_HEAD(rv_qp_queue, rove_qp);

struct rv_worker {
	struct rv_link *link;
	const uint64_t *virtual_clock; /* NULL for the TSC */
	struct rv_table qps;
	struct rv_qp_queue ready;     /* QPs with something to send */
	struct rv_qp_queue bulk;      /* QPs with much to send, while others compete */
	struct rv_qp_queue next_poll; /* QPs whose ACK waits one poll: ROVE_QP_REPLY_FIRST */
	unsigned int burst;	      /* the link's, in packets */
	bool bulk_starved;	      /* short messages filled the link in the last poll */
	struct rv_guest *guest;	      /* its lowest link in guest mode, else NULL */
	struct rv_owner owner;
	struct rv_ctx ctx;
	struct rv_wheel wheel;
	struct rv_host host;

	/* Not for the data path. */
	struct rv_device *device;
	uint32_t index;
	bool has_siblings;
	uint32_t modes_off;	     /* the enum rove_qp_modes that the device's options turn off */
	uint8_t spraying;	     /* enum rv_spraying, as the device's options set it */
	struct rv_ports *ports;	     /* NULL if it has one */
	struct rv_remotes *remotes;  /* NULL until it or a peer needs one: see remote.h */
	struct rv_pool rails;	     /* the state of the QPs that spray */
	struct rv_manager *manager;  /* of connections; NULL until it is needed */
	struct rv_pool cm_summaries; /* of struct rv_cm_summary, for telemetry */
	struct rv_slab qp_memory;
	struct rv_address_cache *address_cache; /* the device's */
	LIST_HEAD(, rove_xrcd) xrcds;
	struct rv_events events;
	struct rv_pauses pauses;
	/* For sleeping; -1 until rove_device_fd() is called. */
	int epoll_fd, timer_fd;
	bool link_wakes;
	/* A hazard pointer: the QP that telemetry is reading, whose memory must stay. */
	struct rove_qp *_Atomic reading;
	struct rove_qp *retired; /* destroyed while it was being read */
};

/* A program's handle stands for one worker. Opening a device gives that of worker 0. */
struct rove_device {
	struct rv_worker worker;
};

static inline struct rove_device *
rv_handle_of(struct rv_worker *worker)
{
	return container_of(worker, struct rove_device, worker);
}

/* The caller has zeroed the worker. rv_worker_fini() also undoes an init that failed. */
int rv_worker_init(struct rv_worker *worker, const uint64_t *virtual_clock, uint64_t hz);
/* From now on the worker owns the link. */
void rv_worker_attach(struct rv_worker *worker, const struct rv_interface *interface,
		      struct rv_link *link);
/* The parts of those two that each further port needs too. */
void rv_worker_init_host(struct rv_worker *worker, struct rv_host *host, struct rv_events *events);
void rv_worker_use_link(struct rv_worker *worker, struct rv_link *link);
/* Returns the result of closing the link. */
int rv_worker_fini(struct rv_worker *worker);

/* Frees the memory of a QP that its worker no longer has. NULL is allowed. */
static inline void
rv_qp_free(struct rove_qp *qp)
{
	if (qp != NULL)
		rv_slab_free(&qp->worker->qp_memory, qp, qp->slab_place);
}

/* The callback of a QP's timer. */
void rv_worker_expire(struct rv_timer *timer);

static inline void
rv_worker_read_clock(struct rv_worker *worker)
{
	worker->ctx.now =
		unlikely(worker->virtual_clock != NULL) ? *worker->virtual_clock : rte_rdtsc();
}

static inline void
rv_worker_flush(struct rv_worker *worker)
{
	worker->ctx.must_flush = worker->link->flush(worker->link);
}

/* Whether the next poll has work even if nothing arrives. */
static inline bool
rv_worker_is_busy(const struct rv_worker *worker)
{
	return worker->ctx.must_flush || !TAILQ_EMPTY(&worker->ready) ||
	       !TAILQ_EMPTY(&worker->bulk) || !TAILQ_EMPTY(&worker->next_poll) ||
	       (worker->host.loopback != NULL && worker->host.loopback->count > 0);
}

static inline void
rv_worker_enqueue(struct rv_qp_queue *queue, struct rove_qp *qp)
{
	qp->queue = queue;
	TAILQ_INSERT_TAIL(queue, qp, queue_link);
}

static inline void
rv_worker_dequeue(struct rove_qp *qp)
{
	TAILQ_REMOVE(qp->queue, qp, queue_link);
	qp->queue = NULL;
}

static inline const struct rv_transport *
rv_transport_of(const struct rove_qp *qp)
{
	return rv_transports[qp->base.type];
}

static __rte_always_inline bool
rv_qp_has_work(const struct rove_qp *qp)
{
	return RV_RELIABLE_CALL(qp, has_responses) || RV_TRANSPORT_CALL(qp, has_requests);
}

/* Must follow every call into a transport: queues the QP if it has work, and sets its timer. */
static __rte_always_inline void
rv_worker_schedule(struct rove_qp *qp)
{
	if (qp->queue == NULL && rv_qp_has_work(qp))
		rv_worker_enqueue(&qp->worker->ready, qp);
	if (unlikely(qp->base.deadline < qp->timer.expires))
		rv_timer_set(&qp->worker->wheel, &qp->timer, qp->base.deadline);
}

static inline struct rove_qp *
rv_worker_find(const struct rv_worker *worker, uint32_t qpn)
{
	struct rove_qp *qp = worker->qps.objects[qpn % RV_MAX_QP];

	return qp != NULL && qp->base.num == qpn ? qp : NULL;
}

#endif
