/* SPDX-License-Identifier: BSD-3-Clause */
/* All that a protocol knows of the world: the time, somewhere to put frames, and counters. */
#ifndef RV_QUEUE_TURN_H
#define RV_QUEUE_TURN_H

#include <stddef.h>
#include <stdint.h>

#include "diag/counter.h"

#define RV_NEVER UINT64_MAX

struct rv_outbox {
	/*
	 * Room for a frame to a QP, or NULL if there is none now. The frame will be sent, so the
	 * caller must fill it before it calls again.
	 */
	uint8_t *(*reserve)(struct rv_outbox *outbox, uint32_t qpn, uint32_t len);
};

struct rv_turn {
	uint64_t now; /* in ticks */
	struct rv_outbox *outbox;
	uint64_t counters[RV_COUNTER_COUNT];
	uint64_t hz;
};

static inline uint64_t
rv_ticks(const struct rv_turn *turn, uint64_t nanoseconds)
{
	return (double)nanoseconds * turn->hz / 1e9;
}

/* The outbox's reserve(), counted. */
static inline uint8_t *
rv_turn_reserve(struct rv_turn *turn, uint32_t qpn, uint32_t len)
{
	uint8_t *frame = turn->outbox->reserve(turn->outbox, qpn, len);

	turn->counters[frame != NULL ? RV_TX_PACKETS : RV_TX_BLOCKED]++;
	return frame;
}

#endif
