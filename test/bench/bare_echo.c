/* SPDX-License-Identifier: BSD-3-Clause */
/* The bare link's half round trip. */

#include "bare.h"

/* With by_mbuf, the mbuf that was received is sent back. */
static inline bool
try_send(struct end *end, struct rte_mbuf **mbuf)
{
	uint8_t *frame;

	if (settings.by_mbuf) {
		*mbuf = *mbuf ?: rte_pktmbuf_alloc(ethdev_of(end)->pool);
		if (*mbuf == NULL)
			return false;
		if ((*mbuf)->data_len != settings.frame_len)
			(*mbuf)->pkt_len = (*mbuf)->data_len = settings.frame_len;
		fill_frame(rte_pktmbuf_mtod(*mbuf, uint8_t *), end->message);
		return rte_eth_tx_burst(ethdev_of(end)->port, 0, mbuf, 1) == 1;
	}
	frame = end->link->tx_ops.reserve(&end->link->tx_ops, end->peer_qpn, settings.frame_len);
	if (frame == NULL)
		return false;
	fill_frame(frame, end->message);
	end->link->flush(end->link);
	return true;
}

static inline bool
try_receive(struct end *end, struct rte_mbuf **mbuf)
{
	struct rv_frame frames[RV_BURST];

	if (settings.by_mbuf) {
		if (rte_eth_rx_burst(ethdev_of(end)->port, 0, mbuf, 1) == 0)
			return false;
		frames[0].data = rte_pktmbuf_mtod(*mbuf, uint8_t *);
	} else if (end->link->receive(end->link, frames) == 0) {
		return false;
	}
	memcpy(end->message, frames[0].data + HEADERS, settings.payload_len);
	return true;
}

/* It reads the clock as Rove's commands do: once an exchange, while the frame travels. */
int
bare_echo(void *argument)
{
	struct end *end = argument;
	struct rte_mbuf *mbuf = NULL;
	struct histogram histogram;
	uint64_t last = 0;

	histogram_init(&histogram, 1e9 / rte_get_tsc_hz() / 2);
	for (uint64_t i = 0; i < settings.count; i++) {
		unsigned int idle_polls = 0;
		uint64_t now;

		while (end->result == NULL && !try_receive(end, &mbuf))
			count_idle_poll(&idle_polls);
		while (!try_send(end, &mbuf))
			count_idle_poll(&idle_polls);
		now = rte_rdtsc();
		if (i > settings.count / 10)
			histogram_add(&histogram, now - last);
		last = now;
		while (end->result != NULL && !try_receive(end, &mbuf))
			count_idle_poll(&idle_polls);
	}
	if (end->result != NULL)
		histogram_to_json(&histogram, end->result);
	return 0;
}
