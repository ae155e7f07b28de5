/* SPDX-License-Identifier: BSD-3-Clause */
/* What a layer inherits from the link below it. */

#include "link/layer/layer.h"

static struct rv_link *
under(struct rv_link *link)
{
	return container_of(link, struct rv_layer, link)->below;
}

static unsigned int
pass_receive(struct rv_link *link, struct rv_frame *frames)
{
	unsigned int count = under(link)->receive(under(link), frames);

	link->icrcs_checked = under(link)->icrcs_checked;
	return count;
}

static const char *
pass_diagnose(struct rv_link *link, uint32_t qpn)
{
	return under(link)->diagnose(under(link), qpn);
}

void
rv_layer_init(struct rv_layer *layer, struct rv_link *below)
{
	layer->below = below;
	layer->link = (struct rv_link){
		.receive = pass_receive,
		.diagnose = below->diagnose ? pass_diagnose : NULL,
		.lowest = rv_link_lowest(below),
		.dma = below->dma,
		/* With a layer, the program gets copies of its payloads. */
		.rx_burst = below->rx_burst && below->rx_burst->own_pool ? below->rx_burst : NULL,
		.clock = below->clock,
		.counters = below->counters,
		.slot = below->slot,
		.claims = below->claims,
		.shared = below->shared,
		.long_bursts = below->long_bursts,
	};
}
