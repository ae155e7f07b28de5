/* SPDX-License-Identifier: BSD-3-Clause */
/* One poll of a group: transmit, take completions and connection events, run timers, and report. */

#include <time.h>

#include "channel/channel.h"

/* The timers run this often while any is set, or while a long message waits for memory. */
#define TICK_MS 10
/* Nothing signals that a pool has been refilled, so a program that sleeps looks this often. */
#define STARVED_SLEEP_MS 1

uint64_t
rv_channel_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static inline void
transmit_deferred(struct rove_channel_group *group)
{
	struct rove_channel *channel;

	while ((channel = TAILQ_FIRST(&group->deferred)) != NULL) {
		TAILQ_REMOVE(&group->deferred, channel, deferred_link);
		channel->deferred = false;
		rv_sender_transmit(channel);
	}
}

/* NULL for a QP that has been destroyed. */
static inline struct rove_channel *
find_channel(const struct rove_channel_group *group, uint32_t qp_num)
{
	struct rove_channel *channel;

	LIST_FOREACH(channel, &group->by_qp[qp_num % RV_CHANNEL_BUCKETS], qp_link)
		if (likely(channel->qp_num == qp_num))
			break;
	return channel;
}

static inline void
take_receive(struct rove_channel_group *group, struct rove_channel *channel,
	     const struct rove_wc *wc)
{
	const struct rove_sge *buffer = &group->buffers[wc->wr_id];

	if (likely(channel != NULL && wc->status == ROVE_WC_SUCCESS)) {
		if (unlikely(wc->flags & ROVE_WC_WITH_IMM))
			rv_sender_take_credit(channel, rte_be_to_cpu_32(wc->imm_data));
		if (likely(wc->byte_len > 0))
			rv_receiver_input(channel, (const uint8_t *)(uintptr_t)buffer->addr,
					  wc->byte_len);
	}
	group->spare[group->spare_count++] =
		(struct rove_recv_wr){.wr_id = wc->wr_id, .sg_list = buffer, .num_sge = 1};
	if (unlikely(group->spare_count == RV_CHANNEL_BURST)) {
		rove_post_srq_recv(group->srq, group->spare, RV_CHANNEL_BURST);
		group->spare_count = 0;
	}
}

static void
take_send(struct rove_channel *channel, const struct rove_wc *wc)
{
	rv_sender_complete(channel, wc);
	rv_channel_free_if_closed(channel);
}

/* Returns true if there were any. Handling one can flush requests, and so cause more. */
static __rte_always_inline bool
take_completions(struct rove_channel_group *group)
{
	struct rove_wc wc[RV_CHANNEL_BURST];
	bool any = false;
	int count;

	while ((count = rove_cq_poll(group->cq, wc, RV_CHANNEL_BURST)) > 0) {
		for (int i = 0; i < count; i++) {
			struct rove_channel *channel = find_channel(group, wc[i].qp_num);

			if (unlikely(group->plain))
				rv_plain_complete(channel, &wc[i]);
			else if (likely(wc[i].opcode & ROVE_WC_RECV))
				take_receive(group, channel, &wc[i]);
			else if (channel != NULL)
				take_send(channel, &wc[i]);
		}
		any = true;
	}
	return any;
}

static __rte_noinline void
take_late_completions(struct rove_channel_group *group)
{
	take_completions(group);
}

static __rte_noinline void
serve_waiting(struct rove_channel_group *group)
{
	struct rv_long *message;

	while ((message = rv_store_next_granted(&group->store)) != NULL) {
		if (message->incoming)
			rv_receiver_begin_long(rv_channel_of(message));
		else
			rv_channel_raise(rv_channel_of(message), ROVE_CHANNEL_READY);
	}
}

/* A grant is not taken back before the program has been told of it. */
static void
spill_stalled(struct rove_channel_group *group)
{
	struct rv_long *message;

	while ((message = rv_store_next_stalled(&group->store, group->ticks)) != NULL) {
		const struct rove_channel *channel = rv_channel_of(message);
		const struct rv_sender *tx = &channel->tx;
		bool posted = !message->incoming && channel->up && tx->sent > tx->long_start;

		if (message->state != RV_LONG_GRANTED || channel->events == 0)
			rv_store_spill(&group->store, message,
				       posted ? tx->sent - tx->long_start : 0);
	}
}

static inline bool
has_timers(const struct rove_channel_group *group)
{
	return !TAILQ_EMPTY(&group->timed) || group->store.waiting > 0;
}

/* A channel that sets its timer again goes behind the last one that is due now. */
static __rte_noinline void
run_timers(struct rove_channel_group *group)
{
	struct rove_channel *last = TAILQ_LAST(&group->timed, rv_channel_queue);
	uint64_t now = rv_channel_now_ms();

	if (now < group->tick_at)
		return;
	group->tick_at = now + TICK_MS;
	group->ticks = group->ticks + 1 ?: 1;
	for (bool more = last != NULL; more;) {
		struct rove_channel *channel = TAILQ_FIRST(&group->timed);

		more = channel != last;
		TAILQ_REMOVE(&group->timed, channel, timed_link);
		channel->timed = false;
		rv_channel_tick(channel, now);
	}
	spill_stalled(group);
	take_late_completions(group);
}

/* A channel with further events goes to the back, for the next call. */
static inline int
take_events(struct rove_channel_group *group, struct rove_channel_event *events, unsigned int max)
{
	struct rove_channel *last = TAILQ_LAST(&group->eventful, rv_channel_queue), *channel = NULL;
	unsigned int count = 0;

	while (channel != last && count < max) {
		channel = TAILQ_FIRST(&group->eventful);
		TAILQ_REMOVE(&group->eventful, channel, event_link);
		if (likely(channel->events == 1u << ROVE_CHANNEL_READY)) {
			channel->events = 0;
			events[count++] =
				(struct rove_channel_event){ROVE_CHANNEL_READY, .channel = channel,
							    .context = channel->context};
			continue;
		}
		rv_channel_take_event(channel, &events[count++]);
		if (channel->events != 0)
			TAILQ_INSERT_TAIL(&group->eventful, channel, event_link);
	}
	return count;
}

/* A poll that has brought data skips the clock, but not for long. */
int
rove_channel_group_poll(struct rove_channel_group *group, struct rove_channel_event *events,
			unsigned int max)
{
	struct rove_cm_event event;
	bool busy;

	transmit_deferred(group);
	busy = take_completions(group);
	while (unlikely(rove_cm_queue_poll(group->cm_queue, &event) == 1)) {
		rv_connection_take_event(group, &event);
		take_late_completions(group);
	}
	if (has_timers(group) && (!busy || ++group->busy_polls % RV_CHANNEL_BURST == 0))
		run_timers(group);
	if (unlikely(group->store.waiting > 0))
		serve_waiting(group);
	return take_events(group, events, max);
}

int
rove_channel_group_timeout(struct rove_channel_group *group)
{
	uint64_t now;

	if (!TAILQ_EMPTY(&group->deferred) || !TAILQ_EMPTY(&group->eventful) ||
	    (group->store.waiting > 0 && group->store.changed))
		return 0;
	if (group->store.waiting > 0 && group->store.starved)
		return STARVED_SLEEP_MS;
	if (!has_timers(group))
		return -1;
	now = rv_channel_now_ms();
	return group->tick_at - RTE_MIN(now, group->tick_at);
}
