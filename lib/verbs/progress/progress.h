/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the device running: calls do while they come, and a thread when they stop. */
#ifndef RV_VERBS_PROGRESS_PROGRESS_H
#define RV_VERBS_PROGRESS_PROGRESS_H

#include "progress/process.h"

enum vb_progress_state {
	VB_AWAKE,
	VB_RESTING, /* the program polls, and the thread looks each millisecond if it still does */
	VB_NAPPING, /* until a frame comes, and for a millisecond at most */
	VB_ASLEEP,  /* until a frame comes, or a timer that was set before */
};

struct vb_progress {
	enum vb_progress_state state;
	atomic_uint polls; /* by the program, ever */
	bool waiting;	   /* its last poll found nothing */
	bool wrote;	   /* its last call was a poll that gave it a WRITE's completion */
	bool stirred, sleep_expected;
};

extern struct vb_progress vb_progress;

/* All these need the lock. This one returns 0 or an errno. */
int vb_progress_start(void);
/* For the child of a fork, which has no such thread. */
void vb_progress_forget(void);
void vb_progress_wake(void);
void vb_progress_hand_over(void);

/* A turn undoes rove_device_arm(), so a thread that sleeps for good must come and repeat that. */
static inline void
vb_progress_count_poll(bool empty)
{
	vb_progress.waiting = empty;
	atomic_store_explicit(&vb_progress.polls,
			      atomic_load_explicit(&vb_progress.polls, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	if (unlikely(vb_progress.state == VB_ASLEEP))
		vb_progress_wake();
}

/* The program may be about to block on a descriptor. */
static inline void
vb_progress_expect_sleep(void)
{
	vb_progress.sleep_expected = true;
	if (vb_progress.state == VB_RESTING)
		vb_progress_wake();
}

/* Unlocks after a call that may have left frames to send, or have set a timer. */
static inline void
vb_leave(void)
{
	vb_progress.wrote = false;
	if (unlikely(vb_progress.state >= VB_NAPPING))
		vb_progress_hand_over();
	vb_unlock();
}

#endif
