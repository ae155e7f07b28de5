/* SPDX-License-Identifier: BSD-3-Clause */
/* Executes the WQEs of RC QPs: the WRITEs and READs with which libmlx5 fills ICM, and SENDs. */
#include "device/queue.h"
#include "kernel/memory.h"

enum {
	REMOTE_ADDRESS = FIELD(0x80, 64),
	REMOTE_KEY = FIELD(0xc0, 32),
	LOCAL_LEN = FIELD(0x100, 32),
	LOCAL_KEY = FIELD(0x120, 32),
	LOCAL_ADDRESS = FIELD(0x140, 64),
	DATA_START = 32,
};

static bool wrote_icm;

static uint8_t *
remote_bytes(const struct sq *sq, const struct wqe *wqe, uint32_t len, unsigned int access)
{
	return memory_access(sq->work.pd, field_get(wqe->bytes, REMOTE_KEY),
			     field_get(wqe->bytes, REMOTE_ADDRESS), len, access);
}

static uint8_t
rdma_write(const struct sq *sq, const struct wqe *wqe)
{
	const uint8_t *from = NULL;
	size_t at = DATA_START;
	uint32_t len;
	uint8_t *to, syndrome = sq_read_segment(sq, wqe, &at, &from, &len);

	if (syndrome)
		return syndrome;
	if (at != wqe->len)
		return sq_malformed(sq, "the model writes from one segment only");
	to = remote_bytes(sq, wqe, len, IBV_ACCESS_REMOTE_WRITE);
	if (!to)
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	memmove(to, from, len);
	wrote_icm = memory_key_is_icm(sq->work.owner->port, field_get(wqe->bytes, REMOTE_KEY));
	port_add(sq->work.owner->port, COUNT_ICM_WRITES, wrote_icm);
	return 0;
}

static uint8_t
rdma_read(const struct sq *sq, const struct wqe *wqe)
{
	uint32_t len = field_get(wqe->bytes, LOCAL_LEN);
	const uint8_t *from;
	uint8_t *to;

	if (wqe->len != DATA_START + SEGMENT_SIZE)
		return sq_malformed(sq, "the model reads into one segment only");
	from = remote_bytes(sq, wqe, len, IBV_ACCESS_REMOTE_READ);
	if (!from)
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	to = memory_access(sq->work.pd, field_get(wqe->bytes, LOCAL_KEY),
			   field_get(wqe->bytes, LOCAL_ADDRESS), len, IBV_ACCESS_LOCAL_WRITE);
	if (!to)
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	memmove(to, from, len);
	return 0;
}

static uint8_t
send_message(const struct sq *sq, const struct wqe *wqe)
{
	const struct qp *qp = (const struct qp *)sq->work.owner;
	struct qp *peer = object_find(qp->object.port, KIND_LOOPBACK_QP, qp->peer);
	static struct packet message;

	packet_reset(&message, FROM_OWN_VPORT);
	for (size_t at = SEGMENT_SIZE; at < wqe->len;) {
		const uint8_t *bytes = NULL;
		uint32_t len;
		uint8_t syndrome = sq_read_segment(sq, wqe, &at, &bytes, &len);

		if (syndrome)
			return syndrome;
		if (!packet_insert(&message, message.len, bytes, len))
			return sq_malformed(sq, "the model sends no message longer than a frame");
	}
	return peer ? rq_take_message(&peer->rq, message.bytes, message.len) :
		      MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
}

static uint8_t
execute(struct sq *sq, const struct wqe *wqe)
{
	if (wqe->opcode == MLX5_OPCODE_SEND)
		return send_message(sq, wqe);
	if (wqe->len <= DATA_START)
		return sq_malformed(sq, "no data segment");
	if (wqe->opcode == MLX5_OPCODE_RDMA_WRITE)
		return rdma_write(sq, wqe);
	if (wqe->opcode == MLX5_OPCODE_RDMA_READ)
		return rdma_read(sq, wqe);
	return sq_malformed(sq, "an unknown opcode");
}

static bool
completion_is_due(const struct sq *sq)
{
	uint8_t control[SEGMENT_SIZE];

	for (uint32_t at = 0; at < (uint16_t)(sq->rung - sq->work.next);
	     at += wqe_blocks(control)) {
		sq_copy(sq, sq->work.next + at, control, sizeof(control));
		if (field_get(control, WQE_SIGNALLED) || wqe_blocks(control) == 0)
			return true;
	}
	return false;
}

bool
loopback_is_busy(const struct port *port)
{
	const struct qp *qp;

	OBJECT_FOREACH(qp, KIND_LOOPBACK_QP)
		if (qp->object.port == port && !qp->object.context->removed &&
		    qp->sq.rung != qp->sq.work.next)
			return true;
	return false;
}

/* A queue's poll ends with each write to ICM, so that packets meet every state in between. */
bool
loopback_poll(struct port *port, bool only_if_awaited)
{
	bool worked = false;
	struct qp *qp;

	OBJECT_FOREACH(qp, KIND_LOOPBACK_QP) {
		if (qp->object.port != port || (only_if_awaited && !completion_is_due(&qp->sq)))
			continue;
		wrote_icm = false;
		while (!wrote_icm && sq_step(&qp->sq, execute))
			worked = true;
	}
	return worked;
}
