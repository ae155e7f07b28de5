/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timer wheel. A timer beyond one lap stays in its slot until its lap comes. Timers never fire
 * early, and fire at most one slot late.
 */
#ifndef RV_OS_TIMER_WHEEL_H
#define RV_OS_TIMER_WHEEL_H

#include <stdint.h>
#include <sys/queue.h>

#define RV_NEVER UINT64_MAX
#define RV_WHEEL_SLOTS 4096

struct rv_timer {
	uint64_t expires; /* RV_NEVER while it is off */
	void (*fire)(struct rv_timer *timer);
	LIST_ENTRY(rv_timer) link;
};

LIST_HEAD(rv_timer_list, rv_timer);

struct rv_wheel {
	uint64_t due;	  /* nothing fires before this */
	uint64_t current; /* the first slot not yet run, counted from the clock's zero */
	unsigned int shift;
	uint64_t occupied[RV_WHEEL_SLOTS / 64]; /* a bit may outlast its slot's timers */
	struct rv_timer_list slots[RV_WHEEL_SLOTS];
};

void rv_wheel_init(struct rv_wheel *wheel, uint64_t hz, uint64_t now);
/* Fires the timers that have expired. Each is off by then, and may be set again. */
void rv_wheel_run(struct rv_wheel *wheel, uint64_t now);

/* When the wheel must next be run. If it has few timers, that may be many laps after `due`. */
uint64_t rv_wheel_next_expiry(const struct rv_wheel *wheel);

void rv_timer_set(struct rv_wheel *wheel, struct rv_timer *timer, uint64_t expires);
void rv_timer_stop(struct rv_timer *timer);

#endif
