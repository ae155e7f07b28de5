/* SPDX-License-Identifier: BSD-3-Clause */
/* Zero-copy transmit: waits for the port to release the payloads that it fetches by DMA. */

#include <sched.h>

#include <rte_cycles.h>

#include "link/mlx5dv/adapter.h"

/* A transmit completes within microseconds, unless the link is paused or the adapter has failed. */
#define SPINS_BEFORE_YIELDING 256
#define TIMEOUT_SECONDS 1

struct wait {
	uint64_t spins, deadline;
};

/* Requests a transmit completion at once, so that the buffers are free before the peer's ACK. */
static bool
flush(struct rv_link *link)
{
	struct rv_adapter *adapter = rv_adapter_of(link);
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);
	bool waiting = rv_adapter_send(adapter);

	if (unlikely(adapter->last_requested != self->last_attached)) {
		rte_eth_tx_done_cleanup(self->port, self->queue, 0);
		if (!waiting)
			adapter->last_requested = self->last_attached;
	}
	return waiting;
}

/* Resets the transmit queue. Its frames are lost, and their QPs retransmit them. */
static __rte_cold void
empty_queue(struct rv_mbuf_link *self)
{
	if (rte_eth_dev_tx_queue_stop(self->port, self->queue) == 0)
		rte_eth_dev_tx_queue_start(self->port, self->queue);
	else
		rte_eth_dev_stop(self->port);
	rte_pktmbuf_free_bulk(self->tx, self->tx_count);
	self->tx_count = self->flushed = 0;
	self->link.counters[RV_TX_QUEUE_RESETS]++;
}

/* One round of waiting for the port. Returns false once that has taken too long. */
static bool
keep_waiting(struct rv_mbuf_link *self, struct wait *wait)
{
	if (wait->spins++ == SPINS_BEFORE_YIELDING)
		wait->deadline = rte_rdtsc() + TIMEOUT_SECONDS * rte_get_tsc_hz();
	if (wait->deadline != 0) {
		if (rte_rdtsc() > wait->deadline)
			return false;
		sched_yield();
	}
	rv_adapter_send(rv_adapter_of(&self->link));
	rte_eth_tx_done_cleanup(self->port, self->queue, 0);
	return true;
}

static void
reclaim(struct rv_tx_ops *tx_ops, uint64_t tx_seq)
{
	struct rv_mbuf_link *self = container_of(tx_ops, struct rv_mbuf_link, link.tx_ops);
	struct wait wait = {0};

	while (self->last_released < RTE_MIN(tx_seq, self->last_attached)) {
		if (!keep_waiting(self, &wait)) {
			empty_queue(self);
			return;
		}
	}
}

/* The last descriptor is the newest in use. */
void
rv_adapter_drain(struct rv_adapter *adapter)
{
	struct rv_mbuf_link *self = &adapter->ethdev.base;
	struct rte_eth_txq_info queue;
	struct wait wait = {0};

	if (rte_eth_tx_queue_info_get(self->port, self->queue, &queue) != 0)
		return;
	rv_adapter_send(adapter);
	while (rte_eth_tx_descriptor_status(self->port, self->queue, queue.nb_desc - 1) ==
		       RTE_ETH_TX_DESC_FULL &&
	       keep_waiting(self, &wait))
		;
}

void
rv_adapter_add_dma(struct rv_adapter *adapter)
{
	struct rv_link *link = &adapter->ethdev.base.link;

	adapter->dma = (struct rv_dma){
		.port = adapter->ethdev.base.port,
		.pin = adapter->driver.mem_register,
		.unpin = adapter->driver.mem_unregister,
		.max_dm_size = adapter->info.max_device_memory,
		.dm_alloc = adapter->driver.dm_alloc,
		.dm_free = adapter->driver.dm_free,
		.dm_write = adapter->driver.dm_write,
	};
	link->dma = &adapter->dma;
	link->tx_ops.attaches = RV_ATTACHES_PINNED;
	link->tx_ops.attach_extbuf = rv_mbuf_link_attach;
	link->tx_ops.reclaim = reclaim;
	link->flush = flush;
}
