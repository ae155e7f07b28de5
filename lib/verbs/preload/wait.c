/* SPDX-License-Identifier: BSD-3-Clause */
/* Interposes on the calls in which an event loop waits. */

/* Each function must keep its own name here, and not become its 64-bit or checked variant. */
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "preload/real.h"
#include "progress/event_loop.h"

static const struct timespec no_time;
static const struct vb_wait one_try = {.may_sleep = true, .sleeps = true};

static struct vb_wait
for_ms(int ms)
{
	return (struct vb_wait){.may_sleep = ms != 0};
}

static struct vb_wait
for_time(const struct timespec *time)
{
	return (struct vb_wait){.may_sleep =
					time == NULL || time->tv_sec != 0 || time->tv_nsec != 0};
}

/* The macro takes whole lists of parameters and of arguments, which are equal for select(). */
/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-branch-clone) */

/*
 * `at_once` are the arguments with a timeout of 0, and `start` is the first state of the wait. The
 * real function is looked up at load time: signal handlers call poll(), and dlsym() is unsafe
 * there.
 */
#define WAIT(name, parameters, arguments, at_once, start)                                  \
	VB_EXPORT int name parameters;                                                     \
	static int(*real_##name) parameters;                                               \
	static __attribute__((constructor)) void find_##name(void)                         \
	{                                                                                  \
		real_##name = NEXT(name);                                                  \
	}                                                                                  \
	int name parameters                                                                \
	{                                                                                  \
		struct vb_wait wait = start;                                               \
		int ready;                                                                 \
                                                                                           \
		if (!vb_event_loop_applies())                                              \
			return (real_##name ?: NEXT(name))arguments;                       \
		do {                                                                       \
			vb_event_loop_prepare(&wait);                                      \
			ready = wait.sleeps ? real_##name arguments : real_##name at_once; \
		} while (!vb_event_loop_is_over(&wait, ready));                            \
		return ready;                                                              \
	}

WAIT(poll, (struct pollfd * fds, nfds_t count, int ms), (fds, count, ms), (fds, count, 0),
     for_ms(ms))
WAIT(__poll_chk, (struct pollfd * fds, nfds_t count, int ms, size_t size), (fds, count, ms, size),
     (fds, count, 0, size), for_ms(ms))
WAIT(ppoll, (struct pollfd * fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
     (fds, count, time, mask), (fds, count, &no_time, mask), for_time(time))
WAIT(epoll_wait, (int fd, struct epoll_event *events, int max, int ms), (fd, events, max, ms),
     (fd, events, max, 0), for_ms(ms))
WAIT(epoll_pwait, (int fd, struct epoll_event *events, int max, int ms, const sigset_t *mask),
     (fd, events, max, ms, mask), (fd, events, max, 0, mask), for_ms(ms))

/* These change their arguments, and so get only one try. */
#define SELECT(name, parameters, arguments) WAIT(name, parameters, arguments, arguments, one_try)

SELECT(select, (int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *time),
       (count, in, out, other, time))
SELECT(pselect,
       (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *time,
	const sigset_t *mask),
       (count, in, out, other, time, mask))

/* NOLINTEND(bugprone-macro-parentheses,bugprone-branch-clone) */
