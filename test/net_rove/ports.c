/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and configures the two ports of the driver's C tests, and makes their frames. */

#include "ports.h"

#include <sched.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_ip.h>
#include <rte_string_fns.h>

#define NUMBER_AT (FRAME_LEN - sizeof(uint32_t))

struct rte_mempool *pool;

void
ports_create(const char *client_arguments)
{
	static char line[256];
	char *args[16];

	snprintf(line, sizeof(line),
		 "test --no-huge -m128 --no-shconf --no-pci --no-telemetry --lcores=0@%d "
		 "--vdev=net_rove0 --vdev=net_rove1,peer=127.0.0.1%s",
		 sched_getcpu(), client_arguments);
	assert_true(rte_eal_init(rte_strsplit(line, sizeof(line), args, RTE_DIM(args), ' '),
				 args) >= 0);
	pool = rte_pktmbuf_pool_create("all", 8191, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	assert_non_null(pool);
}

void
configure(uint16_t port, uint16_t queues, bool interrupts, uint16_t target)
{
	struct rte_eth_conf conf = {.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				    .rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4,
				    .intr_conf.rxq = interrupts};
	struct rte_eth_rss_reta_entry64 table[2] = {
		[0 ... 1] = {UINT64_MAX, {[0 ... RTE_ETH_RETA_GROUP_SIZE - 1] = target}}};

	assert_int_equal(rte_eth_dev_configure(port, queues, queues, &conf), 0);
	for (uint16_t i = 0; i < queues; i++) {
		assert_int_equal(rte_eth_rx_queue_setup(port, i, 0, SOCKET_ID_ANY, NULL, pool), 0);
		assert_int_equal(rte_eth_tx_queue_setup(port, i, 0, SOCKET_ID_ANY, NULL), 0);
	}
	assert_int_equal(rte_eth_dev_rss_reta_update(port, table, 2 * RTE_ETH_RETA_GROUP_SIZE), 0);
	assert_int_equal(rte_eth_promiscuous_enable(port), 0);
	assert_int_equal(rte_eth_xstats_reset(port), 0);
}

int
ports_stop(void **state __rte_unused)
{
	assert_int_equal(rte_eth_dev_stop(CLIENT) ?: rte_eth_dev_stop(LISTENER), 0);
	return rte_mempool_in_use_count(pool);
}

bool
is_up(uint16_t port)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status;
}

uint64_t
xstat(uint16_t port, const char *name)
{
	uint64_t id, value;

	assert_int_equal(rte_eth_xstats_get_id_by_name(port, name, &id), 0);
	assert_int_equal(rte_eth_xstats_get_by_id(port, &id, &value, 1), 1);
	return value;
}

struct rte_mbuf *
make_frame(uint32_t number)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	uint8_t *bytes;

	assert_non_null(frame);
	bytes = memset(rte_pktmbuf_append(frame, FRAME_LEN), 0, FRAME_LEN);
	((struct rte_ether_hdr *)bytes)->ether_type = htons(RTE_ETHER_TYPE_IPV4);
	bytes[RTE_ETHER_HDR_LEN] = RTE_IPV4_VHL_DEF;
	memcpy(bytes + NUMBER_AT, &number, sizeof(number));
	return frame;
}

uint32_t
number_of(const void *frame)
{
	uint32_t number;

	memcpy(&number, (const uint8_t *)frame + NUMBER_AT, sizeof(number));
	return number;
}
