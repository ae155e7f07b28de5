/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of a plain channel, on which each message is one SEND of a chain of mbufs. */

#include "channel/channel.h"

static struct rte_mbuf **
outgoing(const struct rove_channel *channel, uint64_t number)
{
	return &channel->plain->slots[number & (channel->group->attr.plain_sends - 1)];
}

static struct rte_mbuf **
incoming(const struct rove_channel *channel, uint64_t number)
{
	const struct rove_channel_group_attr *attr = &channel->group->attr;

	return &channel->plain->slots[attr->plain_sends + (number & (attr->plain_receives - 1))];
}

static uint32_t
count_unread(const struct rove_channel *channel)
{
	return channel->plain->arrived - channel->rx.messages;
}

static void
post_receives(struct rove_channel *channel, uint32_t count)
{
	const struct rove_sge longest = {.length = channel->group->attr.max_message};
	struct rove_recv_wr wr[RV_CHANNEL_BURST];

	for (uint32_t i = 0; i < RTE_MIN(count, RTE_DIM(wr)); i++)
		wr[i] = (struct rove_recv_wr){.sg_list = &longest, .num_sge = 1};
	for (uint32_t done = 0; done < count && channel->qp != NULL; done += RTE_DIM(wr))
		rove_post_recv(channel->qp, wr, RTE_MIN(count - done, RTE_DIM(wr)));
}

void
rv_plain_post_receives(struct rove_channel *channel)
{
	post_receives(channel, channel->group->attr.plain_receives - count_unread(channel));
}

/*
 * The QP gets a reference of its own, since a later connection may have to send the message again.
 * It cannot refuse: its queue has room, and a QP that has failed flushes the requests.
 */
void
rv_plain_transmit(struct rove_channel *channel)
{
	struct rv_plain *plain = channel->plain;
	struct rove_send_wr wr[RV_CHANNEL_BURST];

	while (channel->up && plain->posted != channel->tx.messages) {
		unsigned int count = RTE_MIN(channel->tx.messages - plain->posted, RTE_DIM(wr));

		for (unsigned int i = 0; i < count; i++) {
			struct rte_mbuf *chain = *outgoing(channel, plain->posted++);

			rte_pktmbuf_refcnt_update(chain, 1);
			wr[i] = (struct rove_send_wr){.wr_id = plain->posted,
						      .mbuf = chain,
						      .opcode = ROVE_WR_SEND,
						      .flags = ROVE_SEND_MBUF};
		}
		wr[count - 1].flags |= ROVE_SEND_SIGNALED;
		rove_post_send(channel->qp, wr, count);
	}
}

void
rv_plain_confirm(struct rove_channel *channel, uint64_t end)
{
	struct rv_plain *plain = channel->plain;

	channel->tx.confirmed_messages += end - plain->oldest;
	while (plain->oldest != end)
		rte_pktmbuf_free(*outgoing(channel, plain->oldest++));
	rv_sender_unblock(channel);
}

void
rv_plain_drop_unconfirmed(struct rove_channel *channel)
{
	struct rv_plain *plain = channel->plain;

	while (plain->oldest != channel->tx.messages)
		rte_pktmbuf_free(*outgoing(channel, plain->oldest++));
	plain->first_sent = plain->posted = plain->oldest;
}

void
rv_plain_drop_unread(struct rove_channel *channel)
{
	uint32_t count = count_unread(channel);

	for (uint32_t i = 0; i < count; i++)
		rte_pktmbuf_free(*incoming(channel, channel->rx.messages++));
	post_receives(channel, count);
}

void
rv_plain_drop_since_hello(struct rove_channel *channel)
{
	struct rv_plain *plain = channel->plain;

	while (plain->arrived > RTE_MAX(plain->arrived_at_hello, channel->rx.messages))
		rte_pktmbuf_free(*incoming(channel, --plain->arrived));
	/* A channel that is closing has dropped them already. */
	plain->arrived = plain->arrived_at_hello;
	channel->rx.messages = RTE_MIN(channel->rx.messages, plain->arrived);
}

static void
take_message(struct rove_channel *channel, struct rte_mbuf *chain)
{
	*incoming(channel, channel->plain->arrived++) = chain;
	if (unlikely(channel->closing))
		rv_plain_drop_unread(channel);
	else if (likely(channel->connections > 0))
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
}

void
rv_plain_complete(struct rove_channel *channel, const struct rove_wc *wc)
{
	if (unlikely(wc->status != ROVE_WC_SUCCESS))
		return;
	if (!(wc->opcode & ROVE_WC_RECV)) {
		if (channel != NULL) {
			rv_plain_confirm(channel, wc->wr_id);
			rv_channel_free_if_closed(channel);
		}
	} else if (unlikely(channel == NULL)) {
		rte_pktmbuf_free(wc->mbuf);
	} else if (likely(wc->mbuf != NULL)) {
		take_message(channel, wc->mbuf);
	} else {
		post_receives(channel, 1); /* a WRITE with immediate data has used one */
	}
}

int
rv_plain_check_send(struct rove_channel *channel, size_t length)
{
	if (likely(channel->state == RV_SESSION_OPEN && length <= channel->max_message &&
		   !(channel->events & 1u << ROVE_CHANNEL_RESET) &&
		   channel->tx.messages - channel->plain->oldest <
			   channel->group->attr.plain_sends))
		return 0;
	channel->tx.blocked = true;
	return rv_sender_check_limits(channel, length) ?: -EAGAIN;
}

int
rv_plain_send_mbufs(struct rove_channel *channel, struct rte_mbuf **messages, unsigned int count)
{
	unsigned int accepted = 0;
	int ret = 0;

	for (; accepted < count; accepted++) {
		struct rte_mbuf *chain = messages[accepted];

		ret = rv_check_chain(chain) ?: rv_plain_check_send(channel, chain->pkt_len);
		if (unlikely(ret < 0))
			break;
		*outgoing(channel, channel->tx.messages++) = chain;
	}
	rv_plain_transmit(channel);
	return accepted > 0 ? (int)accepted : ret;
}

static int
queue_copy(struct rove_channel *channel, const struct iovec *message)
{
	struct rte_mbuf *chain = rv_store_chain(&channel->group->store, message->iov_len);
	size_t done = 0;

	if (chain == NULL) {
		rv_channel_raise(channel, ROVE_CHANNEL_READY);
		return rv_channel_fail(ENOBUFS, "too few mbufs are free for a message of %zu bytes",
				       message->iov_len);
	}
	for (struct rte_mbuf *segment = chain; done < message->iov_len; segment = segment->next) {
		memcpy(rte_pktmbuf_mtod(segment, void *), (const uint8_t *)message->iov_base + done,
		       segment->data_len);
		done += segment->data_len;
	}
	*outgoing(channel, channel->tx.messages++) = chain;
	return 0;
}

int
rv_plain_send(struct rove_channel *channel, const struct iovec *messages, unsigned int count)
{
	unsigned int accepted = 0;
	int ret = 0;

	for (; accepted < count; accepted++) {
		ret = rv_plain_check_send(channel, messages[accepted].iov_len) ?:
			      queue_copy(channel, &messages[accepted]);
		if (ret < 0)
			break;
	}
	rv_plain_transmit(channel);
	return accepted > 0 ? (int)accepted : ret;
}

int
rv_plain_peek(struct rove_channel *channel)
{
	if (count_unread(channel) == 0)
		return rv_receiver_lacks_message(channel);
	return (*incoming(channel, channel->rx.messages))->pkt_len;
}

int
rv_plain_receive_mbufs(struct rove_channel *channel, struct rte_mbuf **messages, unsigned int count)
{
	if (count > 0 && count_unread(channel) == 0)
		return rv_receiver_lacks_message(channel);
	count = RTE_MIN(count, count_unread(channel));
	for (unsigned int i = 0; i < count; i++)
		messages[i] = *incoming(channel, channel->rx.messages++);
	post_receives(channel, count);
	return count;
}

int
rv_plain_receive(struct rove_channel *channel, struct iovec *buffers, unsigned int count)
{
	unsigned int taken = 0;
	int length = 0;

	for (; taken < count && (length = rv_plain_peek(channel)) >= 0; taken++) {
		struct iovec *buffer = &buffers[taken];
		struct rte_mbuf *chain, *segment;

		length = rv_check_buffer(buffer, length);
		if (length < 0)
			break;
		segment = chain = *incoming(channel, channel->rx.messages++);
		for (buffer->iov_len = 0; buffer->iov_len < chain->pkt_len;
		     segment = segment->next) {
			memcpy((uint8_t *)buffer->iov_base + buffer->iov_len,
			       rte_pktmbuf_mtod(segment, const void *), segment->data_len);
			buffer->iov_len += segment->data_len;
		}
		rte_pktmbuf_free(chain);
	}
	post_receives(channel, taken);
	return taken > 0 ? (int)taken : length;
}
