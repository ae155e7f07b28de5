/* SPDX-License-Identifier: BSD-3-Clause */
/* The bare link's one-way rate: sends the pieces of one message repeatedly, in bursts. */

#include <stdatomic.h>

#include <isa-l/crc.h>

#include "bare.h"

/* As many frames as Rove may have under way, so that they stay as warm in the caches. */
#define WINDOW 128

static _Alignas(128) _Atomic uint64_t taken;

static inline uint8_t *
piece(struct end *end, uint64_t number)
{
	return end->message +
	       (settings.payload_len > 64 ? number * settings.payload_len % MESSAGE : 0);
}

static inline uint32_t
crc_of(const uint8_t *frame)
{
	return crc32_gzip_refl(0, frame + RTE_ETHER_HDR_LEN,
			       HEADERS - RTE_ETHER_HDR_LEN + settings.payload_len);
}

static inline void
put(struct end *end, uint64_t number, uint8_t *frame)
{
	fill_frame(frame, piece(end, number));
	if (settings.crc)
		rv_store32(frame + HEADERS + settings.payload_len, crc_of(frame));
}

static inline void
get(struct end *end, uint64_t number, const uint8_t *frame)
{
	if (settings.crc && crc_of(frame) != rv_load32(frame + HEADERS + settings.payload_len))
		rte_exit(1, "a frame came damaged\n");
	memcpy(piece(end, number), frame + HEADERS, settings.payload_len);
}

/* The window is smaller than the link's room, so a burst always fits. */
static inline unsigned int
send_burst(struct end *end, uint64_t number)
{
	struct rte_mbuf *mbufs[RV_BURST];
	unsigned int count = 0;
	uint8_t *frame;

	if (number + RV_BURST - atomic_load_explicit(&taken, memory_order_relaxed) > WINDOW)
		return 0;
	if (!settings.by_mbuf) {
		while (count < RV_BURST &&
		       (frame = end->link->tx_ops.reserve(&end->link->tx_ops, end->peer_qpn,
							  settings.frame_len)) != NULL)
			put(end, number + count++, frame);
		end->link->flush(end->link);
		return count;
	}
	if (rte_pktmbuf_alloc_bulk(ethdev_of(end)->pool, mbufs, RV_BURST) != 0)
		return 0;
	for (; count < RV_BURST; count++) {
		mbufs[count]->pkt_len = mbufs[count]->data_len = settings.frame_len;
		put(end, number + count, rte_pktmbuf_mtod(mbufs[count], uint8_t *));
	}
	return rte_eth_tx_burst(ethdev_of(end)->port, 0, mbufs, RV_BURST);
}

static inline unsigned int
receive_burst(struct end *end, uint64_t number)
{
	struct rv_frame frames[RV_BURST];
	struct rte_mbuf *mbufs[RV_BURST];
	unsigned int count;

	if (settings.by_mbuf) {
		count = rte_eth_rx_burst(ethdev_of(end)->port, 0, mbufs, RV_BURST);
		for (unsigned int i = 0; i < count; i++)
			get(end, number + i, rte_pktmbuf_mtod(mbufs[i], uint8_t *));
		rte_pktmbuf_free_bulk(mbufs, count);
	} else {
		count = end->link->receive(end->link, frames);
		for (unsigned int i = 0; i < count; i++)
			get(end, number + i, frames[i].data);
	}
	if (count > 0)
		atomic_store_explicit(&taken, number + count, memory_order_relaxed);
	return count;
}

int
bare_stream(void *argument)
{
	struct end *end = argument;
	uint64_t started = rte_rdtsc(), done = 0;
	unsigned int idle_polls = 0;
	double rate;

	while (done < settings.count) {
		unsigned int count =
			end->result != NULL ? receive_burst(end, done) : send_burst(end, done);

		done += count;
		if (count == 0)
			count_idle_poll(&idle_polls);
	}
	rate = (double)done * rte_get_tsc_hz() / (rte_rdtsc() - started);
	if (end->result != NULL)
		json_object_update_new(end->result,
				       json_pack("{sfsf}", "msg_per_s", rate, "gbit_per_s",
						 rate * settings.payload_len * 8 / 1e9));
	return 0;
}
