/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An L2 forwarder with Rove as its guest. The lines that name Rove are all that its loop has
 * gained.
 *
 *     forwarder EAL_OPTION... -- guest,ip=192.0.2.1/24 192.0.2.2 53
 */

#include <rte_ethdev.h>

#include "mirror.h"

#define BURST 32

static void
forward(uint16_t port, struct rte_mbuf **burst, uint16_t count)
{
	uint16_t sent;

	mirror_burst(burst, count);
	sent = rte_eth_tx_burst(port, 0, burst, count);
	rte_pktmbuf_free_bulk(burst + sent, count - sent);
}

int
main(int argc, char **argv)
{
	struct rove_device *device = mirror_start(argc, argv);
	struct rte_mbuf *burst[BURST], **frames;

	while (!stopping) {
		int count = rte_eth_rx_burst(0, 0, burst, BURST);

		count = rove_guest_input(device, burst, count);
		forward(1, burst, count);
		forward(0, burst, rte_eth_rx_burst(1, 0, burst, BURST));

		rove_poll(device);
		count = rove_guest_output(device, &frames);
		rove_guest_sent(device, rte_eth_tx_burst(0, 0, frames, count));
	}
	mirror_report();
	return 0;
}
