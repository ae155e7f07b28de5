/* SPDX-License-Identifier: BSD-3-Clause */
/* Validates what the device sends, and builds the peer's frames. */

#include "stage.h"

#include <limits.h>
#include <time.h>

#include "net/discovery.h"
#include "net/membership.h"
#include "rails.h"

#define KEPT 254
#define MAX_FRAMES_PER_POLL (8 * RV_BURST)
#define MAX_BUSY_POLLS 20000
#define LONG_PAUSE_NS UINT64_C(10000000000)
/* The rails to a peer outlast its connections by the rounds of a check, and one long pause. */
#define RAIL_TIMERS 16

static const struct rte_ether_addr our_mac = {{2, 0, 0, 0, 0, 1}}, peer_mac = {{2, 0, 0, 0, 0, 2}};

struct stage stage;
static struct test_link scripted;
static struct link_frames kept;
static unsigned int kept_count, sent_in_poll;

/* The linker puts this in the place of clock_gettime(). Channels time by the coarse clock. */
__typeof__(clock_gettime) __wrap_clock_gettime, __real_clock_gettime;

int
__wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC_COARSE)
		return __real_clock_gettime(clock, time);
	*time = (struct timespec){stage.now / NS_PER_S, stage.now % NS_PER_S};
	return 0;
}

/* What the harness does not take in time is lost. */
static void
validate_sent(struct test_link *link)
{
	struct link_frame *sent = TAILQ_FIRST(&link->sent);

	if (sent != NULL)
		rails_watch_sent(sent->data, sent->len);
	if (sent != NULL && frame_validate(sent->data, sent->len) && kept_count < KEPT) {
		TAILQ_CONCAT(&kept, &link->sent, link);
		kept_count++;
	}
	link_frames_free(&link->sent);
}

/* A frame must be complete when the device reserves the next, so `sent` holds one at most. */
static bool
admit(struct test_link *link, struct link_frame *frame __rte_unused)
{
	validate_sent(link);
	if (stage.room == 0)
		return false;
	stage.room--;
	sent_in_poll++;
	return true;
}

struct in6_addr
stage_address(enum place place, bool ipv6)
{
	if (place == GROUP)
		return ipv6 ? (struct in6_addr){.s6_addr = {0xff, 0x0e, [15] = 1}} :
			      rv_map_ipv4((uint8_t[]){239, 1, 1, 1});
	return ipv6 ? (struct in6_addr){.s6_addr = {0x20, 0x01, 0x0d, 0xb8, [15] = 1 + place}} :
		      rv_map_ipv4((uint8_t[]){198, 18, 0, 1 + place});
}

void
stage_open(uint16_t vlan)
{
	struct rv_interface interface = {
		.resolution = RV_RESOLVE_OWN,
		.mac = our_mac,
		.vlan = vlan,
		.mtu = RV_MAX_MTU + RV_MAX_OVERHEAD,
		.address_count = 2,
		.addresses = {{stage_address(HERE, false), RV_MAPPED_PREFIX_LEN + 24},
			      {stage_address(HERE, true), 64}},
	};

	stage = (struct stage){.room = UINT_MAX};
	TAILQ_INIT(&kept);
	kept_count = 0;
	rails_reset();
	scripted =
		(struct test_link){.clock = &stage.now, .admit = admit, .on_flush = validate_sent};
	test_link_open(&scripted, "fuzz", &interface);
	stage.device = scripted.device;
}

void
stage_close(void)
{
	struct rove_device *device = stage.device;

	for (int i = 0; i < RAIL_TIMERS && worker_of(device)->remotes != NULL; i++) {
		stage.now += LONG_PAUSE_NS;
		stage_settle();
	}
	RULE(device->worker.host.neighbours.count == 0 && LIST_EMPTY(&device->worker.host.groups) &&
		     device->worker.device->keys.table.used + device->worker.ctx.handles.used +
				     worker_of(device)->qps.used ==
			     0,
	     "a neighbour, group, key, handle or QP is left");
	RULE(rove_event_poll(stage.device, &(struct rove_event){0}, 1) == 0,
	     "an event has outlived its object");
	/* A timer that was left running would now touch freed memory. */
	stage.now += LONG_PAUSE_NS;
	stage_settle();
	test_link_close(&scripted);
	link_frames_free(&kept);
}

void
stage_give(const struct frame *frame)
{
	rails_watch_given(frame);
	if (link_frames_count(&scripted.arriving) < RV_BURST)
		test_link_give(&scripted, frame->data, frame->len, 0);
}

struct frame *
stage_take(void)
{
	static struct frame frame;

	if (kept_count == 0)
		return NULL;
	kept_count--;
	frame.len = link_frames_take(&kept, frame.data);
	return &frame;
}

unsigned int
stage_poll(void)
{
	unsigned int work;

	sent_in_poll = 0;
	work = rove_poll(stage.device);
	RULE(sent_in_poll <= MAX_FRAMES_PER_POLL, "one poll sent %u frames", sent_in_poll);
	return work;
}

void
stage_settle(void)
{
	stage.room = UINT_MAX;
	for (int polls = 0; stage_poll() > 0 || rv_worker_is_busy(worker_of(stage.device)); polls++)
		RULE(polls < MAX_BUSY_POLLS, "the device stays busy while nothing arrives");
}

void
stage_roce(struct frame *frame, enum place to, bool ipv6, struct rv_head head,
	   const uint8_t *extension)
{
	static uint8_t payload[RV_MAX_MTU];
	struct in6_addr address = stage_address(to, ipv6);
	struct rte_ether_addr mac = to == GROUP ? rv_multicast_mac(&address) : our_mac;
	struct rv_staging staging;
	struct rv_path path;

	rv_path_init(&path,
		     &(struct rv_path_attr){.src_mac = peer_mac,
					    .src = stage_address(PEER, ipv6),
					    .dst = address,
					    .traffic_class = take_rarely(8) * RV_ECN_MASK,
					    .vlan = stage.device->worker.host.interface.vlan});
	rv_path_set_mac(&path, &mac);
	head.extension_len = rv_opcodes[head.opcode].extension_len;
	head.payload_len = RTE_MIN(head.payload_len, (uint32_t)RV_MAX_MTU);
	memcpy(staging.extension, extension, head.extension_len);
	memset(payload, head.psn + head.opcode, head.payload_len);
	if (head.opcode == RV_SACK)
		memcpy(payload, extension + RV_CONTROL_LEN,
		       sizeof(staging.extension) - RV_CONTROL_LEN);
	frame->len = rv_frame_len(&path, &head);
	rv_build(frame->data, &path, &head, &staging, payload);
}

void
stage_discovery_from(struct frame *frame, struct in6_addr sender, bool request)
{
	frame->len = rv_discovery_build(
		frame->data, stage.device->worker.host.interface.vlan,
		&(struct rv_discovery){request, sender, peer_mac,
				       stage_address(HERE, rv_is_ipv6(&sender)), our_mac});
}

void
stage_discovery(struct frame *frame, bool ipv6, bool request)
{
	stage_discovery_from(frame, stage_address(PEER, ipv6), request);
}
