/* SPDX-License-Identifier: BSD-3-Clause */
/* Handles idle poll iterations, and lingers after a run. */

#include "peer/waiter.h"

#include <poll.h>
#include <sched.h>
#include <time.h>

#include "cli/interrupt.h"

#define CHECK_SECONDS 0.01
/* Several times ibv_rc_pingpong's retransmission timeout of 67 ms. */
#define LINGER_SECONDS 0.3

double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* Only this thread's polls produce completions, so waiting on the device's descriptor is enough. */
int
waiter_sleep(struct waiter *waiter, double seconds)
{
	int ret = rove_device_arm(waiter->device);

	if (ret > 0)
		waiter->idle_polls = 0;
	else if (ret == 0)
		poll(&(struct pollfd){rove_device_fd(waiter->device), POLLIN, 0}, 1,
		     seconds * 1000);
	return check(ret);
}

int
waiter_idle(struct waiter *waiter)
{
	unsigned int timeout = SILENCE_SECONDS + waiter->channel->extra_seconds;
	double now = seconds_now();

	if (waiter->idle_polls == (waiter->sleeps ? 1 : WAITER_SPINS + 1))
		waiter->idle_since = now;
	if (interrupted)
		return fail("interrupted");
	if (now >= waiter->next_check && channel_is_open(waiter->channel)) {
		waiter->next_check = now + CHECK_SECONDS;
		if (channel_check(waiter->channel) != STATUS_OK)
			return STATUS_FAILED;
	}
	if (now - waiter->idle_since > 1 && channel_peer_is_paused(waiter->channel))
		waiter->idle_since = now;
	if (now - waiter->idle_since > timeout)
		return fail(
			"no packet came for %u seconds: the peer has stopped or has a smaller -n, or a firewall or NAT stops UDP port 4791",
			timeout);
	if (waiter->sleeps)
		return waiter_sleep(waiter, WAITER_LONGEST_SLEEP);
	sched_yield();
	return STATUS_OK;
}

void
waiter_linger(struct waiter *waiter)
{
	double start = seconds_now(), last_activity = start, now;

	while ((now = seconds_now()) < last_activity + LINGER_SECONDS &&
	       now < start + TIMEOUT_SECONDS && !interrupted) {
		waiter->idle_polls = 1;
		if (waiter_sleep(waiter, LINGER_SECONDS / 10) != STATUS_OK)
			return;
		if (waiter->idle_polls == 0)
			last_activity = now;
	}
}
