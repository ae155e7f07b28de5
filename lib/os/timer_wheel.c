/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets and fires timers in constant time. */

#include "os/timer_wheel.h"

#include <string.h>

#include <rte_common.h>

/* A slot lasts between 4 and 8 us, which is under the shortest RNR delay. */
#define SLOTS_PER_SECOND 125000
#define MAX_SEARCH_STEPS 32

void
rv_wheel_init(struct rv_wheel *wheel, uint64_t hz, uint64_t now)
{
	memset(wheel, 0, sizeof(*wheel));
	wheel->due = RV_NEVER;
	wheel->shift = 63 - __builtin_clzll(hz / SLOTS_PER_SECOND | 1);
	wheel->current = now >> wheel->shift;
}

void
rv_timer_stop(struct rv_timer *timer)
{
	if (timer->expires != RV_NEVER)
		LIST_REMOVE(timer, link);
	timer->expires = RV_NEVER;
}

void
rv_timer_set(struct rv_wheel *wheel, struct rv_timer *timer, uint64_t expires)
{
	uint64_t slot = RTE_MAX(expires >> wheel->shift, wheel->current);
	unsigned int index = slot % RV_WHEEL_SLOTS;

	rv_timer_stop(timer);
	if (expires == RV_NEVER)
		return;
	timer->expires = expires;
	LIST_INSERT_HEAD(&wheel->slots[index], timer, link);
	wheel->occupied[index / 64] |= UINT64_C(1) << index % 64;
	wheel->due = RTE_MIN(wheel->due, (slot + 1) << wheel->shift);
}

/* The first occupied slot within a lap of `from`, or RV_NEVER. */
static uint64_t
next_occupied(const struct rv_wheel *wheel, uint64_t from)
{
	for (uint64_t slot = from; slot < from + RV_WHEEL_SLOTS; slot = (slot | 63) + 1) {
		uint64_t bits = wheel->occupied[slot % RV_WHEEL_SLOTS / 64] >> slot % 64;

		if (bits != 0)
			return slot + __builtin_ctzll(bits);
	}
	return RV_NEVER;
}

uint64_t
rv_wheel_next_expiry(const struct rv_wheel *wheel)
{
	uint64_t earliest = RV_NEVER, end = wheel->current + RV_WHEEL_SLOTS;
	const struct rv_timer *timer;
	unsigned int steps = 0;

	if (wheel->due == RV_NEVER)
		return RV_NEVER;
	for (uint64_t slot = wheel->current; (slot = next_occupied(wheel, slot)) < end; slot++) {
		if (++steps > MAX_SEARCH_STEPS)
			return wheel->due;
		LIST_FOREACH(timer, &wheel->slots[slot % RV_WHEEL_SLOTS], link) {
			if (++steps > MAX_SEARCH_STEPS)
				return wheel->due;
			earliest = RTE_MIN(earliest, timer->expires);
		}
	}
	if (earliest == RV_NEVER)
		return RV_NEVER;
	return RTE_MAX(wheel->due, ((earliest >> wheel->shift) + 1) << wheel->shift);
}

static void
run_slot(struct rv_wheel *wheel, unsigned int index, uint64_t now)
{
	struct rv_timer_list taken = wheel->slots[index];
	struct rv_timer *timer;

	/* The slot's timers move to a local list, since a callback may set or stop any timer. */
	LIST_INIT(&wheel->slots[index]);
	wheel->occupied[index / 64] &= ~(UINT64_C(1) << index % 64);
	if (!LIST_EMPTY(&taken))
		LIST_FIRST(&taken)->link.le_prev = &taken.lh_first;

	while ((timer = LIST_FIRST(&taken)) != NULL) {
		uint64_t expires = timer->expires;

		rv_timer_stop(timer);
		if (expires <= now)
			timer->fire(timer);
		else
			rv_timer_set(wheel, timer, expires);
	}
}

void
rv_wheel_run(struct rv_wheel *wheel, uint64_t now)
{
	uint64_t end = now >> wheel->shift, slot = wheel->current;

	if (end <= slot)
		return;
	if (end - slot > RV_WHEEL_SLOTS)
		slot = end - RV_WHEEL_SLOTS;
	wheel->current = end;
	for (; (slot = next_occupied(wheel, slot)) < end; slot++)
		run_slot(wheel, slot % RV_WHEEL_SLOTS, now);

	slot = next_occupied(wheel, end);
	wheel->due = slot == RV_NEVER ? RV_NEVER : (slot + 1) << wheel->shift;
}
