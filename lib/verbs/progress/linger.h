/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves programs that wait for a WRITE's completion, and then spin on memory for the reply. Each
 * reply would cost a switch to the thread, so the poll that has the completion waits for it.
 */
#ifndef RV_VERBS_PROGRESS_LINGER_H
#define RV_VERBS_PROGRESS_LINGER_H

#include "progress/progress.h"

struct vb_linger {
	unsigned int credit; /* such calls wait while it has any */
	unsigned int hints_to_skip, penalty;
};

extern struct vb_linger vb_linger;

/* All these need the lock. This one says that the thread had to take a frame. */
void vb_linger_hint(void);
/* It lets go of the lock meanwhile. */
void vb_linger_wait(void);

/* Follows a poll. If that did more `work` than to take the ACK, the reply has come already. */
static inline void
vb_linger_after_poll(const struct rove_wc *wc, int count, unsigned int work)
{
	vb_progress.wrote = count == 1 && wc->opcode == ROVE_WC_RDMA_WRITE;
	if (unlikely(vb_linger.credit > 0) && vb_progress.wrote && work <= 1)
		vb_linger_wait();
}

#endif
