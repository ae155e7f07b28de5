/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Interposes on the calls in which an event loop waits. Signals are blocked during such a wait, so
 * each call becomes its twin that takes a signal mask, and a signal ends it whenever it comes.
 */

/* Each function must keep its own name here, and not become its 64-bit or checked variant. */
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <time.h>

#include <rte_cycles.h>

#include "preload/real.h"
#include "progress/event_loop.h"

#define NS_PER_MS 1000000

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
VB_EXPORT int __poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t size);

NEXT_AT_LOAD(poll)
NEXT_AT_LOAD(__poll_chk)
NEXT_AT_LOAD(ppoll)
NEXT_AT_LOAD(epoll_wait)
NEXT_AT_LOAD(epoll_pwait)
NEXT_AT_LOAD(select)
NEXT_AT_LOAD(pselect)

static const struct timespec no_time;
static bool poll_has_twin, epoll_wait_has_twin, select_has_twin;

static bool
in_one_library(const void *function, const void *twin)
{
	Dl_info one, other;

	return dladdr(function, &one) && dladdr(twin, &other) && one.dli_fbase == other.dli_fbase;
}

/* A library may interpose on a call and not on its twin, as that of rsockets does. */
static __attribute__((constructor)) void
find_twins(void)
{
	poll_has_twin = in_one_library(next_poll(), next_ppoll());
	epoll_wait_has_twin = in_one_library(next_epoll_wait(), next_epoll_pwait());
	select_has_twin = in_one_library(next_select(), next_pselect());
}

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static int
loop_in_ppoll(struct vb_wait *wait, struct pollfd *fds, nfds_t count, const struct timespec *time)
{
	int ready;

	wait->may_sleep = time == NULL || time->tv_sec != 0 || time->tv_nsec != 0;
	do {
		vb_event_loop_prepare(wait);
		ready = next_ppoll()(fds, count, wait->sleeps ? time : &no_time, wait->mask);
	} while (!vb_event_loop_is_over(wait, ready));
	return ready;
}

VB_EXPORT int
ppoll(struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask)
{
	struct vb_wait wait;

	if (!vb_event_loop_begin(&wait, mask))
		return next_ppoll()(fds, count, time, mask);
	return loop_in_ppoll(&wait, fds, count, time);
}

static int
loop_in_poll(struct vb_wait *wait, struct pollfd *fds, nfds_t count, int ms)
{
	struct timespec time = {ms / MS_PER_S, (long)(ms % MS_PER_S) * NS_PER_MS};

	return loop_in_ppoll(wait, fds, count, ms < 0 ? NULL : &time);
}

VB_EXPORT int
poll(struct pollfd *fds, nfds_t count, int ms)
{
	struct vb_wait wait;

	if (!poll_has_twin || !vb_event_loop_begin(&wait, NULL))
		return next_poll()(fds, count, ms);
	return loop_in_poll(&wait, fds, count, ms);
}

int
__poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t size)
{
	struct vb_wait wait;

	if (size / sizeof(*fds) < count || !poll_has_twin || !vb_event_loop_begin(&wait, NULL))
		return next___poll_chk()(fds, count, ms, size);
	return loop_in_poll(&wait, fds, count, ms);
}

/*
 * epoll_pwait() notices a pending signal only if it would sleep, and then fails even for one that
 * is ignored. ppoll() tells the two kinds apart.
 */
static int
loop_in_epoll(struct vb_wait *wait, int fd, struct epoll_event *events, int max, int ms)
{
	int ready;

	wait->may_sleep = ms != 0;
	do {
		vb_event_loop_prepare(wait);
		ready = wait->sleeps ? next_ppoll()(NULL, 0, &no_time, wait->mask) : 0;
		ready = ready ?:
				next_epoll_pwait()(fd, events, max, wait->sleeps ? ms : 0,
						   wait->mask);
	} while (!vb_event_loop_is_over(wait, ready));
	return ready;
}

VB_EXPORT int
epoll_pwait(int fd, struct epoll_event *events, int max, int ms, const sigset_t *mask)
{
	struct vb_wait wait;

	if (!vb_event_loop_begin(&wait, mask))
		return next_epoll_pwait()(fd, events, max, ms, mask);
	return loop_in_epoll(&wait, fd, events, max, ms);
}

VB_EXPORT int
epoll_wait(int fd, struct epoll_event *events, int max, int ms)
{
	struct vb_wait wait;

	if (!epoll_wait_has_twin || !vb_event_loop_begin(&wait, NULL))
		return next_epoll_wait()(fd, events, max, ms);
	return loop_in_epoll(&wait, fd, events, max, ms);
}

/* The call changes its sets, and so gets only one try. */
static int
try_pselect(struct vb_wait *wait, int count, fd_set *in, fd_set *out, fd_set *other,
	    const struct timespec *time)
{
	int ready;

	wait->sleeps = true;
	vb_event_loop_prepare(wait);
	ready = next_pselect()(count, in, out, other, time, wait->mask);
	vb_event_loop_is_over(wait, ready);
	return ready;
}

VB_EXPORT int
pselect(int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *time,
	const sigset_t *mask)
{
	struct vb_wait wait;

	if (!vb_event_loop_begin(&wait, mask))
		return next_pselect()(count, in, out, other, time, mask);
	return try_pselect(&wait, count, in, out, other, time);
}

static struct timeval
now(void)
{
	struct timespec time;
	struct timeval result;

	clock_gettime(CLOCK_MONOTONIC, &time);
	TIMESPEC_TO_TIMEVAL(&result, &time);
	return result;
}

/* Unlike pselect(), it leaves in `time` what remains of that. */
VB_EXPORT int
select(int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *time)
{
	bool is_normal =
		time == NULL || (time->tv_sec >= 0 && (unsigned long)time->tv_usec < US_PER_S);
	struct timespec limit;
	struct timeval start, spent;
	struct vb_wait wait;
	int ready;

	if (!is_normal || !select_has_twin || !vb_event_loop_begin(&wait, NULL))
		return next_select()(count, in, out, other, time);
	if (time == NULL)
		return try_pselect(&wait, count, in, out, other, NULL);
	TIMEVAL_TO_TIMESPEC(time, &limit);
	start = now();
	ready = try_pselect(&wait, count, in, out, other, &limit);
	spent = now();
	timersub(&spent, &start, &spent);
	timersub(time, &spent, time);
	if (ready == 0 || time->tv_sec < 0)
		timerclear(time);
	return ready;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
