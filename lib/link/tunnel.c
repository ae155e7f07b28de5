/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The VXLAN layer. Above it the device is a host on the tunnel's Ethernet, with its own ARP.
 * The layer is the host outside: it finds the next hop, and answers for the outer addresses.
 */

#include "link/tunnel.h"

#include <errno.h>

#include <rte_cycles.h>

#include "diag/error.h"
#include "link/layer.h"
#include "link/tsc.h"
#include "net/discovery.h"
#include "net/echo.h"
#include "net/kernel.h"

/* A frame waits for the next hop while the interval between questions doubles up to this. */
#define LAST_INTERVAL_MS 1024
/* More than any link holds, so a turn that finds nothing has left nothing behind. */
#define MOST_SKIPPED_FRAMES 4096

struct tunnel_link {
	struct rv_layer layer;
	const struct rv_tunnel_offload *offload; /* or NULL */
	bool resolved, adapter_adds;
	struct rv_vxlan_header header;
	struct rv_tunnel tunnel;

	struct in6_addr next_hop;
	struct rte_ether_addr next_hop_mac;
	uint32_t interval_ms; /* 0 while nothing waits */
	uint64_t next_question;
	uint32_t held_len, held_qpn;
	uint8_t held[RV_MAX_FRAME];
	struct rv_interface outside;
};

static struct tunnel_link *
tunnel_of(struct rv_link *link)
{
	return container_of(link, struct tunnel_link, layer.link);
}

static void
send_outside(struct tunnel_link *self, const uint8_t *frame, uint32_t len)
{
	struct rv_link *below = self->layer.below;
	uint8_t *to = below->outbox.reserve(&below->outbox, 0, len);

	if (to == NULL)
		return;
	memcpy(to, frame, len);
	below->counters[RV_TX_PACKETS]++;
	below->flush(below);
}

static void
send_discovery(struct tunnel_link *self, struct rv_discovery message)
{
	uint8_t frame[RV_DISCOVERY_MAX_FRAME];

	message.sender_mac = self->outside.mac;
	send_outside(self, frame, rv_discovery_build(frame, self->outside.vlan, &message));
}

static void
learn(struct tunnel_link *self, const struct rte_ether_addr *mac)
{
	if (self->resolved && rte_is_same_ether_addr(mac, &self->next_hop_mac))
		return;
	self->next_hop_mac = *mac;
	self->resolved = true;
	self->interval_ms = 0;
	rv_vxlan_prepare(&self->header, &self->tunnel, mac);
	self->adapter_adds = self->offload != NULL &&
			     self->offload->set_header(self->layer.below, &self->header);
}

static __rte_cold void
ask_if_due(struct tunnel_link *self)
{
	uint64_t now = rte_rdtsc();
	struct rte_ether_addr mac;

	if (now < self->next_question)
		return;
	if (self->interval_ms > LAST_INTERVAL_MS) {
		self->layer.link.counters[RV_DROP_UNRESOLVED] += self->held_len > 0;
		self->interval_ms = self->held_len = 0;
		return;
	}
	self->next_question = now + self->interval_ms * rv_tsc_hz() / MS_PER_S;
	self->interval_ms *= 2;
	if (self->outside.resolution == RV_RESOLVE_OWN)
		send_discovery(self, (struct rv_discovery){.request = true,
							   .sender = self->tunnel.local,
							   .target = self->next_hop});
	else if (rv_kernel_neighbour(&self->outside, &self->next_hop, &mac))
		learn(self, &mac);
	else
		rv_kernel_provoke(&self->outside, &self->next_hop);
}

/* Returns the counter for a frame that did not come through the tunnel. */
static __rte_cold enum rv_counter
take_outside(struct tunnel_link *self, const struct rv_frame *frame, const struct rv_packet *packet)
{
	uint8_t reply[RV_MAX_FRAME];
	struct rv_discovery message;
	enum rv_counter verdict;
	uint32_t len;

	if (self->outside.resolution != RV_RESOLVE_OWN)
		return RV_DROP_NOT_TUNNEL;
	verdict = rv_discovery_parse(frame->data, frame->len, packet, &message);
	if (verdict == RV_DROP_NOT_ROCE) {
		len = rv_echo_answer(&self->outside, frame->data, frame->len, packet, reply);
		if (len == 0)
			return RV_DROP_NOT_TUNNEL;
		send_outside(self, reply, len);
		return RV_ECHO_PACKETS;
	}
	if (verdict != RV_NEIGHBOUR_PACKETS)
		return verdict;
	if (IN6_ARE_ADDR_EQUAL(&message.sender, &self->next_hop))
		learn(self, &message.sender_mac);
	if (message.request && rv_interface_owns(&self->outside, &message.target))
		send_discovery(self, (struct rv_discovery){.sender = message.target,
							   .target = message.sender,
							   .target_mac = message.sender_mac});
	return verdict;
}

/* Returns RV_PARSED with the inner frame in `frame`, or else the frame's counter. */
static enum rv_counter
unwrap(struct tunnel_link *self, struct rv_frame *frame, unsigned int index)
{
	struct rv_packet packet;
	const uint8_t *inner;

	if (self->offload != NULL && self->offload->was_stripped(self->layer.below, index)) {
		self->layer.link.counters[RV_RX_ADAPTER_DECAP_PACKETS]++;
		return RV_PARSED;
	}
	if (unlikely(rv_parse_ethernet(frame->data, frame->len, &packet) != RV_PARSED))
		return RV_DROP_TRUNCATED;
	if (unlikely(packet.vlan != self->tunnel.vlan))
		return RV_DROP_WRONG_VLAN;
	inner = rv_vxlan_strip(&self->tunnel, frame->data, &frame->len, &packet);
	if (unlikely(inner == NULL))
		return take_outside(self, frame, &packet);
	frame->data = inner;
	return RV_PARSED;
}

static unsigned int
tunnel_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct tunnel_link *self = tunnel_of(link);
	unsigned int count, kept = 0, seen = 0;

	do {
		count = self->layer.below->receive(self->layer.below, frames);
		for (unsigned int i = 0; i < count; i++) {
			enum rv_counter verdict = unwrap(self, &frames[i], i);

			if (likely(verdict == RV_PARSED))
				frames[kept++] = frames[i];
			else
				link->counters[verdict]++;
		}
		seen += count;
	} while (kept == 0 && count > 0 && seen < MOST_SKIPPED_FRAMES);
	return kept;
}

static uint32_t
headroom(const struct tunnel_link *self)
{
	return self->adapter_adds ? 0 : self->header.len;
}

/* Takes what the link below has reserved, and returns where the inner frame goes. */
static uint8_t *
wrap(struct tunnel_link *self, uint8_t *frame, uint32_t inner_len)
{
	if (unlikely(frame == NULL))
		return NULL;
	if (!self->adapter_adds)
		return rv_vxlan_put(frame, &self->header, inner_len);
	self->offload->mark(self->layer.below);
	self->layer.link.counters[RV_TX_ADAPTER_ENCAP_PACKETS]++;
	return frame;
}

static uint8_t *
tunnel_reserve(struct rv_outbox *outbox, uint32_t qpn, uint32_t len)
{
	struct tunnel_link *self = container_of(outbox, struct tunnel_link, layer.link.outbox);
	struct rv_outbox *below = &self->layer.below->outbox;

	/* Only the answer to a huge ping can be so long. */
	if (unlikely(len + self->header.len > RV_MAX_FRAME))
		return NULL;
	if (likely(self->resolved))
		return wrap(self, below->reserve(below, qpn, headroom(self) + len), len);
	self->layer.link.counters[RV_DROP_UNRESOLVED] += self->held_len > 0;
	self->interval_ms = self->interval_ms ?: 1;
	self->held_len = len;
	self->held_qpn = qpn;
	return self->held;
}

static uint8_t *
tunnel_lend(struct rv_outbox *outbox, uint32_t len, struct rv_loan *loan)
{
	struct tunnel_link *self = container_of(outbox, struct tunnel_link, layer.link.outbox);
	struct rv_outbox *below = &self->layer.below->outbox;

	if (likely(self->resolved))
		return wrap(self, below->lend(below, headroom(self) + len, loan),
			    len + RTE_ALIGN_CEIL(loan->len, 4) + RV_ICRC_LEN);
	self->interval_ms = self->interval_ms ?: 1;
	return NULL;
}

static void
tunnel_reclaim(struct rv_outbox *outbox, uint64_t ticket)
{
	struct rv_link *below = container_of(outbox, struct rv_layer, link.outbox)->below;

	below->outbox.reclaim(&below->outbox, ticket);
}

static bool
tunnel_flush(struct rv_link *link)
{
	struct tunnel_link *self = tunnel_of(link);
	uint8_t *to;

	if (unlikely(self->interval_ms != 0))
		ask_if_due(self);
	if (unlikely(self->held_len > 0) && self->resolved &&
	    (to = tunnel_reserve(&link->outbox, self->held_qpn, self->held_len)) != NULL) {
		memcpy(to, self->held, self->held_len);
		self->held_len = 0;
	}
	return self->layer.below->flush(self->layer.below) || self->held_len > 0;
}

static const char *
tunnel_diagnose(struct rv_link *link, uint32_t qpn)
{
	struct tunnel_link *self = tunnel_of(link);
	struct rv_link *below = self->layer.below;
	const char *known = below->diagnose != NULL ? below->diagnose(below, qpn) : NULL;

	if (known != NULL)
		return known;
	if (!self->resolved)
		return "the tunnel's next hop is unresolved, so nothing was sent: check the address in vxlan=, the VLAN and the cable";
	if (link->counters[RV_RX_PACKETS] == 0)
		return "no RoCE came through the tunnel: check that the far end has the same VNI and UDP port 4789, and us as its remote";
	return NULL;
}

static int
tunnel_close(struct rv_link *link)
{
	struct rv_link *below = tunnel_of(link)->layer.below;

	rv_free(tunnel_of(link));
	return below->close(below);
}

static int
find_route(struct tunnel_link *self)
{
	const struct rv_interface *outside = &self->outside;
	const struct in6_addr *remote = &self->tunnel.remote;
	bool own = rv_interface_owns(outside, remote);

	self->tunnel.local = outside->addresses[rv_interface_select(outside, remote)].address;
	if (outside->resolution == RV_RESOLVE_NOTHING)
		return own ? 0 :
			     rv_fail(EINVAL,
				     "the device stays on this machine, so vxlan= takes 127.0.0.1 or ::1");
	if (own)
		return rv_fail(EINVAL, "%s is our own address: vxlan= takes that of the far end",
			       rv_address_text(remote));
	if (rv_is_ipv6(&self->tunnel.local) != rv_is_ipv6(remote))
		return rv_fail(EINVAL, "the device has no address of the IP version of %s: add one",
			       rv_address_text(remote));
	if (outside->resolution == RV_RESOLVE_KERNEL)
		return rv_kernel_route(outside, remote, &self->next_hop);
	return rv_interface_route(outside, remote, &self->next_hop);
}

void
rv_tunnel_turn_inside(struct rv_interface *interface, const struct rv_tunnel_spec *spec)
{
	if (interface->resolution == RV_RESOLVE_KERNEL)
		interface->resolution = RV_RESOLVE_OWN;
	interface->underlay = false;
	interface->tunnel_overhead = RV_MAX_TUNNEL_OVERHEAD;
	if (!rv_is_ipv6(&spec->remote))
		interface->tunnel_overhead -=
			sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr);
	interface->mtu -= RTE_MIN(interface->mtu, (uint32_t)interface->tunnel_overhead);
	interface->vlan = 0;
	interface->ifindex = 0;
	if (spec->address_count == 0)
		return;
	interface->address_count = spec->address_count;
	memcpy(interface->addresses, spec->addresses, sizeof(spec->addresses));
}

int
rv_tunnel_wrap(const struct rv_link_attr *attr, const struct rv_tunnel_spec *spec,
	       struct rv_interface *interface, struct rv_link **link)
{
	struct tunnel_link *self = rv_alloc(attr->heap, sizeof(*self), "a tunnel");
	struct rv_link *below = *link;
	int ret;

	if (self == NULL)
		return -ENOMEM;
	self->outside = *interface;
	self->tunnel = (struct rv_tunnel){.vni = spec->vni,
					  .remote = spec->remote,
					  .mac = interface->mac,
					  .vlan = interface->vlan};
	ret = find_route(self);
	if (ret < 0) {
		rv_free(self);
		return ret;
	}
	rv_vxlan_prepare(&self->header, &self->tunnel, &interface->mac);
	self->resolved = interface->resolution == RV_RESOLVE_NOTHING;
	self->offload = below->tunnel_offload;
	if (self->offload != NULL) {
		self->offload->strip(below, &self->tunnel);
		/* No frame gets this header. But an adapter's first takes long enough to fail a QP.
		 */
		self->offload->set_header(below, &self->header);
	}
	rv_tunnel_turn_inside(interface, spec);

	rv_layer_init(&self->layer, below);
	*link = &self->layer.link;
	(*link)->outbox = (struct rv_outbox){
		tunnel_reserve, below->outbox.lend ? tunnel_lend : NULL, tunnel_reclaim};
	(*link)->receive = tunnel_receive;
	(*link)->flush = tunnel_flush;
	(*link)->diagnose = tunnel_diagnose;
	(*link)->close = tunnel_close;
	/* All that is sent goes to the far end, so nothing comes back as from a shared link. */
	(*link)->shared = below->shared && self->resolved;
	return 0;
}
