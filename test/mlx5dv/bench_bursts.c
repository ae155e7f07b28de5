/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bench_bursts EAL_ARGUMENT... -- BURST FAST_FREE: sends 64-byte frames from port 0 to port 1, on
 * any driver. The adapters stand still during the counted_*() calls, which Callgrind can then
 * count.
 */

#include <stdlib.h>

#include <rte_ethdev.h>

#include "hca_model.h"
#include "support/frame.h"

#define DESCRIPTORS 1024
#define WARM_UP_PACKETS (4 * DESCRIPTORS)
#define COUNTED_PACKETS (16 * DESCRIPTORS)
#define RX_BURST 32

uint16_t counted_transmit(struct rte_mbuf **mbufs, uint16_t count);
uint16_t counted_receive(struct rte_mbuf **mbufs);

__rte_noinline uint16_t
counted_transmit(struct rte_mbuf **mbufs, uint16_t count)
{
	return rte_eth_tx_burst(0, 0, mbufs, count);
}

__rte_noinline uint16_t
counted_receive(struct rte_mbuf **mbufs)
{
	return rte_eth_rx_burst(1, 0, mbufs, RX_BURST);
}

static void
start_port(uint16_t port, struct rte_mempool *pool, bool fast_free)
{
	struct rte_eth_conf conf = {
		.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM,
		.txmode.offloads = fast_free ? RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE : 0,
	};

	if (rte_eth_dev_configure(port, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, 0, NULL, pool) != 0 ||
	    rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, 0, NULL) != 0 ||
	    rte_eth_promiscuous_enable(port) != 0 || rte_eth_dev_start(port) != 0)
		rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
}

static void
pass_burst(struct rte_mempool *pool, const struct frame *frame, uint16_t burst, bool counted)
{
	struct rte_mbuf *mbufs[RX_BURST];
	uint16_t sent, got;

	if (rte_pktmbuf_alloc_bulk(pool, mbufs, burst) != 0)
		rte_exit(EXIT_FAILURE, "no mbufs\n");
	for (uint16_t i = 0; i < burst; i++) {
		memcpy(rte_pktmbuf_mtod(mbufs[i], void *), frame->bytes, frame->len);
		mbufs[i]->pkt_len = mbufs[i]->data_len = frame->len;
	}
	sent = counted ? counted_transmit(mbufs, burst) : rte_eth_tx_burst(0, 0, mbufs, burst);
	hca_model_settle();
	got = counted ? counted_receive(mbufs) : rte_eth_rx_burst(1, 0, mbufs, RX_BURST);
	if (sent != burst || got != burst)
		rte_exit(EXIT_FAILURE, "of %u frames, %u were sent and %u came\n", burst, sent,
			 got);
	for (uint16_t i = 0; i < burst; i++)
		if (mbufs[i]->pkt_len != frame->len ||
		    memcmp(rte_pktmbuf_mtod(mbufs[i], void *), frame->bytes, frame->len) != 0)
			rte_exit(EXIT_FAILURE, "a frame came back changed\n");
	rte_pktmbuf_free_bulk(mbufs, burst);
}

static void
report(void)
{
	struct rte_eth_burst_mode rx = {0}, tx = {0};

	rte_eth_rx_burst_mode_get(1, 0, &rx);
	rte_eth_tx_burst_mode_get(0, 0, &tx);
	printf("{\"packets\": %u, \"receive\": \"%s\", \"transmit\": \"%s\", "
	       "\"compressed\": %" PRIu64 ", \"multi_packet\": %" PRIu64 "}\n",
	       COUNTED_PACKETS, rx.info, tx.info, hca_model_get(1, "rx_compressed"),
	       hca_model_get(0, "tx_empw_wqes"));
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	unsigned long burst = used >= 0 && argc == used + 3 ? strtoul(argv[used + 1], NULL, 10) : 0;
	struct rte_mempool *pool;
	struct frame *frame;

	if (burst == 0 || burst > RX_BURST)
		rte_exit(EXIT_FAILURE, "usage: bench_bursts EAL_ARGUMENT... -- BURST FAST_FREE\n");
	pool = rte_pktmbuf_pool_create("bench", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	for (uint16_t port = 0; port < 2; port++)
		start_port(port, pool, strcmp(argv[used + 2], "1") == 0);
	rte_eth_macaddr_get(1, &frame_default_to);
	frame = FRAME(.len = 64);
	hca_model_set(HCA_MODEL_BOTH, "hold", 1);
	for (unsigned int done = 0; done < WARM_UP_PACKETS + COUNTED_PACKETS; done += burst)
		pass_burst(pool, frame, burst, done >= WARM_UP_PACKETS);
	hca_model_set(HCA_MODEL_BOTH, "hold", 0);
	report();
	for (uint16_t port = 0; port < 2; port++) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	return rte_eal_cleanup();
}
