/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes completions, compresses runs of them, and raises completion events. */
#include <rdma/ib_user_verbs.h>
#include <sys/socket.h>

#include "device/queue.h"

#define INDEX_MASK 0xffffff
#define FORMAT_COMPRESSED 3
#define MINIS_PER_SLOT 8
#define ARM_SEQUENCE_SHIFT 28
#define ARM_SEQUENCE_MASK 3

/* In a slot of 128 bytes, the completion is the second half. */
static uint8_t *
slot(const struct cq *cq, uint32_t index)
{
	return cq->ring + (size_t)(index % cq->size + 1) * cq->stride - sizeof(struct cqe);
}

static void
raise_event(struct cq *cq)
{
	struct ib_uverbs_comp_event_desc event = {cq->user_handle};

	cq->armed = CQ_UNARMED;
	cq->fired_sequence = cq->arm_sequence;
	port_add(cq->object.port, COUNT_CQ_EVENTS, 1);
	if (cq->channel && event_file_write(&cq->channel->file, &event, sizeof(event)))
		cq->events++;
}

static bool
has_room(struct cq *cq, uint32_t slots)
{
	uint32_t unread = (cq->produced - be32toh(cq->records[CQ_RECORD_CONSUMED])) & INDEX_MASK;

	if (!cq->overran && !cq->may_overrun && unread + slots > cq->size) {
		cq->overran = true;
		violation(cq->object.port, "ring overrun: CQ %#x has %u of %u entries unread",
			  cq->object.handle, unread, cq->size);
	}
	return !cq->overran;
}

/* Hands over `slots` slots by writing the first, and its last byte last. */
static void
publish(struct cq *cq, struct cqe *cqe, uint32_t slots)
{
	const size_t last = sizeof(cqe->bytes) - 1;
	uint8_t *to = slot(cq, cq->produced);

	field_put(cqe, CQE_OWNER, (cq->produced & cq->size) != 0);
	memcpy(to, cqe->bytes, last);
	__atomic_store_n(to + last, cqe->bytes[last], __ATOMIC_RELEASE);
	cq->produced += slots;
	if (cq->armed == CQ_ARMED)
		raise_event(cq);
}

/*
 * A session of N completions takes N slots. The first has the title. Arrays of eight mini CQEs
 * lie in slots 1, 8, 16 and so on, and the other slots keep what they had.
 */
void
cq_end_session(struct cq *cq)
{
	unsigned int len = cq->session_len;

	cq->session_len = 0;
	if (len == 0 || !has_room(cq, len))
		return;
	if (len == 1) {
		publish(cq, &cq->title, 1);
		return;
	}
	for (unsigned int i = 0; i < len; i += MINIS_PER_SLOT)
		memcpy(slot(cq, cq->produced + (i ? i : 1)), cq->minis + i, sizeof(struct cqe));
	store32(cq->title.bytes + FIELD_BIT(CQE_BYTE_COUNT) / 8, len);
	field_put(&cq->title, CQE_FORMAT, FORMAT_COMPRESSED);
	port_add(cq->object.port, COUNT_RX_COMPRESSED, len);
	publish(cq, &cq->title, len);
}

/* What the completions of one session must share. */
static struct cqe
likeness_of(const struct cqe *cqe)
{
	static const enum cqe_field own[] = {CQE_HASH, CQE_BYTE_COUNT, CQE_TIMESTAMP,
					     CQE_WQE_COUNTER};
	struct cqe likeness = *cqe;

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		memset(likeness.bytes + FIELD_BIT(own[i]) / 8, 0, FIELD_WIDTH(own[i]) / 8);
	return likeness;
}

static void
add_to_session(struct cq *cq, const struct cqe *cqe)
{
	struct cqe likeness = likeness_of(cqe);
	uint8_t *mini;

	/* DPDK's vector path reads a session without wrapping, so none may cross the ring's end. */
	if (cq->session_len == CQ_MAX_SESSION || (cq->produced + cq->session_len) % cq->size == 0 ||
	    memcmp(&likeness, &cq->likeness, sizeof(likeness)) != 0)
		cq_end_session(cq);
	if (cq->session_len == 0) {
		cq->title = *cqe;
		cq->likeness = likeness;
	}
	mini = cq->minis[cq->session_len++];
	store32(mini, field_get(cqe, cq->minis_have_stride ? CQE_WQE_COUNTER : CQE_HASH));
	store32(mini + 4, field_get(cqe, CQE_BYTE_COUNT));
}

void
cq_complete(const struct work_queue *queue, struct cqe *cqe, uint8_t opcode, uint8_t syndrome)
{
	struct cq *cq = queue->cq;

	field_put(cqe, CQE_OPCODE, opcode);
	field_put(cqe, CQE_USER_INDEX, queue->user_index);
	field_put(cqe, CQE_WQE_COUNTER, queue->next);
	if (syndrome) {
		field_put(cqe, CQE_SYNDROME, syndrome);
		port_add(cq->object.port, COUNT_ERROR_CQES, 1);
	} else {
		field_put(cqe, CQE_TIMESTAMP, context_tick(cq->object.context));
	}
	if (cq->compresses && opcode == MLX5_CQE_RESP_SEND) {
		add_to_session(cq, cqe);
		return;
	}
	cq_end_session(cq);
	if (has_room(cq, 1))
		publish(cq, cqe, 1);
	if (syndrome && cq->armed == CQ_ARMED_FOR_ERRORS)
		raise_event(cq);
}

void
cq_arm(struct cq *cq, uint32_t request)
{
	int sequence = request >> ARM_SEQUENCE_SHIFT & ARM_SEQUENCE_MASK;

	/* A request that was made before the latest event was read has had its answer. */
	if (sequence == cq->fired_sequence)
		return;
	cq->arm_sequence = sequence;
	if (!(request & MLX5_CQ_DB_REQ_NOT_SOL))
		cq->armed = CQ_ARMED;
	else if (cq->armed == CQ_UNARMED)
		cq->armed = CQ_ARMED_FOR_ERRORS;
	if (cq->armed == CQ_ARMED && (request ^ cq->produced) & INDEX_MASK)
		raise_event(cq);
}

uint32_t
cq_withdraw_events(struct cq *cq)
{
	struct ib_uverbs_comp_event_desc unread[1024];
	size_t count = 0;

	while (cq->channel && count < ARRAY_SIZE(unread) &&
	       recv(cq->channel->file.program_fd, &unread[count], sizeof(unread[0]), MSG_DONTWAIT) >
		       0)
		count++;
	for (size_t i = 0; i < count; i++) {
		if (unread[i].cq_handle == cq->user_handle)
			cq->events--;
		else
			event_file_write(&cq->channel->file, &unread[i], sizeof(unread[0]));
	}
	return cq->events;
}
