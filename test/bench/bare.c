/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bare link: a device's own port echoing frames, with the payload copied in and out, and
 * no protocol. It prints the half round trip as JSON.
 *
 * Usage: bare SPEC PAYLOAD ITERATIONS [mbuf]
 *
 * With "mbuf" it drives the DPDK port itself, and sends each mbuf straight back.
 */

#include <stdlib.h>

#include <rte_launch.h>

#include "engine/device.h"
#include "link/ethdev.h"
#include "measure/histogram.h"

/* Ethernet, IPv4, UDP and BTH. */
#define HEADERS 54
#define MAX_TURNS 1000000000

struct end {
	struct rv_link *link;
	uint32_t peer_qpn;
	struct rte_mbuf *mbuf; /* the one in hand */
	uint8_t payload[RV_MAX_MTU];
	struct histogram histogram;
} __rte_cache_aligned;

static struct end ends[2];
static uint32_t payload_len, frame_len, iterations;
static bool by_mbuf;

static inline struct rv_ethdev *
ethdev_of(const struct end *end)
{
	return container_of(end->link, struct rv_ethdev, link);
}

static inline void
fill(struct end *end, uint8_t *frame)
{
	memset(frame, 1, HEADERS);
	memcpy(frame + HEADERS, end->payload, payload_len);
	rv_store32(frame + HEADERS + payload_len, 0);
}

static inline bool
try_send(struct end *end)
{
	uint8_t *frame;

	if (by_mbuf) {
		end->mbuf = end->mbuf ?: rte_pktmbuf_alloc(ethdev_of(end)->pool);
		if (end->mbuf->data_len != frame_len)
			end->mbuf->pkt_len = end->mbuf->data_len = frame_len;
		fill(end, rte_pktmbuf_mtod(end->mbuf, uint8_t *));
		return rte_eth_tx_burst(ethdev_of(end)->port, 0, &end->mbuf, 1) == 1;
	}
	frame = end->link->outbox.reserve(&end->link->outbox, end->peer_qpn, frame_len);
	if (frame == NULL)
		return false;
	fill(end, frame);
	end->link->flush(end->link);
	return true;
}

static inline bool
try_receive(struct end *end)
{
	struct rv_frame frames[RV_BURST];

	if (by_mbuf) {
		if (rte_eth_rx_burst(ethdev_of(end)->port, 0, &end->mbuf, 1) == 0)
			return false;
		frames[0].data = rte_pktmbuf_mtod(end->mbuf, uint8_t *);
	} else if (end->link->receive(end->link, frames) == 0) {
		return false;
	}
	memcpy(end->payload, frames[0].data + HEADERS, payload_len);
	return true;
}

static __rte_always_inline void
until(bool (*attempt)(struct end *), struct end *end)
{
	for (unsigned int turns = 0; !attempt(end); turns++)
		if (turns == MAX_TURNS)
			rte_exit(1, "the other end does not answer\n");
}

/* It reads the clock as rove pingpong does: once an exchange, while the frame travels. */
static int
run(void *argument)
{
	struct end *end = argument;
	uint64_t last = 0;

	for (uint32_t i = 0; i < iterations; i++) {
		uint64_t now;

		if (end == &ends[1])
			until(try_receive, end);
		until(try_send, end);
		now = rte_rdtsc();
		if (i > iterations / 10)
			histogram_add(&end->histogram, now - last);
		last = now;
		if (end == &ends[0])
			until(try_receive, end);
	}
	return 0;
}

int
main(int argc, char **argv)
{
	struct rove_device_attr attr = {sizeof(attr), .lcores = 2};
	struct rove_device *devices[2];
	json_t *result = json_object();

	if (argc < 4 || strtoul(argv[2], NULL, 10) > RV_MAX_MTU)
		rte_exit(2, "usage: bare SPEC PAYLOAD ITERATIONS [mbuf]\n");
	attr.spec = argv[1];
	payload_len = strtoul(argv[2], NULL, 10);
	frame_len = HEADERS + payload_len + RV_ICRC_LEN;
	iterations = strtoul(argv[3], NULL, 10);
	by_mbuf = argc > 4;

	for (int i = 0; i < 2; i++) {
		if (rove_device_open(&attr, &devices[i]) < 0)
			rte_exit(1, "%s\n", rove_last_error());
		ends[i].link = devices[i]->worker.link;
		ends[!i].peer_qpn = ends[i].link->slot << RV_SLOT_SHIFT;
		histogram_init(&ends[i].histogram, 1e9 / rte_get_tsc_hz() / 2);
	}
	rte_eal_remote_launch(run, &ends[1], 1);
	run(&ends[0]);
	rte_eal_wait_lcore(1);

	histogram_to_json(&ends[0].histogram, result);
	json_dumpf(result, stdout, 0);
	json_decref(result);
	return rove_device_close(devices[0]) < 0 || rove_device_close(devices[1]) < 0;
}
