/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Speeds up programs that wait for a WRITE's completion and then spin on memory for the reply. Each
 * reply would cost a context switch to the progress thread, so the poll that returns the completion
 * waits for the reply first. With a core for each end, half a round trip is then 0.65 us, not 20.
 */
#ifndef RV_VERBS_PROGRESS_LINGER_H
#define RV_VERBS_PROGRESS_LINGER_H

#include "progress/progress.h"

/* All these need the worker's lock. This notes that the progress thread had to take a frame. */
void vb_linger_hint(struct vb_worker *worker);
/* May release the lock while it waits. */
void vb_linger_wait(struct vb_worker *worker);

/* Called after a poll. If the poll did more `work` than one ACK, the reply has already come. */
static inline void
vb_linger_after_poll(struct vb_worker *worker, const struct rove_wc *wc, int count,
		     unsigned int work)
{
	worker->wrote = count == 1 && wc->opcode == ROVE_WC_RDMA_WRITE;
	if (unlikely(worker->linger.credit > 0) && worker->wrote && work <= 1)
		vb_linger_wait(worker);
}

#endif
