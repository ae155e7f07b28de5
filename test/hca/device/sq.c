/* SPDX-License-Identifier: BSD-3-Clause */
/* What all send queues share: fetching WQEs, checking their frame, and completing them. */
#include <sys/param.h>

#include "device/queue.h"
#include "kernel/memory.h"

/* A write-combining page has this many registers for libmlx5 to hand out; another kind, one. */
#define BLUEFLAME_REGISTERS 2

struct sq_list send_queues = TAILQ_HEAD_INITIALIZER(send_queues);

void
send_queues_forget(void)
{
	TAILQ_INIT(&send_queues);
}

void
sq_attach(struct sq *sq, struct uar *uar)
{
	sq->uar = uar;
	if (++uar->send_queues > (uar->write_combining ? BLUEFLAME_REGISTERS : 1))
		uar->crowded = true;
	object_use(sq->work.owner, uar);
	TAILQ_INSERT_TAIL(&send_queues, sq, link);
}

void
sq_detach(struct sq *sq)
{
	if (--sq->uar->send_queues == 0)
		sq->uar->crowded = false;
	TAILQ_REMOVE(&send_queues, sq, link);
}

void
sq_set_state(struct sq *sq, enum queue_state state)
{
	if (state != QUEUE_READY)
		doorbell_check_rung(sq);
	if (state == QUEUE_RESET)
		sq->work.next = sq->rung = sq->reported = 0;
	sq->work.state = state;
}

void
sq_copy(const struct sq *sq, uint16_t index, void *to, size_t len)
{
	for (size_t at = 0; at < len; at += MLX5_SEND_WQE_BB, index++)
		memcpy((uint8_t *)to + at, sq->work.ring + index % sq->work.size * MLX5_SEND_WQE_BB,
		       MIN(len - at, MLX5_SEND_WQE_BB));
}

uint8_t
sq_malformed(const struct sq *sq, const char *why)
{
	violation(sq->work.owner->port, "malformed WQE %u of SQ %#x: %s", sq->work.next,
		  sq->work.owner->handle, why);
	return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
}

uint8_t
sq_read_segment(const struct sq *sq, const struct wqe *wqe, size_t *at, const uint8_t **bytes,
		uint32_t *len)
{
	const uint8_t *segment = wqe->bytes + *at;

	*len = load32(segment) & ~MLX5_INLINE_SEG;
	if (load32(segment) & MLX5_INLINE_SEG) {
		*bytes = segment + sizeof(*len);
		*at += roundup(sizeof(*len) + *len, SEGMENT_SIZE);
		return *at <= wqe->len ? 0 : sq_malformed(sq, "inline data runs past its end");
	}
	if (*len == 0)
		return sq_malformed(sq, "a length of 0, which means 2 GiB");
	*at += SEGMENT_SIZE;
	*bytes = memory_access(sq->work.pd, load32(segment + 4), load64(segment + 8), *len, 0);
	return *bytes ? 0 : MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
}

static uint8_t
check_control_segment(const struct sq *sq, const struct wqe *wqe)
{
	if (field_get(wqe->bytes, WQE_INDEX) != sq->work.next)
		return sq_malformed(sq, "it carries another index");
	if (field_get(wqe->bytes, WQE_QUEUE) != sq->work.owner->handle)
		return sq_malformed(sq, "it carries another queue's number");
	if (wqe->len == 0 || wqe_blocks(wqe->bytes) > (uint16_t)(sq->rung - sq->work.next))
		return sq_malformed(sq, "its size is 0, or reaches past the doorbell record");
	if (field_get(wqe->bytes, WQE_MODIFIER))
		return sq_malformed(sq, "an unknown opcode modifier");
	return 0;
}

bool
sq_step(struct sq *sq, uint8_t (*execute)(struct sq *sq, const struct wqe *wqe))
{
	uint8_t syndrome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
	uint16_t waiting = sq->rung - sq->work.next, blocks;
	struct cqe cqe = {0};
	struct wqe wqe;

	if (!waiting || sq->work.owner->context->removed)
		return false;
	sq_copy(sq, sq->work.next, wqe.bytes, SEGMENT_SIZE);
	wqe.opcode = field_get(wqe.bytes, WQE_OPCODE);
	wqe.signalled = field_get(wqe.bytes, WQE_SIGNALLED);
	wqe.len = field_get(wqe.bytes, WQE_SEGMENTS) * SEGMENT_SIZE;
	blocks = MIN(MAX(wqe_blocks(wqe.bytes), 1), waiting);
	sq_copy(sq, sq->work.next, wqe.bytes, wqe.len);
	if (sq->work.state == QUEUE_READY)
		syndrome = check_control_segment(sq, &wqe) ?: execute(sq, &wqe);
	if (syndrome)
		sq->work.state = QUEUE_ERROR;
	if (syndrome || wqe.signalled) {
		field_put(&cqe, CQE_WQE_OPCODE, wqe.opcode);
		field_put(&cqe, CQE_QUEUE_OR_TAG, sq->work.owner->handle);
		cq_complete(&sq->work, &cqe, syndrome ? MLX5_CQE_REQ_ERR : MLX5_CQE_REQ, syndrome);
		sq->reported = sq->work.next + blocks;
	}
	sq->work.next += blocks;
	return true;
}
