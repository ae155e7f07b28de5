/* SPDX-License-Identifier: BSD-3-Clause */
/* The handler for SIGSEGV and SIGBUS. */

#include "mem/fault_handler.h"

#include <pthread.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/hooks/coverage.h"

_Thread_local struct rv_fault rv_fault;

/* The program's own actions for these signals. */
static struct sigaction segv_action, bus_action;
/* The process that has our handler, or 0. The child of a vfork() shares these variables. */
static _Atomic pid_t owner;

static struct sigaction *
action_for(int number)
{
	return number == SIGSEGV ? &segv_action : &bus_action;
}

static void
pass_on(int number, siginfo_t *info, ucontext_t *context)
{
	struct sigaction next = *action_for(number);
	bool sent = info->si_code <= 0; /* by a process, not by a fault */

	if (next.sa_handler == SIG_IGN && sent)
		return;
	if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
		/* A fault comes again on return, so the core file shows its true place. */
		owner = 0;
		signal(number, SIG_DFL);
		if (sent)
			raise(number);
		return;
	}
	if (next.sa_flags & SA_RESETHAND)
		action_for(number)->sa_handler = SIG_DFL;
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	if (!(next.sa_flags & SA_NODEFER))
		sigaddset(&next.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &next.sa_mask, NULL);
	if (next.sa_flags & SA_SIGINFO)
		next.sa_sigaction(number, info, context);
	else
		next.sa_handler(number);
}

#ifdef RV_HAVE_FIXUPS
/* Each address is relative to the member that holds it. */
struct fixup {
	int32_t begin, end, resume;
};

/* The linker defines these. */
extern const struct fixup first_fixup[] __asm__("__start_rove_fixups")
	__attribute__((visibility("hidden"), weak));
extern const struct fixup end_of_fixups[] __asm__("__stop_rove_fixups")
	__attribute__((visibility("hidden"), weak));

static greg_t
absolute(const int32_t *relative)
{
	return (greg_t)relative + *relative;
}

static bool
apply_fixup(ucontext_t *context)
{
	greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];

	for (const struct fixup *fixup = first_fixup; fixup < end_of_fixups; fixup++) {
		if (*pc >= absolute(&fixup->begin) && *pc < absolute(&fixup->end)) {
			*pc = absolute(&fixup->resume);
			return true;
		}
	}
	return false;
}
#endif

static void
escape(void)
{
	RV_LONGJMP(rv_fault.escape);
}

/*
 * The jump is made after the handler has returned, since only that restores the signal mask, the
 * floating-point modes and the protection keys of the thread.
 */
static void
escape_on_return(ucontext_t *context)
{
#if defined(__x86_64__)
	greg_t *registers = context->uc_mcontext.gregs;

	/* Below the red zone, and aligned as after a call. */
	registers[REG_RSP] = ((registers[REG_RSP] - 128) & -16) - 8;
	registers[REG_RIP] = (greg_t)escape;
#elif defined(__aarch64__)
	context->uc_mcontext.pc = (uintptr_t)escape;
#else
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	escape();
#endif
}

static void
on_fault(int number, siginfo_t *info, void *context)
{
	bool sent = info->si_code <= 0;

#ifdef RV_HAVE_FIXUPS
	if (!sent && apply_fixup(context))
		return;
#endif
	if (sent || !rv_fault.armed) {
		pass_on(number, info, context);
		return;
	}
	rv_fault.armed = false;
	escape_on_return(context);
}

static void
follow_fork(void)
{
	if (owner != 0)
		owner = getpid();
}

static __attribute__((constructor)) void
follow_forks(void)
{
	pthread_atfork(NULL, NULL, follow_fork);
}

static bool
install(int number)
{
	struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
			 old;

	if (sigaction(number, &ours, &old) != 0)
		return false;
	if (old.sa_sigaction != on_fault)
		*action_for(number) = old;
	return true;
}

int
rv_fault_handler_install(void)
{
	rv_hooks_bind();
	if (!install(SIGSEGV) || !install(SIGBUS))
		return rv_fail_errno("cannot install the fault handler");
	owner = getpid();
	return 0;
}

bool
rv_fault_handler_take_action(int number, const struct sigaction *action, struct sigaction *before)
{
	struct sigaction old;

	if ((number != SIGSEGV && number != SIGBUS) || owner != getpid())
		return false;
	old = *action_for(number);
	if (action != NULL && action->sa_sigaction != on_fault)
		*action_for(number) = *action;
	if (before != NULL)
		*before = old;
	return true;
}
