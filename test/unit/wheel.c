/* SPDX-License-Identifier: BSD-3-Clause */
/* The timer wheel against a plain array of deadlines. */

#include <stdlib.h>

#include <rte_common.h>

#include "os/timer_wheel.h"
#include "support/unit.h"

#define TIMERS 200

static struct rv_wheel wheel;
static struct rv_timer timers[TIMERS];
static uint64_t deadlines[TIMERS], now, fired;

/* From nanoseconds to many laps. */
static uint64_t
some_time(void)
{
	return random() % (UINT64_C(1) << random() % 29);
}

static void
change_one(void)
{
	size_t i = random() % TIMERS;

	deadlines[i] = random() % 8 == 0 ? RV_NEVER : now + some_time();
	rv_timer_set(&wheel, &timers[i], deadlines[i]);
}

static void
fire(struct rv_timer *timer)
{
	assert_true(deadlines[timer - timers] <= now);
	deadlines[timer - timers] = RV_NEVER;
	fired++;
	change_one();
}

TEST(timers_fire_never_early_and_at_most_a_slot_late)
{
	rv_wheel_init(&wheel, 1000000000, now = 987654321);
	for (size_t i = 0; i < TIMERS; i++)
		timers[i] = (struct rv_timer){deadlines[i] = RV_NEVER, .fire = fire};
	for (int step = 0; step < 100000; step++) {
		change_one();
		now += some_time() >> random() % 12;
		if (now >= wheel.due)
			rv_wheel_run(&wheel, now);
		for (size_t i = 0; i < TIMERS; i++)
			assert_true(deadlines[i] >> wheel.shift >= now >> wheel.shift);
	}
	assert_true(fired > 10000);
}
