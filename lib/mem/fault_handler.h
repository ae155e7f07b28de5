/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovers from page faults in registered memory: a fault ends the access and not the process.
 *
 * This needs a signal handler, which process_vm_readv() would not. But that call costs microseconds
 * a packet and cannot be atomic, while the handler costs a few nanoseconds.
 */
#ifndef RV_MEM_FAULT_HANDLER_H
#define RV_MEM_FAULT_HANDLER_H

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* GCC's own setjmp is three stores. Clang lacks it on Arm, and sanitizers must see each jump. */
#if defined(__clang__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
typedef sigjmp_buf rv_jump_buffer;
#define RV_SETJMP(buffer) sigsetjmp(buffer, 0)
#define RV_LONGJMP(buffer) siglongjmp(buffer, 1)
#else
typedef void *rv_jump_buffer[5];
#define RV_SETJMP(buffer) __builtin_setjmp(buffer)
#define RV_LONGJMP(buffer) __builtin_longjmp(buffer, 1)
#ifdef __x86_64__
#define RV_HAVE_FIXUPS
#endif
#endif

struct rv_fault {
	rv_jump_buffer escape;
	volatile bool armed;
};

/* The initial-exec TLS model needs no function call, so the signal handler can read this. */
extern _Thread_local struct rv_fault rv_fault __attribute__((tls_model("initial-exec")));

/*
 * Calls `function`, and yields false if a fault has cut that short. As with setjmp(), the caller
 * must not be inlined, and what the call changes must be volatile to be read after a fault.
 */
#define RV_CATCH_FAULT(function, ...)                                                        \
	(__builtin_expect(RV_SETJMP(rv_fault.escape), 0) ?                                   \
		 false :                                                                     \
		 (rv_fault_arm(true), RV_OPAQUE(function)(__VA_ARGS__), rv_fault_arm(false), \
		  true))

/* The compiler expects a jump only out of a call that it knows nothing about. */
#define RV_OPAQUE(function)                       \
	({                                        \
		__auto_type pointer = (function); \
		__asm__("" : "+r"(pointer));      \
		pointer;                          \
	})

static inline void
rv_fault_arm(bool armed)
{
	atomic_signal_fence(memory_order_seq_cst);
	rv_fault.armed = armed;
	atomic_signal_fence(memory_order_seq_cst);
}

/*
 * RV_CATCH_FAULT() at no cost, for `instructions` in an asm goto: a fault among them resumes at
 * `label`. The handler finds the label in a table, as the kernel's does for copy_to_user().
 */
#define RV_WITH_FIXUP(instructions, label)           \
	"1:" instructions "\n2:\n"                   \
	".pushsection rove_fixups, \"aR\"\n"         \
	".balign 4\n"                                \
	".long 1b - ., 2b - ., %l[" #label "] - .\n" \
	".popsection"

/* Installs the handler, again if it was replaced. Other faults go to the program's handler. */
int rv_fault_handler_install(void);

/*
 * Does the work of sigaction() if the signal is one that we handle, and returns whether it is.
 * Our handler then stays installed, and passes the program's faults to `action`.
 */
bool rv_fault_handler_take_action(int number, const struct sigaction *action,
				  struct sigaction *before);

#endif
