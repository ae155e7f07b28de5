/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive interrupts, on two ports that one thread runs. The driver must be preloaded. */

#include <rte_interrupts.h>

#include "ports.h"

#define RECEIVER LISTENER
#define SENDER CLIENT
#define QUEUE 1

/* Every frame goes to QUEUE. */
int
suite_setup(void **state __rte_unused)
{
	ports_create("");
	configure(RECEIVER, 2, true, QUEUE);
	configure(SENDER, 2, false, QUEUE);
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

#define TEST(name) TEST_WITH(name, start, ports_stop)

/*
 * The frame arrives at the worker of the receive queue with that number. The alarm may hold the
 * sender's worker for a moment, and then sends the frame itself.
 */
static void
send_frame(uint16_t queue)
{
	struct rte_mbuf *frame = make_frame(0);

	assert_int_equal(rte_eth_tx_burst(SENDER, queue, &frame, 1), 1);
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
		send_frame(QUEUE);
		at_once += is_raised(0);
		WAIT_UNTIL(receive(QUEUE));
		assert_int_equal(rte_eth_dev_rx_intr_disable(RECEIVER, QUEUE), 0);
	}
	assert_true(at_once > 25);
}

TEST(a_frame_that_another_queue_has_polled_wakes_its_own)
{
	int fd = rte_eth_dev_rx_intr_ctl_q_get_fd(RECEIVER, QUEUE);

	fall_asleep();
	rte_eth_stats_reset(SENDER);
	send_frame(0);
	WAIT_UNTIL(!receive(0) && is_delivered(1));
	assert_true(is_readable(fd, 0));

	/* The frame has not been taken, so enabling raises the interrupt again. */
	assert_int_equal(rte_eth_dev_rx_intr_enable(RECEIVER, QUEUE), 0);
	assert_true(is_readable(fd, 0));
	assert_true(receive(QUEUE));
	assert_int_equal(rte_eth_dev_rx_intr_enable(SENDER, 0), -EINVAL);
}
