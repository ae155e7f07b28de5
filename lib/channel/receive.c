/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's incoming stream: checks its records, and hands whole messages to the program. */

#include <stdio.h>

#include "channel/channel.h"

/* The length of the first unread message if all of it is there, or else -1. */
static __rte_always_inline int
whole_length(const struct rv_receiver *rx)
{
	const struct rv_long *message = &rx->long_message;
	uint32_t count = rv_byte_ring_count(&rx->ring), length;

	if (unlikely(rv_long_has_memory(message)))
		return message->done == message->length ? (int)message->length : -1;
	if (count < RV_RECORD_HEADER)
		return -1;
	length = rv_record_length(&rx->ring, rx->ring.tail);
	return length <= count - RV_RECORD_HEADER ? (int)length : -1;
}

void
rv_receiver_begin_long(struct rove_channel *channel)
{
	struct rv_long *message = &channel->rx.long_message;
	struct rv_byte_ring *ring = &channel->rx.ring;

	rv_byte_ring_drop(ring, RV_RECORD_HEADER);
	while (message->done < message->length && rv_byte_ring_count(ring) > 0) {
		uint32_t len = RTE_MIN(message->length - message->done, rv_byte_ring_count(ring));

		len = RTE_MIN(len, rv_byte_ring_run(ring, ring->tail));
		rv_long_write(message, message->done, rv_byte_ring_at(ring, ring->tail), len);
		message->done += len;
		rv_byte_ring_drop(ring, len);
	}
	rv_channel_defer(channel);
}

/* The first unread message is not whole. If it is long, the rest needs memory before credit. */
static inline void
await_rest(struct rove_channel *channel)
{
	struct rv_receiver *rx = &channel->rx;
	uint32_t length;

	if (rv_byte_ring_count(&rx->ring) < RV_RECORD_HEADER ||
	    rx->long_message.state != RV_LONG_NONE)
		return;
	length = rv_record_length(&rx->ring, rx->ring.tail);
	if (rv_is_long(&rx->ring, length) &&
	    rv_store_claim(&channel->group->store, &rx->long_message, length))
		rv_receiver_begin_long(channel);
}

static __rte_cold __rte_noinline void
end_stream(struct rove_channel *channel, uint32_t length, uint32_t limit)
{
	char cause[128];

	if (length == RV_RECORD_END) {
		rv_channel_end(channel, 0, "the peer has closed the channel");
		return;
	}
	snprintf(cause, sizeof(cause),
		 "the peer broke the protocol: it began a message of %u bytes, and the limit is %u",
		 length, limit);
	rv_channel_end(channel, -EPROTO, cause);
}

/*
 * Checks each header as it arrives, so that all those in the ring can be trusted. Returns false if
 * the session has ended. A client's data can overtake the event that tells it the agreed limit.
 */
static __rte_always_inline bool
check_records(struct rove_channel *channel)
{
	uint32_t limit = channel->max_message ?: channel->group->attr.max_message;
	struct rv_receiver *rx = &channel->rx;
	const struct rv_byte_ring ring = rx->ring;
	const uint64_t received = rx->received;

	for (uint64_t at = rx->next_record; at + RV_RECORD_HEADER <= received;
	     rx->next_record = at) {
		uint32_t length = rv_record_length(&ring, ring.head - (uint32_t)(received - at));

		if (unlikely(length > limit)) {
			end_stream(channel, length, limit);
			return false;
		}
		rx->last_record = at;
		at += RV_RECORD_HEADER + length;
	}
	return true;
}

void
rv_receiver_input(struct rove_channel *channel, const uint8_t *data, uint32_t len)
{
	struct rv_receiver *rx = &channel->rx;
	struct rv_long *message = &rx->long_message;
	uint32_t taken = 0;

	/* The peer must be able to finish, even if it only reads once it has sent. */
	if (unlikely(channel->closing)) {
		rx->received += len;
		rv_channel_defer(channel);
		return;
	}
	if (unlikely(len > rv_receiver_room(rx))) {
		rv_channel_end(channel, -EPROTO,
			       "the peer broke the protocol: it sent more than its credit");
		return;
	}
	if (unlikely(rv_long_has_memory(message))) {
		taken = RTE_MIN(len, message->length - message->done);
		rv_long_write(message, message->done, data, taken);
		message->done += taken;
	}
	rv_byte_ring_append(&rx->ring, data + taken, len - taken);
	rx->received += len;
	if (unlikely(!check_records(channel)))
		return;
	if (likely(whole_length(rx) >= 0))
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
	else
		await_rest(channel);
}

void
rv_receiver_reset(struct rove_channel *channel)
{
	struct rv_receiver *rx = &channel->rx;
	struct rv_long *message = &rx->long_message;
	uint64_t whole = rx->next_record <= rx->received ? rx->next_record : rx->last_record;
	bool partial_is_long = rv_long_has_memory(message) && message->done < message->length;

	if (!partial_is_long)
		rx->ring.head -= rx->received - whole;
	if (partial_is_long || message->state == RV_LONG_WAITING)
		rv_store_release(&channel->group->store, message);
	rx->received = rx->last_record = rx->next_record = rx->announced = 0;
}

static __rte_always_inline int
peek(struct rove_channel *channel)
{
	int length = whole_length(&channel->rx);

	return likely(length >= 0) ? length : rv_receiver_lacks_message(channel);
}

int
rove_channel_peek(struct rove_channel *channel)
{
	return unlikely(channel->plain != NULL) ? rv_plain_peek(channel) : peek(channel);
}

/* Copies a part of the first unread message. */
static __rte_always_inline void
copy_out(struct rv_receiver *rx, uint32_t offset, void *to, uint32_t len)
{
	if (unlikely(rv_long_has_memory(&rx->long_message)))
		rv_long_read(&rx->long_message, offset, to, len);
	else if (likely(len > 0))
		rv_byte_ring_read(&rx->ring, rx->ring.tail + RV_RECORD_HEADER + offset, to, len);
}

/* A long message that was waiting for memory may have fitted the ring after all. */
static __rte_always_inline void
drop_message(struct rove_channel *channel, uint32_t length)
{
	struct rv_receiver *rx = &channel->rx;

	if (likely(!rv_long_has_memory(&rx->long_message)))
		rv_byte_ring_drop(&rx->ring, RV_RECORD_HEADER + length);
	if (unlikely(rx->long_message.state != RV_LONG_NONE))
		rv_store_release(&channel->group->store, &rx->long_message);
	rx->messages++;
}

/* Credit waits for the next poll, since a reply may carry it before then. */
static inline int
finish_burst(struct rove_channel *channel, unsigned int taken, int error)
{
	if (taken == 0)
		return error;
	if (whole_length(&channel->rx) < 0)
		await_rest(channel);
	if (unlikely(rv_receiver_owes_credit(&channel->rx)))
		rv_channel_defer(channel);
	return taken;
}

int
rove_channel_receive(struct rove_channel *channel, struct iovec *buffers, unsigned int count)
{
	unsigned int taken = 0;
	int length = 0;

	if (unlikely(channel->plain != NULL))
		return rv_plain_receive(channel, buffers, count);
	for (; taken < count && (length = peek(channel)) >= 0; taken++) {
		length = rv_check_buffer(&buffers[taken], length);
		if (unlikely(length < 0))
			break;
		copy_out(&channel->rx, 0, buffers[taken].iov_base, length);
		buffers[taken].iov_len = length;
		drop_message(channel, length);
	}
	return finish_burst(channel, taken, length);
}

/* Returns the first unread message as a chain, or NULL if the pool is low. */
static inline struct rte_mbuf *
take_chain(struct rove_channel *channel, uint32_t length)
{
	struct rv_receiver *rx = &channel->rx;
	struct rte_mbuf *chain = rx->long_message.chain;
	uint32_t offset = 0;

	if (unlikely(chain != NULL)) {
		rx->long_message.chain = NULL;
		return chain;
	}
	chain = rv_store_chain(&channel->group->store, length);
	for (struct rte_mbuf *segment = chain; segment != NULL; segment = segment->next) {
		copy_out(rx, offset, rte_pktmbuf_mtod(segment, void *), segment->data_len);
		offset += segment->data_len;
	}
	return chain;
}

int
rove_channel_receive_mbufs(struct rove_channel *channel, struct rte_mbuf **messages,
			   unsigned int count)
{
	unsigned int taken = 0;
	int length = 0;

	if (unlikely(channel->plain != NULL))
		return rv_plain_receive_mbufs(channel, messages, count);
	if (unlikely(channel->group->store.pool == NULL))
		return rv_channel_fail(EINVAL, "to receive mbufs, create the group with a pool");
	for (; taken < count && (length = peek(channel)) >= 0; taken++) {
		messages[taken] = take_chain(channel, length);
		if (unlikely(messages[taken] == NULL)) {
			if (channel->state != RV_SESSION_ENDED)
				rv_channel_raise(channel, ROVE_CHANNEL_READY);
			length = rv_channel_fail(ENOBUFS,
						 "too few mbufs are free for a message of %d bytes",
						 length);
			break;
		}
		drop_message(channel, length);
	}
	return finish_burst(channel, taken, length);
}
