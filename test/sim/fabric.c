/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the stations' turns and the switch in the order of time. */

#include "fabric.h"

#include <stdlib.h>

#include <rte_arp.h>

#include "dice.h"

/* The preamble, the CRC and the gap. */
#define WIRE_OVERHEAD 24
/* What a host's port holds: a burst of long frames. */
#define PORT_BYTES (RV_BURST * RV_MAX_FRAME)
/* Turns come up to this late, or the same senders would always win the last room in a buffer. */
#define TURN_NS 200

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
	return fabric->attr.round_trip_us * 1000 / 4;
}

static void
place(struct station *station, unsigned int rank)
{
	station->fabric->agenda[rank] = station;
	station->rank = rank;
}

static void
reschedule(struct station *station)
{
	const struct parcel *first = TAILQ_FIRST(&station->uplink);
	struct station **agenda = station->fabric->agenda;
	unsigned int rank = station->rank, count = station->fabric->count;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE() has moved the head */
	uint64_t time = RTE_MIN(station->next_turn, first != NULL ? first->arrival : RV_NEVER);

	station->next_event = time;
	for (; rank > 0 && agenda[(rank - 1) / 2]->next_event > time; rank = (rank - 1) / 2)
		place(agenda[(rank - 1) / 2], rank);
	for (unsigned int child; (child = 2 * rank + 1) < count; rank = child) {
		child += child + 1 < count &&
			 agenda[child + 1]->next_event < agenda[child]->next_event;
		if (agenda[child]->next_event >= time)
			break;
		place(agenda[child], rank);
	}
	place(station, rank);
}

/* The switch knows the addresses, and sends an ARP request only to its target. */
static struct station *
destination(struct fabric *fabric, const struct parcel *parcel)
{
	const uint8_t *end = parcel->data + RTE_ETHER_ADDR_LEN;
	unsigned int number;

	if (rte_is_broadcast_ether_addr((const void *)parcel->data))
		end = parcel->data + RTE_ETHER_HDR_LEN + sizeof(struct rte_arp_hdr);
	number = be16toh(rv_load16(end - sizeof(uint16_t)));
	return number - 1 < fabric->count ? &fabric->stations[number - 1] : NULL;
}

static bool
deserves_mark(const struct fabric_attr *attr, double queued_kib)
{
	if (attr->marking == 0 || queued_kib <= attr->mark_from_kib)
		return false;
	return queued_kib > attr->mark_to_kib ||
	       dice_chance(attr->mark_most * (queued_kib - attr->mark_from_kib) /
			   (attr->mark_to_kib - attr->mark_from_kib));
}

static bool
has_most_frames(const struct fabric *fabric, const struct station *to)
{
	const struct parcel *parcel = TAILQ_LAST(&to->downlink, parcels);
	unsigned int count = 0;

	for (; count < fabric->attr.buffer_frames; count++) {
		if (parcel == NULL || parcel->arrival <= fabric->now + cable_ns(fabric))
			return false;
		parcel = TAILQ_PREV(parcel, parcels, link);
	}
	return count > 0;
}

/* Returns false if the frame is dropped. */
static bool
forward(struct fabric *fabric, struct parcel *parcel)
{
	struct station *to = destination(fabric, parcel);
	double queued;

	if (to == NULL || dice_chance(fabric->attr.loss))
		return false;
	to->downlink_free = RTE_MAX(to->downlink_free, (double)fabric->now);
	queued = (to->downlink_free - fabric->now) / wire_ns(fabric, 1);
	if (parcel->len > RV_MAX_MTU) {
		fabric->frames++;
		fabric->queued_bytes += queued;
	}
	if (queued + parcel->len > fabric->attr.buffer_kib * 1024 || has_most_frames(fabric, to)) {
		fabric->overflows++;
		return false;
	}
	if (deserves_mark(&fabric->attr, queued / 1024))
		parcel_mark(parcel);
	to->downlink_free += wire_ns(fabric, parcel->len + WIRE_OVERHEAD);
	parcel->arrival = to->downlink_free + cable_ns(fabric);
	TAILQ_INSERT_TAIL(&to->downlink, parcel, link);
	if (parcel->arrival < to->next_turn) {
		to->next_turn = parcel->arrival + dice_between(0, TURN_NS);
		reschedule(to);
	}
	return true;
}

static uint8_t *
station_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct station *station = container_of(tx_ops, struct station, link.tx_ops);
	const struct fabric *fabric = station->fabric;
	struct parcel *parcel;

	station->uplink_free = RTE_MAX(station->uplink_free, (double)fabric->now);
	if (station->uplink_free - fabric->now > uplink_ns(fabric, PORT_BYTES))
		return NULL;
	parcel = parcel_create(len);
	station->uplink_free += uplink_ns(fabric, len + WIRE_OVERHEAD);
	parcel->arrival = station->uplink_free + cable_ns(fabric);
	TAILQ_INSERT_TAIL(&station->uplink, parcel, link);
	return parcel->data;
}

static bool
station_flush(struct rv_link *link __rte_unused)
{
	return false;
}

static unsigned int
station_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct station *station = container_of(link, struct station, link);

	return parcels_lend(&station->downlink, &station->lent, station->fabric->now, frames);
}

static int
station_close(struct rv_link *link)
{
	struct station *station = container_of(link, struct station, link);

	parcels_free(&station->uplink);
	parcels_free(&station->downlink);
	parcels_free(&station->lent);
	return 0;
}

static void
take_turn(struct station *station)
{
	const struct rv_worker *worker = &station->device->worker;
	const struct fabric *fabric = station->fabric;
	const struct parcel *first;
	uint64_t next;

	rove_poll(station->device);
	if (fabric->after_turn != NULL)
		fabric->after_turn(station);
	first = TAILQ_FIRST(&station->downlink);
	next = RTE_MIN(worker->wheel.due, first != NULL ? first->arrival : RV_NEVER);
	if (rv_worker_is_busy(worker))
		next = RTE_MIN(next, (uint64_t)RTE_MAX(station->uplink_free -
							       uplink_ns(fabric, PORT_BYTES * 0.75),
						       0.0));
	station->next_turn =
		next == RV_NEVER ? next : RTE_MAX(next, fabric->now) + dice_between(1, TURN_NS);
}

void
fabric_run(struct fabric *fabric, uint64_t nanoseconds)
{
	uint64_t end = fabric->now + nanoseconds;
	struct station *station;

	for (station = fabric->stations; station < fabric->stations + fabric->count; station++) {
		uint64_t soon = fabric->now + dice_between(0, RTE_MIN(4 * cable_ns(fabric), 1e4));

		station->next_turn = RTE_MIN(station->next_turn, soon);
		reschedule(station);
	}
	while ((station = fabric->agenda[0])->next_event < end) {
		struct parcel *parcel = TAILQ_FIRST(&station->uplink);

		fabric->now = station->next_event;
		if (parcel != NULL && parcel->arrival <= fabric->now) {
			TAILQ_REMOVE(&station->uplink, parcel, link);
			if (!forward(fabric, parcel))
				free(parcel);
		} else {
			take_turn(station);
		}
		reschedule(station);
	}
	fabric->now = end;
}

void
fabric_create(struct fabric *fabric, const struct fabric_attr *attr, unsigned int count)
{
	*fabric = (struct fabric){
		.attr = *attr,
		.now = dice() >> 24,
		.count = count,
		.stations = calloc(count, sizeof(struct station)),
		.agenda = calloc(count, sizeof(struct station *)),
	};
	if (fabric->stations == NULL || fabric->agenda == NULL)
		dice_fail("out of memory");
	for (unsigned int i = 0; i < count; i++) {
		struct station *station = &fabric->stations[i];

		*station = (struct station){
			.link = {.tx_ops.reserve = station_reserve,
				 .receive = station_receive,
				 .flush = station_flush,
				 .close = station_close,
				 .slot = RV_FIRST_SLOT},
			.fabric = fabric,
			.next_turn = RV_NEVER,
			.next_event = RV_NEVER,
		};
		TAILQ_INIT(&station->uplink);
		TAILQ_INIT(&station->downlink);
		TAILQ_INIT(&station->lent);
		place(station, i);
		station->device = plug_in(&station->link, i + 1, &fabric->now, station->gids);
		station->device->worker.ctx.speed_mbps = (attr->host_gbps ?: attr->gbps) * 1000;
	}
}

void
fabric_destroy(struct fabric *fabric)
{
	for (unsigned int i = 0; i < fabric->count; i++)
		unplug(fabric->stations[i].device);
	free(fabric->stations);
	free(fabric->agenda);
}
