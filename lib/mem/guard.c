/* SPDX-License-Identifier: BSD-3-Clause */
/* The fault handler behind on-demand paging. */

#include "mem/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

#include "diag/error.h"

/* The model that needs no call, since the handler reads it. */
static _Thread_local sigjmp_buf *volatile escape __attribute__((tls_model("initial-exec")));
static struct sigaction before_segv, before_bus;

static void
pass_on(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction *before = number == SIGSEGV ? &before_segv : &before_bus, next = *before;
	bool sent = info->si_code <= 0; /* by a process, not by a fault */

	if (next.sa_handler == SIG_IGN && sent)
		return;
	if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
		/* A fault comes again on return, so the core file shows its true place. */
		signal(number, SIG_DFL);
		if (sent)
			raise(number);
		return;
	}
	if (next.sa_flags & SA_RESETHAND)
		before->sa_handler = SIG_DFL;
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	if (!(next.sa_flags & SA_NODEFER))
		sigaddset(&next.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &next.sa_mask, NULL);
	if (next.sa_flags & SA_SIGINFO)
		next.sa_sigaction(number, info, context);
	else
		next.sa_handler(number);
}

static void
on_fault(int number, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;

	if (escape == NULL || info->si_code <= 0) {
		pass_on(number, info, context);
		return;
	}
	/* The mask is put back here, so that no access pays a system call to save it. */
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	siglongjmp(*escape, 1);
}

int
rv_guard_install(void)
{
	struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool installed;

	pthread_mutex_lock(&lock);
	installed = installed || (sigaction(SIGSEGV, &ours, &before_segv) == 0 &&
				  sigaction(SIGBUS, &ours, &before_bus) == 0);
	pthread_mutex_unlock(&lock);
	return installed ? 0 : rv_fail_errno("cannot install the fault handler");
}

bool
rv_guarded(void (*action)(void *argument), void *argument)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0) != 0) {
		escape = NULL;
		return false;
	}
	escape = &here;
	atomic_signal_fence(memory_order_seq_cst);
	action(argument);
	atomic_signal_fence(memory_order_seq_cst);
	escape = NULL;
	return true;
}
