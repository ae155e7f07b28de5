/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the stations' poll iterations and the switches in time order. */

#include "fabric.h"

#include <stdlib.h>

#include <rte_arp.h>
#include <rte_jhash.h>

#include "rng.h"

/* The preamble, the CRC and the inter-frame gap. */
#define WIRE_OVERHEAD 24
/* What a host's port holds: a burst of long frames. */
#define PORT_BYTES (RV_BURST * RV_MAX_FRAME)
/* Random delay of each poll, without which the same senders would always win a full buffer. */
#define POLL_JITTER_NS 200

static double
wire_ns(const struct fabric *fabric, double bytes)
{
	return bytes * 8 / fabric->attr.gbps;
}

static double
uplink_ns(const struct fabric *fabric, double bytes)
{
	return bytes * 8 / (fabric->attr.host_gbps ?: fabric->attr.gbps);
}

static double
cable_ns(const struct fabric *fabric)
{
	return fabric->attr.round_trip_us * 1000 / (fabric->attr.spines > 0 ? 8 : 4);
}

static void
place(struct fabric *fabric, struct node *node, unsigned int heap_index)
{
	fabric->event_heap[heap_index] = node;
	node->heap_index = heap_index;
}

/* The node's next event is at `time`, or when the first of `frames` arrives. */
static void
schedule(struct fabric *fabric, struct node *node, uint64_t time, const struct link_frames *frames)
{
	struct node **event_heap = fabric->event_heap;
	unsigned int heap_index = node->heap_index, count = fabric->count + fabric->trunk_count;

	if (!TAILQ_EMPTY(frames))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE() has moved the head */
		time = RTE_MIN(time, TAILQ_FIRST(frames)->arrival);
	node->next_event = time;
	for (; heap_index > 0 && event_heap[(heap_index - 1) / 2]->next_event > time;
	     heap_index = (heap_index - 1) / 2)
		place(fabric, event_heap[(heap_index - 1) / 2], heap_index);
	for (unsigned int child; (child = 2 * heap_index + 1) < count; heap_index = child) {
		child += child + 1 < count &&
			 event_heap[child + 1]->next_event < event_heap[child]->next_event;
		if (event_heap[child]->next_event >= time)
			break;
		place(fabric, event_heap[child], heap_index);
	}
	place(fabric, node, heap_index);
}

static void
reschedule(struct station *station)
{
	schedule(station->fabric, &station->node, station->next_poll, &station->link.sent);
}

/* The switch knows the addresses, and sends an ARP request only to its target. */
static struct station *
destination(struct fabric *fabric, const struct link_frame *frame)
{
	const uint8_t *end = frame->data + RTE_ETHER_ADDR_LEN;
	unsigned int number;

	if (rte_is_broadcast_ether_addr((const void *)frame->data))
		end = frame->data + RTE_ETHER_HDR_LEN + sizeof(struct rte_arp_hdr);
	number = be16toh(rv_load16(end - sizeof(uint16_t)));
	return number - 1 < fabric->count ? &fabric->stations[number - 1] : NULL;
}

static bool
deserves_mark(const struct fabric_attr *attr, double queued_kib)
{
	if (attr->marking == 0 || queued_kib <= attr->mark_from_kib)
		return false;
	return queued_kib > attr->mark_to_kib ||
	       rng_chance(attr->mark_most * (queued_kib - attr->mark_from_kib) /
			  (attr->mark_to_kib - attr->mark_from_kib));
}

static bool
has_most_frames(const struct fabric *fabric, const struct station *to)
{
	const struct link_frame *frame = TAILQ_LAST(&to->link.arriving, link_frames);
	unsigned int count = 0;

	for (; count < fabric->attr.buffer_frames; count++) {
		if (frame == NULL || frame->arrival <= fabric->now + cable_ns(fabric))
			return false;
		frame = TAILQ_PREV(frame, link_frames, link);
	}
	return count > 0;
}

static double
queued_bytes(const struct station *to, uint64_t time)
{
	return RTE_MAX(to->downlink_free - time, 0.0) / wire_ns(to->fabric, 1);
}

bool
fabric_enqueue(struct station *to, uint32_t len, uint64_t time)
{
	if (queued_bytes(to, time) + len > to->fabric->attr.buffer_kib * 1024)
		return false;
	to->downlink_free =
		RTE_MAX(to->downlink_free, (double)time) + wire_ns(to->fabric, len + WIRE_OVERHEAD);
	return true;
}

/* Returns false if the frame is dropped. */
static bool
forward(struct fabric *fabric, struct link_frame *frame)
{
	struct station *to = destination(fabric, frame);
	double queued;

	if (to == NULL || rng_chance(fabric->attr.loss))
		return false;
	if (fabric->before_forward != NULL)
		fabric->before_forward(fabric->other_traffic);
	queued = queued_bytes(to, fabric->now);
	if (frame->len > RV_MIN_MTU) {
		fabric->frames++;
		fabric->queued_bytes += queued;
	}
	if (has_most_frames(fabric, to) || !fabric_enqueue(to, frame->len, fabric->now)) {
		fabric->overflows++;
		return false;
	}
	if (deserves_mark(&fabric->attr, queued / 1024))
		mark_congestion(frame);
	frame->arrival = to->downlink_free + cable_ns(fabric);
	TAILQ_INSERT_TAIL(&to->link.arriving, frame, link);
	if (frame->arrival < to->next_poll) {
		to->next_poll = frame->arrival + rng_between(0, POLL_JITTER_NS);
		reschedule(to);
	}
	return true;
}

/* Returns false if the frame is dropped. */
static bool
enter_trunk(struct fabric *fabric, struct trunk *trunk, struct link_frame *frame)
{
	double queued;

	trunk->offered_bytes += frame->len + WIRE_OVERHEAD;
	trunk->free = RTE_MAX(trunk->free, (double)fabric->now);
	queued = (trunk->free - fabric->now) * trunk->gbps / 8;
	if (trunk->gbps == 0)
		return false;
	if (queued + frame->len > fabric->attr.buffer_kib * 1024) {
		fabric->overflows++;
		return false;
	}
	if (deserves_mark(&fabric->attr, queued / 1024))
		mark_congestion(frame);
	trunk->free += (frame->len + WIRE_OVERHEAD) * 8 / trunk->gbps;
	frame->arrival = trunk->free + cable_ns(fabric);
	TAILQ_INSERT_TAIL(&trunk->frames, frame, link);
	schedule(fabric, &trunk->node, RV_NEVER, &trunk->frames);
	return true;
}

/* Hashes the IPv4 addresses and the UDP ports. ARP takes the last spine. */
static unsigned int
choose_spine(const struct fabric *fabric, const struct link_frame *frame)
{
	const struct rte_ether_hdr *ethernet = (const void *)frame->data;
	const struct rte_ipv4_hdr *ip = (const void *)(ethernet + 1);

	if (ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return fabric->attr.spines - 1;
	return rte_jhash_3words(ip->src_addr, ip->dst_addr, rv_load32(ip + 1), 0) %
	       fabric->attr.spines;
}

/* The first of a leaf's trunks. */
static struct trunk *
trunks_of(const struct fabric *fabric, const struct station *station)
{
	size_t leaf = (station - fabric->stations) / fabric->attr.leaf_hosts;

	return &fabric->trunks[2 * leaf * fabric->attr.spines];
}

/* Takes a frame from a station or a trunk one hop further. Returns false if it is dropped. */
static bool
route(struct fabric *fabric, struct node *from, struct link_frame *frame)
{
	const struct station *to = destination(fabric, frame);
	struct trunk *trunks;
	size_t index;

	if (fabric->attr.spines == 0 || to == NULL)
		return forward(fabric, frame);
	if (!from->is_trunk) {
		trunks = trunks_of(fabric, container_of(from, struct station, node));
		return trunks == trunks_of(fabric, to) ?
			       forward(fabric, frame) :
			       enter_trunk(fabric, trunks + 2 * (size_t)choose_spine(fabric, frame),
					   frame);
	}
	index = (container_of(from, struct trunk, node) - fabric->trunks) %
		(2 * (size_t)fabric->attr.spines);
	return index % 2 == 0 ? enter_trunk(fabric, trunks_of(fabric, to) + index + 1, frame) :
				forward(fabric, frame);
}

/* Returns false if no frame has arrived yet. */
static bool
pass_on(struct fabric *fabric, struct node *from, struct link_frames *frames)
{
	struct link_frame *frame = TAILQ_FIRST(frames);

	if (frame == NULL || frame->arrival > fabric->now)
		return false;
	TAILQ_REMOVE(frames, frame, link);
	if (!route(fabric, from, frame))
		free(frame);
	return true;
}

static bool
admit(struct test_link *link, struct link_frame *frame)
{
	struct station *station = container_of(link, struct station, link);
	const struct fabric *fabric = station->fabric;

	station->uplink_free = RTE_MAX(station->uplink_free, (double)fabric->now);
	if (station->uplink_free - fabric->now > uplink_ns(fabric, PORT_BYTES))
		return false;
	station->uplink_free += uplink_ns(fabric, frame->len + WIRE_OVERHEAD);
	frame->arrival = station->uplink_free + cable_ns(fabric);
	return true;
}

static void
poll_station(struct station *station)
{
	const struct fabric *fabric = station->fabric;
	uint64_t next;

	rove_poll(station->link.device);
	if (fabric->after_poll != NULL)
		fabric->after_poll(station);
	next = test_link_next_event(&station->link);
	if (rv_worker_is_busy(worker_of(station->link.device)))
		next = RTE_MIN(next, (uint64_t)RTE_MAX(station->uplink_free -
							       uplink_ns(fabric, PORT_BYTES * 0.75),
						       0.0));
	station->next_poll = next == RV_NEVER ?
				     next :
				     RTE_MAX(next, fabric->now) + rng_between(1, POLL_JITTER_NS);
}

void
fabric_run(struct fabric *fabric, uint64_t nanoseconds)
{
	uint64_t end = fabric->now + nanoseconds;
	struct station *station;
	struct node *node;

	for (station = fabric->stations; station < fabric->stations + fabric->count; station++) {
		uint64_t soon = fabric->now + rng_between(0, RTE_MIN(4 * cable_ns(fabric), 1e4));

		station->next_poll = RTE_MIN(station->next_poll, soon);
		reschedule(station);
	}
	while ((node = fabric->event_heap[0])->next_event < end) {
		fabric->now = node->next_event;
		if (node->is_trunk) {
			struct link_frames *frames =
				&container_of(node, struct trunk, node)->frames;

			pass_on(fabric, node, frames);
			schedule(fabric, node, RV_NEVER, frames);
			continue;
		}
		station = container_of(node, struct station, node);
		if (!pass_on(fabric, node, &station->link.sent))
			poll_station(station);
		reschedule(station);
	}
	fabric->now = end;
}

void
fabric_create(struct fabric *fabric, const struct fabric_attr *attr, unsigned int count)
{
	unsigned int trunk_count =
		attr->spines > 0 ? 2 * attr->spines * ((count - 1) / attr->leaf_hosts + 1) : 0;

	*fabric = (struct fabric){
		.attr = *attr,
		.now = rng_next() >> 24,
		.count = count,
		.stations = calloc(count, sizeof(struct station)),
		.trunk_count = trunk_count,
		.trunks = calloc(trunk_count + 1, sizeof(struct trunk)),
		.event_heap = calloc(count + trunk_count, sizeof(struct node *)),
	};
	if (fabric->stations == NULL || fabric->trunks == NULL || fabric->event_heap == NULL)
		test_fail("out of memory");
	for (unsigned int i = 0; i < trunk_count; i++) {
		struct trunk *trunk = &fabric->trunks[i];

		*trunk = (struct trunk){.node = {RV_NEVER, .is_trunk = true}, .gbps = attr->gbps};
		TAILQ_INIT(&trunk->frames);
		place(fabric, &trunk->node, count + i);
	}
	for (unsigned int i = 0; i < count; i++) {
		struct station *station = &fabric->stations[i];

		*station = (struct station){
			.link = {.clock = &fabric->now, .admit = admit},
			.fabric = fabric,
			.next_poll = RV_NEVER,
			.node.next_event = RV_NEVER,
		};
		place(fabric, &station->node, i);
		host_open(&station->link, i + 1, station->gids);
		worker_of(station->link.device)->ctx.speed_mbps =
			(attr->host_gbps ?: attr->gbps) * 1000;
	}
}

void
fabric_destroy(struct fabric *fabric)
{
	for (unsigned int i = 0; i < fabric->count; i++)
		test_link_close(&fabric->stations[i].link);
	for (unsigned int i = 0; i < fabric->trunk_count; i++)
		link_frames_free(&fabric->trunks[i].frames);
	free(fabric->trunks);
	free(fabric->stations);
	free(fabric->event_heap);
}
