/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest link: queues frames between the application's poll loop and a worker. */

#include "link/ethdev/guest.h"

#include <errno.h>

#include <rte_ethdev.h>

#include "diag/error.h"
#include "wire/build.h"

#define KNOWN_FLAGS \
	(ROVE_GUEST_NO_PORT | ROVE_GUEST_SHARED_ADDRESS | ROVE_GUEST_CHAINS | ROVE_GUEST_STEER)
#define FRAMING (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

/* Joins the segments, and puts back a tag that the port has stripped. */
static __rte_noinline struct rv_frame
flatten(const struct rte_mbuf *mbuf, uint8_t *flat)
{
	uint32_t len = RTE_MIN(mbuf->pkt_len, (uint32_t)RV_MAX_FRAME);
	uint8_t *frame = flat + RTE_VLAN_HLEN;
	const uint8_t *data = rte_pktmbuf_read(mbuf, 0, len, frame);

	if (data == NULL)
		return (struct rv_frame){frame, 0};
	memmove(frame, data, len);
	if (!(mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
		return (struct rv_frame){frame, len};
	memmove(flat, frame, 2 * RTE_ETHER_ADDR_LEN);
	rv_put32(flat + 2 * RTE_ETHER_ADDR_LEN,
		 (uint32_t)RTE_ETHER_TYPE_VLAN << 16 | mbuf->vlan_tci);
	return (struct rv_frame){flat, len + RTE_VLAN_HLEN};
}

static __rte_noinline unsigned int
exchange(struct rv_guest *guest, struct rv_frame *frames)
{
	struct rv_rx_burst *rx = &guest->base.rx;

	if (rx->count > 0)
		rv_mbufs_free(rx->mbufs, rx->count);
	rx->searched = 0;
	rx->count = rv_mbufs_get(guest->base.inbox->ring, rx->mbufs, RV_BURST);
	if (rx->count > 0)
		guest->reserve.rx_pool = rx->mbufs[0]->pool;
	for (unsigned int i = 0; i < rx->count; i++) {
		const struct rte_mbuf *mbuf = rx->mbufs[i];

		if (unlikely(mbuf->nb_segs > 1 || (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)))
			frames[i] = flatten(mbuf, guest->flat[i]);
		else
			frames[i] = (struct rv_frame){rte_pktmbuf_mtod(mbuf, uint8_t *),
						      mbuf->data_len};
	}
	return rx->count;
}

static unsigned int
guest_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);

	rv_sleeper_poll(&self->inbox->sleeper, &self->polls_left);
	if (self->rx.count == 0 && rv_ring_is_empty(self->inbox->ring))
		return 0;
	return exchange(rv_guest_of(link), frames);
}

static uint8_t *
guest_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct rv_guest *guest = container_of(tx_ops, struct rv_guest, base.link.tx_ops);
	struct rv_mbuf_link *self = &guest->base;
	struct rte_mbuf *mbuf;

	if (unlikely(self->tx_count == RV_MAX_TX_QUEUE || len > guest->longest_frame))
		return NULL;
	mbuf = rv_mbuf_alloc(self->pool);
	if (unlikely(mbuf == NULL)) {
		self->link.counters[RV_NO_MBUFS]++;
		mbuf = rv_reserve_take(&guest->reserve, len);
		if (mbuf == NULL)
			return NULL;
	}
	mbuf->pkt_len = mbuf->data_len = len;
	self->tx[self->tx_count++] = mbuf;
	return rte_pktmbuf_mtod(mbuf, uint8_t *);
}

static bool
guest_flush(struct rv_link *link)
{
	struct rv_mbuf_link *self = rv_mbuf_link_of(link);

	if (link->shared)
		rv_soft_rss_loop_back(self);
	self->flushed = self->tx_count;
	return false;
}

static int
guest_close(struct rv_link *link)
{
	struct rv_guest *guest = rv_guest_of(link);

	rv_mbuf_link_fini(&guest->base);
	rv_reserve_fini(&guest->reserve);
	rv_free(guest);
	return 0;
}

static uint32_t
room_of(struct rte_mempool *pool)
{
	uint32_t size = rte_pktmbuf_data_room_size(pool);

	return size - RTE_MIN(size, (uint32_t)RTE_PKTMBUF_HEADROOM);
}

static int
choose_mtu(struct rv_interface *interface, uint32_t port_mtu, uint32_t room)
{
	uint32_t least = interface->mtu ?: RV_MIN_MTU + RV_MAX_OVERHEAD;

	least = RTE_MIN(least + FRAMING, (uint32_t)RV_MAX_FRAME);
	if (room < least)
		return rv_fail(
			EINVAL,
			"the pool's mbufs hold %u bytes, and a frame needs %u: use larger ones, or lower mtu=",
			room, least);
	interface->mtu = RTE_MIN(interface->mtu ?: port_mtu, room - FRAMING);
	return 0;
}

int
rv_guest_describe(const struct rove_guest_attr *attr, struct rv_interface *interface, int *node)
{
	uint16_t mtu = RTE_ETHER_MTU;

	if (attr->flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown guest flags %#x", attr->flags & ~KNOWN_FLAGS);
	if ((attr->flags & ROVE_GUEST_STEER) && (attr->flags & ROVE_GUEST_NO_PORT))
		return rv_fail(EINVAL, "ROVE_GUEST_STEER needs a port");
	if (attr->pool == NULL)
		return rv_fail(EINVAL, "a guest needs a pool of mbufs for its frames");
	if (rv_mbuf_pool_check(attr->pool) < 0)
		return -EINVAL;
	*node = attr->pool->socket_id;
	memcpy(&interface->mac, attr->mac, sizeof(interface->mac));
	if (!(attr->flags & ROVE_GUEST_NO_PORT)) {
		if (!rte_eth_dev_is_valid_port(attr->port_id))
			return rv_fail(ENODEV,
				       "DPDK has no port %u: name one, or set ROVE_GUEST_NO_PORT",
				       attr->port_id);
		if (rte_is_zero_ether_addr(&interface->mac))
			rte_eth_macaddr_get(attr->port_id, &interface->mac);
		rte_eth_dev_get_mtu(attr->port_id, &mtu);
	}
	if (!rte_is_valid_assigned_ether_addr(&interface->mac))
		return rv_fail(
			EINVAL,
			"a guest needs a unicast MAC address, such as 02:00:00:00:00:01: set mac in struct rove_guest_attr");
	return choose_mtu(interface, mtu, room_of(attr->pool));
}

int
rv_guest_open(const struct rv_link_attr *link_attr, const struct rove_guest_attr *attr,
	      const struct rv_interface *interface, struct rv_link **link)
{
	struct rv_guest *guest = rv_alloc(link_attr->heap, sizeof(*guest), "a guest's queues");
	bool has_port = !(attr->flags & ROVE_GUEST_NO_PORT);
	struct rv_mbuf_link *self;
	int ret;

	if (guest == NULL)
		return -ENOMEM;
	self = &guest->base;
	self->link = (struct rv_link){
		.tx_ops.reserve = guest_reserve,
		.tx_ops.attaches =
			attr->flags & ROVE_GUEST_CHAINS ? RV_ATTACHES_MBUFS : RV_ATTACHES_NOTHING,
		.tx_ops.attach_extbuf = rv_mbuf_link_attach,
		.receive = guest_receive,
		.flush = guest_flush,
		.close = guest_close,
		.wake_fd = rv_mbuf_link_wake_fd,
		.arm = link_attr->workers > 1 ? rv_mbuf_link_arm : NULL,
		.status = has_port ? rv_mbuf_link_status : NULL,
		.make = has_port ? rv_mbuf_link_make : NULL,
	};
	self->port = attr->port_id;
	self->pool = attr->pool;
	self->tx_size = RV_MAX_TX_QUEUE;
	self->reserve = &guest->reserve;
	self->classifier.shared_address = attr->flags & ROVE_GUEST_SHARED_ADDRESS;
	guest->longest_frame = room_of(attr->pool);
	rv_reserve_init(&guest->reserve, attr->pool, link_attr->workers ?: 1);
	ret = rv_mbuf_link_init(self, link_attr, true);
	if (ret < 0) {
		guest_close(&self->link);
		return ret;
	}
	if (attr->flags & ROVE_GUEST_STEER)
		rv_soft_rss_steer(self, interface);
	*link = &self->link;
	return 0;
}
