/* SPDX-License-Identifier: BSD-3-Clause */
/* Zero-copy transmit: attaches payloads in host or device memory to mbufs as external buffers. */

#include <errno.h>
#include <sched.h>

#include <rte_cycles.h>

#include "diag/error.h"
#include "link/ethdev/chain.h"
#include "link/mlx5dv/adapter.h"

/* A transmit completes within microseconds, unless the link is paused or the adapter has failed. */
#define SPINS_BEFORE_YIELDING 256
#define TIMEOUT_SECONDS 1

struct wait {
	uint64_t spins, deadline;
};

static void
on_extbuf_free(void *addr __rte_unused, void *adapter)
{
	((struct rv_adapter *)adapter)->last_returned++;
}

static uint8_t *
attach_extbuf(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf)
{
	struct rv_adapter *adapter = container_of(tx_ops, struct rv_adapter, ethdev.link.tx_ops);
	struct rv_ethdev *ethdev = &adapter->ethdev;
	struct rte_mbuf_ext_shared_info *info;
	struct rte_mbuf *parts[RV_PARTS];

	if (unlikely(ethdev->tx_count == RV_ETHDEV_TX_QUEUE ||
		     rte_pktmbuf_alloc_bulk(ethdev->pool, parts, RV_PARTS) != 0))
		return NULL;
	/* The mbuf's own buffer is idle while it is attached. A count of 1 needs no atomics. */
	info = parts[RV_PAYLOAD]->buf_addr;
	*info = (struct rte_mbuf_ext_shared_info){on_extbuf_free, adapter, 1};
	rte_pktmbuf_attach_extbuf(parts[RV_PAYLOAD], (void *)extbuf->addr, RTE_BAD_IOVA,
				  extbuf->len, info);

	ethdev->tx[ethdev->tx_count++] = parts[RV_HEADERS];

	extbuf->trailer = rv_chain_frame(parts, len, extbuf->len);
	extbuf->tx_seq = ++adapter->last_extbuf;
	adapter->completion_wanted = true;
	ethdev->link.counters[RV_TX_ZERO_COPY_PACKETS]++;
	return rte_pktmbuf_mtod(parts[RV_HEADERS], uint8_t *);
}

/* Requests a transmit completion at once, so that the buffers are free before the peer's ACK. */
static bool
flush(struct rv_link *link)
{
	struct rv_adapter *adapter = rv_adapter_of(link);
	bool waiting = rv_ethdev_flush(link);

	if (unlikely(adapter->completion_wanted)) {
		rte_eth_tx_done_cleanup(adapter->ethdev.port, 0, 0);
		adapter->completion_wanted = waiting;
	}
	return waiting;
}

/* Resets the transmit queue. Its frames are lost, and their QPs retransmit them. */
static __rte_cold void
empty_queue(struct rv_ethdev *ethdev)
{
	if (rte_eth_dev_tx_queue_stop(ethdev->port, 0) == 0)
		rte_eth_dev_tx_queue_start(ethdev->port, 0);
	else
		rte_eth_dev_stop(ethdev->port);
	rte_pktmbuf_free_bulk(ethdev->tx, ethdev->tx_count);
	ethdev->tx_count = 0;
	ethdev->link.counters[RV_TX_QUEUE_RESETS]++;
}

/* One round of waiting for the port. Returns false once that has taken too long. */
static bool
keep_waiting(struct rv_ethdev *ethdev, struct wait *wait)
{
	if (wait->spins++ == SPINS_BEFORE_YIELDING)
		wait->deadline = rte_rdtsc() + TIMEOUT_SECONDS * rte_get_tsc_hz();
	if (wait->deadline != 0) {
		if (rte_rdtsc() > wait->deadline)
			return false;
		sched_yield();
	}
	rv_ethdev_flush(&ethdev->link);
	rte_eth_tx_done_cleanup(ethdev->port, 0, 0);
	return true;
}

static void
reclaim(struct rv_tx_ops *tx_ops, uint64_t tx_seq)
{
	struct rv_adapter *adapter = container_of(tx_ops, struct rv_adapter, ethdev.link.tx_ops);
	struct wait wait = {0};

	while (adapter->last_returned < tx_seq) {
		if (!keep_waiting(&adapter->ethdev, &wait)) {
			empty_queue(&adapter->ethdev);
			return;
		}
	}
}

/* The last descriptor is the newest in use. */
void
rv_adapter_drain(struct rv_adapter *adapter)
{
	struct rv_ethdev *ethdev = &adapter->ethdev;
	struct rte_eth_txq_info queue;
	struct wait wait = {0};

	if (rte_eth_tx_queue_info_get(ethdev->port, 0, &queue) != 0)
		return;
	while (rte_eth_tx_descriptor_status(ethdev->port, 0, queue.nb_desc - 1) ==
		       RTE_ETH_TX_DESC_FULL &&
	       keep_waiting(ethdev, &wait))
		;
}

static bool
pin(struct rv_dma *dma, const void *addr, size_t len)
{
	struct rv_adapter *adapter = container_of(dma, struct rv_adapter, dma);

	return adapter->driver.mem_register(adapter->ethdev.port, addr, len) == 0;
}

/*
 * Where regions overlap, a transmit from one may use the other's key, so all must complete first.
 */
static void
unpin(struct rv_dma *dma, const void *addr, size_t len)
{
	struct rv_adapter *adapter = container_of(dma, struct rv_adapter, dma);

	reclaim(&adapter->ethdev.link.tx_ops, adapter->last_extbuf);
	adapter->driver.mem_unregister(adapter->ethdev.port, addr, len);
}

static int
dm_alloc(struct rv_dma *dma, size_t len, void **addr)
{
	struct rv_adapter *adapter = container_of(dma, struct rv_adapter, dma);
	int ret = adapter->driver.dm_alloc(adapter->ethdev.port, len, addr);

	if (ret < 0)
		return rv_fail(-ret, "cannot allocate %zu of the adapter's %zu bytes of memory: %s",
			       len, dma->max_dm_size, strerror(-ret));
	return 0;
}

static void
dm_free(struct rv_dma *dma, void *addr)
{
	struct rv_adapter *adapter = container_of(dma, struct rv_adapter, dma);

	reclaim(&adapter->ethdev.link.tx_ops, adapter->last_extbuf);
	adapter->driver.dm_free(adapter->ethdev.port, addr);
}

static int
dm_write(struct rv_dma *dma, void *to, const void *from, size_t len)
{
	struct rv_adapter *adapter = container_of(dma, struct rv_adapter, dma);
	int ret = adapter->driver.dm_write(adapter->ethdev.port, to, from, len);

	return ret < 0 ? rv_fail(-ret, "cannot write to device memory: %s", strerror(-ret)) : 0;
}

void
rv_adapter_add_dma(struct rv_adapter *adapter)
{
	struct rv_link *link = &adapter->ethdev.link;

	adapter->dma = (struct rv_dma){
		.pin = pin,
		.unpin = unpin,
		.max_dm_size = adapter->info.max_device_memory,
		.dm_alloc = dm_alloc,
		.dm_free = dm_free,
		.dm_write = dm_write,
	};
	link->dma = &adapter->dma;
	link->tx_ops.attach_extbuf = attach_extbuf;
	link->tx_ops.reclaim = reclaim;
	link->flush = flush;
}
