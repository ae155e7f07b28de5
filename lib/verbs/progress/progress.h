/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the device polled: by the program's calls, or by the progress thread when they stop. */
#ifndef RV_VERBS_PROGRESS_PROGRESS_H
#define RV_VERBS_PROGRESS_PROGRESS_H

#include "progress/process.h"

enum vb_progress_state {
	VB_AWAKE,
	VB_STANDBY,    /* the program polls; the thread checks on that each millisecond */
	VB_TIMED_WAIT, /* until a frame comes, and for a millisecond at most */
	VB_ASLEEP,     /* until a frame comes, or a timer that was set before */
};

struct vb_progress {
	enum vb_progress_state state;
	atomic_uint polls; /* the program's total */
	bool waiting;	   /* its last poll found nothing */
	bool wrote;	   /* its last call was a poll that gave it a WRITE's completion */
	bool handed_over, sleep_expected;
};

extern struct vb_progress vb_progress;

/* All these need the lock. This one returns 0 or an errno. */
int vb_progress_start(void);
/* For the child of a fork, which has no such thread. */
void vb_progress_forget(void);
void vb_progress_wake(void);
void vb_progress_hand_over(void);

/* A poll undoes rove_device_arm(), so a thread in VB_ASLEEP must be woken to arm it again. */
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
	if (vb_progress.state == VB_STANDBY)
		vb_progress_wake();
}

/* Unlocks after a call that may have left frames to send, or have set a timer. */
static inline void
vb_leave(void)
{
	vb_progress.wrote = false;
	if (unlikely(vb_progress.state >= VB_TIMED_WAIT))
		vb_progress_hand_over();
	vb_unlock();
}

#endif
