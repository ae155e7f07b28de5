/* SPDX-License-Identifier: BSD-3-Clause */
/* Zero-copy receive and transmit on a guest link: payloads stay in their mbufs. */

#include "link/ethdev/chain.h"
#include "link/ethdev/guest.h"

static uint8_t *
attach(struct rv_mbuf_link *link, uint32_t len, struct rv_extbuf *extbuf)
{
	struct rv_guest *guest = container_of(link, struct rv_guest, mbuf_link);
	struct rte_mbuf *parts[RV_PARTS];

	if (unlikely(guest->tx_count == RV_GUEST_TX_QUEUE))
		return NULL;
	for (unsigned int i = 0; i < RV_PARTS; i++) {
		parts[i] = rv_mbuf_alloc(guest->pool);
		if (unlikely(parts[i] == NULL)) {
			rv_mbufs_free(parts, i);
			guest->link.counters[RV_NO_MBUFS]++;
			return NULL;
		}
	}
	rte_pktmbuf_attach(parts[RV_PAYLOAD], extbuf->mbuf);
	parts[RV_PAYLOAD]->data_off = extbuf->addr - (uintptr_t)extbuf->mbuf->buf_addr;
	extbuf->trailer = rv_chain_frame(parts, len, extbuf->len);
	guest->tx[guest->tx_count++] = parts[RV_HEADERS];
	guest->link.counters[RV_TX_ZERO_COPY_PACKETS]++;
	return rte_pktmbuf_mtod(parts[RV_HEADERS], uint8_t *);
}

static bool
holds(const struct rte_mbuf *mbuf, const uint8_t *payload)
{
	return mbuf != NULL &&
	       (uintptr_t)payload - rte_pktmbuf_mtod(mbuf, uintptr_t) < mbuf->data_len;
}

/* Frames are processed in order, so the search starts after the last mbuf that was found. */
static struct rte_mbuf *
adopt(struct rv_mbuf_link *link, const struct rte_mempool *pool, const uint8_t *payload,
      uint32_t len)
{
	struct rv_guest *guest = container_of(link, struct rv_guest, mbuf_link);
	unsigned int i = guest->adopted;
	struct rte_mbuf *mbuf;

	while (i < guest->rx_count && !holds(guest->rx[i], payload))
		i++;
	if (i == guest->rx_count)
		return NULL;
	guest->adopted = i + 1;
	mbuf = guest->rx[i];
	if (mbuf->pool != pool || !RTE_MBUF_DIRECT(mbuf) || rte_mbuf_refcnt_read(mbuf) != 1)
		return NULL;
	guest->rx[i] = NULL;
	rte_pktmbuf_reset(mbuf);
	mbuf->data_off = payload - (const uint8_t *)mbuf->buf_addr;
	mbuf->pkt_len = mbuf->data_len = len;
	guest->link.counters[RV_RX_ZERO_COPY_PACKETS]++;
	return mbuf;
}

void
rv_guest_add_mbufs(struct rv_guest *guest, bool chains)
{
	guest->mbuf_link = (struct rv_mbuf_link){chains ? attach : NULL, adopt};
	guest->link.mbuf_link = &guest->mbuf_link;
}
