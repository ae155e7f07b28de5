/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the TCP flow's segments as ACKs make room, and follows CUBIC's window. */

#include "tcp.h"

#include <math.h>

#define FRAME_BYTES 1514
#define FIRST_WINDOW 10
#define CUBIC_C 0.4
#define CUBIC_BETA 0.7
/* Segmentation offload sends this many together, or a quarter of a small window. */
#define BURST 16

static void
send_segments(struct tcp_flow *tcp, uint64_t now)
{
	struct fabric *fabric = tcp->to->fabric;
	double room = tcp->window - (tcp->next - tcp->oldest);

	if (now >= tcp->end || room < RTE_MIN(tcp->window / 4, (double)BURST))
		return;
	for (int count = room; count > 0; count--) {
		uint32_t index = tcp->next++ % TCP_MAX_FLIGHT;

		tcp->flight[index].lost = !fabric_enqueue(tcp->to, FRAME_BYTES, now);
		tcp->flight[index].answered =
			tcp->to->downlink_free + fabric->attr.round_trip_us * 1000;
	}
}

static void
take_ack(struct tcp_flow *tcp, uint64_t now)
{
	double plateau = cbrt(tcp->window_at_loss * (1 - CUBIC_BETA) / CUBIC_C);
	double cubic = tcp->window_at_loss + CUBIC_C * pow((now - tcp->cut_at) / 1e9 - plateau, 3);

	tcp->delivered++;
	tcp->reno_window += 3 * (1 - CUBIC_BETA) / (1 + CUBIC_BETA) / tcp->window;
	/* Slow start lasts until the first loss. */
	tcp->window = tcp->window_at_loss == 0 ? tcp->window + 1 : RTE_MAX(cubic, tcp->reno_window);
	tcp->window = RTE_MIN(tcp->window, (double)TCP_MAX_FLIGHT);
}

static void
take_loss(struct tcp_flow *tcp, uint64_t now)
{
	tcp->window_at_loss = RTE_MAX(tcp->window, 3.0);
	tcp->window = tcp->reno_window = CUBIC_BETA * tcp->window_at_loss;
	tcp->cut_at = now;
	tcp->recovered = tcp->next;
}

void
tcp_advance(struct tcp_flow *tcp)
{
	uint64_t now, until = tcp->to->fabric->now;

	if (tcp->window == 0 && tcp->start <= until) {
		tcp->window = FIRST_WINDOW;
		send_segments(tcp, tcp->start);
	}
	while (tcp->oldest != tcp->next &&
	       (now = tcp->flight[tcp->oldest % TCP_MAX_FLIGHT].answered) <= until) {
		uint32_t index = tcp->oldest++;

		if (!tcp->flight[index % TCP_MAX_FLIGHT].lost)
			take_ack(tcp, now);
		else if (index >= tcp->recovered)
			take_loss(tcp, now);
		send_segments(tcp, now);
	}
}
