/* SPDX-License-Identifier: BSD-3-Clause */
/* Queues on threads of their own, and peers with another number of queues. */

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#include <rte_cycles.h>

#include "ports.h"

#define QUEUES 2
#define BURST 32
#define TEST(name) TEST_WITH(name, NULL, ports_stop)
/* A frame's number holds its transmit queue, and its place among that queue's frames. */
#define NUMBER(queue, serial) ((uint32_t)(queue) << 24 | (serial))

static uint32_t sent[QUEUES], received[QUEUES];

int
suite_setup(void **state __rte_unused)
{
	ports_create("");
	return 0;
}

/* All frames go to the listener's last queue. */
static void
start_listener(uint16_t queues)
{
	configure(LISTENER, queues, false, queues - 1);
	assert_int_equal(rte_eth_dev_start(LISTENER), 0);
	WAIT_UNTIL(is_up(LISTENER) && is_up(CLIENT));
}

static void
start(uint16_t listener_queues)
{
	memset(sent, 0, sizeof(sent));
	memset(received, 0, sizeof(received));
	configure(CLIENT, QUEUES, false, 0);
	assert_int_equal(rte_eth_dev_start(CLIENT), 0);
	start_listener(listener_queues);
}

/* With no frame left to send, the burst still polls. Returns true if it has accepted one. */
static bool
send_next(uint16_t queue, uint32_t end)
{
	struct rte_mbuf *frame = sent[queue] < end ? make_frame(NUMBER(queue, sent[queue])) : NULL;
	uint16_t count = rte_eth_tx_burst(CLIENT, queue, &frame, frame != NULL);

	if (count == 0)
		rte_pktmbuf_free(frame);
	sent[queue] += count;
	return count == 1;
}

static void
receive_in_order(uint16_t queue)
{
	struct rte_mbuf *frames[BURST];
	uint16_t count = rte_eth_rx_burst(LISTENER, queue, frames, BURST);

	for (uint16_t i = 0; i < count; i++) {
		uint32_t number = number_of(rte_pktmbuf_mtod(frames[i], void *)),
			 from = number >> 24;

		assert_int_equal(number, NUMBER(from, received[from]++));
	}
	rte_pktmbuf_free_bulk(frames, count);
}

/* Moves the frames of one transmit queue, and polls only the listener's queues from `first` on. */
static void
transfer(uint16_t queue, uint32_t count, uint16_t first, uint16_t end)
{
	const uint32_t goal = sent[queue] + count;

	WAIT_UNTIL(({
		send_next(queue, goal);
		for (uint16_t i = first; i < end; i++)
			receive_in_order(i);
		received[queue] == goal;
	}));
}

static atomic_bool stuck;
static sem_t may_go_on;

static void
block_in_burst(void *buffer __rte_unused, void *argument __rte_unused)
{
	stuck = true;
	sem_wait(&may_go_on);
}

/* The driver frees the frame once it is acknowledged, and that does not return. */
static void *
get_stuck(void *argument __rte_unused)
{
	static struct rte_mbuf_ext_shared_info shared = {.free_cb = block_in_burst};
	static uint8_t buffer[FRAME_LEN];
	struct rte_mbuf *frame = make_frame(NUMBER(0, sent[0]++));

	memcpy(buffer, rte_pktmbuf_mtod(frame, void *), FRAME_LEN);
	rte_mbuf_ext_refcnt_set(&shared, 1);
	rte_pktmbuf_attach_extbuf(frame, buffer, RTE_BAD_IOVA, FRAME_LEN, &shared);
	frame->data_len = FRAME_LEN;
	assert_int_equal(rte_eth_tx_burst(CLIENT, 0, &frame, 1), 1);
	WAIT_UNTIL(rte_eth_rx_burst(CLIENT, 0, &frame, 1) == 0 && stuck);
	return NULL;
}

static void *
read_statistics(void *argument __rte_unused)
{
	assert_int_equal(rte_eth_stats_get(CLIENT, &(struct rte_eth_stats){0}), 0);
	return NULL;
}

TEST(a_queue_that_is_stuck_within_a_burst_holds_up_only_control_calls)
{
	pthread_t thread, control;
	bool control_waits;

	start(QUEUES);
	sem_init(&may_go_on, 0, 0);
	assert_int_equal(pthread_create(&thread, NULL, get_stuck, NULL), 0);
	WAIT_UNTIL((receive_in_order(0), receive_in_order(1), stuck && received[0] == 1));
	transfer(1, 2000, 1, QUEUES);
	assert_int_equal(pthread_create(&control, NULL, read_statistics, NULL), 0);
	rte_delay_us_sleep(50000);
	control_waits = pthread_tryjoin_np(control, NULL) == EBUSY;
	sem_post(&may_go_on);
	pthread_join(thread, NULL);
	assert_true(control_waits);
	pthread_join(control, NULL);
}

#define STRESS_FRAMES 3000
static atomic_bool done;

/* These threads share one CPU, and so are preempted within their bursts. */
static void *
send_all(void *queue)
{
	while (!done)
		if (!send_next((uintptr_t)queue, STRESS_FRAMES))
			sched_yield();
	return NULL;
}

static void *
poll_empty_queues(void *argument __rte_unused)
{
	struct rte_mbuf *frame;

	while (!done) {
		assert_int_equal(rte_eth_rx_burst(LISTENER, 0, &frame, 1), 0);
		assert_int_equal(rte_eth_rx_burst(CLIENT, 1, &frame, 1), 0);
		sched_yield();
	}
	return NULL;
}

/* One transmit queue runs its own worker, and the other shares its worker with a receiving thread.
 */
TEST(frames_cross_threads_in_order_while_control_calls_take_the_workers)
{
	pthread_t threads[3];
	struct rte_eth_stats stats;

	start(QUEUES);
	assert_int_equal(pthread_create(&threads[0], NULL, send_all, (void *)0), 0);
	assert_int_equal(pthread_create(&threads[1], NULL, send_all, (void *)1), 0);
	assert_int_equal(pthread_create(&threads[2], NULL, poll_empty_queues, NULL), 0);
	WAIT_UNTIL(({
		for (int i = 0; i < 8; i++)
			receive_in_order(1);
		assert_int_equal(rte_eth_stats_get(CLIENT, &stats) ?:
					 rte_eth_allmulticast_enable(LISTENER),
				 0);
		assert_int_equal(rte_eth_allmulticast_disable(LISTENER), 0);
		sched_yield();
		stats.opackets + received[0] + received[1] == 2 * QUEUES *STRESS_FRAMES;
	}));
	done = true;
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(stats.obytes, QUEUES * STRESS_FRAMES * FRAME_LEN);
}

TEST(a_queue_moves_to_another_worker_when_the_peer_changes_its_number_of_queues)
{
	start(QUEUES);
	transfer(1, 10, 0, QUEUES);

	/* Nobody reads, so frames stay with the client's second worker. */
	WAIT_UNTIL(!send_next(1, UINT32_MAX) && xstat(LISTENER, "rdma_tx_rnr_naks") > 0);
	assert_int_equal(rte_eth_dev_stop(LISTENER), 0);
	WAIT_UNTIL(!is_up(CLIENT));
	start_listener(1);
	WAIT_UNTIL(({
		struct rte_mbuf *frame = NULL;

		rte_eth_rx_burst(LISTENER, 0, &frame, 1);
		rte_pktmbuf_free(frame);
		frame ==
				NULL &&xstat(CLIENT, "tx_good_packets") +
					xstat(CLIENT, "tx_abandoned_errors") ==
				sent[1] &&
			xstat(CLIENT, "tx_abandoned_errors") > 0;
	}));

	for (uint16_t queues = 1; queues <= QUEUES; queues++) {
		assert_int_equal(rte_eth_dev_stop(LISTENER), 0);
		WAIT_UNTIL(!is_up(CLIENT));
		start_listener(queues);
		received[1] = sent[1];
		transfer(0, 10, 0, queues);
		transfer(1, 10, 0, queues);
		WAIT_UNTIL(xstat(CLIENT, "tx_good_packets") +
				   xstat(CLIENT, "tx_abandoned_errors") ==
			   sent[0] + sent[1]);
		assert_int_equal(xstat(LISTENER, "link_connections"), queues);
	}
}
