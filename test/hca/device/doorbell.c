/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes doorbells from the UAR pages, which here are plain memory, and holds them to the records.
 */
#include "device/queue.h"

#define FIRST_BUFFER 0x800
#define BUFFERS 4
#define DOORBELL_SIZE 8

static bool
take_doorbell(uint8_t *where, uint8_t *doorbell)
{
	_Atomic uint64_t *word = (_Atomic uint64_t *)where;
	uint64_t value = *word ? atomic_exchange(word, 0) : 0;

	memcpy(doorbell, &value, sizeof(value));
	return value != 0;
}

static void
announce(struct sq *sq, uint16_t end)
{
	sq->rung = end;
	sq->unrung_since = 0;
	if ((uint16_t)(end - sq->reported) <= sq->work.size || sq->work.state != QUEUE_READY)
		return;
	violation(sq->work.owner->port, "ring overrun: SQ %#x has %u of %u blocks in use",
		  sq->work.owner->handle, (uint16_t)(end - sq->reported), sq->work.size);
	sq->work.state = QUEUE_ERROR;
}

/* With BlueFlame the whole WQE follows the doorbell, and the adapter may use either copy. */
static void
check_blueflame(const struct sq *sq, const uint8_t *doorbell, const uint8_t *buffer, bool at_rest)
{
	static const uint8_t zeros[MLX5_SEND_WQE_BB - DOORBELL_SIZE];
	size_t len = field_get(doorbell, WQE_SEGMENTS) * SEGMENT_SIZE;
	uint8_t wqe[SQ_MAX_WQE_SIZE];

	if (memcmp(buffer + DOORBELL_SIZE, zeros, sizeof(zeros)) == 0)
		return;
	sq_copy(sq, field_get(doorbell, WQE_INDEX), wqe, len);
	if (sq->uar->write_combining && len > DOORBELL_SIZE && len <= UAR_BUFFER_SIZE &&
	    memcmp(buffer + DOORBELL_SIZE, wqe + DOORBELL_SIZE, len - DOORBELL_SIZE) == 0)
		port_add(sq->work.owner->port, COUNT_TX_BLUEFLAME, 1);
	else if (at_rest)
		violation(sq->work.owner->port, "the BlueFlame copy of a WQE of SQ %#x is wrong",
			  sq->work.owner->handle);
}

static void
ring_sq(struct uar *uar, const uint8_t *doorbell, const uint8_t *buffer, bool at_rest)
{
	struct port *port = uar->object.port;
	uint32_t number = field_get(doorbell, WQE_QUEUE);
	uint16_t end = field_get(doorbell, WQE_INDEX) + wqe_blocks(doorbell), recorded;
	struct qp *qp =
		object_find(port, KIND_QP, number) ?: object_find(port, KIND_LOOPBACK_QP, number);
	struct sq *sq = qp ? &qp->sq : NULL;

	if (!sq || sq->uar != uar || sq->work.state == QUEUE_RESET) {
		violation(port, "a doorbell names SQ %#x, which is not running on that UAR",
			  number);
		return;
	}
	if (qp->object.kind == KIND_QP) {
		port_add(port, COUNT_TX_DOORBELLS, 1);
		check_blueflame(sq, doorbell, buffer, at_rest);
	}
	recorded = work_queue_record(&sq->work) - sq->rung;
	/* A queue alternates between two buffers, so its older doorbell may be seen second. */
	if ((uint16_t)(end - sq->rung) <= recorded)
		announce(sq, end);
	else if ((uint16_t)(sq->rung - end) > sq->work.size)
		violation(port, "the doorbell of SQ %#x is ahead of its record", number);
}

static void
poll_send_doorbells(struct uar *uar, bool at_rest)
{
	bool rang = false;
	struct sq *sq;

	for (int i = 0; i < BUFFERS; i++) {
		uint8_t *buffer = uar->page + FIRST_BUFFER + i * UAR_BUFFER_SIZE;
		uint8_t doorbell[DOORBELL_SIZE];
		bool found = take_doorbell(buffer, doorbell);

		if (found)
			ring_sq(uar, doorbell, buffer, at_rest && !uar->may_hold_remains);
		if (found || (at_rest && uar->may_hold_remains))
			memset(buffer + DOORBELL_SIZE, 0, UAR_BUFFER_SIZE - DOORBELL_SIZE);
		rang |= found;
	}
	uar->may_hold_remains = !at_rest && (rang || uar->may_hold_remains);
	if (!rang || !uar->crowded)
		return;
	TAILQ_FOREACH(sq, &send_queues, link)
		if (sq->uar == uar && sq->work.state != QUEUE_RESET)
			announce(sq, work_queue_record(&sq->work));
}

/* All the CQs of a context share one register, so its doorbell stands for every fresh record. */
static void
poll_arm_doorbell(struct uar *uar)
{
	uint8_t doorbell[DOORBELL_SIZE];
	struct cq *cq;

	if (!take_doorbell(uar->page + MLX5_CQ_DOORBELL, doorbell))
		return;
	cq = object_find(uar->object.port, KIND_CQ, load32(doorbell + 4));
	if (!cq || cq->uar != uar)
		violation(uar->object.port, "a doorbell names CQ %#x, which is not on that UAR",
			  load32(doorbell + 4));
	OBJECT_FOREACH(cq, KIND_CQ)
		if (cq->uar == uar && cq->records[CQ_RECORD_ARM] != CQ_ARM_TAKEN)
			cq_arm(cq,
			       be32toh(atomic_exchange(&cq->records[CQ_RECORD_ARM], CQ_ARM_TAKEN)));
}

/* The writer may have been preempted between the record and the doorbell, so it gets some time. */
static bool
overdue(const struct port *port, bool unrung, uint64_t *since)
{
	if (!unrung || !*since) {
		*since = unrung ? world_now_ns() : 0;
		return false;
	}
	return world_now_ns() - *since >= port_read(port, SET_DOORBELL_WAIT_MS) * NS_PER_MS;
}

static bool
is_unrung(const struct sq *sq)
{
	return sq->work.state == QUEUE_READY && !sq->work.owner->context->removed &&
	       work_queue_record(&sq->work) != sq->rung;
}

void
doorbell_check_rung(struct sq *sq)
{
	if (!is_unrung(sq))
		return;
	violation(sq->work.owner->port, "SQ %#x has a doorbell record without the doorbell",
		  sq->work.owner->handle);
	sq->work.state = QUEUE_ERROR;
}

static void
find_unrung_records(struct port *port)
{
	struct sq *sq;
	struct cq *cq;

	TAILQ_FOREACH(sq, &send_queues, link)
		if (sq->work.owner->port == port && overdue(port, is_unrung(sq), &sq->unrung_since))
			doorbell_check_rung(sq);
	OBJECT_FOREACH(cq, KIND_CQ) {
		if (cq->object.port != port || cq->object.context->removed ||
		    !overdue(port, cq->records[CQ_RECORD_ARM] != CQ_ARM_TAKEN, &cq->unrung_since))
			continue;
		cq->records[CQ_RECORD_ARM] = CQ_ARM_TAKEN;
		violation(port, "CQ %#x has an arm record without the doorbell", cq->object.handle);
	}
}

static bool
serves_steering(const struct uar *uar)
{
	const struct qp *qp;

	OBJECT_FOREACH(qp, KIND_LOOPBACK_QP)
		if (qp->sq.uar == uar)
			return true;
	return false;
}

void
doorbells_poll(struct port *port, enum doorbells which)
{
	struct uar *uar;

	OBJECT_FOREACH(uar, KIND_UAR) {
		if (uar->object.port != port || uar->object.context->removed ||
		    (which == DOORBELLS_OF_STEERING && !serves_steering(uar)))
			continue;
		poll_send_doorbells(uar, which == DOORBELLS_AT_REST);
		poll_arm_doorbell(uar);
	}
	if (which != DOORBELLS_OF_STEERING)
		find_unrung_records(port);
}
