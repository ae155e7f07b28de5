/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receives and transmits bursts on a DPDK port. An mbuf's cache lines were last used by another
 * core or the adapter, so this code never touches an mbuf's second line, and writes the first only
 * if a field changes.
 */

#include "link/ethdev/ethdev.h"

/*
 * Building a packet takes too many stores for the CPU to overlap their cache misses, so its lines
 * are prefetched for writing this many frames ahead. Prefetching a whole burst would stall.
 */
#define PREFETCH_AHEAD 16

/* Where the data nearly always is, found without waiting for the mbuf's own cache line. */
static inline uint8_t *
likely_data(struct rte_mbuf *mbuf)
{
	return (uint8_t *)(mbuf + 1) + RTE_PKTMBUF_HEADROOM;
}

void
rv_ethdev_free_released(struct rv_rx_burst *rx)
{
	rte_mempool_put_bulk(rx->own_pool, (void **)rx->released, rx->released_count);
	rx->kept_count -= rx->released_count;
	rx->released_count = 0;
}

/* Closes the gaps that kept mbufs have left in the burst, and frees those that were released. */
static __rte_noinline void
settle_kept(struct rv_rx_burst *rx)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < rx->count; i++)
		if (rx->mbufs[i] != NULL)
			rx->mbufs[count++] = rx->mbufs[i];
	rx->count = count;
	rv_ethdev_free_released(rx);
}

static __rte_noinline void
free_received(struct rv_rx_burst *rx)
{
	size_t count, simple = 0;

	if (unlikely(rx->kept_count > 0))
		settle_kept(rx);
	count = rx->count;
	rx->searched = 0;
	while (simple < count && rv_mbuf_is_simple(rx->mbufs[simple], rx->own_pool))
		simple++;
	if (likely(simple == count))
		rte_mempool_put_bulk(rx->own_pool, (void **)rx->mbufs, count);
	else
		rte_pktmbuf_free_bulk(rx->mbufs, count);
}

static __rte_cold __rte_noinline unsigned int
restore_tags(struct rv_rx_burst *rx, struct rv_frame *frames, unsigned int count)
{
	for (struct rte_mbuf **mbuf = rx->mbufs; mbuf < rx->mbufs + count; mbuf++) {
		if ((*mbuf)->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
			rte_vlan_insert(mbuf);
		*frames++ =
			(struct rv_frame){rte_pktmbuf_mtod(*mbuf, uint8_t *), (*mbuf)->data_len};
	}
	return count;
}

static inline unsigned int
describe_received(struct rv_rx_burst *rx, struct rv_frame *frames, unsigned int count)
{
	uint64_t flags = 0;

	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = rx->mbufs[i];

		rte_prefetch0(likely_data(mbuf));
		rte_prefetch0(likely_data(mbuf) + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(likely_data(mbuf) + mbuf->data_len - 1);
		flags |= mbuf->ol_flags;
		frames[i] = (struct rv_frame){rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len};
	}
	/* Some ports strip the tag without being asked. */
	return unlikely(flags & RTE_MBUF_F_RX_VLAN_STRIPPED) ? restore_tags(rx, frames, count) :
							       count;
}

/* For one of several workers. Its queue and its inbox each get at least half of a burst. */
static __rte_noinline unsigned int
receive_shared(struct rv_mbuf_link *self)
{
	struct rte_mbuf **mbufs = self->rx.mbufs;
	bool has_inbox_frames = !rv_ring_is_empty(self->inbox->ring);
	unsigned int count = rte_eth_rx_burst(self->port, self->queue, mbufs,
					      has_inbox_frames ? RV_BURST / 2 : RV_BURST);

	rv_sleeper_poll(&self->inbox->sleeper, &self->polls_left);
	count = rv_soft_rss_distribute(self, mbufs, count);
	return count + rv_mbufs_get(self->inbox->ring, mbufs + count, RV_BURST - count);
}

unsigned int
rv_ethdev_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);
	unsigned int count;

	if (self->rx.count > 0)
		free_received(&self->rx);
	count = unlikely(link->shared) ? receive_shared(self) :
					 rte_eth_rx_burst(self->port, 0, self->rx.mbufs, RV_BURST);
	self->rx.count = count;
	return describe_received(&self->rx, frames, count);
}

/* Refills the used half of the ring of spare mbufs. */
static __rte_noinline bool
refill_spares(struct rv_ethdev *ethdev)
{
	struct rte_mbuf **half = &ethdev->spare[ethdev->spare_head % RV_ETHDEV_SPARES];

	if (rte_mempool_get_bulk(ethdev->base.pool, (void **)half, RV_ETHDEV_SPARES / 2) != 0)
		return false;
	ethdev->spare_head += RV_ETHDEV_SPARES / 2;
	return true;
}

static __rte_always_inline bool
transmit(struct rv_ethdev *ethdev, uint16_t queue)
{
	struct rv_mbuf_link *self = &ethdev->base;

	rv_mbuf_link_sent(self, rte_eth_tx_burst(self->port, queue, self->tx, self->tx_count));
	if (ethdev->spare_head - ethdev->spare_tail <= RV_ETHDEV_SPARES / 2)
		refill_spares(ethdev);
	return self->tx_count > 0;
}

static __rte_noinline bool
flush_shared(struct rv_ethdev *ethdev)
{
	bool waiting;

	rv_soft_rss_loop_back(&ethdev->base);
	waiting = transmit(ethdev, ethdev->base.queue);
	ethdev->base.flushed = ethdev->base.tx_count;
	return waiting;
}

bool
rv_ethdev_flush(struct rv_link *link)
{
	struct rv_ethdev *ethdev = rv_ethdev_of(link);

	if (ethdev->base.tx_count == 0)
		return false;
	return unlikely(link->shared) ? flush_shared(ethdev) : transmit(ethdev, 0);
}

static __rte_always_inline uint8_t *
take_spare(struct rv_ethdev *ethdev, uint32_t len)
{
	uint32_t index = ethdev->spare_tail++;
	struct rte_mbuf *mbuf = ethdev->spare[index % RV_ETHDEV_SPARES];
	struct rte_mbuf *later = ethdev->spare[(index + PREFETCH_AHEAD) % RV_ETHDEV_SPARES];

	rte_prefetch0(later);
	rte_prefetch0_write(likely_data(later));
	rte_prefetch0_write(likely_data(later) + RTE_CACHE_LINE_SIZE);
	rte_prefetch0_write(likely_data(later) + 2 * RTE_CACHE_LINE_SIZE);
	/* With ol_flags zero, no PMD reads the other fields that rte_pktmbuf_reset() clears. */
	if (unlikely(mbuf->pkt_len != len || mbuf->data_len != (uint16_t)len ||
		     mbuf->data_off != RTE_PKTMBUF_HEADROOM || mbuf->ol_flags != 0)) {
		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
		mbuf->pkt_len = mbuf->data_len = len;
	}
	ethdev->base.tx[ethdev->base.tx_count++] = mbuf;
	return likely_data(mbuf);
}

static __rte_noinline uint8_t *
refill_and_take(struct rv_ethdev *ethdev, uint32_t len)
{
	if (!refill_spares(ethdev) && ethdev->spare_head == ethdev->spare_tail)
		return NULL;
	return take_spare(ethdev, len);
}

uint8_t *
rv_ethdev_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct rv_ethdev *ethdev = container_of(tx_ops, struct rv_ethdev, base.link.tx_ops);

	if (unlikely(ethdev->base.tx_count == RV_ETHDEV_TX_QUEUE))
		return NULL;
	if (unlikely(ethdev->spare_head - ethdev->spare_tail <= PREFETCH_AHEAD))
		return refill_and_take(ethdev, len);
	return take_spare(ethdev, len);
}
