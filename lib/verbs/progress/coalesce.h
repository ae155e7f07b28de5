/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets frames wait for the program's next call, while it polls steadily: an ACK, so that the reply
 * leaves first, and requests that follow another without a poll, so that they leave in one burst.
 * The requests of an event loop wait likewise, until it next waits for events.
 * Once frames have waited too long, the next ones leave at once, for longer each time.
 */
#ifndef RV_VERBS_PROGRESS_COALESCE_H
#define RV_VERBS_PROGRESS_COALESCE_H

#include <rte_cycles.h>

#include "progress/progress.h"

#define VB_MAX_QUEUED 32
/* Reading the clock twice for each wait would cost more than the wait gains. */
#define VB_WAITS_PER_SAMPLE 7

/* Judges the wait of frames that are about to leave. */
void vb_coalesce_judge(struct vb_worker *worker);

/* The rest need the worker's lock. */

/* In both states that allow it, the progress thread comes within a millisecond if no call does. */
static inline bool
vb_coalesce_begin(struct vb_worker *worker, bool request)
{
	struct vb_coalescing *self = &worker->coalescing;
	bool polls = vb_state_of(worker) == VB_STANDBY;

	if (!polls && !(request && worker->has_event_loop && vb_state_of(worker) != VB_ASLEEP))
		return false;
	if (vb_backoff_skips(&self->backoff))
		return false;
	if (!self->waiting)
		self->since = self->waits++ % VB_WAITS_PER_SAMPLE == 0 ? rte_rdtsc() : 0;
	self->waiting = true;
	return true;
}

static inline void
vb_coalesce_flush(struct vb_worker *worker)
{
	struct vb_coalescing *self = &worker->coalescing;

	if (!self->waiting)
		return;
	if (unlikely(self->since != 0))
		vb_coalesce_judge(worker);
	self->waiting = false;
	if (self->queued > 0)
		self->busy_loop = worker->has_event_loop && self->queued > 1;
	self->queued = 0;
	rove_flush(worker->rove);
}

/* As rove_post_send(). A request that leaves at once takes along the frames that wait. */
static inline int
vb_coalesce_post(struct vb_worker *worker, struct rove_qp *qp, const struct rove_send_wr *wr,
		 unsigned int count)
{
	struct vb_coalescing *self = &worker->coalescing;
	bool waits = (self->posted || self->busy_loop) && vb_coalesce_begin(worker, true);
	int ret;

	self->replies |= self->received;
	self->received = false;
	self->posted = true;
	if (!waits && !self->waiting)
		return rove_post_send(qp, wr, count);
	ret = rove_queue_send(qp, wr, count);
	self->queued += count;
	if (!waits || self->queued >= VB_MAX_QUEUED)
		vb_coalesce_flush(worker);
	return ret;
}

/* For the start of a poll of a CQ. ACKs go on waiting, unless the device is polled. */
static inline void
vb_coalesce_before_poll(struct vb_worker *worker)
{
	worker->coalescing.posted = false;
	if (worker->coalescing.queued > 0)
		vb_coalesce_flush(worker);
}

/* The program has taken a message. */
static inline void
vb_coalesce_note_message(struct vb_worker *worker)
{
	worker->coalescing.replies &= !worker->coalescing.received;
	worker->coalescing.received = true;
}

/* After a poll of the device that did work. */
static inline void
vb_coalesce_acks(struct vb_worker *worker)
{
	if (!worker->coalescing.replies || !vb_coalesce_begin(worker, false))
		rove_flush(worker->rove);
}

/* As rove_poll(). If that did work, an ACK may be held back until rove_flush(). */
static inline unsigned int
vb_poll(struct vb_worker *worker)
{
	vb_coalesce_flush(worker);
	return rove_poll(worker->rove);
}

#endif
