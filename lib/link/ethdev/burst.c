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

static inline bool
is_simple(const struct rte_mbuf *mbuf, const struct rte_mempool *pool)
{
	return rte_mbuf_refcnt_read(mbuf) == 1 && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) &&
	       mbuf->pool == pool;
}

/* Frames are processed in order, so the search starts after the last mbuf that was kept. */
struct rte_mbuf *
rv_ethdev_keep(struct rv_rx_retain_ops *retain_ops, const uint8_t *payload)
{
	struct rv_ethdev *ethdev = container_of(retain_ops, struct rv_ethdev, retain_ops);

	if (ethdev->kept_count == RV_ETHDEV_MOST_KEPT)
		return NULL;
	for (unsigned int i = rte_fls_u32(ethdev->rx_kept); i < ethdev->rx_count; i++) {
		struct rte_mbuf *mbuf = ethdev->rx[i];

		if ((uintptr_t)payload - rte_pktmbuf_mtod(mbuf, uintptr_t) >= mbuf->data_len)
			continue;
		/* Any other buffer may be one that the port needs back. */
		if (!is_simple(mbuf, ethdev->pool))
			return NULL;
		ethdev->rx_kept |= RTE_BIT32(i);
		ethdev->kept_count++;
		return mbuf;
	}
	return NULL;
}

/* The current burst's frames must stay valid, so the mbuf is freed only at the next receive. */
void
rv_ethdev_release(struct rv_rx_retain_ops *retain_ops, struct rte_mbuf *mbuf)
{
	struct rv_ethdev *ethdev = container_of(retain_ops, struct rv_ethdev, retain_ops);

	ethdev->released[ethdev->released_count++] = mbuf;
}

__rte_noinline void
rv_ethdev_settle_kept(struct rv_ethdev *ethdev)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < ethdev->rx_count; i++)
		if (!(ethdev->rx_kept & RTE_BIT32(i)))
			ethdev->rx[count++] = ethdev->rx[i];
	ethdev->rx_count = count;
	rte_mempool_put_bulk(ethdev->pool, (void **)ethdev->released, ethdev->released_count);
	ethdev->kept_count -= ethdev->released_count;
	ethdev->rx_kept = ethdev->released_count = 0;
}

static __rte_noinline void
free_received(struct rv_ethdev *ethdev)
{
	unsigned int count, simple = 0;

	if (unlikely(ethdev->kept_count > 0))
		rv_ethdev_settle_kept(ethdev);
	count = ethdev->rx_count;
	while (simple < count && is_simple(ethdev->rx[simple], ethdev->pool))
		simple++;
	if (likely(simple == count))
		rte_mempool_put_bulk(ethdev->pool, (void **)ethdev->rx, count);
	else
		rte_pktmbuf_free_bulk(ethdev->rx, count);
}

static __rte_noinline unsigned int
describe_received(struct rv_ethdev *ethdev, struct rv_frame *frames, unsigned int count)
{
	for (struct rte_mbuf **mbuf = ethdev->rx; mbuf < ethdev->rx + count; mbuf++) {
		rte_prefetch0(likely_data(*mbuf));
		rte_prefetch0(likely_data(*mbuf) + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(likely_data(*mbuf) + (*mbuf)->data_len - 1);
		/* Some ports strip the tag without being asked. */
		if (unlikely((*mbuf)->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
			rte_vlan_insert(mbuf);
		*frames++ =
			(struct rv_frame){rte_pktmbuf_mtod(*mbuf, uint8_t *), (*mbuf)->data_len};
	}
	return count;
}

unsigned int
rv_ethdev_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);
	unsigned int count;

	if (ethdev->rx_count > 0)
		free_received(ethdev);
	count = rte_eth_rx_burst(ethdev->port, 0, ethdev->rx, RV_BURST);
	ethdev->rx_count = count;
	return count > 0 ? describe_received(ethdev, frames, count) : 0;
}

/* Refills the used half of the ring of spare mbufs. */
static __rte_noinline bool
refill_spares(struct rv_ethdev *ethdev)
{
	struct rte_mbuf **half = &ethdev->spare[ethdev->spare_head % RV_ETHDEV_SPARES];

	if (rte_mempool_get_bulk(ethdev->pool, (void **)half, RV_ETHDEV_SPARES / 2) != 0)
		return false;
	ethdev->spare_head += RV_ETHDEV_SPARES / 2;
	return true;
}

bool
rv_ethdev_flush(struct rv_link *link)
{
	struct rv_ethdev *ethdev = container_of(link, struct rv_ethdev, link);
	uint16_t sent;

	if (ethdev->tx_count == 0)
		return false;
	sent = rte_eth_tx_burst(ethdev->port, 0, ethdev->tx, ethdev->tx_count);
	ethdev->tx_count -= sent;
	if (ethdev->spare_head - ethdev->spare_tail <= RV_ETHDEV_SPARES / 2)
		refill_spares(ethdev);
	if (likely(ethdev->tx_count == 0))
		return false;
	memmove(ethdev->tx, ethdev->tx + sent, ethdev->tx_count * sizeof(ethdev->tx[0]));
	return true;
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
	if (mbuf->pkt_len != len || mbuf->data_len != len ||
	    mbuf->data_off != RTE_PKTMBUF_HEADROOM || mbuf->ol_flags != 0) {
		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
		mbuf->pkt_len = mbuf->data_len = len;
	}
	ethdev->tx[ethdev->tx_count++] = mbuf;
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
	struct rv_ethdev *ethdev = container_of(tx_ops, struct rv_ethdev, link.tx_ops);

	if (unlikely(ethdev->tx_count == RV_ETHDEV_TX_QUEUE))
		return NULL;
	if (unlikely(ethdev->spare_head - ethdev->spare_tail <= PREFETCH_AHEAD))
		return refill_and_take(ethdev, len);
	return take_spare(ethdev, len);
}
