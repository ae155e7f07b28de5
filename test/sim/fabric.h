/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Many real devices around one output-queued switch, in virtual nanoseconds. Each port has a
 * finite buffer, marks by its queue's length, and drops what does not fit. Nothing pauses, and the
 * hosts' CPUs take no time.
 */
#ifndef RV_TEST_SIM_FABRIC_H
#define RV_TEST_SIM_FABRIC_H

#include "host.h"

struct fabric_attr {
	double gbps, round_trip_us;
	double host_gbps; /* at which the hosts send, or 0 for the same as the switch's ports */
	double buffer_kib;
	double buffer_frames; /* a limit on frames of any length too, or 0 */
	/* The chance of a mark rises from 0 to `mark_most` between these, and is then 1. */
	double mark_from_kib, mark_to_kib, mark_most;
	double marking; /* 0 for none */
	double loss;	/* of all frames, at random */
};

struct station {
	struct test_link
		link; /* its sent frames are on the uplink, and those arriving on the downlink */
	struct fabric *fabric;
	struct in6_addr gids[2];
	double uplink_free, downlink_free; /* when each has sent all that it holds */
	uint64_t next_poll, next_event;
	unsigned int heap_index; /* in `event_heap` */
	void *program;
};

struct fabric {
	struct fabric_attr attr;
	uint64_t now;
	unsigned int count;
	struct station *stations;
	struct station **event_heap; /* a heap, by `next_event` */
	void (*after_poll)(struct station *station);
	uint64_t frames, overflows;
	double queued_bytes; /* ahead of each frame, summed */
};

void fabric_create(struct fabric *fabric, const struct fabric_attr *attr, unsigned int count);
void fabric_destroy(struct fabric *fabric);
/* Each station polls within the first round trip, and then whenever it has work. */
void fabric_run(struct fabric *fabric, uint64_t nanoseconds);

#endif
