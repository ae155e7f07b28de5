/* SPDX-License-Identifier: BSD-3-Clause */
/* The congestion window's response to delay, marks and competitors, one RTT sample at a time. */

#include "cc/window.h"
#include "support/unit.h"

#define US UINT64_C(1000)
#define BASE_US 10
#define MOST 8000

static struct rv_ctx ctx;
static struct rv_rtt rtt;
static struct rv_cc_window window;
static uint32_t in_flight; /* or 0 for the whole window */

/* Returns the smallest window on the way. */
static unsigned int
sample(unsigned int count, uint64_t queue_us)
{
	float smallest = MOST;

	while (count-- > 0) {
		ctx.now += (BASE_US + queue_us + 1) * US;
		rv_rtt_add(&rtt, &ctx, (BASE_US + queue_us) * US);
		rv_cc_window_sample(&window, &ctx, &rtt, 0, in_flight ?: window.size + 1, MOST);
		smallest = RTE_MIN(smallest, window.size);
	}
	return smallest;
}

static void
start_in_queue(enum rv_medium medium, uint32_t speed_mbps, uint64_t queue_us)
{
	ctx = (struct rv_ctx){.now = 1000000 * US,
			      .hz = 1000000 * US,
			      .medium = medium,
			      .speed_mbps = speed_mbps};
	rtt = (struct rv_rtt){0};
	window = (struct rv_cc_window){.size = RV_CC_USUAL_WINDOW};
	in_flight = 0;
	sample(2, queue_us);
}

static void
start(enum rv_medium medium, uint32_t speed_mbps)
{
	start_in_queue(medium, speed_mbps, 0);
}

static void
lose(uint32_t packets)
{
	rv_cc_window_lose(&window, &ctx, &rtt, packets, window.size, true);
}

TEST(on_a_fast_port_a_queue_cuts_the_window_with_no_loss)
{
	start(RV_MEDIUM_PORT, 100000);
	assert_int_equal(sample(100, 15), RV_CC_USUAL_WINDOW);
	assert_int_equal(sample(2, 22), RV_CC_USUAL_WINDOW / 4);
	/* The smaller window has a higher target. */
	sample(10, 22);
	assert_true(window.size > RV_CC_USUAL_WINDOW / 4.0 + 1);
	sample(500, 0);
	assert_int_equal(window.size, RV_CC_USUAL_WINDOW);
}

TEST(the_delay_of_busy_hosts_leaves_the_window_alone)
{
	const enum rv_medium media[] = {RV_MEDIUM_KERNEL, RV_MEDIUM_PORT};

	for (size_t i = 0; i < RTE_DIM(media); i++) {
		start(media[i], media[i] == RV_MEDIUM_KERNEL ? 100000 : 10000);
		assert_int_equal(sample(100, 900), RV_CC_USUAL_WINDOW);
		for (int pause = 0; pause < 100; pause++) {
			assert_true(sample(4, 10000) >= RV_CC_USUAL_WINDOW);
			assert_true(sample(1, 300) >= RV_CC_USUAL_WINDOW);
		}
	}
	start(RV_MEDIUM_MEMORY, 0);
	assert_int_equal(sample(100, 100000), RV_CC_USUAL_WINDOW);
}

TEST(on_a_kernel_interface_only_marks_make_delay_pace_the_window)
{
	start(RV_MEDIUM_KERNEL, 10000);
	assert_int_equal(sample(5, 3000), RV_CC_PACED_WINDOW);
	start(RV_MEDIUM_KERNEL, 10000);
	for (int i = 0; i < 3; i++) {
		rv_cc_window_mark(&window, &ctx);
		sample(1, 200);
	}
	assert_in_range(window.size, 1, RV_CC_PACED_WINDOW / 2);
}

TEST(a_queue_that_does_not_drain_gets_the_window_back)
{
	unsigned int small = 0;

	start(RV_MEDIUM_PORT, 100000);
	for (int i = 0; i < 300; i++)
		small += sample(1, 1000) < RV_CC_USUAL_WINDOW / 2;
	assert_in_range(small, 30, 60);
}

/* The others have `theirs` packets in a queue that sends one in 10 us. Returns our mean share. */
static float
share_beside(unsigned int count, unsigned int theirs)
{
	float sum = 0;

	for (unsigned int i = 0; i < count; i++) {
		float ours = window.size;

		sum += ours / (theirs + ours);
		sample(1, 10 * (theirs + ours));
		/* After a deep cut, nothing is sent until the packets in flight have left. */
		if (window.size < ours / 2)
			ctx.now += rtt.latest;
	}
	return sum / count;
}

TEST(a_competing_window_takes_about_half_of_the_queue)
{
	for (unsigned int theirs = 200; theirs <= 800; theirs *= 2) {
		start(RV_MEDIUM_KERNEL, 10000);
		share_beside(100, theirs);
		assert_float_equal(share_beside(300, theirs), 0.5, 0.125);
	}
}

TEST(a_queue_that_was_there_before_the_first_sample_is_found)
{
	start_in_queue(RV_MEDIUM_KERNEL, 10000, 10 * (1000 + RV_CC_USUAL_WINDOW));
	share_beside(100, 800);
	assert_float_equal(share_beside(300, 800), 0.5, 0.125);
}

TEST(competing_ends_with_the_queue)
{
	start(RV_MEDIUM_KERNEL, 10000);
	share_beside(200, 800);
	assert_true(window.probe.found_queue);
	share_beside(10000, 0);
	assert_false(window.probe.found_queue);
}

TEST(a_window_that_is_not_used_is_not_probed)
{
	start(RV_MEDIUM_KERNEL, 10000);
	in_flight = 1;
	assert_int_equal(sample(300, 3000), RV_CC_PACED_WINDOW);
}

TEST(delay_is_ignored_while_dcqcn_sets_the_rate)
{
	start(RV_MEDIUM_PORT, 100000);
	rv_cc_window_yield_to_rate(&window, &ctx);
	assert_true(sample(20, 100) >= RV_CC_USUAL_WINDOW);
	assert_true(sample(20, 100) < RV_CC_USUAL_WINDOW / 2);
}

static float
share_after_loss(unsigned int round_trips)
{
	float before;

	sample(round_trips, 3000);
	before = window.size;
	lose(1);
	return window.size / before;
}

TEST(a_competing_window_yields_less_to_each_of_frequent_losses)
{
	start(RV_MEDIUM_KERNEL, 10000);
	assert_float_equal(share_after_loss(45), 0.7, 0.01);
	assert_float_equal(share_after_loss(2), 0.875, 0.01);
}

TEST(a_lost_bundle_only_halves_the_window)
{
	start(RV_MEDIUM_KERNEL, 10000);
	lose(RV_CC_USUAL_WINDOW);
	assert_int_equal(window.size, RV_CC_USUAL_WINDOW / 2);
	start(RV_MEDIUM_PORT, 10000);
	lose(RV_CC_USUAL_WINDOW);
	assert_true(window.size < 1);
}
