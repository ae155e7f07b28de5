/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a signal handler's wait from counting as an event loop's. Most handlers are known by their
 * signal mask: see progress/event_loop.c. One with SA_NODEFER is not, and so runs inside a wrapper,
 * which the program never sees.
 */

#include <signal.h>

#include "preload/real.h"
#include "progress/lock.h"

/* dlsym() would pass over librove's hooks, which come next. */
#define NEXT_HOOK_AT_LOAD(function) \
	FIND_AT_LOAD(function, dlvsym(RTLD_NEXT, #function, RV_GLIBC_FIRST))

NEXT_HOOK_AT_LOAD(sigaction)
NEXT_HOOK_AT_LOAD(signal)
NEXT_HOOK_AT_LOAD(__sysv_signal)

typedef void (*info_handler_t)(int number, siginfo_t *info, void *context);

/* The program's handlers, without and with SA_SIGINFO. */
struct handlers {
	_Atomic sighandler_t plain;
	_Atomic info_handler_t with_info;
};

static struct handlers handlers[NSIG];

/* If the handler jumps out, the thread is an event loop again once it next arms a CQ. */
#define RUN_OUTSIDE_EVENT_LOOP(call)              \
	do {                                      \
		uint32_t armed = vb_caller.armed; \
                                                  \
		vb_caller.armed = 0;              \
		(call);                           \
		vb_caller.armed |= armed;         \
	} while (0)

static void
run_plain(int number)
{
	RUN_OUTSIDE_EVENT_LOOP(handlers[number].plain(number));
}

static void
run_with_info(int number, siginfo_t *info, void *context)
{
	RUN_OUTSIDE_EVENT_LOOP(handlers[number].with_info(number, info, context));
}

static void
wrap(int number, struct sigaction *action)
{
	if (!(action->sa_flags & SA_NODEFER) || action->sa_handler == SIG_DFL ||
	    action->sa_handler == SIG_IGN || action->sa_handler == SIG_ERR ||
	    action->sa_handler == run_plain || action->sa_sigaction == run_with_info)
		return;
	if (action->sa_flags & SA_SIGINFO) {
		handlers[number].with_info = action->sa_sigaction;
		action->sa_sigaction = run_with_info;
	} else {
		handlers[number].plain = action->sa_handler;
		action->sa_handler = run_plain;
	}
}

static void
unwrap(const struct handlers *own, struct sigaction *action)
{
	if (action->sa_handler == run_plain)
		action->sa_handler = own->plain;
	else if (action->sa_sigaction == run_with_info)
		action->sa_sigaction = own->with_info;
}

/* Faults belong to librove's handler, and interrupt malloc() only in a program that has crashed. */
static bool
may_wrap(int number)
{
	return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS;
}

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

VB_EXPORT int
sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	struct sigaction wrapped;
	struct handlers old;

	if (!may_wrap(number))
		return next_sigaction()(number, action, before);
	old = (struct handlers){handlers[number].plain, handlers[number].with_info};
	if (action != NULL) {
		wrapped = *action;
		wrap(number, &wrapped);
	}
	if (next_sigaction()(number, action != NULL ? &wrapped : NULL, before) != 0)
		return -1;
	if (before != NULL)
		unwrap(&old, before);
	return 0;
}

static sighandler_t
set_handler(__typeof__(signal) *next, int number, sighandler_t handler, int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
	struct handlers old;

	if (!may_wrap(number))
		return next(number, handler);
	old = (struct handlers){handlers[number].plain, handlers[number].with_info};
	wrap(number, &action);
	action.sa_handler = next(number, action.sa_handler);
	unwrap(&old, &action);
	return action.sa_handler;
}

VB_EXPORT sighandler_t
signal(int number, sighandler_t handler)
{
	return set_handler(next_signal(), number, handler, 0);
}

/* This is signal() in a program that is compiled as strict ISO C. */
VB_EXPORT sighandler_t
__sysv_signal(int number, sighandler_t handler) /* NOLINT(bugprone-reserved-identifier) */
{
	return set_handler(next___sysv_signal(), number, handler, SA_NODEFER);
}

VB_EXPORT sighandler_t
sysv_signal(int number, sighandler_t handler)
{
	return __sysv_signal(number, handler);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
