/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Passes control calls to workers, and waits for RCU grace periods on memory keys. A waiting thread
 * keeps running the calls of the workers that it owns, so two can wait for each other.
 */

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_rcu_qsbr.h>
#include <rte_string_fns.h>

#include "device/device.h"
#include "diag/error.h"
#include "diag/race.h"

/* A polling worker answers within this many spins. Any other may need our CPU. */
#define SPINS_BEFORE_SLEEPING 200
#define SLEEP_US 10

struct rv_call {
	int (*function)(void *argument);
	void *argument;
	int result;
	atomic_bool done;
	char error[RV_ERROR_SIZE];
};

_Thread_local struct rv_thread rv_this_thread;

static struct rove_device *
worker_of(struct rv_owner *owner)
{
	return container_of(owner, struct rove_device, owner);
}

RV_DPDK_INLINE void
report_quiescence(struct rte_rcu_qsbr *readers, uint32_t index)
{
	rte_rcu_qsbr_quiescent(readers, index);
}

RV_DPDK_INLINE bool
grace_is_over(struct rte_rcu_qsbr *readers, uint64_t token)
{
	return rte_rcu_qsbr_check(readers, token, false);
}

static __rte_noinline void
run_call(struct rv_owner *owner)
{
	struct rv_call *call = atomic_exchange(&owner->call, NULL);

	worker_of(owner)->worker.ctx.counters[RV_CONTROL_CALLS]++;
	owner->serving++;
	call->result = call->function(call->argument);
	owner->serving--;
	if (call->result < 0)
		rte_strscpy(call->error, rove_last_error(), sizeof(call->error));
	atomic_store_explicit(&call->done, true, memory_order_release);
}

void
rv_owner_run_calls(struct rv_owner *owner)
{
	rv_tsan_release(owner->group->readers);
	report_quiescence(owner->group->readers, owner->index);
	if (unlikely(atomic_load_explicit(&owner->call, memory_order_relaxed) != NULL))
		run_call(owner);
}

static void
back_off(unsigned int *spins)
{
	struct rv_owner *owner;

	LIST_FOREACH(owner, &rv_this_thread.owned, link)
		rv_owner_run_calls(owner);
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
	rte_rcu_qsbr_thread_online(owner->group->readers, owner->index);
	return true;
}

static void
release(struct rv_owner *owner)
{
	rv_tsan_release(owner->group->readers);
	rte_rcu_qsbr_thread_offline(owner->group->readers, owner->index);
	LIST_REMOVE(owner, link);
	atomic_store_explicit(&owner->holder, NULL, memory_order_release);
}

static bool
try_to_post(struct rv_owner *owner, struct rv_call *call)
{
	if (!atomic_compare_exchange_strong(&owner->call, &(struct rv_call *){NULL}, call))
		return false;
	eventfd_write(owner->wake_fd, 1);
	return true;
}

static __rte_noinline int
call_and_wait(struct rv_owner *owner, struct rv_call *call)
{
	unsigned int spins = 0;
	bool posted = false;

	while (!atomic_load_explicit(&call->done, memory_order_acquire)) {
		posted = posted || try_to_post(owner, call);
		if (atomic_load(&owner->runner) == NULL && try_acquire(owner)) {
			rv_owner_run_calls(owner);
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
rove_worker_call(struct rove_device *worker, int (*function)(void *argument), void *argument)
{
	RV_REQUIRE(worker, "the worker");
	RV_REQUIRE(function, "the function");
	if (!rv_needs_control_call(&worker->owner))
		return function(argument);
	return call_and_wait(&worker->owner, &(struct rv_call){function, argument, .done = false});
}

static int
refuse_ungrouped(const struct rove_device *device)
{
	return rv_fail(EINVAL, "%s was opened without workers: set that in struct rove_device_attr",
		       device->name);
}

int
rove_worker_enter(struct rove_device *worker)
{
	struct rv_owner *owner = &worker->owner;
	unsigned int spins = 0;

	if (owner->group == NULL)
		return refuse_ungrouped(worker);
	if (!rv_needs_control_call(owner) ||
	    !atomic_compare_exchange_strong(&owner->runner, &(struct rv_thread *){NULL},
					    &rv_this_thread))
		return rv_fail(EBUSY, "a thread runs worker %u of %s already", owner->index,
			       worker->name);
	while (!try_acquire(owner))
		back_off(&spins);
	return 0;
}

int
rove_worker_leave(struct rove_device *worker)
{
	struct rv_owner *owner = &worker->owner;

	if (owner->group == NULL)
		return refuse_ungrouped(worker);
	if (atomic_load(&owner->runner) != &rv_this_thread)
		return rv_fail(EPERM, "this thread has not entered worker %u of %s", owner->index,
			       worker->name);
	if (owner->serving > 0)
		return rv_fail(EBUSY, "a worker cannot be left from within rove_worker_call()");
	release(owner);
	atomic_store(&owner->runner, NULL);
	return 0;
}

int
rove_device_worker(struct rove_device *device, uint32_t index, struct rove_device **worker)
{
	const struct rv_worker_group *group = device->owner.group;
	uint32_t count = group != NULL ? group->count : 1;

	if (index >= count)
		return rv_fail(EINVAL, "%s has no worker %u: its indexes run from 0 to %u",
			       device->name, index, count - 1);
	*worker = group != NULL ? group->workers[index] : device;
	return 0;
}

static int
change_keys(struct rv_keys *keys, int (*change)(void *argument), void *argument)
{
	return rove_worker_call(container_of(keys, struct rove_device, keys), change, argument);
}

/*
 * Waits for a grace period. Sleeping workers are woken, so that they report quiescence: one cannot
 * be skipped, since it may post a request before its next poll.
 */
static void
await_readers(struct rv_keys *keys)
{
	struct rv_worker_group *group = container_of(keys, struct rove_device, keys)->owner.group;
	uint64_t token = rte_rcu_qsbr_start(group->readers);
	unsigned int spins = 0;

	for (uint32_t i = 0; i < group->count; i++)
		eventfd_write(group->workers[i]->owner.wake_fd, 1);
	while (!grace_is_over(group->readers, token))
		back_off(&spins);
	rv_tsan_acquire(group->readers);
}

static struct rv_worker_group *
create_group(struct rove_device *first)
{
	size_t size = RTE_CACHE_LINE_ROUNDUP(sizeof(struct rv_worker_group));
	struct rv_worker_group *group = rv_alloc(
		&first->heap, size + rte_rcu_qsbr_get_memsize(ROVE_MAX_WORKERS), "a device");

	if (group == NULL)
		return NULL;
	group->readers = RTE_PTR_ADD(group, size);
	rte_rcu_qsbr_init(group->readers, ROVE_MAX_WORKERS);
	first->keys.change = change_keys;
	first->keys.await_readers = await_readers;
	return group;
}

int
rv_worker_group_join(struct rove_device *first, struct rove_device *worker)
{
	struct rv_owner *owner = &worker->owner;

	owner->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (owner->wake_fd < 0)
		return rv_fail_errno("cannot create a worker's descriptor");
	owner->group = worker == first ? create_group(first) : first->owner.group;
	if (owner->group == NULL) {
		close(owner->wake_fd);
		return -ENOMEM;
	}
	owner->index = owner->group->count++;
	owner->group->workers[owner->index] = worker;
	return rte_rcu_qsbr_thread_register(owner->group->readers, owner->index);
}

void
rv_worker_group_leave(struct rove_device *worker)
{
	struct rv_owner *owner = &worker->owner;

	if (owner->group == NULL)
		return;
	close(owner->wake_fd);
	if (--owner->group->count == 0)
		rv_free(owner->group);
	owner->group = NULL;
}
