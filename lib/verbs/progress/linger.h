/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Speeds up programs that wait for a WRITE's completion and then spin on memory for the reply. Each
 * reply would cost a context switch to the progress thread, so the poll that returns the completion
 * waits for the reply first. With a core for each end, half a round trip is then 0.65 us, not 20.
 */
#ifndef RV_VERBS_PROGRESS_LINGER_H
#define RV_VERBS_PROGRESS_LINGER_H

#include "progress/progress.h"

struct vb_linger {
	unsigned int credit; /* polls wait for a reply while this is nonzero */
	unsigned int hints_to_skip, penalty;
};

extern struct vb_linger vb_linger;

/* All these need the lock. vb_linger_hint() notes that the progress thread had to take a frame. */
void vb_linger_hint(void);
/* May release the lock while it waits. */
void vb_linger_wait(void);

/* Called after a poll. If the poll did more `work` than one ACK, the reply has already come. */
static inline void
vb_linger_after_poll(const struct rove_wc *wc, int count, unsigned int work)
{
	vb_progress.wrote = count == 1 && wc->opcode == ROVE_WC_RDMA_WRITE;
	if (unlikely(vb_linger.credit > 0) && vb_progress.wrote && work <= 1)
		vb_linger_wait();
}

#endif
