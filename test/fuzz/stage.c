/* SPDX-License-Identifier: BSD-3-Clause */
/* The scripted link. Each frame has an allocation of its exact length, for ASan to watch. */

#include "stage.h"

#include <limits.h>
#include <stdlib.h>

#include "net/discovery.h"
#include "net/membership.h"

#define KEPT 256
#define MAX_FRAMES_PER_POLL (8 * RV_BURST)
#define MAX_BUSY_POLLS 20000

struct burst {
	unsigned int count;
	struct rv_frame frames[RV_BURST];
};

static const struct rte_ether_addr our_mac = {{2, 0, 0, 0, 0, 1}}, peer_mac = {{2, 0, 0, 0, 0, 2}};

struct stage stage;
static struct rv_link scripted;
static struct burst given, received;
static struct rv_frame reserved;
static struct frame sent[KEPT];
static unsigned int sent_head, sent_tail, sent_in_poll;

static void
free_burst(struct burst *burst)
{
	while (burst->count > 0)
		free((void *)burst->frames[--burst->count].data);
}

/* What the harness does not take in time is lost. */
static bool
link_flush(struct rv_link *link __rte_unused)
{
	struct frame *frame = &sent[sent_head % KEPT];

	if (reserved.data == NULL)
		return false;
	frame->len = reserved.len;
	memcpy(frame->data, reserved.data, reserved.len);
	free((void *)reserved.data);
	reserved.data = NULL;
	if (frame_validate(frame) && sent_head - sent_tail < KEPT - 2)
		sent_head++;
	return false;
}

static uint8_t *
link_reserve(struct rv_tx_ops *tx_ops __rte_unused, uint32_t qpn __rte_unused, uint32_t len)
{
	uint8_t *frame;

	link_flush(&scripted);
	RULE(len <= RV_MAX_FRAME, "the device sends a frame of %u bytes", len);
	if (stage.room == 0)
		return NULL;
	stage.room--;
	sent_in_poll++;
	frame = malloc(len);
	reserved = (struct rv_frame){frame, len};
	return frame;
}

static unsigned int
link_receive(struct rv_link *link __rte_unused, struct rv_frame *frames)
{
	free_burst(&received);
	received = given;
	given.count = 0;
	memcpy(frames, received.frames, received.count * sizeof(*frames));
	return received.count;
}

static int
link_close(struct rv_link *link __rte_unused)
{
	free_burst(&given);
	free_burst(&received);
	return 0;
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
	sent_head = sent_tail = 0;
	scripted = (struct rv_link){
		.tx_ops.reserve = link_reserve,
		.receive = link_receive,
		.flush = link_flush,
		.close = link_close,
		.slot = RV_FIRST_SLOT,
	};
	MUST(rv_device_create(&(struct rv_heap){.node = RV_ANY_NODE}, &stage.now, 1000000000,
			      &stage.device));
	rv_device_attach(stage.device, "fuzz", &interface, &scripted);
}

void
stage_close(void)
{
	const struct rove_device *device = stage.device;

	RULE(device->neighbours.count == 0 && LIST_EMPTY(&device->groups) &&
		     device->keys.table.used + device->handles.used + device->worker.qps.used == 0,
	     "a neighbour, group, key, handle or QP is left");
	RULE(rove_event_poll(stage.device, &(struct rove_event){0}, 1) == 0,
	     "an event has outlived its object");
	/* A timer that was left running would now touch freed memory. */
	stage.now += UINT64_C(10000000000);
	stage_settle();
	MUST(rove_device_close(stage.device));
}

void
stage_give(const struct frame *frame)
{
	if (given.count < RV_BURST)
		given.frames[given.count++] = (struct rv_frame){
			memcpy(malloc(frame->len), frame->data, frame->len), frame->len};
}

struct frame *
stage_take(void)
{
	return sent_tail != sent_head ? &sent[sent_tail++ % KEPT] : NULL;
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
	for (int polls = 0; stage_poll() > 0 || rv_worker_is_busy(&stage.device->worker); polls++)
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

	rv_path_init(&path, &(struct rv_path_attr){.src_mac = peer_mac,
						   .src = stage_address(PEER, ipv6),
						   .dst = address,
						   .traffic_class = take_rarely(8) * RV_ECN_MASK,
						   .vlan = stage.device->interface.vlan});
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
stage_discovery(struct frame *frame, bool ipv6, bool request)
{
	frame->len = rv_discovery_build(frame->data, stage.device->interface.vlan,
					&(struct rv_discovery){request, stage_address(PEER, ipv6),
							       peer_mac, stage_address(HERE, ipv6),
							       our_mac});
}
