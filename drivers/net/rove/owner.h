/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which thread runs each worker.
 *
 * A receive burst becomes the owner of its queue's worker, and stays so. From then on that thread's
 * bursts use the worker with plain loads and stores. Any other thread's bursts only use the queues'
 * rings. No burst ever waits.
 *
 * The alarm and control calls take a worker away as RCU would: they replace the owner, and wait
 * for the end of that thread's burst. Their membarrier() stands in for a fence in each burst.
 */
#ifndef NR_OWNER_H
#define NR_OWNER_H

#include <rte_eal.h>

#include "port.h"

/* An owner is one of these, or a thread ID. */
#define NR_NO_OWNER 0
#define NR_CONTROL_OWNER (-1)

static inline void
nr_burst_begin(struct nr_bursts *bursts)
{
	unsigned int count = atomic_load_explicit(&bursts->count, memory_order_relaxed);

	atomic_store_explicit(&bursts->thread, rte_gettid(), memory_order_release);
	atomic_store_explicit(&bursts->count, count + 1, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void
nr_burst_end(struct nr_bursts *bursts)
{
	unsigned int count = atomic_load_explicit(&bursts->count, memory_order_relaxed);

	atomic_store_explicit(&bursts->count, count + 1, memory_order_release);
}

/* Whether this thread may use the worker until the end of its burst. It adopts one with no owner.
 */
static inline bool
nr_own(struct nr_worker *worker)
{
	int owner = atomic_load_explicit(&worker->owner, memory_order_relaxed);

	if (likely(owner == rte_gettid()))
		return true;
	if (owner != NR_NO_OWNER ||
	    !atomic_compare_exchange_strong(&worker->owner, &owner, rte_gettid()))
		return false;
	worker->kept_until = worker->now;
	return true;
}

/* The worker may have been taken away during the burst. */
static inline void
nr_disown(struct nr_worker *worker)
{
	atomic_compare_exchange_strong(&worker->owner, &(int){rte_gettid()}, NR_NO_OWNER);
}

/* Logs what is wrong. */
int nr_owners_init(struct nr_port *port);
/* Makes the caller the owner of a range of workers. It must not be in a burst of the port. */
void nr_pause_workers(struct nr_port *port, uint16_t first, uint16_t end);
void nr_resume(struct nr_port *port);

static inline void
nr_pause(struct nr_port *port)
{
	nr_pause_workers(port, 0, NR_MAX_QUEUES);
}

#endif
