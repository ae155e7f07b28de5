/* SPDX-License-Identifier: BSD-3-Clause */
/* Blocks signals around the hooks' locks. It calls nothing that a sanitizer intercepts. */

#include "mem/hooks/lock.h"

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "diag/race.h"

#define BIT_OF(number) (UINT64_C(1) << ((number)-1))

/* A fault or a trap whose signal is blocked would end the process. */
static const uint64_t asynchronous =
	~(BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGSYS) | BIT_OF(SIGTRAP));

static _Thread_local volatile struct {
	unsigned int depth;
	uint64_t own_mask;
} blocking __attribute__((tls_model("initial-exec")));

void
rv_hook_block_signals(void)
{
	uint64_t mask = 0;

	if (blocking.depth == 0)
		syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, &asynchronous, &mask, sizeof(mask));
	if (blocking.depth++ == 0)
		blocking.own_mask = mask;
}

void
rv_hook_restore_signals(void)
{
	uint64_t mask = blocking.own_mask;

	if (--blocking.depth == 0)
		syscall(SYS_rt_sigprocmask, (long)SIG_SETMASK, &mask, NULL, sizeof(mask));
}

void
rv_hook_lock(mtx_t *lock)
{
	rv_hook_block_signals();
	mtx_lock(lock);
	rv_tsan_acquire(lock);
}

void
rv_hook_unlock(mtx_t *lock)
{
	rv_tsan_release(lock);
	mtx_unlock(lock);
	rv_hook_restore_signals();
}
