/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The locks that a hook takes. An ending thread unmaps stacks after ThreadSanitizer has forgotten
 * it, and would crash in that tool's pthread_mutex_lock(). So they are C11's, which it leaves
 * alone. In glibc, such a mutex that is all zeros is unlocked.
 */
#ifndef RV_MEM_HOOKS_LOCK_H
#define RV_MEM_HOOKS_LOCK_H

#include <threads.h>

/*
 * Signals are blocked while a lock is held. A handler may stop its thread, as a garbage collector's
 * does, or leave by siglongjmp(), and then no other thread could change a mapping.
 */
void rv_hook_lock(mtx_t *lock);
void rv_hook_unlock(mtx_t *lock);

/* These nest, and keep errno. One pair around several locks saves their system calls. */
void rv_hook_block_signals(void);
void rv_hook_restore_signals(void);

#endif
