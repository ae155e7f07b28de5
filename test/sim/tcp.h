/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model of one bulk TCP flow into a station's port. It takes room in the port's queue as frames
 * do, but makes none. Its congestion control is CUBIC (RFC 9438), with no HyStart and no timeouts.
 */
#ifndef RV_TEST_SIM_TCP_H
#define RV_TEST_SIM_TCP_H

#include "fabric.h"

#define TCP_MSS_BYTES 1448
#define TCP_MAX_FLIGHT 16384

/* Windows are in segments, and times in nanoseconds. */
struct tcp_flow {
	struct station *to;
	uint64_t start, end;
	uint64_t delivered; /* segments */
	double window, window_at_loss, reno_window;
	uint64_t cut_at;
	uint32_t oldest, next; /* free-running indexes of `flight` */
	uint32_t recovered;    /* losses before this index belong to the last cut */
	struct {
		uint64_t answered; /* when the sender learns its fate */
		bool lost;
	} flight[TCP_MAX_FLIGHT];
};

/* Runs the flow up to the fabric's time. The caller has set `to`, `start` and `end`. */
void tcp_advance(struct tcp_flow *tcp);

#endif
