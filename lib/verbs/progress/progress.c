/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The progress thread, which polls the device while the program does not. It may share a core with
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
#include <unistd.h>

#include <rte_common.h>

#include "objects/objects.h"
#include "progress/linger.h"
#include "progress/thread.h"
#include "rdmacm/device.h"

#define TIMED_WAIT_MS 1
/* The thread leaves standby if the program polls fewer times than this in one timed wait. */
#define LEAST_POLLS 16
/* The thread goes to standby after this many needless wake-ups in a row. */
#define NEEDLESS_WAKE_UPS 8
#define SPIN_NS 50000
#define MAX_SPINS_SKIPPED 255
#define MAX_POLLS 4096
#define HAND_OVER_POLLS 4
#define SHORTEST_SLICE_NS 100000

enum descriptor {
	WAKE_FD,
	EVENTS,
	CM_EVENTS,
	KERNEL_EVENTS,
	DEVICE,
	DESCRIPTORS
};

struct vb_progress vb_progress;

static struct {
	int wake_fd; /* an eventfd, or -1 without a thread */
	bool standby;
	unsigned int polls; /* the program's poll count at the last check */
	unsigned int needless;
	unsigned int spins_to_skip, penalty;
} thread = {.wake_fd = -1};

/* Backs off after a fruitless spin, which may have starved the sender of the next frame. */
static bool
spin_for_work(void)
{
	uint64_t end;

	if (thread.spins_to_skip > 0) {
		thread.spins_to_skip--;
		return false;
	}
	for (end = vb_clock_ns() + SPIN_NS; vb_clock_ns() < end && !vb_lock_is_wanted();) {
		if (rove_poll(vb_process.device) > 0) {
			thread.penalty /= 2;
			return true;
		}
	}
	thread.penalty = RTE_MIN(2 * thread.penalty + 1, (unsigned int)MAX_SPINS_SKIPPED);
	thread.spins_to_skip = thread.penalty - 1;
	return false;
}

static void
run_device(bool may_spin)
{
	if (rove_poll(vb_process.device) == 0)
		return;
	vb_linger_hint();
	for (int i = 0; i < MAX_POLLS && !vb_lock_is_wanted(); i++)
		if (rove_poll(vb_process.device) == 0 && !(may_spin && spin_for_work()))
			break;
}

static unsigned int
count_polls(void)
{
	unsigned int before = thread.polls;

	thread.polls = atomic_load_explicit(&vb_progress.polls, memory_order_relaxed);
	return thread.polls - before;
}

/*
 * Polls and arms the device, and returns the timeout for poll(). A program that is in a call, or
 * has just found its CQ empty, would do the work itself if this thread had not taken its core.
 */
static int
make_progress(bool in_call, unsigned int polls)
{
	struct vb_progress *shared = &vb_progress;
	bool present = !shared->sleep_expected && (in_call || (shared->waiting && polls > 0));
	bool calls = in_call || polls > 0 || shared->handed_over;
	int armed;

	if (shared->sleep_expected || (!in_call && polls < LEAST_POLLS))
		thread.standby = false;
	if (!thread.standby) {
		thread.needless = present ? thread.needless + 1 : 0;
		thread.standby = thread.needless >= NEEDLESS_WAKE_UPS;
	}
	shared->handed_over = shared->sleep_expected = shared->waiting = false;
	if (thread.standby) {
		thread.needless = 0;
		shared->state = VB_STANDBY;
		return TIMED_WAIT_MS;
	}
	if (!present)
		run_device(polls == 0);
	armed = rove_device_arm(vb_process.device);
	if (armed == 1 && !present) {
		shared->state = VB_AWAKE;
		return 0;
	}
	shared->state = calls || armed != 0 ? VB_TIMED_WAIT : VB_ASLEEP;
	return shared->state == VB_TIMED_WAIT ? TIMED_WAIT_MS : -1;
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
	struct pollfd fds[DESCRIPTORS] = {[WAKE_FD] = {thread.wake_fd, POLLIN, 0}};
	int ready = 1, timeout = 0;

	pthread_setname_np(pthread_self(), "rove-progress");
	ask_for_short_slices();
	for (;; ready = poll(fds, DESCRIPTORS, timeout)) {
		bool in_call = vb_lock_is_held();
		unsigned int polls = count_polls();

		if (thread.standby && ready == 0 && (polls >= LEAST_POLLS || in_call))
			continue;
		if (fds[WAKE_FD].revents != 0)
			eventfd_read(thread.wake_fd, &(eventfd_t){0});
		vb_relock();
		if (vb_process.device == NULL)
			break;
		timeout = make_progress(in_call, polls);
		vb_events_deliver();
		vb_cm_deliver();
		fds[CM_EVENTS] = (struct pollfd){
			vb_process.open ? rove_cm_fd(vb_process.device) : -1, POLLIN, 0};
		fds[KERNEL_EVENTS] = (struct pollfd){vb_cm_kernel_fd(), POLLIN, 0};
		fds[EVENTS] = (struct pollfd){rove_event_fd(vb_process.device), POLLIN, 0};
		fds[DEVICE] = (struct pollfd){
			thread.standby ? -1 : rove_device_fd(vb_process.device), POLLIN, 0};
		vb_unlock();
	}
	close(thread.wake_fd);
	vb_progress_forget();
	vb_unlock();
	return NULL;
}

int
vb_progress_start(void)
{
	pthread_t id;
	int ret;

	if (thread.wake_fd >= 0)
		return 0;
	thread.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (thread.wake_fd < 0)
		return vb_refuse(errno, "cannot create a descriptor");
	vb_hide_new_threads = true;
	ret = pthread_create(&id, NULL, run, NULL);
	vb_hide_new_threads = false;
	if (ret == 0)
		return pthread_detach(id);
	vb_notice("cannot start a thread: %s", strerror(ret));
	close(thread.wake_fd);
	thread.wake_fd = -1;
	return errno = ret;
}

void
vb_progress_forget(void)
{
	memset(&thread, 0, sizeof(thread));
	thread.wake_fd = -1;
	vb_progress = (struct vb_progress){0};
	vb_linger = (struct vb_linger){0};
}

void
vb_progress_wake(void)
{
	vb_progress.state = VB_AWAKE;
	eventfd_write(thread.wake_fd, 1);
}

/* A few polls here are cheaper than a wake-up, and a timed wait ends in time for any new timer. */
void
vb_progress_hand_over(void)
{
	bool idle = false;

	vb_progress.handed_over = true;
	for (int i = 0; vb_process.device != NULL && !idle && i < HAND_OVER_POLLS; i++)
		idle = rove_poll(vb_process.device) == 0;
	if (!idle || vb_progress.state == VB_ASLEEP)
		vb_progress_wake();
}
