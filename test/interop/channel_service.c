/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Echoes the messages of channels. It prints a line for each failure, and for each ACK that
 * acknowledges nothing new, as that of a keepalive does.
 *
 * Usage: channel-service SPEC KEEPALIVE_MS
 */

#include <string.h>

#include "support/objects.h"
#include "support/system.h"

#define MAX_COUNTERS 256

static uint64_t
count_stale_acks(const struct rove_device *device)
{
	struct rove_counter counters[MAX_COUNTERS];
	unsigned int count = rove_device_counters(device, counters, MAX_COUNTERS);

	for (unsigned int i = 0; i < count && i < MAX_COUNTERS; i++)
		if (strcmp(counters[i].name, "drop_stale_response") == 0)
			return counters[i].value;
	errx(1, "the counter is missing");
}

int
main(int argc, char **argv)
{
	struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(7471)};
	struct rove_channel_group *group;
	struct rove_device *device;

	if (argc != 3)
		errx(2, "usage: channel-service SPEC KEEPALIVE_MS");
	MUST(rove_device_open(ATTR(rove_device_attr, argv[1], .flags = ROVE_DEVICE_NO_EAL),
			      &device));
	MUST(rove_channel_group_create(
		device, ATTR(rove_channel_group_attr, .keepalive_ms = strtoul(argv[2], NULL, 10)),
		&group));
	MUST(rove_channel_listen(group, (struct sockaddr *)&any, NULL));
	warnx("listening");
	for (uint64_t stale = 0;;) {
		static uint8_t bytes[1 << 16];
		struct iovec message = {bytes, sizeof(bytes)};
		struct rove_channel_event event;

		for (rove_poll(device); stale < count_stale_acks(device); stale++)
			warnx("answered");
		if (rove_channel_group_poll(group, &event, 1) == 0) {
			if (rove_device_arm(device) == 0)
				is_readable(rove_device_fd(device),
					    rove_channel_group_timeout(group));
		} else if (event.status != 0) {
			warnx("down: %s", rove_channel_error(event.channel));
		} else if (rove_channel_receive(event.channel, &message, 1) == 1) {
			MUST(rove_channel_send(event.channel, &message, 1));
		}
	}
}
