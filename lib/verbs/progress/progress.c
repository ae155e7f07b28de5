/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The progress thread, which polls the workers while the program does not. It may share a core with
 * a spinning program, so it adapts: it stands by while the program polls, and it spins between
 * frames only while they arrive close together.
 */

#include "progress/progress.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <rte_common.h>

#include "objects/objects.h"
#include "progress/backoff.h"
#include "progress/coalesce.h"
#include "progress/linger.h"
#include "progress/thread.h"
#include "rdmacm/device.h"

#define TIMED_WAIT_MS 1
/* The thread leaves standby if the program polls fewer times than this in one timed wait. */
#define LEAST_POLLS 16
/* The thread goes to standby after this many needless wake-ups in a row. */
#define NEEDLESS_WAKE_UPS 8
#define SPIN_NS 50000
#define MAX_POLLS 4096
/* With several workers, the others must not wait long. */
#define MAX_POLLS_IN_TURN 16
#define HAND_OVER_POLLS 4
#define SHORTEST_SLICE_NS 100000

enum descriptor {
	WAKE_FD,
	CM_EVENTS,
	KERNEL_EVENTS,
	FIRST_WORKER /* from here, two for each worker */
};

#define EVENTS_OF(index) (FIRST_WORKER + 2 * (index))
#define DEVICE_OF(index) (EVENTS_OF(index) + 1)

/* What only the thread knows about a worker. */
struct watch {
	bool standby;
	uint64_t due_us;    /* when its timed wait ends */
	unsigned int polls; /* the program's poll count at the last check */
	unsigned int needless;
	struct vb_backoff spins;
};

struct thread {
	struct watch watches[VB_MAX_WORKERS];
	struct pollfd fds[EVENTS_OF(VB_MAX_WORKERS)];
	uint32_t workers; /* that `fds` has entries for */
	bool done;
};

static int wake_fd = -1; /* an eventfd, or -1 without a thread */

/* Backs off after a fruitless spin, which may have starved the sender of the next frame. */
static bool
spin_for_work(struct vb_worker *worker, struct watch *watch)
{
	uint64_t end;

	if (vb_backoff_skips(&watch->spins))
		return false;
	for (end = vb_clock_ns() + SPIN_NS;
	     vb_clock_ns() < end && !vb_lock_is_wanted(&worker->lock);) {
		if (rove_poll(worker->rove) > 0) {
			vb_backoff_succeed(&watch->spins, VB_SPIN_BACKOFF);
			return true;
		}
	}
	vb_backoff_fail(&watch->spins, VB_SPIN_BACKOFF);
	return false;
}

static void
run_device(struct vb_worker *worker, struct watch *watch, bool may_spin)
{
	int most = vb_worker_count == 1 ? MAX_POLLS : MAX_POLLS_IN_TURN;

	if (vb_poll(worker) == 0 || !vb_process.open)
		return;
	vb_linger_hint(worker);
	for (int i = 0; i < most && !vb_lock_is_wanted(&worker->lock); i++)
		if (rove_poll(worker->rove) == 0 && !(may_spin && spin_for_work(worker, watch)))
			break;
}

/*
 * Polls and arms the worker, and returns its next state. A program that is in a call, or has just
 * found its CQ empty, or whose event loop is awake, would do the work itself if this thread had not
 * taken its core.
 */
static enum vb_progress_state
make_progress(struct vb_worker *worker, struct watch *watch, bool in_call, unsigned int polls)
{
	bool will_poll = (worker->waiting || worker->event_loop_awake) && polls > 0;
	bool present = !worker->sleep_expected && (in_call || will_poll);
	bool calls = in_call || polls > 0 || worker->handed_over;
	int armed;

	if (watch->standby && (worker->sleep_expected || (!in_call && polls < LEAST_POLLS))) {
		/* A program that has stopped with no warning may be asleep in some other call. */
		worker->has_event_loop &= worker->sleep_expected;
		watch->standby = false;
	}
	if (!watch->standby) {
		watch->needless = present ? watch->needless + 1 : 0;
		watch->standby = watch->needless >= NEEDLESS_WAKE_UPS;
	}
	worker->handed_over = worker->sleep_expected = worker->waiting = false;
	if (watch->standby) {
		watch->needless = 0;
		return VB_STANDBY;
	}
	if (!present)
		run_device(worker, watch, polls == 0 && !worker->has_event_loop);
	armed = rove_device_arm(worker->rove);
	if (armed != 0)
		rove_flush(worker->rove);
	if (armed == 1 && !present)
		return VB_AWAKE;
	return calls || armed != 0 ? VB_TIMED_WAIT : VB_ASLEEP;
}

/* The descriptors change only with the device, or along with a wake-up of worker 0. */
static void
list_descriptors(struct thread *thread, const struct vb_worker *worker, bool standby)
{
	struct pollfd *fds = thread->fds;

	fds[EVENTS_OF(worker->index)].fd = rove_event_fd(worker->rove);
	fds[DEVICE_OF(worker->index)].fd = standby ? -1 : rove_device_fd(worker->rove);
	if (worker->index == 0) {
		fds[CM_EVENTS].fd = vb_process.open ? rove_cm_fd(worker->rove) : -1;
		fds[KERNEL_EVENTS].fd = vb_cm_kernel_fd();
	}
}

/* Serves a worker if it has a frame, has been woken, or its timed wait is over. */
static void
attend(struct thread *thread, uint32_t index, uint64_t now_us)
{
	struct vb_worker *worker = &vb_workers[index];
	struct watch *watch = &thread->watches[index];
	enum vb_progress_state state = worker->state;
	bool in_call = vb_lock_is_held(&worker->lock);
	unsigned int polls = vb_polls_of(worker) - watch->polls;

	if (state != VB_AWAKE && thread->fds[DEVICE_OF(index)].revents == 0 &&
	    (state == VB_ASLEEP || now_us < watch->due_us))
		return;
	watch->polls += polls;
	watch->due_us = now_us + TIMED_WAIT_MS * UINT64_C(1000);
	if (state == VB_STANDBY && (polls >= LEAST_POLLS || in_call))
		return;
	vb_lock_acquire(&worker->lock);
	if (worker->rove != NULL) {
		worker->state = make_progress(worker, watch, in_call, polls);
		list_descriptors(thread, worker, watch->standby);
	} else if (index == 0) {
		close(wake_fd);
		vb_progress_forget();
		thread->done = true;
	}
	vb_lock_release(&worker->lock);
}

static void
deliver_events(const struct thread *thread)
{
	short ready = thread->fds[CM_EVENTS].revents | thread->fds[KERNEL_EVENTS].revents;

	for (uint32_t i = 0; i < thread->workers; i++)
		ready |= thread->fds[EVENTS_OF(i)].revents;
	if (ready == 0)
		return;
	vb_relock();
	if (vb_process.device != NULL) {
		vb_events_deliver();
		vb_cm_deliver();
	}
	vb_unlock();
}

/* Returns the timeout for poll(). */
static int
attend_all(struct thread *thread)
{
	struct timespec now;
	int timeout = -1;

	clock_gettime(CLOCK_MONOTONIC, &now);
	thread->workers = vb_worker_count;
	for (uint32_t i = 0; i < thread->workers && !thread->done; i++) {
		attend(thread, i, now.tv_sec * (uint64_t)US_PER_S + now.tv_nsec / 1000);
		if (vb_workers[i].state == VB_AWAKE)
			timeout = 0;
		else if (vb_workers[i].state != VB_ASLEEP && timeout < 0)
			timeout = TIMED_WAIT_MS;
	}
	return timeout;
}

/* From Linux 6.12, a short slice is what lets a thread that wakes preempt one that spins. */
static void
ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) != 0 ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.runtime = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *
run(void *unused __rte_unused)
{
	struct thread thread = {0};

	pthread_setname_np(pthread_self(), "rove-progress");
	ask_for_short_slices();
	for (size_t i = 0; i < RTE_DIM(thread.fds); i++)
		thread.fds[i] = (struct pollfd){i == WAKE_FD ? wake_fd : -1, POLLIN, 0};
	for (int timeout = attend_all(&thread); !thread.done; timeout = attend_all(&thread)) {
		poll(thread.fds, EVENTS_OF(thread.workers), timeout);
		if (thread.fds[WAKE_FD].revents != 0)
			eventfd_read(wake_fd, &(eventfd_t){0});
		deliver_events(&thread);
	}
	return NULL;
}

int
vb_progress_make_descriptors(struct rove_device *rove)
{
	int fd = rove_event_fd(rove);

	return fd < 0 ? fd : rove_device_fd(rove);
}

int
vb_progress_start(void)
{
	pthread_t id;
	int ret;

	if (wake_fd >= 0)
		return 0;
	ret = vb_check_and_report(vb_progress_make_descriptors(vb_process.device));
	if (ret != 0)
		return ret;
	wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wake_fd < 0)
		return vb_refuse(errno, "cannot create a descriptor");
	vb_hide_new_threads = true;
	ret = pthread_create(&id, NULL, run, NULL);
	vb_hide_new_threads = false;
	if (ret == 0)
		return pthread_detach(id);
	vb_notice("cannot start a thread: %s", strerror(ret));
	close(wake_fd);
	wake_fd = -1;
	return errno = ret;
}

void
vb_progress_forget(void)
{
	wake_fd = -1;
}

void
vb_progress_wake(struct vb_worker *worker)
{
	worker->state = VB_AWAKE;
	eventfd_write(wake_fd, 1);
}

bool
vb_progress_drain(struct vb_worker *worker, int polls)
{
	while (worker->rove != NULL && polls-- > 0) {
		if (vb_poll(worker) == 0)
			return true;
		rove_flush(worker->rove);
	}
	return false;
}

/* A few polls here are cheaper than a wake-up, and a timed wait ends in time for any new timer. */
void
vb_progress_hand_over(struct vb_worker *worker)
{
	worker->handed_over = true;
	if (worker->coalescing.queued > 0)
		return;
	if (!vb_progress_drain(worker, HAND_OVER_POLLS) || worker->state == VB_ASLEEP)
		vb_progress_wake(worker);
}

void
vb_leave(void)
{
	VB_FOREACH_WORKER(worker)
		vb_progress_after_call(worker);
	vb_unlock();
}

/*
 * A thread that waits on one CQ may be waiting for another of its own QPs. Had they one worker, its
 * polls would serve both.
 */
void
vb_progress_help(uint32_t polled)
{
	uint32_t index = vb_next_in_set(vb_caller.workers & ~polled, vb_caller.turn + 1);
	struct vb_worker *worker = &vb_workers[index];

	vb_caller.turn = index;
	vb_lock_acquire(&worker->lock);
	if (worker->user != &vb_caller) {
		vb_caller.workers &= ~(1u << index);
	} else if (vb_polls_of(worker) == worker->polls_seen) {
		if (vb_poll(worker) > 0)
			rove_flush(worker->rove);
		vb_progress_count_poll(worker, true);
	}
	worker->polls_seen = vb_polls_of(worker);
	vb_lock_release(&worker->lock);
}
