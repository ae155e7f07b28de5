/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and changes the CQs, RQs and SQs whose rings a DevX program keeps in its umems. */
#include <errno.h>

#include "device/device.h"
#include "device/queue.h"
#include "kernel/devx.h"
#include "kernel/memory.h"

#define CQ_FIELD(bit, width) FIELD(0x80 + (bit), width)
#define WQ_FIELD(bit, width) CONTEXT_FIELD(0x180 + (bit), width)
#define RECORDS_LEN (2 * sizeof(record_t))
#define WQ_TYPE_CYCLIC 1
#define MODIFY_VLAN_STRIPPING (1U << 1)
#define MODIFY_COUNTERS (1U << 3)

enum {
	CQ_ENTRY_SIZE = CQ_FIELD(0x008, 3),
	CQ_COLLAPSED = CQ_FIELD(0x00b, 1),
	CQ_IGNORES_OVERRUN = CQ_FIELD(0x00e, 1),
	CQ_COMPRESSES = CQ_FIELD(0x011, 1),
	CQ_MINI_FORMAT = CQ_FIELD(0x012, 2),
	CQ_COMPRESSION_LAYOUT = CQ_FIELD(0x01e, 2),
	CQ_RECORD_UMEM = CQ_FIELD(0x020, 32),
	CQ_MINI_FORMAT_HIGH = CQ_FIELD(0x05c, 2),
	CQ_LOG_SIZE = CQ_FIELD(0x063, 5),
	CQ_UAR = CQ_FIELD(0x068, 24),
	CQ_EVENT_QUEUE = CQ_FIELD(0x0a0, 32),
	CQ_RECORD_OFFSET = CQ_FIELD(0x1c0, 64),
	CQ_RING_OFFSET = FIELD(0x280, 64),
	CQ_RING_UMEM = FIELD(0x2c0, 32),

	/* RQs and SQs share these. */
	MODIFY_FROM_STATE = FIELD(0x40, 4),
	MODIFY_MASK = FIELD(0x80, 64),
	QUEUE_STATE = CONTEXT_FIELD(0x08, 4),
	QUEUE_HAIRPIN = CONTEXT_FIELD(0x0e, 1),
	QUEUE_USER_INDEX = CONTEXT_FIELD(0x28, 24),
	QUEUE_CQ = CONTEXT_FIELD(0x48, 24),
	WQ_TYPE = WQ_FIELD(0x000, 4),
	WQ_PD = WQ_FIELD(0x048, 24),
	WQ_UAR = WQ_FIELD(0x068, 24),
	WQ_RECORD_OFFSET = WQ_FIELD(0x080, 64),
	WQ_LOG_STRIDE = WQ_FIELD(0x10c, 4),
	WQ_LOG_SIZE = WQ_FIELD(0x11b, 5),
	WQ_RECORD_UMEM = WQ_FIELD(0x140, 32),
	WQ_RING_UMEM = WQ_FIELD(0x160, 32),
	WQ_RING_OFFSET = WQ_FIELD(0x180, 64),

	RQ_DELAYS_DROP = CONTEXT_FIELD(0x01, 1),
	RQ_KEEPS_FCS = CONTEXT_FIELD(0x02, 1),
	RQ_KEEPS_VLAN = CONTEXT_FIELD(0x03, 1),
	RQ_MEMORY_TYPE = CONTEXT_FIELD(0x04, 4),
	RQ_COUNTERS = CONTEXT_FIELD(0x60, 8),

	SQ_MIN_INLINE = CONTEXT_FIELD(0x005, 3),
	SQ_TIS_COUNT = CONTEXT_FIELD(0x100, 16),
	SQ_TIS = CONTEXT_FIELD(0x168, 24),

	COUNTERS_CLEAR = FIELD(0xc0, 1),
	COUNTERS_NUMBER = FIELD(0xf8, 8),
	COUNTERS_OUT_OF_BUFFER = FIELD(0x180, 32),
};

enum {
	STATE_RESET = 0,
	STATE_READY = 1,
	STATE_ERROR = 3
};

struct queue_counters {
	struct object object;
	uint8_t number;
	uint32_t out_of_buffer;
};

/* Returns bytes of a umem, which `user` then holds, or NULL if they lie outside it. */
static void *
use_umem(struct command *command, void *user, unsigned int umem_field, unsigned int offset_field,
	 uint64_t len)
{
	struct umem *umem = command_object(command, umem_field, KIND_UMEM);
	uint64_t offset = field_get(command->in, offset_field);

	if (!umem || len > umem->len || offset > umem->len - len || offset % sizeof(record_t))
		return NULL;
	object_use(user, umem);
	return umem->start + offset;
}

static int
finish_creation(struct command *command, struct object *object, bool valid)
{
	if (valid)
		return command_created(command, object, object->handle);
	object_destroy(object);
	return command_refused(command, STATUS_BAD_PARAMETER);
}

int
devx_create_cq(struct command *command)
{
	const uint8_t *in = command->in;
	struct uar *uar = command_object(command, CQ_UAR, KIND_UAR);
	uint64_t size = 1ULL << field_get(in, CQ_LOG_SIZE);
	bool compresses = field_get(in, CQ_COMPRESSES);
	struct cq *cq;

	if (!uar || field_get(in, CQ_EVENT_QUEUE) >= CQ_VECTORS)
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (size > CQ_MAX_ENTRIES || field_get(in, CQ_ENTRY_SIZE) > 1 ||
	    (compresses && !port_read(command->call->port, SET_CQE_COMPRESSION)))
		return command_refused(command, STATUS_BAD_PARAMETER);
	if (field_get(in, CQ_COLLAPSED) ||
	    (compresses && (field_get(in, CQ_MINI_FORMAT) || field_get(in, CQ_MINI_FORMAT_HIGH) ||
			    field_get(in, CQ_COMPRESSION_LAYOUT) || field_get(in, CQ_ENTRY_SIZE))))
		return call_unknown(command->call, "a collapsed CQ, or this format of compression");
	cq = call_create(command->call, KIND_CQ, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	object_use(cq, uar);
	cq->uar = uar;
	cq->size = size;
	cq->stride = sizeof(struct cqe) << field_get(in, CQ_ENTRY_SIZE);
	cq->compresses = compresses;
	cq->may_overrun = field_get(in, CQ_IGNORES_OVERRUN);
	cq->fired_sequence = -1;
	cq->ring = use_umem(command, cq, CQ_RING_UMEM, CQ_RING_OFFSET, size * cq->stride);
	cq->records = use_umem(command, cq, CQ_RECORD_UMEM, CQ_RECORD_OFFSET, RECORDS_LEN);
	if (cq->ring && cq->records)
		cq->records[CQ_RECORD_ARM] = CQ_ARM_TAKEN;
	return finish_creation(command, &cq->object, cq->ring && cq->records);
}

/* Returns false if the command does not describe a ring that the program owns. */
static bool
set_up_ring(struct command *command, struct work_queue *queue, struct object *owner,
	    unsigned int record)
{
	struct object *pd = command_object(command, WQ_PD, KIND_PD);
	struct cq *cq = command_object(command, QUEUE_CQ, KIND_CQ);
	uint64_t size = 1ULL << field_get(command->in, WQ_LOG_SIZE);
	record_t *records = use_umem(command, owner, WQ_RECORD_UMEM, WQ_RECORD_OFFSET, RECORDS_LEN);

	queue->ring = use_umem(command, owner, WQ_RING_UMEM, WQ_RING_OFFSET,
			       size << field_get(command->in, WQ_LOG_STRIDE));
	if (!pd || !cq || !records || !queue->ring || size > QUEUE_MAX_ENTRIES ||
	    field_get(command->in, QUEUE_STATE) != STATE_RESET)
		return false;
	work_queue_bind(queue, owner, pd, cq);
	queue->record = records + record;
	queue->size = size;
	queue->user_index = field_get(command->in, QUEUE_USER_INDEX);
	return true;
}

/* Returns the queue's next state, or -1. The command has to name the present one rightly. */
static int
next_state(const struct command *command, const struct work_queue *queue)
{
	static const uint8_t numbers[] = {[QUEUE_RESET] = STATE_RESET,
					  [QUEUE_READY] = STATE_READY,
					  [QUEUE_ERROR] = STATE_ERROR};

	device_catch_up();
	if (field_get(command->in, MODIFY_FROM_STATE) != numbers[queue->state])
		return -1;
	switch (field_get(command->in, QUEUE_STATE)) {
	case STATE_RESET:
		return queue->state != QUEUE_RESET ? QUEUE_RESET : -1;
	case STATE_READY:
		return queue->state != QUEUE_ERROR ? QUEUE_READY : -1;
	case STATE_ERROR:
		return queue->state == QUEUE_READY ? QUEUE_ERROR : -1;
	default:
		return -1;
	}
}

static struct queue_counters *
find_queue_counters(const struct port *port, unsigned int number)
{
	struct queue_counters *counters;

	OBJECT_FOREACH(counters, KIND_QUEUE_COUNTERS)
		if (counters->object.port == port && counters->number == number)
			break;
	return counters;
}

int
devx_create_rq(struct command *command)
{
	const uint8_t *in = command->in;
	uint32_t stride = 1U << field_get(in, WQ_LOG_STRIDE);
	struct queue_counters *counters =
		find_queue_counters(command->call->port, field_get(in, RQ_COUNTERS));
	struct wq *wq;

	if (field_get(in, WQ_TYPE) != WQ_TYPE_CYCLIC || field_get(in, RQ_MEMORY_TYPE) ||
	    field_get(in, QUEUE_HAIRPIN))
		return call_unknown(command->call, "a DevX RQ that is striding, shared or hairpin");
	if (stride < SEGMENT_SIZE || stride > RQ_MAX_WQE_SIZE || field_get(in, RQ_DELAYS_DROP) ||
	    field_get(in, RQ_KEEPS_FCS))
		return command_refused(command, STATUS_BAD_PARAMETER);
	if (field_get(in, RQ_COUNTERS) && !counters)
		return command_refused(command, STATUS_BAD_RESOURCE);
	wq = call_create(command->call, KIND_WQ, sizeof(*wq));
	if (!wq)
		return -ENOMEM;
	if (counters) {
		object_use(wq, counters);
		wq->rq.out_of_buffer = &counters->out_of_buffer;
	}
	wq->rq.stride = stride;
	wq->rq.strips_vlan = !field_get(in, RQ_KEEPS_VLAN);
	return finish_creation(command, &wq->object,
			       set_up_ring(command, &wq->rq.work, &wq->object, MLX5_RCV_DBR));
}

int
devx_modify_rq(struct command *command)
{
	struct rq *rq = &((struct wq *)command->object)->rq;
	uint64_t mask = field_get(command->in, MODIFY_MASK);
	struct queue_counters *counters =
		find_queue_counters(command->call->port, field_get(command->in, RQ_COUNTERS));
	int state = next_state(command, &rq->work);

	if (mask & ~(uint64_t)(MODIFY_VLAN_STRIPPING | MODIFY_COUNTERS))
		return call_unknown(command->call, "a change to this property of an RQ");
	if (state < 0)
		return command_refused(command, STATUS_BAD_STATE);
	if (mask & MODIFY_COUNTERS) {
		if (!counters)
			return command_refused(command, STATUS_BAD_RESOURCE);
		object_use(command->object, counters);
		rq->out_of_buffer = &counters->out_of_buffer;
	}
	if (mask & MODIFY_VLAN_STRIPPING)
		rq->strips_vlan = !field_get(command->in, RQ_KEEPS_VLAN);
	rq_set_state(rq, state);
	return 0;
}

/* In the model, an SQ is a raw QP that only sends. */
int
devx_create_sq(struct command *command)
{
	const uint8_t *in = command->in;
	const struct port *port = command->call->port;
	struct object *tis = command_object(command, SQ_TIS, KIND_TIS);
	struct uar *uar = command_object(command, WQ_UAR, KIND_UAR);
	struct qp *qp;
	bool valid;

	if (field_get(in, QUEUE_HAIRPIN) || field_get(in, SQ_TIS_COUNT) != 1)
		return call_unknown(command->call, "a DevX SQ that does not send to the wire");
	if (!tis || !uar)
		return command_refused(command, STATUS_BAD_RESOURCE);
	/* The kernel tells the firmware whether the context may send raw frames. */
	if (!port_read(port, SET_CAP_NET_RAW) || field_get(in, WQ_TYPE) != WQ_TYPE_CYCLIC ||
	    1U << field_get(in, WQ_LOG_STRIDE) != MLX5_SEND_WQE_BB ||
	    field_get(in, SQ_MIN_INLINE) < port_read(port, SET_MIN_INLINE))
		return command_refused(command, STATUS_BAD_PARAMETER);
	qp = call_create(command->call, KIND_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->object.release = qp_release;
	object_use(qp, tis);
	valid = set_up_ring(command, &qp->sq.work, &qp->object, MLX5_SND_DBR);
	if (valid) {
		sq_attach(&qp->sq, uar);
		/* A DevX program may ring all its queues through one register. */
		uar->crowded |= uar->send_queues > 1;
	}
	return finish_creation(command, &qp->object, valid);
}

int
devx_modify_sq(struct command *command)
{
	struct sq *sq = &((struct qp *)command->object)->sq;
	int state;

	if (!sq->uar)
		return -EINVAL;
	if (field_get(command->in, MODIFY_MASK))
		return call_unknown(command->call, "a change to this property of an SQ");
	state = next_state(command, &sq->work);
	if (state < 0)
		return command_refused(command, STATUS_BAD_STATE);
	sq_set_state(sq, state);
	return 0;
}

int
devx_create_queue_counters(struct command *command)
{
	struct queue_counters *counters;
	unsigned int number = 1;

	while (find_queue_counters(command->call->port, number))
		number++;
	if (number > UINT8_MAX)
		return -ENOMEM;
	counters = call_create(command->call, KIND_QUEUE_COUNTERS, sizeof(*counters));
	if (!counters)
		return -ENOMEM;
	counters->number = number;
	return command_created(command, &counters->object, number);
}

int
devx_query_queue_counters(struct command *command)
{
	struct queue_counters *counters = (struct queue_counters *)command->object;

	if (field_get(command->in, COUNTERS_NUMBER) != counters->number)
		return -EINVAL;
	field_put(command->out, COUNTERS_OUT_OF_BUFFER, counters->out_of_buffer);
	if (field_get(command->in, COUNTERS_CLEAR))
		counters->out_of_buffer = 0;
	return 0;
}
