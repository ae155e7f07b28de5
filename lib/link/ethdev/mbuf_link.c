/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations that a DPDK port and a guest share: zero-copy frames, inboxes and port state. */

#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include "link/ethdev/soft_rss.h"
#include "mem/table.h"

/* A frame whose payload is not copied is a chain of three mbufs. */
enum {
	HEADERS,
	PAYLOAD,
	TRAILER,
	PARTS
};

static void
on_extbuf_free(void *addr __rte_unused, void *self)
{
	((struct rv_mbuf_link *)self)->last_released++;
}

static void
attach_payload(struct rv_mbuf_link *self, struct rte_mbuf *mbuf, struct rv_extbuf *extbuf)
{
	/* The mbuf's own buffer is idle while it is attached. A count of 1 needs no atomics. */
	struct rte_mbuf_ext_shared_info *info = mbuf->buf_addr;

	if (extbuf->mbuf != NULL) {
		rte_pktmbuf_attach(mbuf, extbuf->mbuf);
		mbuf->data_off = extbuf->addr - (uintptr_t)extbuf->mbuf->buf_addr;
	} else {
		*info = (struct rte_mbuf_ext_shared_info){on_extbuf_free, self, 1};
		rte_pktmbuf_attach_extbuf(mbuf, (void *)extbuf->addr, RTE_BAD_IOVA, extbuf->len,
					  info);
		extbuf->tx_seq = ++self->last_attached;
	}
	mbuf->data_len = extbuf->len;
}

uint8_t *
rv_mbuf_link_attach(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf)
{
	struct rv_mbuf_link *self = container_of(tx_ops, struct rv_mbuf_link, link.tx_ops);
	struct rte_mbuf *parts[PARTS];

	if (unlikely(self->tx_count == self->tx_size))
		return NULL;
	if (unlikely(rte_pktmbuf_alloc_bulk(self->pool, parts, PARTS) != 0)) {
		self->link.counters[RV_NO_MBUFS]++;
		return NULL;
	}
	for (unsigned int i = 0; i < PARTS; i++)
		rv_tsan_acquire(parts[i]);
	attach_payload(self, parts[PAYLOAD], extbuf);
	parts[HEADERS]->data_len = len;
	parts[TRAILER]->data_len = -extbuf->len % 4 + RV_ICRC_LEN;
	parts[HEADERS]->next = parts[PAYLOAD];
	parts[PAYLOAD]->next = parts[TRAILER];
	parts[HEADERS]->nb_segs = PARTS;
	parts[HEADERS]->pkt_len = len + extbuf->len + parts[TRAILER]->data_len;
	extbuf->trailer = rte_pktmbuf_mtod(parts[TRAILER], uint8_t *);
	self->tx[self->tx_count++] = parts[HEADERS];
	self->link.counters[RV_TX_ZERO_COPY_PACKETS]++;
	return rte_pktmbuf_mtod(parts[HEADERS], uint8_t *);
}

int
rv_inbox_open(struct rv_inbox *inbox, const struct rv_heap *heap, uint32_t size, bool one_writer)
{
	inbox->ring = rv_alloc(heap, rte_ring_get_memsize(size), "a worker's ring");
	if (inbox->ring == NULL)
		return -ENOMEM;
	/* Lcores may share CPUs, and in RTS mode a preempted producer blocks no other. */
	rte_ring_init(inbox->ring, "rove", size,
		      RING_F_SC_DEQ | (one_writer ? RING_F_SP_ENQ : RING_F_MP_RTS_ENQ));
	inbox->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return inbox->fd < 0 ? rv_fail_errno("cannot create a worker's descriptor") : 0;
}

void
rv_inbox_close(struct rv_inbox *inbox)
{
	struct rte_mbuf *mbuf;

	if (inbox->ring == NULL)
		return;
	while (rv_mbufs_get(inbox->ring, &mbuf, 1) > 0)
		rv_mbuf_free(mbuf);
	rv_free(inbox->ring);
	if (inbox->fd >= 0)
		close(inbox->fd);
}

int
rv_mbuf_link_wake_fd(struct rv_link *link)
{
	return rv_mbuf_link_of(link)->inbox->fd;
}

bool
rv_mbuf_link_arm(struct rv_link *link)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);

	return rv_sleeper_arm(&self->inbox->sleeper, &self->polls_left);
}

/* With link interrupts, this reads the state cached by the last interrupt, not the hardware. */
struct rv_port_status
rv_mbuf_link_status(struct rv_link *link)
{
	struct rte_eth_link state = {.link_status = RTE_ETH_LINK_UP};
	int ret = rte_eth_link_get_nowait(rv_mbuf_link_of(link)->port, &state);

	return (struct rv_port_status){
		.removed = ret == -ENODEV,
		.up = state.link_status == RTE_ETH_LINK_UP,
		.speed_mbps = state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN ? state.link_speed : 0,
	};
}

struct rv_port_identity
rv_mbuf_link_make(struct rv_link *link)
{
	uint16_t port = rv_mbuf_link_of(link)->port;
	struct rv_port_identity make = {0};
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port, &info) == 0)
		rte_strscpy(make.driver, info.driver_name, sizeof(make.driver));
	if (rte_eth_dev_fw_version_get(port, make.firmware, sizeof(make.firmware)) < 0)
		make.firmware[0] = '\0';
	return make;
}

int
rv_mbuf_link_init(struct rv_mbuf_link *self, const struct rv_link_attr *attr, bool soft_rss)
{
	struct rv_link *link = &self->link;

	self->queue = attr->index;
	self->classifier.interface = attr->interface;
	link->rx_burst = &self->rx;
	link->counters = attr->counters;
	link->shared = attr->workers > 1;
	/* Workers claim slots and CM ports as processes on an interface do, under an unused
	 * ifindex. */
	if (attr->first != NULL)
		link->claims = attr->first->claims;
	else if (link->shared)
		link->claims =
			(struct rv_claims){RV_CLAIMS_SOCKETS, rv_unpredictable() | INT32_MIN};
	self->slot_claim = rv_claim_slot(&link->claims, attr->slot, &link->slot);
	if (self->slot_claim < 0)
		return self->slot_claim;
	return soft_rss ? rv_soft_rss_join(self, attr) : 0;
}

void
rv_mbuf_link_fini(struct rv_mbuf_link *self)
{
	rv_mbufs_free(self->rx.mbufs, self->rx.count);
	rv_mbufs_free(self->rx.released, self->rx.released_count);
	rv_mbufs_free(self->tx, self->tx_count);
	rv_claim_release(&self->link.claims, self->link.slot, self->slot_claim);
	rv_soft_rss_leave(self);
}
