/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The most that an ordinary UDP socket carries in packets of RoCE's size, with segmentation and
 * receive offload. Each end copies every payload once and computes its CRC. There is no protocol,
 * but for credits that keep the receiver's buffer from overflowing.
 *
 * Usage: udp_limit receive|send RECEIVER_IPV4 PORT PAYLOAD SECONDS
 */

#include <netinet/udp.h>
#include <stdio.h>
#include <string.h>

#include <isa-l/crc.h>

#include "support/system.h"

#define BTH_LEN 12
#define OVERHEAD (BTH_LEN + 4)
#define MOST_BYTES 65507
#define MOST_SEGMENTS 64
/* In full bundles. The window fits the buffer that most kernels grant. */
#define WINDOW 5
#define CREDIT_INTERVAL 2
#define BUFFER_BYTES 212992
/* After this silence the sender takes its packets for lost, or the receiver the run for over. */
#define SILENCE_NS 2e8

struct run {
	int fd;
	struct sockaddr_in receiver;
	long payload, segment, per_bundle;
	double ns;
};

static uint8_t memory[1 << 16], bundle[1 << 16];
static volatile uint32_t crc;

static void
set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)) < 0)
		err(1, "cannot set the socket option %d", name);
}

static void
receive_all(const struct run *run)
{
	long packets = 0, credited = 0;
	double start = 0, last = now_ns() + run->ns + 5e9;

	set_option(run->fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
	set_option(run->fd, SOL_UDP, UDP_GRO, 1);
	if (bind(run->fd, (const struct sockaddr *)&run->receiver, sizeof(run->receiver)) < 0)
		err(1, "bind");
	while (now_ns() < last + 2 * SILENCE_NS) {
		struct sockaddr_in sender;
		ssize_t len = recvfrom(run->fd, bundle, sizeof(bundle), 0,
				       (struct sockaddr *)&sender, &(socklen_t){sizeof(sender)});

		if (len < 0)
			continue;
		for (long i = 0; i < len / run->segment; i++, packets++) {
			const uint8_t *packet = bundle + i * run->segment;

			crc = crc32_gzip_refl(0, packet, run->segment);
			memcpy(memory + i * run->payload, packet + BTH_LEN, run->payload);
		}
		last = now_ns();
		start = start > 0 ? start : last;
		if (packets - credited >= CREDIT_INTERVAL * run->per_bundle) {
			credited = packets;
			sendto(run->fd, &credited, sizeof(credited), 0, (struct sockaddr *)&sender,
			       sizeof(sender));
		}
	}
	if (last <= start || start == 0)
		errx(1, "nothing came");
	printf("{\"gbit_per_s\": %f, \"msg_per_s\": %f}\n",
	       8.0 * packets * run->payload / (last - start), 1e9 * packets / (last - start));
}

static void
send_all(const struct run *run)
{
	long sent = 0, credited = 0;
	double last = now_ns(), end = last + run->ns;

	set_option(run->fd, SOL_UDP, UDP_SEGMENT, run->segment);
	for (double now; (now = now_ns()) < end;) {
		if (sent - credited >= WINDOW * run->per_bundle) {
			while (recv(run->fd, &credited, sizeof(credited), 0) > 0)
				;
			sent = now > last + SILENCE_NS ? credited : sent;
			continue;
		}
		for (long i = 0; i < run->per_bundle; i++) {
			uint8_t *packet = bundle + i * run->segment;

			memcpy(packet + BTH_LEN, memory + i * run->payload, run->payload);
			crc = crc32_gzip_refl(0, packet, run->segment);
		}
		if (sendto(run->fd, bundle, run->per_bundle * run->segment, 0,
			   (const struct sockaddr *)&run->receiver, sizeof(run->receiver)) > 0)
			sent += run->per_bundle;
		last = now;
	}
}

int
main(int argc, char **argv)
{
	struct run run = {.receiver.sin_family = AF_INET};

	if (argc != 6 || inet_pton(AF_INET, argv[2], &run.receiver.sin_addr) != 1)
		errx(2, "usage: udp_limit receive|send RECEIVER_IPV4 PORT PAYLOAD SECONDS");
	run.receiver.sin_port = htons(strtol(argv[3], NULL, 10));
	run.payload = strtol(argv[4], NULL, 10);
	if (run.payload < 0 || run.payload > MOST_BYTES - OVERHEAD)
		errx(2, "no packet has a payload of %s bytes", argv[4]);
	run.segment = run.payload + OVERHEAD;
	run.per_bundle = MOST_BYTES / run.segment;
	run.per_bundle = run.per_bundle < MOST_SEGMENTS ? run.per_bundle : MOST_SEGMENTS;
	run.ns = 1e9 * strtod(argv[5], NULL);
	run.fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	if (strcmp(argv[1], "receive") == 0)
		receive_all(&run);
	else
		send_all(&run);
	return 0;
}
