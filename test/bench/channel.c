/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Echoes 64-byte messages over a channel on loop, with one lcore at each end. It prints half the
 * round trip if one request is under way at a time, and else the rate.
 *
 * Usage: channel REQUESTS UNDER_WAY
 */

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_launch.h>

#include "measure/histogram.h"
#include "support/objects.h"

#define SIZE 64
#define BURST 64
#define TIMEOUT_SECONDS 60

static struct end {
	struct rove_device *device;
	struct rove_channel_group *group;
	struct rove_channel *channel;
	struct iovec messages[BURST];
	_Alignas(64) uint8_t bytes[BURST][SIZE];
} client, service;
static atomic_bool done;

static void
open_end(struct end *end)
{
	MUST(rove_device_open(ATTR(rove_device_attr, "loop", .lcores = 2), &end->device));
	MUST(rove_channel_group_create(end->device, NULL, &end->group));
	for (int i = 0; i < BURST; i++)
		end->messages[i] = (struct iovec){end->bytes[i], SIZE};
}

/* Returns true if the channel has an event. */
static inline bool
poll_end(struct end *end)
{
	struct rove_channel_event event;

	rove_poll(end->device);
	if (rove_channel_group_poll(end->group, &event, 1) == 0)
		return false;
	end->channel = event.channel;
	return true;
}

/* Requests that find no room for their replies wait in `messages`. */
static int
serve(void *unused __rte_unused)
{
	int count = 0, sent = 0, ret;

	while (!atomic_load_explicit(&done, memory_order_relaxed)) {
		for (bool more = poll_end(&service); more; sent += ret) {
			if (sent == count) {
				ret = rove_channel_receive(service.channel, service.messages,
							   BURST);
				count = RTE_MAX(ret, 0);
				sent = 0;
			}
			ret = rove_channel_send(service.channel, service.messages + sent,
						count - sent);
			more = ret > 0;
			ret = RTE_MAX(ret, 0);
		}
	}
	return 0;
}

static inline unsigned int
take_replies(void)
{
	unsigned int count = 0;
	int ret = BURST;

	if (!poll_end(&client))
		return 0;
	while (ret == BURST &&
	       (ret = rove_channel_receive(client.channel, client.messages, BURST)) > 0)
		count += ret;
	return count;
}

/* As in rove perf, a sample runs from one send to the next, and the clock is read in between. */
static void
measure_latency(uint64_t requests)
{
	static struct histogram histogram;
	uint64_t last = rte_rdtsc();

	histogram_init(&histogram, 1e9 / rte_get_tsc_hz() / 2);
	for (uint64_t i = 0; i < requests; i++) {
		uint64_t now;

		MUST(rove_channel_send(client.channel, client.messages, 1));
		now = rte_rdtsc();
		if (i > requests / 10)
			histogram_add(&histogram, now - last);
		last = now;
		while (take_replies() == 0)
			;
	}
	printf("{\"p50_ns\": %.1f}\n", histogram_percentile(&histogram, 0.5));
}

static void
measure_rate(uint64_t requests, uint64_t under_way)
{
	uint64_t started = rte_rdtsc(), sent = 0, answered = 0;

	while (answered < requests) {
		int ret = rove_channel_send(client.channel, client.messages,
					    RTE_MIN(answered + under_way - sent, (uint64_t)BURST));

		sent += RTE_MAX(ret, 0);
		answered += take_replies();
	}
	printf("{\"msg_per_s\": %.0f}\n",
	       (double)answered * rte_get_tsc_hz() / (rte_rdtsc() - started));
}

int
main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, htons(7471), {htonl(INADDR_LOOPBACK)}, {0}};
	uint64_t under_way = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (under_way == 0)
		errx(2, "usage: channel REQUESTS UNDER_WAY");
	alarm(TIMEOUT_SECONDS);
	open_end(&client);
	open_end(&service);
	MUST(rove_channel_listen(service.group, (struct sockaddr *)&address, NULL));
	MUST(rove_channel_connect(client.group, (struct sockaddr *)&address, NULL,
				  &client.channel));
	rte_eal_remote_launch(serve, NULL, 1);
	while (rove_channel_check_send(client.channel, SIZE) < 0)
		poll_end(&client);
	if (under_way == 1)
		measure_latency(strtoul(argv[1], NULL, 10));
	else
		measure_rate(strtoul(argv[1], NULL, 10), under_way);
	done = true;
	return rte_eal_wait_lcore(1);
}
