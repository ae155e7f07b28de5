/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's outgoing stream: queues messages, posts them, and keeps them until confirmed. */

#include "channel/channel.h"

/* A busy channel asks for a completion once in so many requests. */
#define SIGNAL_INTERVAL (RV_CHANNEL_SEND_DEPTH / 4)

/* Returns the stream's bytes at `sent`, and lowers `*len` to those that are contiguous. */
static __rte_always_inline const uint8_t *
next_bytes(struct rv_sender *tx, uint32_t *len)
{
	uint32_t index = tx->ring.tail + (tx->sent - tx->confirmed);
	struct rv_long *message = &tx->long_message;

	if (unlikely(rv_long_has_memory(message))) {
		if (tx->sent < tx->long_start)
			*len = RTE_MIN((uint64_t)*len, tx->long_start - tx->sent);
		else if (tx->sent - tx->long_start < message->length)
			return rv_long_span(message, tx->sent - tx->long_start, len);
		else
			index -= message->length;
	}
	*len = RTE_MIN(*len, rv_byte_ring_run(&tx->ring, index));
	return rv_byte_ring_at(&tx->ring, index);
}

/* A request's ID is its serial number, and the low half of its offset in the stream. */
static __rte_always_inline void
add_request(struct rove_channel *channel, struct rove_send_wr *wr, struct rove_sge *sge,
	    uint32_t len)
{
	struct rv_sender *tx = &channel->tx;
	const uint8_t *bytes = len > 0 ? next_bytes(tx, &len) : NULL;

	*sge = (struct rove_sge){(uintptr_t)bytes, len, channel->group->send_key};
	*wr = (struct rove_send_wr){
		.wr_id = (uint64_t)++tx->posted << 32 | (uint32_t)tx->sent,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = ROVE_WR_SEND,
		.flags = len <= RV_CHANNEL_INLINE ? ROVE_SEND_INLINE : 0,
	};
	tx->sent += len;
	tx->unsignalled_bytes += len;
}

static inline bool
has_send_room(const struct rv_sender *tx)
{
	return tx->posted - tx->completed < RV_CHANNEL_SEND_DEPTH;
}

/*
 * A completion costs an ACK, so a busy channel asks for few, and the next tick asks for the rest.
 * A channel that was idle has no timer yet.
 */
static inline bool
needs_completion(const struct rove_channel *channel)
{
	const struct rv_sender *tx = &channel->tx;

	return !channel->timed || tx->posted - tx->signalled >= SIGNAL_INTERVAL ||
	       tx->unsignalled_bytes >= tx->ring.size / 4 || rv_long_has_memory(&tx->long_message);
}

/* Returns true if it has posted a whole burst. */
static __rte_always_inline bool
post_burst(struct rove_channel *channel, bool urgent)
{
	struct rove_send_wr wr[RV_CHANNEL_BURST], *last;
	struct rove_sge sge[RV_CHANNEL_BURST];
	struct rv_receiver *rx = &channel->rx;
	struct rv_sender *tx = &channel->tx;
	uint64_t end = RTE_MIN(tx->queued, tx->limit);
	bool credit = rv_receiver_owes_credit(rx);
	unsigned int count = 0;

	for (; tx->sent < end && count < RV_CHANNEL_BURST && has_send_room(tx); count++)
		add_request(channel, &wr[count], &sge[count],
			    RTE_MIN(end - tx->sent, (uint64_t)channel->mtu));
	if (count == 0) {
		if (!(credit || (urgent && tx->signalled != tx->posted)) || !has_send_room(tx))
			return false;
		add_request(channel, &wr[0], &sge[0], 0);
		count = 1;
	}
	last = &wr[count - 1];
	if (unlikely(credit)) {
		rx->announced = rx->received + rv_receiver_room(rx);
		last->opcode = ROVE_WR_SEND_WITH_IMM;
		last->imm_data = rte_cpu_to_be_32(rx->announced);
	}
	if (unlikely(urgent || needs_completion(channel))) {
		last->flags |= ROVE_SEND_SIGNALED;
		tx->signalled = tx->posted;
		tx->unsignalled_bytes = 0;
		rv_channel_set_timer(channel);
	}
	/* It cannot refuse: the queue has room, and a QP that has failed flushes the requests. */
	rove_post_send(channel->qp, wr, count);
	return count == RV_CHANNEL_BURST;
}

static void
transmit(struct rove_channel *channel, bool urgent)
{
	while (likely(channel->up) && post_burst(channel, urgent))
		;
}

void
rv_sender_transmit(struct rove_channel *channel)
{
	transmit(channel, channel->tx.blocked || channel->closing);
}

void
rv_sender_flush(struct rove_channel *channel)
{
	transmit(channel, true);
}

/* Frees the records that the peer has whole. Each step waits for the last, so it uses registers. */
static inline void
confirm_records(struct rove_channel *channel)
{
	struct rv_sender *tx = &channel->tx;
	const struct rv_byte_ring ring = tx->ring;
	uint32_t left = tx->acked - tx->confirmed, freed = 0, count = 0;

	while (left >= RV_RECORD_HEADER) {
		uint32_t length = rv_record_length(&ring, ring.tail + freed);

		if (unlikely(length == RV_RECORD_END)) {
			left -= RV_RECORD_HEADER;
			freed += RV_RECORD_HEADER;
			break;
		}
		if (length > left - RV_RECORD_HEADER)
			break;
		left -= RV_RECORD_HEADER + length;
		count++;
		if (unlikely(rv_is_long(&ring, length))) {
			rv_store_release(&channel->group->store, &tx->long_message);
			freed += RV_RECORD_HEADER;
		} else {
			freed += RV_RECORD_HEADER + length;
		}
	}
	tx->confirmed = tx->acked - left;
	tx->confirmed_messages += count;
	rv_byte_ring_drop(&tx->ring, freed);
}

void
rv_sender_acknowledge(struct rove_channel *channel, uint64_t offset)
{
	struct rv_sender *tx = &channel->tx;
	struct rv_long *message = &tx->long_message;
	uint64_t before = tx->confirmed;

	tx->acked = offset;
	if (unlikely(rv_long_has_memory(message)) && offset > tx->long_start) {
		message->done = offset - tx->long_start;
		if (message->pinned != NULL && message->done >= message->pinned_end)
			rv_long_unpin(message);
	}
	confirm_records(channel);
	if (tx->confirmed != before || tx->confirmed == tx->queued)
		rv_sender_unblock(channel);
}

/* Requests complete in order, so the first one that fails still confirms those before it. */
void
rv_sender_complete(struct rove_channel *channel, const struct rove_wc *wc)
{
	struct rv_sender *tx = &channel->tx;
	uint64_t start = tx->acked + ((uint32_t)wc->wr_id - (uint32_t)tx->acked);

	if (unlikely(wc->status != ROVE_WC_SUCCESS)) {
		if (!tx->flushed)
			rv_sender_acknowledge(channel, start);
		tx->flushed = true;
		return;
	}
	tx->completed = wc->wr_id >> 32;
	rv_sender_acknowledge(channel, start + wc->byte_len);
	rv_sender_transmit(channel);
}

void
rv_sender_take_credit(struct rove_channel *channel, uint32_t limit)
{
	int32_t more = limit - (uint32_t)channel->tx.limit;

	if (more > 0) {
		channel->tx.limit += more;
		rv_sender_transmit(channel);
	}
}

void
rv_sender_queue_end(struct rove_channel *channel)
{
	rv_record_begin(&channel->tx.ring, RV_RECORD_END);
	channel->tx.queued += RV_RECORD_HEADER;
	rv_sender_transmit(channel);
}

void
rv_sender_reset(struct rove_channel *channel)
{
	struct rv_sender *tx = &channel->tx;

	rv_store_release(&channel->group->store, &tx->long_message);
	tx->ring.tail = tx->ring.head = 0;
	tx->confirmed = tx->acked = tx->sent = tx->queued = tx->limit = 0;
	tx->confirmed_messages = tx->messages;
	tx->blocked = true; /* a long message may have been waiting for room */
}

/* Only a confirmation makes room, so the next poll asks for one. */
static int
block(struct rove_channel *channel)
{
	if (!channel->tx.blocked)
		rv_channel_defer(channel);
	channel->tx.blocked = true;
	return -EAGAIN;
}

int
rv_sender_check_limits(const struct rove_channel *channel, size_t length)
{
	uint32_t limit = channel->max_message ?: channel->group->attr.max_message;

	if (channel->state == RV_SESSION_ENDED)
		return rv_channel_fail(EPIPE, "the channel has ended: %s",
				       rove_channel_error(channel));
	if (length > limit)
		return rv_channel_fail(EMSGSIZE,
				       "a message of %zu bytes is over the channel's limit of %u",
				       length, limit);
	return 0;
}

static __rte_noinline int
check_unusual(struct rove_channel *channel, size_t length)
{
	struct rv_sender *tx = &channel->tx;
	int ret = rv_sender_check_limits(channel, length);

	if (ret < 0)
		return ret;
	if (channel->state != RV_SESSION_OPEN || !rv_is_long(&tx->ring, length) ||
	    rv_long_has_memory(&tx->long_message) ||
	    rv_byte_ring_room(&tx->ring) < 2 * RV_RECORD_HEADER)
		return block(channel);
	return rv_store_claim(&channel->group->store, &tx->long_message, length) ? 0 : -EAGAIN;
}

/* The ring always keeps room for the record that ends the stream. */
static __rte_always_inline int
check_room(struct rove_channel *channel, size_t length)
{
	const struct rv_byte_ring *ring = &channel->tx.ring;

	if (likely(channel->state == RV_SESSION_OPEN && length <= channel->max_message &&
		   !rv_is_long(ring, length) &&
		   length + 2 * RV_RECORD_HEADER <= rv_byte_ring_room(ring)))
		return 0;
	return check_unusual(channel, length);
}

int
rove_channel_check_send(struct rove_channel *channel, size_t length)
{
	if (unlikely(channel->plain != NULL))
		return rv_plain_check_send(channel, length);
	return check_room(channel, length);
}

/* The caller adds the bytes: to the ring, or to the long message. */
static __rte_always_inline void
begin_message(struct rv_sender *tx, uint32_t length)
{
	if (unlikely(rv_is_long(&tx->ring, length)))
		tx->long_start = tx->queued + RV_RECORD_HEADER;
	rv_record_begin(&tx->ring, length);
	tx->queued += RV_RECORD_HEADER + length;
	tx->messages++;
}

static inline int
finish_burst(struct rove_channel *channel, unsigned int accepted, int error)
{
	if (accepted == 0)
		return error;
	if (!channel->deferred)
		rv_sender_transmit(channel);
	rv_channel_defer(channel);
	return accepted;
}

static __rte_noinline int
copy_long(struct rove_channel *channel, const struct iovec *message)
{
	struct rv_sender *tx = &channel->tx;

	if (!rv_store_allocate(&channel->group->store, &tx->long_message)) {
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
		return rv_channel_fail(ENOBUFS,
				       "too little memory is free for a message of %zu bytes",
				       message->iov_len);
	}
	rv_long_write(&tx->long_message, 0, message->iov_base, message->iov_len);
	begin_message(tx, message->iov_len);
	return 0;
}

int
rove_channel_send(struct rove_channel *channel, const struct iovec *messages, unsigned int count)
{
	struct rv_sender *tx = &channel->tx;
	unsigned int accepted = 0;
	int ret = 0;

	if (unlikely(channel->plain != NULL))
		return rv_plain_send(channel, messages, count);
	for (; accepted < count; accepted++) {
		const struct iovec *message = &messages[accepted];

		ret = check_room(channel, message->iov_len);
		if (unlikely(ret < 0))
			break;
		if (likely(!rv_is_long(&tx->ring, message->iov_len))) {
			begin_message(tx, message->iov_len);
			if (likely(message->iov_len > 0))
				rv_byte_ring_append(&tx->ring, message->iov_base, message->iov_len);
		} else if ((ret = copy_long(channel, message)) < 0) {
			break;
		}
	}
	return finish_burst(channel, accepted, ret);
}

int
rove_channel_send_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			unsigned int count)
{
	struct rv_sender *tx = &channel->tx;
	unsigned int accepted = 0;
	int ret = 0;

	if (unlikely(channel->plain != NULL))
		return rv_plain_send_mbufs(channel, messages, count);
	for (; accepted < count; accepted++) {
		struct rte_mbuf *chain = messages[accepted];

		ret = rv_check_chain(chain) ?: check_room(channel, chain->pkt_len);
		if (unlikely(ret < 0))
			break;
		begin_message(tx, chain->pkt_len);
		if (unlikely(rv_is_long(&tx->ring, chain->pkt_len))) {
			rv_long_adopt(&tx->long_message, chain);
			continue;
		}
		for (struct rte_mbuf *segment = chain; segment != NULL; segment = segment->next)
			rv_byte_ring_append(&tx->ring, rte_pktmbuf_mtod(segment, const void *),
					    segment->data_len);
		rte_pktmbuf_free(chain);
	}
	return finish_burst(channel, accepted, ret);
}
