/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes the parsers of RoCE, ARP, neighbour discovery, ping, IGMP and MLD, through a device.
 * A frame is some part of a good one, with the input's own bytes after and over that.
 */

#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <netinet/ip_icmp.h>

#include "forge.h"
#include "net/membership.h"
#include "program.h"

#define MAX_FRAMES 8

static uint8_t *
ip_of(struct frame *frame)
{
	return frame->data + RTE_ETHER_HDR_LEN +
	       (stage.device->worker.host.interface.vlan != 0 ? RTE_VLAN_HLEN : 0);
}

static void
make_ping(struct frame *frame, bool ipv6)
{
	stage_roce(frame, HERE, ipv6, (struct rv_head){.payload_len = take(2)}, frame->data);
	ip_of(frame)[ipv6 ? 6 : 9] = ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	ip_of(frame)[ipv6 ? 40 : 20] = ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
}

/* An IGMP or MLD query differs from a report in its type, and a general one names no group. */
static void
make_query(struct frame *frame, bool ipv6)
{
	struct in6_addr group = stage_address(GROUP, ipv6);
	size_t address_len = ipv6 ? 16 : 4;

	frame->len = rv_membership_build(frame->data, &stage.device->worker.host.interface, &group,
					 true);
	ip_of(frame)[ipv6 ? 48 : 24] = ipv6 ? MLD_LISTENER_QUERY : IGMP_MEMBERSHIP_QUERY;
	if (take_rarely(2))
		memset(frame->data + frame->len - address_len, 0, address_len);
}

static void
make_good_frame(struct frame *frame)
{
	unsigned int kind = take_below(10);

	if (kind < 4)
		stage_discovery(frame, kind & 1, kind & 2);
	else if (kind < 6)
		make_ping(frame, kind & 1);
	else if (kind < 8)
		make_query(frame, kind & 1);
	else
		forge(frame);
	frame_fix(frame, FIX_ALL);
}

static void
take_frame(struct frame *frame)
{
	uint32_t kept, added;

	make_good_frame(frame);
	kept = take_rarely(2) ? take(1) : frame->len;
	kept = RTE_MIN(kept, frame->len);
	added = take_rarely(2) ? take(2) % (sizeof(frame->data) - kept + 1) : 0;
	take_bytes(frame->data + kept, added);
	frame->len = kept + added;
	frame_damage(frame);
	frame_fix(frame, ~take(1));
}

/* Each frame is counted, as received or by the reason to drop it. */
static uint64_t
frames_counted(void)
{
	const uint64_t *counters = worker_of(stage.device)->ctx.counters;
	uint64_t sum = counters[RV_RX_PACKETS];

	for (int counter = RV_NEIGHBOUR_PACKETS; counter <= RV_DROP_UNKNOWN_GROUP; counter++)
		sum += counters[counter];
	return sum;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct frame frame;

	input_start(data, size);
	program_open();
	program_post_recv();
	for (int i = 0; i < MAX_FRAMES && input_left(); i++) {
		uint64_t before = frames_counted();

		take_frame(&frame);
		stage_give(&frame);
		stage_settle();
		RULE(frames_counted() > before, "a frame has vanished without a counter");
		memory_check();
	}
	stage.now += 1000000000;
	program_close();
	return 0;
}
