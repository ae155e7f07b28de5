/* SPDX-License-Identifier: BSD-3-Clause */
/* One sorted list of packets, with an index of its runs, so that the work follows the gaps. */

#include "transport/rc/reorder_buffer.h"

#include <rte_prefetch.h>

/* A shorter payload costs little to copy. */
#define SHORTEST_KEPT 1024
#define PREFETCHED_LINES 8

/* The runs that start at or before `psn`. New packets are nearly always beyond the last. */
static uint32_t
runs_up_to(const struct rv_runs *runs, uint32_t psn)
{
	uint32_t count = runs->count;

	while (count > 0 && rv_psn_before(psn, runs->at[count - 1].first))
		count--;
	return count;
}

uint32_t
rv_runs_skip(const struct rv_runs *runs, uint32_t psn)
{
	uint32_t count = runs_up_to(runs, psn);

	return count > 0 ? rv_psn_later(psn, runs->at[count - 1].end) : psn;
}

static void
move_runs(struct rv_shelf *shelf, uint32_t to, uint32_t from)
{
	uint32_t count = shelf->runs.count - from;

	memmove(shelf->runs.at + to, shelf->runs.at + from, count * sizeof(shelf->runs.at[0]));
	memmove(shelf->contents + to, shelf->contents + from, count * sizeof(shelf->contents[0]));
	shelf->runs.count = to + count;
}

static bool
copy_bytes(struct rv_shelved *shelved, struct rv_turn *turn)
{
	struct rv_packet_copy *copy = shelved->copy = rv_pool_take(&turn->pools[RV_POOL_COPIES]);
	struct rv_packet *packet = &shelved->packet;
	size_t extension_len = packet->payload - packet->extension;
	uint8_t *extension;

	if (copy == NULL)
		return false;
	extension = copy->extension + sizeof(copy->extension) - extension_len;
	packet->extension = memcpy(extension, packet->extension, extension_len);
	packet->payload = memcpy(copy->payload, packet->payload, packet->payload_len);
	return true;
}

/* A shelf takes no more than it leaves, so that gaps which never close leave room for others. */
static struct rv_shelved *
store(const struct rv_shelf *shelf, struct rv_turn *turn, const struct rv_packet *packet)
{
	struct rv_pool *pool = &turn->pools[RV_POOL_PACKETS];
	struct rv_shelved *shelved;

	if (shelf->packets >= pool->capacity - pool->used || packet->payload_len > RV_MAX_MTU)
		return NULL;
	shelved = rv_pool_take(pool);
	*shelved = (struct rv_shelved){.packet = *packet};
	shelved->packet.ip = NULL;
	if (turn->keeper != NULL && packet->payload_len >= SHORTEST_KEPT)
		shelved->mbuf = turn->keeper->keep(turn->keeper, packet->payload);
	if (shelved->mbuf != NULL || copy_bytes(shelved, turn))
		return shelved;
	rv_pool_give(pool, shelved);
	return NULL;
}

static void
insert(struct rv_shelf *shelf, uint32_t index, struct rv_shelved *shelved)
{
	struct rv_shelved **link =
		index > 0 ? &shelf->contents[index - 1].last->next : &shelf->first;
	struct rv_run *runs = shelf->runs.at;

	shelved->next = *link;
	*link = shelved;
	shelf->packets++;
	if (index > 0 && runs[index - 1].end == shelved->psn) {
		index--;
	} else {
		move_runs(shelf, index + 1, index);
		runs[index].first = shelved->psn;
		shelf->contents[index].packets = 0;
	}
	runs[index].end = shelved->psn + shelved->psns;
	shelf->contents[index].last = shelved;
	shelf->contents[index].packets++;

	if (index + 1 < shelf->runs.count && runs[index + 1].first == runs[index].end) {
		runs[index + 1].first = runs[index].first;
		shelf->contents[index + 1].packets += shelf->contents[index].packets;
		move_runs(shelf, index, index + 1);
	}
}

void
rv_shelf_add(struct rv_shelf *shelf, struct rv_turn *turn, const struct rv_packet *packet,
	     uint32_t psn, uint32_t psns)
{
	const struct rv_runs *runs = &shelf->runs;
	uint32_t index = runs_up_to(runs, psn);
	bool extends = index > 0 && runs->at[index - 1].end == psn;
	struct rv_shelved *shelved;

	if ((index > 0 && rv_psn_before(psn, runs->at[index - 1].end)) ||
	    (index < runs->count && rv_psn_before(runs->at[index].first, psn + psns))) {
		turn->counters[RV_DROP_DUPLICATE]++;
		return;
	}
	shelved = extends || runs->count < RV_MAX_RUNS ? store(shelf, turn, packet) : NULL;
	if (shelved == NULL) {
		turn->counters[RV_DROP_OUT_OF_ORDER]++;
		return;
	}
	shelved->psn = psn;
	shelved->psns = psns;
	insert(shelf, index, shelved);
	turn->counters[RV_RX_EARLY]++;
}

/* Its bytes have left the nearer caches. The CPU fetches the rest once a copy is under way. */
static void
prefetch(const struct rv_shelved *shelved)
{
	rte_prefetch0(shelved->next);
	for (size_t line = 0; line < PREFETCHED_LINES; line++)
		rte_prefetch0(shelved->packet.extension + line * RTE_CACHE_LINE_SIZE);
}

void
rv_shelf_drop_first(struct rv_shelf *shelf, struct rv_turn *turn)
{
	struct rv_shelved *shelved = shelf->first;

	shelf->first = shelved->next;
	if (shelf->first != NULL && shelf->first->next != NULL)
		prefetch(shelf->first->next);
	shelf->packets--;
	shelf->runs.at[0].first += shelved->psns;
	if (--shelf->contents[0].packets == 0)
		move_runs(shelf, 0, 1);
	if (shelved->mbuf != NULL)
		turn->keeper->release(turn->keeper, shelved->mbuf);
	else
		rv_pool_give(&turn->pools[RV_POOL_COPIES], shelved->copy);
	rv_pool_give(&turn->pools[RV_POOL_PACKETS], shelved);
}

void
rv_shelf_clear(struct rv_shelf *shelf, struct rv_turn *turn)
{
	while (shelf->first != NULL)
		rv_shelf_drop_first(shelf, turn);
}

uint32_t
rv_shelf_settled(const struct rv_shelf *shelf, uint32_t otherwise)
{
	uint32_t packets = 0;

	for (uint32_t index = shelf->runs.count; index-- > 0;) {
		packets += shelf->contents[index].packets;
		if (packets >= RV_REORDERING)
			return shelf->runs.at[index].first;
	}
	return otherwise;
}
