/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the fault handler working when the program sets handlers of its own, or blocks signals. */

#include "mem/accessor.h"
#include "mem/fault_handler.h"
#include "mem/hooks/hook.h"

RV_HOOK(sigaction);
RV_HOOK(signal);
RV_HOOK(__sysv_signal);
RV_HOOK(sigprocmask);
RV_HOOK(pthread_sigmask);
RV_HOOK_AT(pthread_sigmask, "GLIBC_2.32");

int
hook_sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	if (rv_fault_handler_take_action(number, action, before))
		return 0;
	return next_sigaction()(number, action, before);
}

static sighandler_t
set_handler(__typeof__(signal) *next, int number, sighandler_t handler, int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, before;

	if (handler != SIG_ERR && rv_fault_handler_take_action(number, &action, &before))
		return before.sa_handler;
	return next(number, handler);
}

sighandler_t
hook_signal(int number, sighandler_t handler)
{
	return set_handler(next_signal(), number, handler, SA_RESTART);
}

/* This is signal() in a program that is compiled as strict ISO C. */
sighandler_t
hook___sysv_signal(int number, sighandler_t handler)
{
	return set_handler(next___sysv_signal(), number, handler, SA_RESETHAND | SA_NODEFER);
}

/* The mask is as the program has set it, until the thread next runs a worker. */
static int
set_mask(__typeof__(sigprocmask) *next, int how, const sigset_t *set, sigset_t *before)
{
	if (set != NULL && how != SIG_UNBLOCK &&
	    (sigismember(set, SIGSEGV) || sigismember(set, SIGBUS)))
		rv_accessor.ready = false;
	return next(how, set, before);
}

int
hook_sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
	return set_mask(next_sigprocmask(), how, set, before);
}

int
hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
	return set_mask(next_pthread_sigmask(), how, set, before);
}
