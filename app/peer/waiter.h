/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the device during a run: spins, yields or sleeps when idle, and detects a silent peer. */
#ifndef RV_APP_PEER_WAITER_H
#define RV_APP_PEER_WAITER_H

#include <rte_branch_prediction.h>

#include "peer/channel.h"

/* A signal wakes one thread only, so none sleeps longer than this many seconds. */
#define WAITER_LONGEST_SLEEP 0.5
/* Idle polls, of about 20 ns each, before yielding the CPU, which the peer may be waiting for. */
#define WAITER_SPINS 1024

struct waiter {
	struct rove_device *device;
	struct channel *channel; /* to a Rove peer; closed with any other */
	bool sleeps;
	uint64_t idle_polls;
	double idle_since, next_check;
};

double seconds_now(void);

int waiter_idle(struct waiter *waiter);
/* Sleeps until the device has work, or at most this long. Returns an exit status. */
int waiter_sleep(struct waiter *waiter, double seconds);

/* Runs one poll iteration of the device. Returns an exit status. */
static inline int
waiter_poll(struct waiter *waiter)
{
	if (rove_poll(waiter->device) > 0) {
		waiter->idle_polls = 0;
		return STATUS_OK;
	}
	if (likely(++waiter->idle_polls <= WAITER_SPINS && !waiter->sleeps))
		return STATUS_OK;
	return waiter_idle(waiter);
}

/* Goes on answering until the peer has been quiet for a while: our last ACK may have been lost. */
void waiter_linger(struct waiter *waiter);

#endif
