/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The locks that a hook takes. An ending thread unmaps stacks after ThreadSanitizer has forgotten
 * it, and would crash in that tool's pthread_mutex_lock(). So they are C11's, which it leaves
 * alone. In glibc, such a mutex that is all zeros is unlocked.
 */
#ifndef RV_MEM_HOOKS_LOCK_H
#define RV_MEM_HOOKS_LOCK_H

#include <threads.h>

#include "diag/race.h"

static inline void
rv_hook_lock(mtx_t *lock)
{
	mtx_lock(lock);
	rv_tsan_acquire(lock);
}

static inline void
rv_hook_unlock(mtx_t *lock)
{
	rv_tsan_release(lock);
	mtx_unlock(lock);
}

#endif
