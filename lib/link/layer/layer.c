/* SPDX-License-Identifier: BSD-3-Clause */
/* The default ops of a layer, which pass each call to the link below. */

#include "link/layer/layer.h"

static struct rv_link *
under(struct rv_link *link)
{
	return container_of(link, struct rv_layer, link)->below;
}

static unsigned int
pass_receive(struct rv_link *link, struct rv_frame *frames)
{
	return under(link)->receive(under(link), frames);
}

static int
pass_wake_fd(struct rv_link *link)
{
	return under(link)->wake_fd(under(link));
}

static bool
pass_arm(struct rv_link *link)
{
	return under(link)->arm(under(link));
}

static void
pass_count(struct rv_link *link)
{
	under(link)->count(under(link));
}

static struct rv_port_status
pass_status(struct rv_link *link)
{
	return under(link)->status(under(link));
}

static struct rv_port_identity
pass_make(struct rv_link *link)
{
	return under(link)->make(under(link));
}

static void
pass_set_mac(struct rv_link *link, const struct rte_ether_addr *mac)
{
	under(link)->set_mac(under(link), mac);
}

static const char *
pass_diagnose(struct rv_link *link, uint32_t qpn)
{
	return under(link)->diagnose(under(link), qpn);
}

static enum rv_ping
pass_ping(struct rv_link *link, uint32_t slot)
{
	return under(link)->ping(under(link), slot);
}

void
rv_layer_init(struct rv_layer *layer, struct rv_link *below)
{
	layer->below = below;
	layer->link = (struct rv_link){
		.receive = pass_receive,
		.wake_fd = below->wake_fd ? pass_wake_fd : NULL,
		.arm = below->arm ? pass_arm : NULL,
		.count = below->count ? pass_count : NULL,
		.status = below->status ? pass_status : NULL,
		.make = below->make ? pass_make : NULL,
		.set_mac = below->set_mac ? pass_set_mac : NULL,
		.diagnose = below->diagnose ? pass_diagnose : NULL,
		.ping = below->ping ? pass_ping : NULL,
		.dma = below->dma,
		/* With a layer, the program gets copies of its payloads. */
		.rx_burst = below->rx_burst && below->rx_burst->own_pool ? below->rx_burst : NULL,
		.clock = below->clock,
		.counters = below->counters,
		.slot = below->slot,
		.claims = below->claims,
		.shared = below->shared,
	};
}
