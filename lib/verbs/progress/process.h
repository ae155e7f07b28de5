/* SPDX-License-Identifier: BSD-3-Clause */
/* The one Rove device that all the contexts of a process share. */
#ifndef RV_VERBS_PROGRESS_PROCESS_H
#define RV_VERBS_PROGRESS_PROCESS_H

#include <errno.h>
#include <stdbool.h>

#include <rove.h>

#include "notice.h"
#include "progress/lock.h"

struct vb_process {
	/* NULL, then one that is only inspected, and from the first object on an open one. */
	struct rove_device *device;
	bool open;
	/* It counts forks. What was made in an earlier one belongs to an ancestor. */
	uint32_t generation;
	uint64_t clock_hz;
};

extern struct vb_process vb_process;

/* These need the lock, and return 0 or an errno. */
int vb_process_inspect(void);
int vb_process_open(void);

/* It takes the lock, or sets errno and returns that. */
static inline int
vb_enter(uint32_t generation)
{
	if (unlikely(generation != vb_process.generation))
		return vb_refuse(EACCES, "a child process cannot use its parent's objects");
	return vb_lock();
}

#endif
