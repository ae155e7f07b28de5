/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Many real devices around one output-queued switch, or on leaves and spines with ECMP, in virtual
 * nanoseconds. Each port has a finite buffer, marks by its queue's length, and drops what does not
 * fit. Nothing pauses, and the hosts' CPUs take no time.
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
	double marking;			 /* 0 for none */
	double loss;			 /* of all frames, at random */
	unsigned int spines, leaf_hosts; /* 0 for one switch */
};

/* What has events: a station, or a trunk. */
struct node {
	uint64_t next_event;
	unsigned int heap_index; /* in `event_heap` */
	bool is_trunk;
};

/* One direction of the link between a leaf and a spine. */
struct trunk {
	struct node node;
	struct link_frames frames; /* in its queue, or on the cable */
	double gbps; /* a test may change it. At 0 it drops all frames, and ECMP does not notice */
	double free; /* when it has sent all that it holds */
	uint64_t offered_bytes;
};

struct station {
	struct test_link
		link; /* its sent frames are on the uplink, and those arriving on the downlink */
	struct node node;
	struct fabric *fabric;
	struct in6_addr gids[2];
	double uplink_free, downlink_free; /* when each has sent all that it holds */
	uint64_t next_poll;
	void *program;
};

struct fabric {
	struct fabric_attr attr;
	uint64_t now;
	unsigned int count;
	struct station *stations;
	unsigned int trunk_count;
	struct trunk *trunks;	  /* by leaf, then by spine, and then up and down */
	struct node **event_heap; /* a heap, by `next_event` */
	void (*after_poll)(struct station *station);
	/* Optional. Adds traffic of another kind, up to `now`, with fabric_enqueue(). */
	void (*before_forward)(void *other_traffic);
	void *other_traffic;
	uint64_t frames, overflows;
	double queued_bytes; /* ahead of each frame, summed */
};

void fabric_create(struct fabric *fabric, const struct fabric_attr *attr, unsigned int count);
void fabric_destroy(struct fabric *fabric);
/* Each station polls within the first round trip, and then whenever it has work. */
void fabric_run(struct fabric *fabric, uint64_t nanoseconds);
/* Takes room in the queue of a station's port at a `time`. Returns false if there is none. */
bool fabric_enqueue(struct station *to, uint32_t len, uint64_t time);

#endif
