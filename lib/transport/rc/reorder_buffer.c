/* SPDX-License-Identifier: BSD-3-Clause */
/* The reorder buffer: a sorted packet list, indexed by run so that cost grows only with holes. */

#include <rte_prefetch.h>

#include "queue/mbufs.h"
#include "transport/rc/reorder_buffer.h"
#include "transport/rc/slow_path.h"

#define PREFETCHED_LINES 8

/* Counts the runs that start at or before `psn`. New packets are nearly always beyond the last. */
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
move_runs(struct rv_reorder_buffer *reorder, uint32_t to, uint32_t from)
{
	uint32_t count = reorder->runs.count - from;

	memmove(reorder->runs.at + to, reorder->runs.at + from,
		count * sizeof(reorder->runs.at[0]));
	memmove(reorder->contents + to, reorder->contents + from,
		count * sizeof(reorder->contents[0]));
	reorder->runs.count = to + count;
}

static bool
copy_bytes(struct rv_reorder_entry *entry, struct rv_ctx *ctx)
{
	struct rv_packet_copy *copy = entry->copy = rv_pool_take(rv_rc_pool(ctx, RV_POOL_COPIES));
	struct rv_packet *packet = &entry->packet;
	size_t extension_len = packet->payload - packet->extension;
	uint8_t *extension;

	if (copy == NULL)
		return false;
	extension = copy->extension + sizeof(copy->extension) - extension_len;
	packet->extension = memcpy(extension, packet->extension, extension_len);
	packet->payload = memcpy(copy->payload, packet->payload, packet->payload_len);
	return true;
}

/*
 * A buffer takes no more entries than remain free, so that a lasting hole cannot starve other QPs.
 */
static bool
has_room(const struct rv_reorder_buffer *reorder, const struct rv_pool *pool)
{
	return reorder->packets < pool->capacity - pool->used;
}

static struct rv_reorder_entry *
store(const struct rv_reorder_buffer *reorder, struct rv_ctx *ctx, const struct rv_packet *packet)
{
	struct rv_pool *pool = rv_rc_pool(ctx, RV_POOL_PACKETS);
	struct rv_reorder_entry *entry;

	if (!has_room(reorder, pool) || packet->payload_len > RV_MAX_MTU)
		return NULL;
	entry = rv_pool_take(pool);
	*entry = (struct rv_reorder_entry){.packet = *packet};
	entry->packet.ip = NULL;
	if (ctx->rx_burst != NULL && packet->payload_len >= RV_SHORTEST_KEPT)
		entry->mbuf = rv_rx_burst_keep(ctx->rx_burst, packet->payload);
	if (entry->mbuf != NULL || copy_bytes(entry, ctx))
		return entry;
	rv_pool_give(pool, entry);
	return NULL;
}

static void
insert(struct rv_reorder_buffer *reorder, uint32_t index, struct rv_reorder_entry *entry)
{
	struct rv_reorder_entry **link =
		index > 0 ? &reorder->contents[index - 1].last->next : &reorder->first;
	struct rv_run *runs = reorder->runs.at;

	entry->next = *link;
	*link = entry;
	reorder->packets++;
	if (index > 0 && runs[index - 1].end == entry->psn) {
		index--;
	} else {
		move_runs(reorder, index + 1, index);
		runs[index].first = entry->psn;
		reorder->contents[index].packets = 0;
	}
	runs[index].end = entry->psn + entry->psns;
	reorder->contents[index].last = entry;
	reorder->contents[index].packets++;

	if (index + 1 < reorder->runs.count && runs[index + 1].first == runs[index].end) {
		runs[index + 1].first = runs[index].first;
		reorder->contents[index + 1].packets += reorder->contents[index].packets;
		move_runs(reorder, index, index + 1);
	}
}

void
rv_reorder_add(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx,
	       const struct rv_packet *packet, uint32_t psn, uint32_t psns)
{
	const struct rv_runs *runs = &reorder->runs;
	uint32_t index = runs_up_to(runs, psn);
	bool extends = index > 0 && runs->at[index - 1].end == psn;
	struct rv_reorder_entry *entry;

	if ((index > 0 && rv_psn_before(psn, runs->at[index - 1].end)) ||
	    (index < runs->count && rv_psn_before(runs->at[index].first, psn + psns))) {
		ctx->counters[RV_DROP_DUPLICATE]++;
		return;
	}
	entry = extends || runs->count < RV_MAX_RUNS ? store(reorder, ctx, packet) : NULL;
	if (entry == NULL) {
		ctx->counters[RV_DROP_OUT_OF_ORDER]++;
		return;
	}
	entry->psn = psn;
	entry->psns = psns;
	insert(reorder, index, entry);
	ctx->counters[RV_RX_EARLY]++;
}

bool
rv_reorder_append_unchecked(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx,
			    const struct rv_packet *packet, const uint8_t *frame)
{
	struct rv_pool *pool = rv_rc_pool(ctx, RV_POOL_PACKETS);
	const uint32_t last = reorder->runs.count - 1;
	struct rv_reorder_entry *entry;
	struct rte_mbuf *mbuf;

	if (!has_room(reorder, pool) ||
	    (mbuf = rv_rx_burst_keep(ctx->rx_burst, packet->payload)) == NULL)
		return false;
	entry = rv_pool_take(pool);
	*entry = (struct rv_reorder_entry){
		NULL, reorder->runs.at[last].end++, 1, *packet, frame, mbuf, NULL};
	reorder->contents[last].last->next = entry;
	reorder->contents[last].last = entry;
	reorder->contents[last].packets++;
	reorder->packets++;
	ctx->counters[RV_RX_EARLY]++;
	return true;
}

/* A buffered packet has left the nearer caches. Hardware prefetches the rest during the copy. */
static void
prefetch(const struct rv_reorder_entry *entry)
{
	rte_prefetch0(entry->next);
	for (size_t line = 0; line < PREFETCHED_LINES; line++)
		rte_prefetch0(entry->packet.extension + line * RTE_CACHE_LINE_SIZE);
}

void
rv_reorder_drop_first(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx)
{
	struct rv_reorder_entry *entry = reorder->first;

	reorder->first = entry->next;
	if (entry->unchecked == NULL && reorder->first != NULL && reorder->first->next != NULL)
		prefetch(reorder->first->next);
	reorder->packets--;
	reorder->runs.at[0].first += entry->psns;
	if (--reorder->contents[0].packets == 0)
		move_runs(reorder, 0, 1);
	if (entry->mbuf != NULL)
		rv_rx_burst_release(ctx->rx_burst, entry->mbuf);
	else
		rv_pool_give(rv_rc_pool(ctx, RV_POOL_COPIES), entry->copy);
	rv_pool_give(rv_rc_pool(ctx, RV_POOL_PACKETS), entry);
}

void
rv_reorder_clear(struct rv_reorder_buffer *reorder, struct rv_ctx *ctx)
{
	while (reorder->first != NULL)
		rv_reorder_drop_first(reorder, ctx);
}

uint32_t
rv_reorder_settled(const struct rv_reorder_buffer *reorder, uint32_t otherwise)
{
	uint32_t packets = 0;

	for (uint32_t index = reorder->runs.count; index-- > 0;) {
		packets += reorder->contents[index].packets;
		if (packets >= RV_REORDERING)
			return reorder->runs.at[index].first;
	}
	return otherwise;
}
