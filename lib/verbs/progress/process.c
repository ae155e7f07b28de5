/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the device as late as possible, and deals with fork and exit. */

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_lcore.h>

#include "include/rove_run.h"
#include "objects/objects.h"
#include "progress/progress.h"
#include "progress/thread.h"
#include "rdmacm/device.h"
#include "rdmacm/guardian.h"

#define MAX_COUNTERS 256
#define LAST_POLLS 64

struct vb_process vb_process;
static pid_t owner;
static bool parent_had_eal;
/* Never used, but without it a leak checker would report the device in the child. */
static struct rove_device *volatile parents_device;
static _Thread_local bool locked_for_fork;

/* The parent's device is left as it is: even closing it would change shared memory. */
static void
begin_child(void)
{
	struct vb_context *context;

	parents_device = vb_process.device ?: parents_device;
	vb_progress_forget();
	vb_workers_forget();
	vb_process = (struct vb_process){.generation = vb_process.generation + 1};
	parent_had_eal = rte_lcore_count() > 0;
	/* A child may make new objects in its parent's contexts, as librdmacm does. */
	LIST_FOREACH(context, &vb_contexts, link)
		vb_event_queue_renew(&context->events);
	vb_cm_forget();
	vb_guardian_release();
	/* The child has none of the threads that held or wanted the locks. */
	for (int i = 0; i < VB_MAX_WORKERS; i++)
		vb_workers[i].lock = (struct vb_lock){0};
	vb_end_call();
}

/* A signal handler may fork in the middle of a call. */
static void
begin_fork(void)
{
	locked_for_fork = vb_lock() == 0;
}

static void
end_fork(void)
{
	if (locked_for_fork)
		vb_unlock();
}

static void
watch_forks(void)
{
	pthread_atfork(begin_fork, end_fork, begin_child);
}

int
vb_process_inspect(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ret;

	if (vb_process.device != NULL)
		return 0;
	pthread_once(&once, watch_forks);
	ret = vb_check_and_report(rove_device_inspect(NULL, &vb_process.device));
	vb_workers->rove = vb_process.device;
	return ret;
}

int
vb_refuse_generation(uint32_t generation)
{
	if (generation == VB_DESTROYED)
		return vb_refuse(EINVAL, VB_NO_OBJECT);
	return vb_refuse(EACCES, "a child process cannot use its parent's objects");
}

int
vb_lock_device(void)
{
	int ret = vb_lock();

	if (ret == 0 && (ret = vb_process_inspect()) != 0)
		vb_unlock();
	return ret;
}

static int
open_with_hidden_threads(const struct rove_device_attr *attr, struct rove_device **device)
{
	int ret;

	vb_hide_new_threads = true;
	ret = rove_device_open(attr, device);
	vb_hide_new_threads = false;
	return ret;
}

/*
 * The EAL takes a third of a second, sets signal handlers and variables, and does not survive a
 * fork. So it starts only for a DPDK port, or if the user has arguments for it.
 */
static int
open_device(struct rove_device **device)
{
	struct rove_device_attr attr = {sizeof(attr), .eal_args = secure_getenv(VB_EAL_VARIABLE)};
	int ret = -ENOTSUP;

	attr.flags = ROVE_DEVICE_NO_EAL | ROVE_DEVICE_OWN_TELEMETRY | ROVE_DEVICE_WATCH_UNMAPPING;
	if (attr.eal_args == NULL || parent_had_eal)
		ret = open_with_hidden_threads(&attr, device);
	if (ret != -ENOTSUP)
		return vb_check_and_report(ret);
	if (parent_had_eal) {
		vb_notice("a child cannot open a DPDK port after its parent has: exec first");
		return EBUSY;
	}
	attr.flags = ROVE_DEVICE_WATCH_UNMAPPING;
	return vb_check_and_report(open_with_hidden_threads(&attr, device));
}

int
vb_process_open(void)
{
	struct rove_device_info info = {.size = sizeof(info)};
	struct rove_device *device;
	int ret;

	if (vb_process.open)
		return 0;
	ret = vb_process_inspect() ?: vb_progress_start() ?: open_device(&device);
	if (ret != 0)
		return ret;
	ret = vb_check_and_report(vb_progress_make_descriptors(device));
	ret = ret ?: vb_check_and_report(rove_cm_fd(device));
	if (ret != 0) {
		rove_device_close(device);
		return errno = ret;
	}
	vb_events_deliver();
	rove_device_close(vb_process.device);
	rove_device_query(device, &info);
	vb_workers->rove = vb_process.device = device;
	vb_process.open = true;
	vb_process.clock_hz = info.clock_hz;
	owner = getpid();
	vb_progress_wake(vb_workers);
	return 0;
}

/* Gives the sums of all the workers' counters, followed by this library's own. */
static unsigned int
sum_counters(struct rove_counter sums[MAX_COUNTERS])
{
	struct rove_counter own[] = {
		{"workers", vb_worker_count}, {"lock_waits", 0}, {"lock_user_changes", 0}};
	struct rove_counter each[MAX_COUNTERS - RTE_DIM(own)];
	unsigned int count = 0;

	VB_FOREACH_WORKER(worker) {
		count = rove_device_counters(worker->rove, each, RTE_DIM(each));
		count = RTE_MIN(count, RTE_DIM(each));
		for (unsigned int i = 0; i < count; i++)
			sums[i] =
				(struct rove_counter){each[i].name, sums[i].value + each[i].value};
		own[1].value += worker->lock.waits;
		own[2].value += worker->user_changes;
	}
	memcpy(sums + count, own, sizeof(own));
	return count + RTE_DIM(own);
}

static void
print_counters(void)
{
	struct rove_counter counters[MAX_COUNTERS] = {0};
	unsigned int count = sum_counters(counters);
	char *line;
	size_t len;
	FILE *text = open_memstream(&line, &len);

	if (text == NULL)
		return;
	for (unsigned int i = 0; i < count; i++)
		if (counters[i].value != 0)
			fprintf(text, " %s=%" PRIu64, counters[i].name, counters[i].value);
	fclose(text);
	dprintf(STDERR_FILENO, "rove run: counters of process %d:%s\n", owner, line);
	free(line);
}

void
vb_process_flush(void)
{
	if (vb_process.open && owner == getpid() && vb_lock_briefly())
		vb_unlock();
}

/*
 * Other threads and later destructors may still use their objects, so the device is closed only
 * if it has none. A signal handler may call exit() in the middle of a call, which has the lock.
 */
static __attribute__((destructor)) void
finish(void)
{
	static bool finished;

	if (!vb_process.open || owner != getpid() || !vb_lock_briefly())
		return;
	vb_cm_disconnect_all();
	VB_FOREACH_WORKER(worker)
		vb_progress_drain(worker, LAST_POLLS);
	if (!finished && secure_getenv(VB_COUNTERS_VARIABLE) != NULL)
		print_counters();
	finished = true;
	if (rove_device_close(vb_process.device) != -EBUSY) {
		vb_process = (struct vb_process){.generation = vb_process.generation};
		vb_workers_forget();
		vb_guardian_release();
	}
	vb_unlock();
}

static void
finish_again(int status __rte_unused, void *unused __rte_unused)
{
	finish();
}

/*
 * If two threads call exit() together, one runs the destructors, and the other would end the
 * process meanwhile. That one gets this handler, which comes after the destructors in the list.
 */
static __attribute__((constructor)) void
watch_exit(void)
{
	on_exit(finish_again, NULL);
}
