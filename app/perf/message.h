/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages of a run: where each lies, what it holds, and the requests that move it. */
#ifndef RV_APP_PERF_MESSAGE_H
#define RV_APP_PERF_MESSAGE_H

#include "perf/perf.h"

/* The wr_id of the request that tells the peer that a run is over. */
#define FINISH_ID UINT64_MAX

static inline uint64_t
slot_address(const struct slots *slots, uint64_t stream, uint64_t number)
{
	if (slots->stride == 0 || slots->count == 0)
		return slots->addr;
	return slots->addr + (stream * slots->count + number % slots->count) * slots->stride;
}

static inline uint8_t *
slot_memory(const struct slots *slots, uint64_t stream, uint64_t number)
{
	return (uint8_t *)(uintptr_t)slot_address(slots, stream, number);
}

/* Puts the streams and buffers as a run needs them at its start. */
int message_begin_run(struct side *side);

/* Fills in a stream's request for its message `number`, and with --verify what that sends. */
void message_compose(struct side *side, uint64_t stream, uint64_t number, struct rove_send_wr *wr,
		     struct rove_sge *sge);
/* Checks `length` bytes of a message that has come, or the result of a READ or atomic. */
int message_check(struct side *side, uint64_t stream, uint64_t number, const uint8_t *data,
		  uint32_t length);
/* Takes a receive completion, and checks its message. The stream must then be replenished. */
int message_take(struct side *side, const struct rove_wc *wc);
/* Posts receives up to the depth. */
int message_replenish(struct side *side, uint64_t stream);

/* Tells the peer, behind all our messages, that there are no more. */
int message_finish(struct side *side);

/* All the receives of a shared queue count as the first stream's. */
static inline uint64_t
stream_of_receive(const struct rove_wc *wc)
{
	return wc->wr_id >> 32;
}

/* Takes any completion but that of a measured request. */
static inline int
message_complete(struct side *side, const struct rove_wc *wc)
{
	if (likely(wc->opcode == ROVE_WC_RECV && (wc->flags & ~ROVE_WC_GRH) == 0 &&
		   !side->options->verify)) {
		side->streams[stream_of_receive(wc)].received++;
		side->streams[stream_of_receive(wc)].receives--;
		return STATUS_OK;
	}
	if (wc->opcode >= ROVE_WC_RECV)
		return message_take(side, wc);
	side->finished |= wc->wr_id == FINISH_ID;
	return STATUS_OK;
}

/*
 * Runs the device once. With -e it may sleep, once no QP has anything to post and the CQ is empty:
 * only the device can change either.
 */
static inline int
message_poll(struct side *side)
{
	struct waiter *waiter = &side->waiter;

	if (unlikely(side->options->events)) {
		if (!waiter->sleeps)
			waiter->idle_polls = 0;
		waiter->sleeps = side->fruitless_polls++ > side->options->qps;
	}
	/* UC and UD could lose the end of a run, so there it comes over the channel. */
	if (unlikely(waiter->idle_polls > (waiter->sleeps ? 0 : WAITER_SPINS)) &&
	    !side->peer_finished && !endpoint_is_reliable(side->options->type))
		return channel_take_signal(&side->channel, &side->peer_finished) ?:
			       side->peer_finished				 ? STATUS_OK :
						     waiter_poll(waiter);
	return waiter_poll(waiter);
}

/* Records why a completion is an error. */
__rte_cold int message_explain(const struct side *side, const struct rove_wc *wc);

#endif
