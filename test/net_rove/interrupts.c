/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive interrupts, on two ports that one thread runs. The driver must be preloaded. */

#include <sched.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_interrupts.h>
#include <rte_ip.h>
#include <rte_string_fns.h>

#include "support/runner.h"
#include "support/system.h"

#define RECEIVER 0
#define SENDER 1
#define QUEUES 2
#define QUEUE 1
#define LONGEST_WAIT_NS 60e9
#define WAIT_UNTIL(condition)                                          \
	for (double until = now_ns() + LONGEST_WAIT_NS; !(condition);) \
	assert_true(now_ns() < until)

static struct rte_mempool *pool;

static bool
is_up(uint16_t port)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status;
}

/* Every IPv4 frame goes to QUEUE. */
static void
configure(uint16_t port)
{
	struct rte_eth_conf conf = {.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				    .rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4,
				    .intr_conf.rxq = port == RECEIVER};
	struct rte_eth_rss_reta_entry64 table[2] = {
		[0 ... 1] = {UINT64_MAX, {[0 ... RTE_ETH_RETA_GROUP_SIZE - 1] = QUEUE}}};

	assert_int_equal(rte_eth_dev_configure(port, QUEUES, 1, &conf), 0);
	for (uint16_t i = 0; i < QUEUES; i++)
		assert_int_equal(rte_eth_rx_queue_setup(port, i, 0, SOCKET_ID_ANY, NULL, pool), 0);
	assert_int_equal(rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL), 0);
	assert_int_equal(rte_eth_dev_rss_reta_update(port, table, 2 * RTE_ETH_RETA_GROUP_SIZE), 0);
	assert_int_equal(rte_eth_promiscuous_enable(port), 0);
}

int
suite_setup(void **state __rte_unused)
{
	static char line[256];
	char *args[16];

	snprintf(line, sizeof(line),
		 "test --no-huge -m128 --no-shconf --no-pci --no-telemetry --lcores=0@%d "
		 "--vdev=net_rove0 --vdev=net_rove1,peer=127.0.0.1",
		 sched_getcpu());
	assert_true(rte_eal_init(rte_strsplit(line, sizeof(line), args, RTE_DIM(args), ' '),
				 args) >= 0);
	pool = rte_pktmbuf_pool_create("all", 1023, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	configure(RECEIVER);
	configure(SENDER);
	return 0;
}

static int
start(void **state __rte_unused)
{
	assert_int_equal(rte_eth_dev_start(RECEIVER) ?: rte_eth_dev_start(SENDER), 0);
	WAIT_UNTIL(is_up(RECEIVER) && is_up(SENDER));
	return rte_eth_dev_rx_intr_ctl_q(RECEIVER, QUEUE, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD,
					 NULL);
}

static int
stop(void **state __rte_unused)
{
	assert_int_equal(rte_eth_dev_stop(SENDER) ?: rte_eth_dev_stop(RECEIVER), 0);
	return rte_mempool_in_use_count(pool);
}

#define TEST(name) TEST_WITH(name, start, stop)

/* The alarm may hold the sender's device for a moment, and then sends the frame itself. */
static void
send_frame(void)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	uint8_t *bytes = memset(rte_pktmbuf_append(frame, 64), 0, 64);

	((struct rte_ether_hdr *)bytes)->ether_type = htons(RTE_ETHER_TYPE_IPV4);
	bytes[RTE_ETHER_HDR_LEN] = RTE_IPV4_VHL_DEF;
	assert_int_equal(rte_eth_tx_burst(SENDER, 0, &frame, 1), 1);
}

static bool
is_raised(int timeout_ms)
{
	return rte_epoll_wait(RTE_EPOLL_PER_THREAD, &(struct rte_epoll_event){0}, 1, timeout_ms) ==
	       1;
}

static bool
receive(uint16_t queue)
{
	struct rte_mbuf *frame = NULL;
	bool received = rte_eth_rx_burst(RECEIVER, queue, &frame, 1) == 1;

	rte_pktmbuf_free(frame);
	return received;
}

/* The device's timers wake the queue too, but it must become quiet in between. */
static void
fall_asleep(void)
{
	WAIT_UNTIL(!receive(QUEUE) && rte_eth_dev_rx_intr_enable(RECEIVER, QUEUE) == 0 &&
		   !is_raised(0));
}

static bool
is_delivered(uint64_t count)
{
	struct rte_eth_stats stats;

	return rte_eth_stats_get(SENDER, &stats) == 0 && stats.opackets == count;
}

/* In most rounds the alarm cannot have polled, so the wake-up is the device's own. */
TEST(a_frame_wakes_a_queue_that_nobody_polls)
{
	unsigned int at_once = 0;

	for (int i = 0; i < 50; i++) {
		fall_asleep();
		send_frame();
		at_once += is_raised(0);
		WAIT_UNTIL(receive(QUEUE));
		assert_int_equal(rte_eth_dev_rx_intr_disable(RECEIVER, QUEUE), 0);
	}
	assert_true(at_once > 25);
}

/* Arming another queue takes the device's own signal away. */
TEST(a_frame_that_another_queue_has_polled_wakes_its_own)
{
	int fd = rte_eth_dev_rx_intr_ctl_q_get_fd(RECEIVER, QUEUE);

	fall_asleep();
	rte_eth_stats_reset(SENDER);
	send_frame();
	WAIT_UNTIL(!receive(0) && is_delivered(1));
	assert_int_equal(rte_eth_dev_rx_intr_enable(RECEIVER, 0), 0);
	assert_true(is_readable(fd, 0));

	/* The frame has not been taken, so enabling raises the interrupt again. */
	assert_int_equal(rte_eth_dev_rx_intr_enable(RECEIVER, QUEUE), 0);
	assert_true(is_readable(fd, 0));
	assert_true(receive(QUEUE));
	assert_int_equal(rte_eth_dev_rx_intr_enable(SENDER, 0), -EINVAL);
}
