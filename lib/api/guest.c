/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls by which a program passes frames to and from a guest device. */

#include "link/ethdev/guest.h"

#include "diag/error.h"
#include "worker/worker.h"

#define UNROLLED 16
/* The retry interval while the mbuf pool is empty, since nothing signals a refill. */
#define EMPTY_POOL_RETRY_NS 200000

static __rte_cold __rte_noinline int
refuse(const struct rove_device *device)
{
	return rv_fail(EINVAL, "%s has a port of its own: open the spec 'guest' to feed a device",
		       device->worker.host.name);
}

/* The first `kept` frames are known to be the program's. */
static __rte_noinline int
take_ours(struct rove_device *device, struct rte_mbuf **burst, unsigned int count,
	  unsigned int kept)
{
	unsigned int waiting = 0;

	for (unsigned int done = kept, step; done < count; done += step) {
		unsigned int left;

		step = RTE_MIN(count - done, (unsigned int)RV_BURST);
		left = rv_soft_rss_take_ours(&device->worker.guest->base, burst + done, step,
					     burst + kept);
		kept += left;
		waiting += step - left;
		if (waiting > RV_BURST) {
			rove_poll(device);
			waiting -= RV_BURST;
		}
	}
	return kept;
}

/* Fast path: the burst is only read, until a frame may be Rove's. */
static __rte_always_inline int
input(struct rove_device *device, struct rte_mbuf **burst, unsigned int count, bool tagged)
{
	size_t at = 0;

	for (; at + UNROLLED <= count; at += UNROLLED)
#pragma GCC unroll 16
		for (size_t i = 0; i < UNROLLED; i++)
			if (unlikely(rv_classifier_may_match(burst[at + i], tagged)))
				return take_ours(device, burst, count, at + i);
	for (; at < count; at++)
		if (unlikely(rv_classifier_may_match(burst[at], tagged)))
			return take_ours(device, burst, count, at);
	return count;
}

int
rove_guest_input(struct rove_device *device, struct rte_mbuf **burst, unsigned int count)
{
	if (unlikely(device->worker.guest == NULL))
		return refuse(device);
	rv_reserve_after_rx_burst(&device->worker.guest->reserve);
	if (device->worker.host.interface.vlan != 0)
		return input(device, burst, count, true);
	return input(device, burst, count, false);
}

int
rove_guest_output(struct rove_device *device, struct rte_mbuf ***frames)
{
	struct rv_guest *guest = device->worker.guest;

	if (unlikely(guest == NULL))
		return refuse(device);
	rv_reserve_before_rx_burst(&guest->reserve);
	*frames = guest->base.tx;
	return guest->base.flushed;
}

int
rove_guest_sent(struct rove_device *device, unsigned int count)
{
	struct rv_guest *guest = device->worker.guest;

	if (unlikely(guest == NULL))
		return refuse(device);
	if (count == 0)
		return 0;
	if (unlikely(count > guest->base.flushed))
		return rv_fail(EINVAL, "%u frames cannot have been sent: %u were waiting", count,
			       guest->base.flushed);
	guest->base.flushed -= count;
	rv_mbuf_link_sent(&guest->base, count);
	return 0;
}

int
rove_guest_deadline(struct rove_device *device, uint64_t *tsc)
{
	const struct rv_worker *worker = &device->worker;

	if (device->worker.guest == NULL)
		return refuse(device);
	if (!rv_ring_is_empty(device->worker.guest->base.inbox->ring))
		*tsc = worker->ctx.now;
	else if (!rv_worker_is_busy(worker))
		*tsc = worker->wheel.due;
	else
		*tsc = worker->ctx.now + (rv_guest_is_starved(device->worker.guest) ?
						  rv_ticks(&worker->ctx, EMPTY_POOL_RETRY_NS) :
						  0);
	return 0;
}
