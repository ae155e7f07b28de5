/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hands calls to workers, and waits for the readers of regions. Nothing here blocks: a thread that
 * waits goes on serving the workers that it holds, so two can wait for each other.
 */

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_rcu_qsbr.h>
#include <rte_string_fns.h>

#include "diag/error.h"
#include "diag/race.h"
#include "device/device.h"

/* A worker that polls answers within these. One that does not may need our CPU. */
#define SPINS_BEFORE_SLEEPING 200
#define NAP_US 10

struct rv_call {
	int (*function)(void *argument);
	void *argument;
	int result;
	atomic_bool done;
	char error[RV_ERROR_SIZE];
};

_Thread_local struct rv_thread rv_this_thread;

static struct rove_device *
worker_of(struct rv_seat *seat)
{
	return container_of(seat, struct rove_device, seat);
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
serve(struct rv_seat *seat)
{
	struct rv_call *call = atomic_exchange(&seat->call, NULL);

	worker_of(seat)->worker.turn.counters[RV_CONTROL_CALLS]++;
	seat->serving++;
	call->result = call->function(call->argument);
	seat->serving--;
	if (call->result < 0)
		rte_strscpy(call->error, rove_last_error(), sizeof(call->error));
	atomic_store_explicit(&call->done, true, memory_order_release);
}

void
rv_seat_attend(struct rv_seat *seat)
{
	rv_let_go(seat->crew->readers);
	report_quiescence(seat->crew->readers, seat->index);
	if (unlikely(atomic_load_explicit(&seat->call, memory_order_relaxed) != NULL))
		serve(seat);
}

static void
wait_a_moment(unsigned int *spins)
{
	struct rv_seat *seat;

	LIST_FOREACH(seat, &rv_this_thread.seats, link)
		rv_seat_attend(seat);
	if (++*spins < SPINS_BEFORE_SLEEPING)
		rte_pause();
	else
		rte_delay_us_sleep(NAP_US);
}

static bool
try_to_sit(struct rv_seat *seat)
{
	struct rv_thread *nobody = NULL;

	if (atomic_load_explicit(&seat->holder, memory_order_relaxed) != NULL ||
	    !atomic_compare_exchange_strong(&seat->holder, &nobody, &rv_this_thread))
		return false;
	LIST_INSERT_HEAD(&rv_this_thread.seats, seat, link);
	rte_rcu_qsbr_thread_online(seat->crew->readers, seat->index);
	return true;
}

static void
stand_up(struct rv_seat *seat)
{
	rv_let_go(seat->crew->readers);
	rte_rcu_qsbr_thread_offline(seat->crew->readers, seat->index);
	LIST_REMOVE(seat, link);
	atomic_store_explicit(&seat->holder, NULL, memory_order_release);
}

static bool
try_to_post(struct rv_seat *seat, struct rv_call *call)
{
	if (!atomic_compare_exchange_strong(&seat->call, &(struct rv_call *){NULL}, call))
		return false;
	eventfd_write(seat->bell, 1);
	return true;
}

static __rte_noinline int
hand_over(struct rv_seat *seat, struct rv_call *call)
{
	unsigned int spins = 0;
	bool posted = false;

	while (!atomic_load_explicit(&call->done, memory_order_acquire)) {
		posted = posted || try_to_post(seat, call);
		if (atomic_load(&seat->runner) == NULL && try_to_sit(seat)) {
			rv_seat_attend(seat);
			stand_up(seat);
		} else {
			wait_a_moment(&spins);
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
	if (!rv_is_elsewhere(&worker->seat))
		return function(argument);
	return hand_over(&worker->seat, &(struct rv_call){function, argument, .done = false});
}

static int
refuse_loner(const struct rove_device *device)
{
	return rv_fail(EINVAL, "%s was opened without workers: set that in struct rove_device_attr",
		       device->name);
}

int
rove_worker_enter(struct rove_device *worker)
{
	struct rv_seat *seat = &worker->seat;
	unsigned int spins = 0;

	if (seat->crew == NULL)
		return refuse_loner(worker);
	if (!rv_is_elsewhere(seat) ||
	    !atomic_compare_exchange_strong(&seat->runner, &(struct rv_thread *){NULL},
					    &rv_this_thread))
		return rv_fail(EBUSY, "a thread runs worker %u of %s already", seat->index,
			       worker->name);
	while (!try_to_sit(seat))
		wait_a_moment(&spins);
	return 0;
}

int
rove_worker_leave(struct rove_device *worker)
{
	struct rv_seat *seat = &worker->seat;

	if (seat->crew == NULL)
		return refuse_loner(worker);
	if (atomic_load(&seat->runner) != &rv_this_thread)
		return rv_fail(EPERM, "this thread has not entered worker %u of %s", seat->index,
			       worker->name);
	if (seat->serving > 0)
		return rv_fail(EBUSY, "a worker cannot be left from within rove_worker_call()");
	stand_up(seat);
	atomic_store(&seat->runner, NULL);
	return 0;
}

int
rove_device_worker(struct rove_device *device, uint32_t index, struct rove_device **worker)
{
	const struct rv_crew *crew = device->seat.crew;
	uint32_t count = crew != NULL ? crew->count : 1;

	if (index >= count)
		return rv_fail(EINVAL, "%s has no worker %u: its indexes run from 0 to %u",
			       device->name, index, count - 1);
	*worker = crew != NULL ? crew->workers[index] : device;
	return 0;
}

static int
change_keys(struct rv_keys *keys, int (*change)(void *argument), void *argument)
{
	return rove_worker_call(container_of(keys, struct rove_device, keys), change, argument);
}

/* A worker that sleeps is woken, since it may post before its next turn. */
static void
await_readers(struct rv_keys *keys)
{
	struct rv_crew *crew = container_of(keys, struct rove_device, keys)->seat.crew;
	uint64_t token = rte_rcu_qsbr_start(crew->readers);
	unsigned int spins = 0;

	for (uint32_t i = 0; i < crew->count; i++)
		eventfd_write(crew->workers[i]->seat.bell, 1);
	while (!grace_is_over(crew->readers, token))
		wait_a_moment(&spins);
	rv_take_over(crew->readers);
}

static struct rv_crew *
create_crew(struct rove_device *first)
{
	size_t size = RTE_CACHE_LINE_ROUNDUP(sizeof(struct rv_crew));
	struct rv_crew *crew = rv_alloc(
		&first->heap, size + rte_rcu_qsbr_get_memsize(ROVE_MAX_WORKERS), "a device");

	if (crew == NULL)
		return NULL;
	crew->readers = RTE_PTR_ADD(crew, size);
	rte_rcu_qsbr_init(crew->readers, ROVE_MAX_WORKERS);
	first->keys.change = change_keys;
	first->keys.await_readers = await_readers;
	return crew;
}

int
rv_crew_join(struct rove_device *first, struct rove_device *worker)
{
	struct rv_seat *seat = &worker->seat;

	seat->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (seat->bell < 0)
		return rv_fail_errno("cannot create a worker's descriptor");
	seat->crew = worker == first ? create_crew(first) : first->seat.crew;
	if (seat->crew == NULL) {
		close(seat->bell);
		return -ENOMEM;
	}
	seat->index = seat->crew->count++;
	seat->crew->workers[seat->index] = worker;
	return rte_rcu_qsbr_thread_register(seat->crew->readers, seat->index);
}

void
rv_crew_leave(struct rove_device *worker)
{
	struct rv_seat *seat = &worker->seat;

	if (seat->crew == NULL)
		return;
	close(seat->bell);
	if (--seat->crew->count == 0)
		rv_free(seat->crew);
	seat->crew = NULL;
}
