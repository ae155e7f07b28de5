/* SPDX-License-Identifier: BSD-3-Clause */
/* The DevX objects that software steering needs: its QPs, headers and counters. */
#include <errno.h>

#include "device/queue.h"
#include "kernel/devx.h"
#include "kernel/memory.h"
#include "steering/steering.h"

#define COUNTERS_PER_BULK 128

enum {
	QP_PD = FIELD(0x0e8, 24),
	QP_LOG_RQ_SIZE = FIELD(0x109, 4),
	QP_LOG_RQ_STRIDE = FIELD(0x10d, 3),
	QP_LOG_SQ_SIZE = FIELD(0x111, 4),
	QP_UAR = FIELD(0x128, 24),
	QP_FORCED_LOOPBACK = FIELD(0x180, 1),
	QP_SEND_CQ = FIELD(0x4a8, 24),
	QP_RECORD_UMEM = FIELD(0x7e0, 32),
	QP_RING_UMEM = FIELD(0x840, 32),

	REFORMAT_LEN = FIELD(0xf6, 10),
	REFORMAT_HEADER = FIELD(0x110, 16),

	COUNTER_BULKS = FIELD(0x78, 8),
	COUNTER_CLEAR = FIELD(0xc0, 1),
	COUNTER_HOW_MANY = FIELD(0xc2, 30),
	COUNTER_FIRST = FIELD(0xe0, 32),
	COUNTER_PACKETS = FIELD(0x00, 64),
	COUNTER_BYTES = FIELD(0x40, 64),
};

int
devx_create_qp(struct command *command)
{
	struct object *pd = command_object(command, QP_PD, KIND_PD);
	struct uar *uar = command_object(command, QP_UAR, KIND_UAR);
	struct cq *cq = command_object(command, QP_SEND_CQ, KIND_CQ);
	struct umem *records = command_object(command, QP_RECORD_UMEM, KIND_UMEM);
	struct umem *rings = command_object(command, QP_RING_UMEM, KIND_UMEM);
	uint32_t size = 1U << field_get(command->in, QP_LOG_SQ_SIZE);
	size_t rq_len = (size_t)SEGMENT_SIZE << field_get(command->in, QP_LOG_RQ_STRIDE)
					     << field_get(command->in, QP_LOG_RQ_SIZE);
	struct qp *qp;

	if (!pd || !uar || !cq || !records || !rings || records->len < 2 * sizeof(record_t) ||
	    rings->len < rq_len + size * MLX5_SEND_WQE_BB)
		return -EINVAL;
	qp = call_create(command->call, KIND_LOOPBACK_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->object.release = qp_release;
	object_use(qp, records);
	object_use(qp, rings);
	work_queue_bind(&qp->sq.work, &qp->object, pd, cq);
	qp->sq.work.ring = rings->start + rq_len;
	qp->sq.work.record = (record_t *)records->start + MLX5_SND_DBR;
	qp->sq.work.size = size;
	sq_attach(&qp->sq, uar);
	return command_created(command, &qp->object, qp->object.handle);
}

int
devx_advance_qp(struct command *command)
{
	enum opcode opcode = field_get(command->in, COMMAND_OPCODE);
	struct qp *qp = (struct qp *)command->object;

	/* Both the states and the commands that leave them are numbered in order. */
	if (qp->state != IBV_QPS_RESET + opcode - RST2INIT_QP)
		return -EINVAL;
	if (opcode == INIT2RTR_QP && !field_get(command->in, QP_FORCED_LOOPBACK))
		return call_unknown(command->call, "a DevX QP that is not looped back");
	if (++qp->state == IBV_QPS_RTS)
		sq_set_state(&qp->sq, QUEUE_READY);
	return 0;
}

int
devx_create_reformat(struct command *command)
{
	size_t len = field_get(command->in, REFORMAT_LEN);
	struct reformat *reformat;

	if (len == 0 || len > MAX_ENCAP_LEN)
		return -EINVAL;
	reformat = reformat_create(command->call, KIND_REFORMAT,
				   command->in + FIELD_BIT(REFORMAT_HEADER) / 8, len);
	return reformat ? command_created(command, &reformat->object, reformat->object.handle) :
			  -ENOMEM;
}

int
devx_create_counters(struct command *command)
{
	uint32_t count = field_get(command->in, COUNTER_BULKS) * COUNTERS_PER_BULK ?: 1;
	struct counters *counters;

	if (count > 1 << COUNTER_OFFSET_BITS)
		return call_unknown(command->call, "a bulk of over 256 counters");
	counters = call_create(command->call, KIND_COUNTERS,
			       sizeof(*counters) + count * sizeof(counters->each[0]));
	if (!counters)
		return -ENOMEM;
	counters->count = count;
	return command_created(command, &counters->object,
			       counters->object.handle << COUNTER_OFFSET_BITS);
}

int
devx_query_counters(struct command *command)
{
	struct counters *counters = (struct counters *)command->object;
	uint32_t first = field_get(command->in, COUNTER_FIRST) -
			 (counters->object.handle << COUNTER_OFFSET_BITS);
	uint64_t end = first + (field_get(command->in, COUNTER_HOW_MANY) ?: 1);
	uint8_t *answer = command->out + ANSWER_HEADER_LEN;

	if (end > counters->count)
		return -EINVAL;
	for (uint32_t i = first; i < end; i++, answer += sizeof(struct counter)) {
		field_put(answer, COUNTER_PACKETS, counters->each[i].packets);
		field_put(answer, COUNTER_BYTES, counters->each[i].bytes);
		if (field_get(command->in, COUNTER_CLEAR))
			counters->each[i] = (struct counter){0};
	}
	return 0;
}

/* The model has no cache of STEs to flush. */
int
devx_sync_steering(struct command *command)
{
	port_add(command->call->port, COUNT_STEERING_SYNCS, 1);
	return 0;
}
