/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Passes control calls to workers. A waiting thread keeps running the calls of the workers that it
 * owns, so two can wait for each other.
 */

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "diag/error.h"
#include "worker/worker.h"

/* A polling worker answers within this many spins. Any other may need our CPU. */
#define SPINS_BEFORE_SLEEPING 200
#define SLEEP_US 10
/* A call fails if the worker does not take it within this time. */
#define TIMEOUT_S 10
/* A longer sleep counts only for this much, since the whole process may have been stopped. */
#define LONGEST_SLEEP_MS 100

struct rv_call {
	int (*function)(void *argument);
	void *argument;
	int result;
	atomic_bool done;
	char error[RV_ERROR_SIZE];
};

_Thread_local struct rv_thread rv_this_thread;
static pthread_key_t exit_key;

void
rv_owner_run_call(struct rv_owner *owner)
{
	struct rv_call *call = atomic_exchange(&owner->call, NULL);

	if (call == NULL)
		return; /* it was withdrawn */
	container_of(owner, struct rv_worker, owner)->ctx.counters[RV_CONTROL_CALLS]++;
	owner->serving++;
	call->result = call->function(call->argument);
	owner->serving--;
	if (call->result < 0)
		rte_strscpy(call->error, rove_last_error(), sizeof(call->error));
	atomic_store_explicit(&call->done, true, memory_order_release);
}

static void
back_off(unsigned int *spins)
{
	struct rv_owner *owner;

	LIST_FOREACH(owner, &rv_this_thread.owned, link)
		rv_owner_poll(owner);
	if (++*spins < SPINS_BEFORE_SLEEPING)
		rte_pause();
	else
		rte_delay_us_sleep(SLEEP_US);
}

static bool
try_acquire(struct rv_owner *owner)
{
	struct rv_thread *nobody = NULL;

	if (atomic_load_explicit(&owner->holder, memory_order_relaxed) != NULL ||
	    !atomic_compare_exchange_strong(&owner->holder, &nobody, &rv_this_thread))
		return false;
	LIST_INSERT_HEAD(&rv_this_thread.owned, owner, link);
	return true;
}

static void
release(struct rv_owner *owner)
{
	LIST_REMOVE(owner, link);
	atomic_store_explicit(&owner->holder, NULL, memory_order_release);
}

static void
leave(struct rv_owner *owner)
{
	release(owner);
	atomic_store(&owner->runner, NULL);
}

static void
leave_all(void *unused __rte_unused)
{
	while (!LIST_EMPTY(&rv_this_thread.owned))
		leave(LIST_FIRST(&rv_this_thread.owned));
}

static __attribute__((constructor)) void
follow_threads(void)
{
	pthread_key_create(&exit_key, leave_all);
}

static bool
try_to_post(struct rv_owner *owner, struct rv_call *call)
{
	if (!atomic_compare_exchange_strong(&owner->call, &(struct rv_call *){NULL}, call))
		return false;
	eventfd_write(owner->wake_fd, 1);
	return true;
}

/* Returns false if the worker has taken the call, which must then be waited for. */
static bool
try_to_withdraw(struct rv_owner *owner, struct rv_call *call)
{
	return atomic_compare_exchange_strong(&owner->call, &call, NULL);
}

static __rte_noinline int
call_and_wait(struct rv_worker *worker, struct rv_call *call)
{
	const uint64_t hz = worker->ctx.hz;
	struct rv_owner *owner = &worker->owner;
	uint64_t waited = 0, then = rte_rdtsc();
	unsigned int spins = 0;
	bool posted = false;

	while (!atomic_load_explicit(&call->done, memory_order_acquire)) {
		uint64_t now = rte_rdtsc();

		waited += RTE_MIN(now - then, hz * LONGEST_SLEEP_MS / MS_PER_S);
		then = now;
		if (waited > TIMEOUT_S * hz && (!posted || try_to_withdraw(owner, call)))
			return rv_fail(
				ETIMEDOUT,
				"worker %u of %s has not polled for %d s: its thread must call rove_worker_leave() before it blocks",
				worker->index, worker->host.name, TIMEOUT_S);
		posted = posted || try_to_post(owner, call);
		if (atomic_load(&owner->runner) == NULL && try_acquire(owner)) {
			rv_owner_poll(owner);
			release(owner);
		} else {
			back_off(&spins);
		}
	}
	if (call->result < 0)
		rv_explain("%s", call->error);
	return call->result;
}

int
rv_worker_call(struct rv_worker *worker, int (*function)(void *argument), void *argument)
{
	if (!rv_needs_control_call(&worker->owner))
		return function(argument);
	return call_and_wait(worker, &(struct rv_call){function, argument, .done = false});
}

int
rove_worker_call(struct rove_device *handle, int (*function)(void *argument), void *argument)
{
	RV_REQUIRE(handle, "the worker");
	RV_REQUIRE(function, "the function");
	return rv_worker_call(&handle->worker, function, argument);
}

static int
refuse_unthreaded(const struct rv_worker *worker)
{
	return rv_fail(EINVAL, "%s was opened without workers: set that in struct rove_device_attr",
		       worker->host.name);
}

int
rove_worker_enter(struct rove_device *handle)
{
	struct rv_worker *worker = &handle->worker;
	struct rv_owner *owner = &worker->owner;
	unsigned int spins = 0;

	if (!owner->threaded)
		return refuse_unthreaded(worker);
	if (!rv_needs_control_call(owner) ||
	    !atomic_compare_exchange_strong(&owner->runner, &(struct rv_thread *){NULL},
					    &rv_this_thread))
		return rv_fail(EBUSY, "a thread runs worker %u of %s already", worker->index,
			       worker->host.name);
	while (!try_acquire(owner))
		back_off(&spins);
	pthread_setspecific(exit_key, &rv_this_thread);
	return 0;
}

int
rove_worker_leave(struct rove_device *handle)
{
	struct rv_worker *worker = &handle->worker;
	struct rv_owner *owner = &worker->owner;

	if (!owner->threaded)
		return refuse_unthreaded(worker);
	if (atomic_load(&owner->runner) != &rv_this_thread)
		return rv_fail(EPERM, "this thread has not entered worker %u of %s", worker->index,
			       worker->host.name);
	if (owner->serving > 0)
		return rv_fail(EBUSY, "a worker cannot be left from within rove_worker_call()");
	leave(owner);
	return 0;
}

int
rv_owner_start(struct rv_owner *owner)
{
	owner->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	owner->threaded = owner->wake_fd >= 0;
	return owner->threaded ? 0 : rv_fail_errno("cannot create a worker's descriptor");
}

void
rv_owner_stop(struct rv_owner *owner)
{
	if (owner->threaded)
		close(owner->wake_fd);
}
