/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest link: queues frames between the application's poll loop and a worker. */

#include "link/ethdev/guest.h"

#include <errno.h>

#include "diag/error.h"
#include "link/ethdev/ethdev.h"
#include "wire/build.h"

#define KNOWN_FLAGS \
	(ROVE_GUEST_NO_PORT | ROVE_GUEST_SHARED_ADDRESS | ROVE_GUEST_CHAINS | ROVE_GUEST_STEER)
#define FRAMING (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

static struct rv_guest *
guest_of(struct rv_link *link)
{
	return container_of(link, struct rv_guest, link);
}

static uint8_t
worker_for(const struct rv_guest *guest, uint32_t slot)
{
	const struct rv_soft_rss *rss = guest->rss;

	if (likely(slot - rss->first_slot < rss->workers))
		return slot - rss->first_slot;
	return slot == 0 || slot == RV_SLOTS - 1 ? RV_ALL_WORKERS : guest->index;
}

static void
deliver(struct rv_guest *guest, struct rv_batch *batch)
{
	for (unsigned int i = 0; guest->link.shared && i < batch->count; i++)
		guest->link.counters[RV_RELAYED_PACKETS] += batch->to[i] != guest->index;
	guest->link.counters[RV_DROP_INBOX_FULL] += rv_soft_rss_deliver(guest->rss, batch);
}

static void
add(struct rv_guest *guest, struct rv_batch *batch, struct rte_mbuf *mbuf, uint32_t slot)
{
	rv_batch_add(batch, mbuf, worker_for(guest, slot));
	if (unlikely(batch->count == RV_BURST))
		deliver(guest, batch);
}

/* Adds a copy, since the application may rewrite the original. */
static __rte_noinline void
add_copy(struct rv_guest *guest, struct rv_batch *batch, const struct rte_mbuf *mbuf, uint32_t slot)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, guest->pool, 0, UINT32_MAX);

	if (copy == NULL) {
		guest->link.counters[RV_NO_MBUFS]++;
		rv_reserve_release_if_low(&guest->reserve);
		copy = rte_pktmbuf_copy(mbuf, guest->pool, 0, UINT32_MAX);
		rv_reserve_refill(&guest->reserve);
	}
	if (copy == NULL)
		return;
	for (struct rte_mbuf *segment = copy; segment != NULL; segment = segment->next)
		rv_tsan_acquire(segment);
	add(guest, batch, copy, slot);
}

static __rte_always_inline unsigned int
sort(struct rv_guest *guest, struct rte_mbuf **burst, ptrdiff_t count, struct rte_mbuf **left,
     bool tagged)
{
	/* Both arrays are indexed from their ends, so that one counter serves. */
	struct rte_mbuf **end = burst + count, **left_end = left + count;
	struct rv_batch batch;

	batch.count = 0;
	for (ptrdiff_t i = -count; i != 0; i++) {
		struct rte_mbuf *mbuf = end[i];
		struct rv_verdict verdict = {RV_THEIRS, 0};

		if (unlikely(rv_classifier_may_match(mbuf, tagged)))
			verdict = rv_classify(&guest->classifier, mbuf);
		if (verdict.owner == RV_OURS) {
			add(guest, &batch, mbuf, verdict.slot);
			left_end--;
			continue;
		}
		if (unlikely(verdict.owner == RV_BOTH))
			add_copy(guest, &batch, mbuf, verdict.slot);
		left_end[i] = mbuf;
	}
	if (batch.count > 0)
		deliver(guest, &batch);
	return left_end - left;
}

unsigned int
rv_guest_classify(struct rv_guest *guest, struct rte_mbuf **burst, unsigned int count,
		  struct rte_mbuf **left)
{
	if (guest->classifier.interface->vlan != 0)
		return sort(guest, burst, count, left, true);
	return sort(guest, burst, count, left, false);
}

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
	if (guest->rx_count > 0)
		rv_mbufs_free(guest->rx, guest->rx_count);
	guest->adopted = 0;
	guest->rx_count = rv_mbufs_get(guest->inbox->ring, guest->rx, RV_BURST);
	if (guest->rx_count > 0)
		guest->reserve.rx_pool = guest->rx[0]->pool;
	for (unsigned int i = 0; i < guest->rx_count; i++) {
		const struct rte_mbuf *mbuf = guest->rx[i];

		if (unlikely(mbuf->nb_segs > 1 || (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)))
			frames[i] = flatten(mbuf, guest->flat[i]);
		else
			frames[i] = (struct rv_frame){rte_pktmbuf_mtod(mbuf, uint8_t *),
						      mbuf->data_len};
	}
	return guest->rx_count;
}

static unsigned int
guest_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct rv_guest *guest = guest_of(link);

	rv_sleeper_poll(&guest->inbox->sleeper, &guest->polls_left);
	if (guest->rx_count == 0 && rv_ring_is_empty(guest->inbox->ring))
		return 0;
	return exchange(guest, frames);
}

static uint8_t *
guest_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct rv_guest *guest = container_of(tx_ops, struct rv_guest, link.tx_ops);
	struct rte_mbuf *mbuf;

	if (unlikely(guest->tx_count == RV_GUEST_TX_QUEUE || len > guest->longest_frame))
		return NULL;
	mbuf = rv_mbuf_alloc(guest->pool);
	if (unlikely(mbuf == NULL)) {
		guest->link.counters[RV_NO_MBUFS]++;
		mbuf = rv_reserve_take(&guest->reserve, len);
		if (mbuf == NULL)
			return NULL;
	}
	mbuf->pkt_len = mbuf->data_len = len;
	guest->tx[guest->tx_count++] = mbuf;
	return rte_pktmbuf_mtod(mbuf, uint8_t *);
}

/* A port does not loop frames back, so those for the device's own workers are delivered here. */
static __rte_noinline void
loop_back(struct rv_guest *guest)
{
	unsigned int kept = guest->flushed;
	struct rv_batch batch;

	batch.count = 0;
	for (unsigned int i = kept; i < guest->tx_count; i++) {
		struct rte_mbuf *mbuf = guest->tx[i];
		const struct rte_ether_addr *to = rte_pktmbuf_mtod(mbuf, struct rte_ether_addr *);

		if (rte_is_same_ether_addr(to, &guest->classifier.interface->mac)) {
			add(guest, &batch, mbuf, rv_classify(&guest->classifier, mbuf).slot);
			continue;
		}
		if (rte_is_multicast_ether_addr(to) &&
		    rv_classify(&guest->classifier, mbuf).slot == RV_SLOTS - 1)
			add_copy(guest, &batch, mbuf, RV_SLOTS - 1);
		guest->tx[kept++] = mbuf;
	}
	guest->tx_count = kept;
	deliver(guest, &batch);
}

static bool
guest_flush(struct rv_link *link)
{
	struct rv_guest *guest = guest_of(link);

	if (link->shared)
		loop_back(guest);
	guest->flushed = guest->tx_count;
	return false;
}

void
rv_guest_forget(struct rv_guest *guest, unsigned int count)
{
	guest->flushed -= count;
	guest->tx_count -= count;
	if (unlikely(guest->tx_count > 0))
		memmove(guest->tx, guest->tx + count, guest->tx_count * sizeof(guest->tx[0]));
}

bool
rv_guest_is_starved(struct rv_guest *guest)
{
	return !rv_pool_has_more_than(guest->pool, 0);
}

static int
guest_wake_fd(struct rv_link *link)
{
	return guest_of(link)->inbox->fd;
}

static bool
guest_arm(struct rv_link *link)
{
	struct rv_guest *guest = guest_of(link);

	return !link->shared || rv_sleeper_arm(&guest->inbox->sleeper, &guest->polls_left);
}

static struct rv_port_status
guest_status(struct rv_link *link)
{
	return rv_port_read_status(guest_of(link)->port);
}

static struct rv_port_identity
guest_make(struct rv_link *link)
{
	return rv_port_read_make(guest_of(link)->port);
}

static int
guest_close(struct rv_link *link)
{
	struct rv_guest *guest = guest_of(link);

	rv_mbufs_free(guest->rx, guest->rx_count);
	rv_mbufs_free(guest->tx, guest->tx_count);
	rv_reserve_fini(&guest->reserve);
	rv_claim_release(&link->claims, link->slot, guest->slot_claim);
	rv_soft_rss_release(guest->rss);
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
	      const struct rv_interface *interface, struct rv_soft_rss *rss, uint32_t index,
	      struct rv_guest **result)
{
	struct rv_guest *guest = rv_alloc(link_attr->heap, sizeof(*guest), "a guest's queues");

	if (guest == NULL)
		return -ENOMEM;
	guest->link = (struct rv_link){
		.tx_ops.reserve = guest_reserve,
		.receive = guest_receive,
		.flush = guest_flush,
		.close = guest_close,
		.wake_fd = guest_wake_fd,
		.arm = guest_arm,
		.counters = link_attr->counters,
		.slot = rss->first_slot + index,
		.claims = rss->claims,
		.shared = rss->workers > 1,
	};
	guest->slot_claim = rv_claim(&rss->claims, guest->link.slot);
	if (guest->slot_claim < 0) {
		int ret = rv_fail(-guest->slot_claim, "cannot create a worker's socket: %s",
				  strerror(-guest->slot_claim));

		rv_free(guest);
		return ret;
	}
	if (!(attr->flags & ROVE_GUEST_NO_PORT)) {
		guest->link.status = guest_status;
		guest->link.make = guest_make;
	}
	guest->inbox = &rss->inboxes[index];
	guest->index = index;
	guest->port = attr->port_id;
	guest->pool = attr->pool;
	guest->longest_frame = room_of(attr->pool);
	guest->rss = rss;
	guest->classifier.shared_address = attr->flags & ROVE_GUEST_SHARED_ADDRESS;
	guest->classifier.interface = link_attr->interface;
	rv_reserve_init(&guest->reserve, attr->pool, rss->workers);
	rv_guest_add_mbufs(guest, attr->flags & ROVE_GUEST_CHAINS);
	rss->users++;
	if (guest->link.shared && index == 0 && (attr->flags & ROVE_GUEST_STEER))
		rv_steering_start(&rss->steering, attr->port_id, interface, rss->first_slot,
				  rss->workers);
	*result = guest;
	return 0;
}
