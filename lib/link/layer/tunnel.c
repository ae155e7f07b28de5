/* SPDX-License-Identifier: BSD-3-Clause */
/* The VXLAN layer: adds and strips the outer headers, or has the adapter do so. */

#include "link/layer/tunnel.h"

#include <errno.h>

#include "link/layer/layer.h"

/* More than any link can queue, so a poll that returns no frames has drained the link. */
#define MOST_SKIPPED_FRAMES 4096

struct tunnel_link {
	struct rv_layer layer;
	const struct rv_tunnel_offload *offload; /* or NULL */
	bool resolved, adapter_adds;
	/* With several workers, each frame is checked once it is complete, by loop_back(). */
	bool several_workers;
	uint8_t *last;
	uint32_t last_qpn, last_len;
	struct rv_vxlan_header header;
	struct rv_tunnel tunnel;
	rv_outside_input *input;
	void *context;
	uint8_t dropped[RV_MAX_FRAME]; /* where frames are built while the path is unresolved */
};

static struct tunnel_link *
tunnel_of(struct rv_link *link)
{
	return container_of(link, struct tunnel_link, layer.link);
}

/*
 * The far end would not return a frame for another of our workers. So its outer addresses are
 * reversed, and the link below loops it back. A multicast datagram goes both ways.
 */
static void
loop_back(struct tunnel_link *self)
{
	struct rv_tx_ops *below = &self->layer.below->tx_ops;
	uint8_t *frame = self->last, *copy;

	if (likely(frame == NULL))
		return;
	self->last = NULL;
	if (rte_is_same_ether_addr((void *)(frame + self->header.len), &self->tunnel.mac))
		rv_vxlan_reverse(frame, &self->header);
	else if (self->last_qpn == RV_QPN_MASK &&
		 (copy = below->reserve(below, self->last_qpn, self->last_len)) != NULL)
		rv_vxlan_reverse(memcpy(copy, frame, self->last_len), &self->header);
}

void
rv_tunnel_send_outside(struct rv_link *link, const uint8_t *frame, uint32_t len)
{
	struct rv_link *below = tunnel_of(link)->layer.below;
	uint8_t *to;

	loop_back(tunnel_of(link));
	to = below->tx_ops.reserve(&below->tx_ops, 0, len);
	if (to == NULL)
		return;
	memcpy(to, frame, len);
	below->counters[RV_TX_PACKETS]++;
	below->flush(below);
}

static bool
have_same_ends(const struct rv_tunnel *a, const struct rv_tunnel *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->local, &b->local) && rte_is_same_ether_addr(&a->mac, &b->mac);
}

void
rv_tunnel_set_path(struct rv_link *link, const struct rv_tunnel *tunnel, const struct rv_path *path)
{
	struct tunnel_link *self = tunnel_of(link);
	struct rv_vxlan_header header;
	bool first = self->header.len == 0;

	if (self->offload != NULL && !have_same_ends(&self->tunnel, tunnel))
		self->offload->strip(self->layer.below, tunnel);
	self->tunnel = *tunnel;
	self->resolved = path->resolved;
	/* Set the first header early: an adapter takes long enough over it to time a QP out. */
	if (!path->resolved && !first)
		return;
	rv_vxlan_prepare(&header, tunnel->vni, path);
	if (memcmp(header.bytes, self->header.bytes, header.len) == 0)
		return;
	self->header = header;
	self->adapter_adds = self->offload != NULL &&
			     self->offload->set_header(self->layer.below, &self->header);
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
		return self->input(self->context, frame);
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
tunnel_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct tunnel_link *self = container_of(tx_ops, struct tunnel_link, layer.link.tx_ops);
	struct rv_tx_ops *below = &self->layer.below->tx_ops;
	uint8_t *frame;

	/* Only the reply to a huge ping can be so long. */
	if (unlikely(len + self->header.len > RV_MAX_FRAME))
		return NULL;
	if (unlikely(!self->resolved)) {
		self->layer.link.counters[RV_DROP_UNRESOLVED]++;
		return self->dropped;
	}
	loop_back(self);
	frame = below->reserve(below, qpn, headroom(self) + len);
	/* A frame without a header loops back by itself, as does all that is sent to ourselves. */
	if (self->several_workers && !self->adapter_adds &&
	    !IN6_ARE_ADDR_EQUAL(&self->tunnel.local, &self->tunnel.remote)) {
		self->last = frame;
		self->last_qpn = qpn;
		self->last_len = self->header.len + len;
	}
	return wrap(self, frame, len);
}

static uint8_t *
tunnel_attach_extbuf(struct rv_tx_ops *tx_ops, uint32_t len, struct rv_extbuf *extbuf)
{
	struct tunnel_link *self = container_of(tx_ops, struct tunnel_link, layer.link.tx_ops);
	struct rv_tx_ops *below = &self->layer.below->tx_ops;

	if (likely(self->resolved))
		return wrap(self, below->attach_extbuf(below, headroom(self) + len, extbuf),
			    len + RTE_ALIGN_CEIL(extbuf->len, 4) + RV_ICRC_LEN);
	return NULL;
}

static void
tunnel_reclaim(struct rv_tx_ops *tx_ops, uint64_t tx_seq)
{
	struct tunnel_link *self = container_of(tx_ops, struct tunnel_link, layer.link.tx_ops);
	struct rv_tx_ops *below = &self->layer.below->tx_ops;

	loop_back(self); /* reclaim() also flushes */
	below->reclaim(below, tx_seq);
}

static bool
tunnel_flush(struct rv_link *link)
{
	struct rv_link *below = tunnel_of(link)->layer.below;

	loop_back(tunnel_of(link));
	return below->flush(below);
}

static const char *
tunnel_diagnose(struct rv_link *link, uint32_t qpn)
{
	struct tunnel_link *self = tunnel_of(link);
	struct rv_link *below = self->layer.below;
	const char *known = below->diagnose != NULL ? below->diagnose(below, qpn) : NULL;

	if (known != NULL || !self->resolved)
		return known;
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

int
rv_tunnel_wrap(const struct rv_link_attr *attr, rv_outside_input *input, void *context,
	       struct rv_link **link)
{
	struct tunnel_link *self = rv_alloc(attr->heap, sizeof(*self), "a tunnel");
	struct rv_link *below = *link;

	if (self == NULL)
		return -ENOMEM;
	self->several_workers = attr->workers > 1;
	self->input = input;
	self->context = context;
	self->offload = below->tunnel_offload;
	rv_layer_init(&self->layer, below);
	*link = &self->layer.link;
	(*link)->tx_ops = (struct rv_tx_ops){tunnel_reserve, below->tx_ops.attaches,
					     tunnel_attach_extbuf, tunnel_reclaim};
	(*link)->receive = tunnel_receive;
	(*link)->flush = tunnel_flush;
	(*link)->diagnose = tunnel_diagnose;
	(*link)->close = tunnel_close;
	return 0;
}
