/* SPDX-License-Identifier: BSD-3-Clause */
/* Composes requests, keeps receives posted, and with --verify checks every byte. */

#include "perf/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "measure/pattern.h"

/* Long messages are filled and checked in pieces, and the device is polled between them. */
#define PIECE 16384

static uint64_t
seed_of(const struct side *side, uint64_t stream, uint64_t number)
{
	/* The peer's memory stays as it is, so a READ gets what its slot holds. */
	if (side->options->operation == OPERATION_READ)
		number %= side->in.count;
	return stream << 44 ^ (uint64_t)side->size << 20 ^ number;
}

static void
fill(struct side *side, uint64_t seed, uint8_t *data)
{
	for (size_t at = 0; at < side->size; at += PIECE) {
		if (at > 0)
			rove_poll(side->endpoint.device);
		pattern_fill(data + at, seed, at, RTE_MIN(side->size - at, (size_t)PIECE));
	}
}

int
message_begin_run(struct side *side)
{
	const struct options *options = side->options;
	int status = STATUS_OK;

	side->finished = side->peer_finished = false;
	for (uint64_t stream = 0; stream < options->qps && status == STATUS_OK; stream++) {
		side->streams[stream].posted = side->streams[stream].completed = 0;
		side->streams[stream].received = 0;
		for (uint32_t slot = 0;
		     slot < side->in.count && (stream == 0 || side->in.stride > 0); slot++) {
			if (options->operation == OPERATION_READ && options->verify)
				fill(side, seed_of(side, stream, slot),
				     slot_memory(&side->in, stream, slot));
			else if (options->operation != OPERATION_SEND)
				memset(slot_memory(&side->in, stream, slot), 0, side->size);
		}
		if (stream == 0 || !options->srq)
			status = message_replenish(side, stream);
	}
	return status;
}

static uint16_t
opcode_of(const struct options *options)
{
	switch (options->operation) {
	case OPERATION_SEND:
		return ROVE_WR_SEND;
	case OPERATION_WRITE:
		/* A stream of WRITEs can be checked only if the peer gets a completion for each. */
		return options->immediate || (options->verify && !options->latency) ?
			       ROVE_WR_RDMA_WRITE_WITH_IMM :
			       ROVE_WR_RDMA_WRITE;
	case OPERATION_READ:
		return ROVE_WR_RDMA_READ;
	default:
		return options->compare_swap ? ROVE_WR_ATOMIC_CMP_AND_SWP :
					       ROVE_WR_ATOMIC_FETCH_AND_ADD;
	}
}

static void
address(const struct side *side, uint64_t stream, struct rove_send_wr *wr)
{
	if (side->ah != NULL)
		wr->ud = (struct rove_wr_ud){side->ah, side->streams[stream].remote, ENDPOINT_QKEY};
	else if (side->xrcd != NULL)
		wr->remote_srqn = side->streams[stream].remote;
}

/* Both atomics increment their stream's word, so each returns its own message number. */
void
message_compose(struct side *side, uint64_t stream, uint64_t number, struct rove_send_wr *wr,
		struct rove_sge *sge)
{
	const struct options *options = side->options;
	bool sends = options->operation <= OPERATION_WRITE;

	*sge = (struct rove_sge){slot_address(&side->out, stream, number), side->size,
				 side->out.key};
	*wr = (struct rove_send_wr){
		.sg_list = sge,
		.num_sge = 1,
		.opcode = opcode_of(options),
		.flags = sends && side->size <= options->inline_size ? ROVE_SEND_INLINE : 0,
		.rkey = side->remote.key,
		.remote_addr = slot_address(&side->remote, stream,
					    options->operation == OPERATION_ATOMIC ? 0 : number),
		.atomic = {options->compare_swap ? number : 1, number + 1},
	};
	address(side, stream, wr);
	/* The destination of a READ or atomic gets wrong data first, so a missing result shows. */
	if (options->verify)
		fill(side, seed_of(side, stream, number) ^ (uint64_t)!sends << 63,
		     slot_memory(&side->out, stream, number));
}

int
message_check(struct side *side, uint64_t stream, uint64_t number, const uint8_t *data,
	      uint32_t length)
{
	uint8_t expected[PIECE];

	for (size_t at = 0; at < length; at += PIECE) {
		size_t len = RTE_MIN(length - at, (size_t)PIECE), i = 0;

		if (at > 0)
			rove_poll(side->endpoint.device);
		if (side->options->operation == OPERATION_ATOMIC)
			memcpy(expected, &number, sizeof(number));
		else
			pattern_fill(expected, seed_of(side, stream, number), at, len);
		while (i < len && data[at + i] == expected[i])
			i += i + 64 < len && memcmp(data + at + i, expected + i, 64) == 0 ? 64 : 1;
		if (i < len)
			return fail("message %" PRIu64 " of QP %" PRIu64
				    " is wrong: byte %zu is 0x%02x, and should be 0x%02x",
				    number + 1, stream + 1, at + i, data[at + i], expected[i]);
	}
	return STATUS_OK;
}

int
message_take(struct side *side, const struct rove_wc *wc)
{
	uint64_t index = stream_of_receive(wc), number;
	struct stream *stream = &side->streams[index];
	uint32_t length = wc->byte_len - (wc->flags & ROVE_WC_GRH ? ROVE_GRH_SIZE : 0);

	stream->receives--;
	if (wc->opcode == ROVE_WC_RECV && (wc->flags & ROVE_WC_WITH_IMM)) {
		side->peer_finished = true;
		return STATUS_OK;
	}
	number = stream->received++;
	if (length != side->size)
		return fail("message %" PRIu64 " has %u bytes, and should have %u", number + 1,
			    length, side->size);
	if (!side->options->verify)
		return STATUS_OK;
	return message_check(side, index, number,
			     slot_memory(&side->in, index,
					 wc->opcode == ROVE_WC_RECV ? (uint32_t)wc->wr_id : number),
			     side->size);
}

int
message_replenish(struct side *side, uint64_t index)
{
	struct stream *stream = &side->streams[index];
	struct rove_recv_wr wrs[MAX_POST_LIST];
	struct rove_sge sges[MAX_POST_LIST][2];
	struct rove_srq *srq = stream->srq ?: side->endpoint.srq;
	bool has_grh = side->ah != NULL;

	while (stream->receives < side->options->rx_depth) {
		uint32_t count = RTE_MIN(side->options->rx_depth - stream->receives,
					 (uint64_t)MAX_POST_LIST);
		uint32_t slot = stream->receive_slot;
		int ret;

		for (uint32_t i = 0; i < count; i++) {
			if (has_grh)
				sges[i][0] =
					(struct rove_sge){side->grh, ROVE_GRH_SIZE, side->in.key};
			sges[i][has_grh] = (struct rove_sge){slot_address(&side->in, index, slot),
							     side->options->size, side->in.key};
			wrs[i] = (struct rove_recv_wr){index << 32 | slot, sges[i],
						       .num_sge = 1 + has_grh};
			slot = slot + 1 < side->in.count ? slot + 1 : 0;
		}
		ret = srq != NULL ? rove_post_srq_recv(srq, wrs, count) :
				    rove_post_recv(stream->qp, wrs, count);
		if (unlikely(ret < 0))
			return check(ret);
		stream->receive_slot = slot;
		stream->receives += count;
	}
	return STATUS_OK;
}

int
message_finish(struct side *side)
{
	struct rove_send_wr wr = {FINISH_ID, .opcode = ROVE_WR_SEND_WITH_IMM,
				  .flags = ROVE_SEND_SIGNALED};
	int ret, status = STATUS_OK;

	if (!endpoint_is_reliable(side->options->type)) {
		channel_signal(&side->channel);
		side->finished = true;
		return STATUS_OK;
	}
	address(side, 0, &wr);
	while ((ret = rove_post_send(side->streams[0].qp, &wr, 1)) == -ENOMEM &&
	       status == STATUS_OK)
		status = waiter_poll(&side->waiter);
	return status ?: check(ret);
}

/* Sets rove_last_error(). Of a connection that has failed, the ID knows more than the QP. */
static bool
has_failed(const struct rove_cm_id *id, const struct rove_qp *qp)
{
	return (id != NULL && rove_cm_error(id) != NULL) ||
	       (qp != NULL && rove_qp_error(qp) != NULL);
}

int
message_explain(const struct side *side, const struct rove_wc *wc)
{
	for (const struct stream *stream = side->streams;
	     stream < side->streams + side->options->qps; stream++)
		if (has_failed(stream->id, stream->qp) ||
		    has_failed(stream->target_id, stream->target))
			return fail("%s", rove_last_error());
	return fail("%s", rove_wc_status_str(wc->status));
}
