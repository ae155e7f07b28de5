/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * measure EAL_ARGUMENT... -- SECONDS: sends frames from port 0 to port 1, on any driver, with one
 * queue and one lcore for each. Runs each trial for that long, and prints the results as JSON.
 */

#include <stdatomic.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include "support/frame.h"

#define DESCRIPTORS 1024
#define MBUFS 16383
#define BURST 32
#define MAX_SAMPLES 100000
#define LINK_WAIT_S 30
#define HEADERS_LEN 42

enum {
	SENDER,
	RECEIVER
};

struct trial {
	uint16_t len, burst;
	bool check; /* Fill in every byte, and compare it. */
	atomic_bool sending;
	uint64_t sent, received, damaged;
};

static struct rte_mempool *pool;
static const struct frame *headers;
static uint64_t trial_cycles;

/* A frame's number follows its headers, and decides the rest. */
static uint8_t
byte_of(uint64_t number, size_t at)
{
	return (number * 0x9e3779b97f4a7c15ULL >> at % 8 * 8) + at;
}

static void
fill(struct rte_mbuf *m, const struct trial *trial, uint64_t number)
{
	uint8_t *bytes = rte_pktmbuf_mtod(m, uint8_t *);

	m->pkt_len = m->data_len = trial->len;
	memcpy(bytes, headers->bytes, HEADERS_LEN);
	memcpy(bytes + HEADERS_LEN, &number, sizeof(number));
	for (size_t at = HEADERS_LEN + sizeof(number); trial->check && at < trial->len; at++)
		bytes[at] = byte_of(number, at);
}

/* Frames may be lost, but none may be damaged, repeated or overtaken. */
static bool
is_sound(const struct rte_mbuf *m, const struct trial *trial, uint64_t *next)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(m, const uint8_t *);
	uint64_t number;

	memcpy(&number, bytes + HEADERS_LEN, sizeof(number));
	if (m->pkt_len != trial->len || number < *next ||
	    memcmp(bytes, headers->bytes, HEADERS_LEN) != 0)
		return false;
	for (size_t at = HEADERS_LEN + sizeof(number); at < trial->len; at++)
		if (bytes[at] != byte_of(number, at))
			return false;
	*next = number + 1;
	return true;
}

static void
send_burst(struct trial *trial)
{
	struct rte_mbuf *mbufs[BURST];
	uint16_t sent;

	if (rte_pktmbuf_alloc_bulk(pool, mbufs, trial->burst) != 0)
		return;
	for (uint16_t i = 0; i < trial->burst; i++)
		fill(mbufs[i], trial, trial->sent + i);
	sent = rte_eth_tx_burst(SENDER, 0, mbufs, trial->burst);
	rte_pktmbuf_free_bulk(mbufs + sent, trial->burst - sent);
	trial->sent += sent;
}

static int
send_until_the_end(void *argument)
{
	struct trial *shared = argument;
	/* A copy, so that the two lcores write to no common cache line. */
	struct trial own = {.len = shared->len, .burst = shared->burst, .check = shared->check};
	uint64_t end = rte_rdtsc() + trial_cycles;

	do
		send_burst(&own);
	while (rte_rdtsc() < end);
	shared->sent = own.sent;
	shared->sending = false;
	return 0;
}

static void
flood(struct trial *trial)
{
	unsigned int quiet_ms = 0;
	uint64_t next = 0;

	headers = FRAME(.len = trial->len);
	trial->sending = true;
	rte_eal_remote_launch(send_until_the_end, trial, rte_get_next_lcore(-1, true, false));
	/* It ends with the last frame, or if some were lost, after a second without any. */
	while (trial->sending || (trial->received < trial->sent && quiet_ms < MS_PER_S)) {
		struct rte_mbuf *mbufs[BURST];
		uint16_t count = rte_eth_rx_burst(RECEIVER, 0, mbufs, BURST);

		for (uint16_t i = 0; trial->check && i < count; i++)
			trial->damaged += !is_sound(mbufs[i], trial, &next);
		rte_pktmbuf_free_bulk(mbufs, count);
		trial->received += count;
		quiet_ms = count != 0 || trial->sending ? 0 : quiet_ms + 1;
		if (quiet_ms != 0)
			rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
	rte_eal_mp_wait_lcore();
}

static double
microseconds(uint64_t cycles)
{
	return 1e6 * cycles / rte_get_tsc_hz();
}

static void
measure_rate(uint16_t len)
{
	struct trial trial = {.len = len, .burst = BURST};
	double time = microseconds(trial_cycles);

	flood(&trial);
	printf("\"sent_mpps_%u\": %.3f, \"received_mpps_%u\": %.3f, ", len, trial.sent / time, len,
	       trial.received / time);
}

static void
check_bytes(const char *name, uint16_t len, uint16_t burst)
{
	struct trial trial = {.len = len, .burst = burst, .check = true};

	flood(&trial);
	printf("\"%s\": {\"received\": %" PRIu64 ", \"damaged\": %" PRIu64 "}, ", name,
	       trial.received, trial.damaged);
}

static int
compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* From before the transmit call to after the receive call, of one frame at a time. */
static void
measure_latency(void)
{
	static uint64_t samples[MAX_SAMPLES];
	struct trial trial = {.len = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN, .burst = 1};
	uint64_t end = rte_rdtsc() + trial_cycles;
	size_t count = 0;

	headers = FRAME(.len = trial.len);
	do {
		uint64_t start = rte_rdtsc();
		struct rte_mbuf *mbufs[BURST];
		uint16_t got;

		send_burst(&trial);
		while ((got = rte_eth_rx_burst(RECEIVER, 0, mbufs, BURST)) == 0)
			if (rte_rdtsc() - start > LINK_WAIT_S * rte_get_tsc_hz())
				rte_exit(EXIT_FAILURE, "a lone frame was lost\n");
		samples[count++] = rte_rdtsc() - start;
		rte_pktmbuf_free_bulk(mbufs, got);
	} while (count < MAX_SAMPLES && rte_rdtsc() < end);
	qsort(samples, count, sizeof(samples[0]), compare);
	printf("\"median_us\": %.2f, \"p99_us\": %.2f, ", microseconds(samples[count / 2]),
	       microseconds(samples[count * 99 / 100]));
}

/* Unless it is promiscuous, the mlx5 driver of DPDK 24.11.8 misses frames to its own address. */
static void
start_port(uint16_t port)
{
	struct rte_eth_conf conf = {.txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE};

	if (rte_eth_dev_configure(port, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) != 0 ||
	    rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) != 0 ||
	    rte_eth_promiscuous_enable(port) != 0 || rte_eth_dev_start(port) != 0)
		rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
}

static void
wait_for_link(uint16_t port)
{
	struct rte_eth_link link;

	for (int ms = 0; rte_eth_link_get_nowait(port, &link) != 0 || !link.link_status; ms++) {
		if (ms == LINK_WAIT_S * MS_PER_S)
			rte_exit(EXIT_FAILURE, "port %u has no link\n", port);
		rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	double seconds = used >= 0 && argc == used + 2 ? strtod(argv[used + 1], NULL) : 0;
	struct rte_eth_dev_info info;

	if (seconds <= 0 || rte_lcore_count() != 2 || rte_eth_dev_count_avail() != 2)
		rte_exit(EXIT_FAILURE, "usage: measure EAL_ARGUMENT... -- SECONDS, with two lcores "
				       "and two ports\n");
	trial_cycles = seconds * rte_get_tsc_hz();
	pool = rte_pktmbuf_pool_create("measure", MBUFS, RTE_MEMPOOL_CACHE_MAX_SIZE, 0,
				       RTE_MBUF_DEFAULT_BUF_SIZE, rte_socket_id());
	if (pool == NULL || rte_eth_dev_info_get(SENDER, &info) != 0)
		rte_exit(EXIT_FAILURE, "no memory for mbufs\n");
	for (int port = SENDER; port <= RECEIVER; port++)
		start_port(port);
	for (int port = SENDER; port <= RECEIVER; port++)
		wait_for_link(port);
	rte_eth_macaddr_get(RECEIVER, &frame_default_to);

	printf("{");
	measure_latency();
	measure_rate(60);
	measure_rate(1514);
	check_bytes("bursts", 200, BURST);
	check_bytes("lone_frames", 200, 1);
	printf("\"driver\": \"%s\"}\n", info.driver_name);

	for (int port = SENDER; port <= RECEIVER; port++) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	return rte_eal_cleanup();
}
