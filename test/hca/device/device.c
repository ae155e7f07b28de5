/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the adapters of a process. Each poll takes doorbells, sends, receives, and one write to ICM.
 */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device/device.h"
#include "device/queue.h"
#include "steering/steering.h"

/* A doorbell wakes nobody, so the thread naps: briefly after work, and longer while none comes. */
#define SHORTEST_NAP_NS 10000
#define LONGEST_NAP_NS NS_PER_MS
#define TIME_SLICE_NS 100000
#define SENDS_PER_QUEUE 64
#define RECEIVES_PER_PORT 256
#define HOLD_STEERING_TOO 2
/* Other threads may keep adding work. */
#define SETTLE_POLLS 65536
#define CATCH_UP_POLLS 256

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_uint lock_waiters;
static atomic_uint contexts[PORT_COUNT];
static bool running;
static cpu_set_t first_cpus;

void
device_lock(void)
{
	lock_waiters++;
	pthread_mutex_lock(&lock);
	lock_waiters--;
}

void
device_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

bool
device_in_use(void)
{
	return contexts[0] || contexts[1];
}

static bool
port_poll(struct port *port, bool settling)
{
	uint64_t held = port_read(port, SET_HOLD);
	bool worked = false, in_step;

	if (held == HOLD_STEERING_TOO && !settling)
		return false;
	if (held && !settling) {
		/* libmlx5 spins until its steering writes complete, and so could never settle. */
		doorbells_poll(port, DOORBELLS_OF_STEERING);
		return loopback_poll(port, true);
	}
	doorbells_poll(port, held ? DOORBELLS_AT_REST : DOORBELLS_ALL);
	if (port_read(port, SET_INSTANT_STEERING)) {
		/* Writes that preceded a send's doorbell may have come after their own poll. */
		doorbells_poll(port, DOORBELLS_OF_STEERING);
		while (loopback_poll(port, false))
			worked = true;
	}
	/* While the rules are changing, a backlog is spread over all their states. */
	in_step = loopback_is_busy(port);
	worked |= transmit_poll(port, in_step ? 1 : SENDS_PER_QUEUE);
	worked |= receive_poll(port, in_step ? 1 : RECEIVES_PER_PORT);
	worked |= loopback_poll(port, false);
	return worked;
}

static bool
poll_ports(bool settling)
{
	bool worked = false;

	contexts_refresh();
	for (int i = 0; i < PORT_COUNT; i++)
		if (contexts[i])
			worked |= port_poll(port_get(i), settling);
	if (worked)
		world_wake();
	return worked;
}

void
device_settle(void)
{
	for (int i = 0; i < SETTLE_POLLS && poll_ports(true); i++)
		;
}

void
device_catch_up(void)
{
	for (int i = 0; i < CATCH_UP_POLLS && poll_ports(false); i++)
		;
}

/* The program pins its threads and spins. A short time slice lets this one cut in. */
static void
become_responsive(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} scheduling = {.size = sizeof(scheduling), .runtime = TIME_SLICE_NS};

	syscall(SYS_sched_setattr, 0, &scheduling, 0);
	sched_setaffinity(0, sizeof(first_cpus), &first_cpus);
	prctl(PR_SET_TIMERSLACK, 1);
	prctl(PR_SET_NAME, "hca-model");
}

static void *
run(void *unused)
{
	uint64_t nap = SHORTEST_NAP_NS;

	become_responsive();
	device_lock();
	while (device_in_use()) {
		unsigned int activity = world_get()->activity;
		bool worked = poll_ports(false);

		nap = worked ? SHORTEST_NAP_NS : MIN(nap + nap / 8, LONGEST_NAP_NS);
		device_unlock();
		if (!worked)
			world_sleep(activity, nap);
		else if (lock_waiters) /* The mutex is not fair. */
			world_sleep(world_get()->activity, nap);
		device_lock();
	}
	running = false;
	device_unlock();
	return unused;
}

void
device_attach(struct port *port)
{
	sigset_t all, before;
	pthread_t thread;

	if (contexts[port->index]++ == 0)
		receive_start(port);
	if (running)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, run, NULL) != 0)
		model_fail("cannot start a thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_detach(thread);
	running = true;
}

void
device_detach(struct port *port)
{
	if (--contexts[port->index] == 0)
		receive_stop(port);
}

static void
forget_parent(void)
{
	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	lock_waiters = contexts[0] = contexts[1] = 0;
	running = false;
	objects_forget();
	descriptors_forget();
	send_queues_forget();
	root_forget();
}

/* A program that gives up need not clean up, and its own status says more than a leak would. */
static void
close_contexts(int status, void *unused __attribute__((unused)))
{
	struct context *context;

	device_lock();
	while ((context = object_first(KIND_CONTEXT)))
		context_close(context, status == 0 ? "exit" : NULL);
	device_unlock();
}

/* Registered this early, the exit handler runs after all of the program's, and its destructors. */
__attribute__((constructor)) static void
load(void)
{
	sched_getaffinity(0, sizeof(first_cpus), &first_cpus);
	pthread_atfork(NULL, NULL, forget_parent);
	on_exit(close_contexts, NULL);
}
