/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes messages, by one table of where their fields lie. */

#include "cm/message.h"

#include <stddef.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "wire/bytes.h"

/* Base version 1, the class of communication management in its version 2, and the method Send. */
#define MAD_PREFIX RTE_BE32(0x01070203)
#define MAD_HEADER_LEN 24
#define MAD_TYPE_AT 16
#define REQ_GIDS_AT (MAD_HEADER_LEN + 56)

/* The RDMA IP addressing header leads a request's private data, and ends with two addresses. */
#define REQ_IP_HEADER 140
#define SIDR_IP_HEADER 16

/* A peer repeats its messages to us after about a second, this many times. */
#define RESPONSE_TIMEOUT 18
#define MAX_RETRIES 15
#define TARGET_ACK_DELAY 15
#define PERMISSIVE_LID 0xffff
#define DEFAULT_PKEY 0xffff

struct field {
	uint16_t bit;
	uint8_t width;
	uint8_t size;	/* of the member; 0 for a constant, which is written and never read */
	uint16_t value; /* the member's offset, or the constant */
};

/* Bytes count from the end of the MAD header, and bits from the top, as in the specification. */
#define AT(byte, bit) ((MAD_HEADER_LEN + (byte)) * 8 + (bit))
#define OFFSET(member) offsetof(struct rv_cm_message, member)
#define FIELD(member, byte, bit, width)                                                        \
	{                                                                                      \
		AT(byte, bit), width, sizeof((struct rv_cm_message){0}.member), OFFSET(member) \
	}
#define CONSTANT(value, byte, bit, width)      \
	{                                      \
		AT(byte, bit), width, 0, value \
	}
/* One byte of the vendor ID, which replies scatter over what was once reserved. */
#define VENDOR_BYTE(significance, byte)                            \
	{                                                          \
		AT(byte, 0), 8, 1, OFFSET(vendor) + (significance) \
	}
#define TRANSACTION FIELD(transaction, -16, 0, 64)
#define OPTIONS FIELD(options, -4, 0, 32)
#define IDS TRANSACTION, FIELD(sender, 0, 0, 32), FIELD(receiver, 4, 0, 32)
/* In a REQ and a REP these are the Q_Key and the EE context, which only Reliable Datagram uses. */
#define WORKER(signature_at, instance_at) \
	FIELD(signature, signature_at, 0, 32), FIELD(instance, instance_at, 0, 24)
#define IP_HEADER(at)                                                          \
	FIELD(ip_header_version, at, 0, 4), FIELD(ip_version, (at) + 1, 0, 4), \
		FIELD(source_port, (at) + 2, 0, 16)

static const struct field req[] = {
	TRANSACTION,
	OPTIONS,
	FIELD(sender, 0, 0, 32),
	FIELD(vendor, 5, 0, 24),
	FIELD(service, 8, 0, 64),
	FIELD(guid, 16, 0, 64),
	WORKER(28, 36),
	FIELD(qpn, 32, 0, 24),
	FIELD(responder_resources, 35, 0, 8),
	FIELD(initiator_depth, 39, 0, 8),
	CONSTANT(RESPONSE_TIMEOUT, 43, 0, 5),
	FIELD(transport, 43, 5, 2),
	FIELD(flow_control, 43, 7, 1),
	FIELD(psn, 44, 0, 24),
	CONSTANT(RESPONSE_TIMEOUT, 47, 0, 5),
	FIELD(retry_count, 47, 5, 3),
	CONSTANT(DEFAULT_PKEY, 48, 0, 16),
	FIELD(mtu, 50, 0, 4),
	FIELD(rnr_retry_count, 50, 5, 3),
	CONSTANT(MAX_RETRIES, 51, 0, 4),
	FIELD(srq, 51, 4, 1),
	FIELD(extended_transport, 51, 5, 3),
	CONSTANT(PERMISSIVE_LID, 52, 0, 16),
	CONSTANT(PERMISSIVE_LID, 54, 0, 16),
	FIELD(flow_label, 88, 0, 20),
	FIELD(traffic_class, 92, 0, 8),
	FIELD(hop_limit, 93, 0, 8),
	FIELD(sl, 94, 0, 4),
	FIELD(ack_timeout, 95, 0, 5),
	IP_HEADER(REQ_IP_HEADER),
};

static const struct field rep[] = {
	IDS,
	OPTIONS,
	WORKER(8, 16),
	FIELD(qpn, 12, 0, 24),
	VENDOR_BYTE(2, 15),
	VENDOR_BYTE(1, 19),
	FIELD(psn, 20, 0, 24),
	VENDOR_BYTE(0, 23),
	FIELD(responder_resources, 24, 0, 8),
	FIELD(initiator_depth, 25, 0, 8),
	CONSTANT(TARGET_ACK_DELAY, 26, 0, 5),
	FIELD(flow_control, 26, 7, 1),
	FIELD(rnr_retry_count, 27, 0, 3),
	FIELD(srq, 27, 3, 1),
	FIELD(guid, 28, 0, 64),
};

static const struct field rej[] = {
	IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(info_len, 9, 0, 7),
	FIELD(reason, 10, 0, 16),
	FIELD(info, 12, 0, 64),
};

static const struct field mra[] = {IDS, FIELD(subject, 8, 0, 2), FIELD(service_timeout, 9, 0, 5),
				   WORKER(12, 16)};
static const struct field dreq[] = {IDS, FIELD(qpn, 8, 0, 24)};
static const struct field ids_only[] = {IDS};

static const struct field sidr_req[] = {
	TRANSACTION,
	FIELD(sender, 0, 0, 32),
	CONSTANT(DEFAULT_PKEY, 4, 0, 16),
	FIELD(service, 8, 0, 64),
	IP_HEADER(SIDR_IP_HEADER),
};

static const struct field sidr_rep[] = {
	TRANSACTION,	      FIELD(receiver, 0, 0, 32), FIELD(reason, 4, 0, 8),
	FIELD(qpn, 8, 0, 24), FIELD(service, 12, 0, 64), FIELD(qkey, 20, 0, 32),
};

/* Private data runs to the end of the MAD. rdma_cm lets a program use it in only some types. */
#define LAYOUTS(X)                 \
	X(REQ, req, 56)            \
	X(MRA, mra, 0)             \
	X(REJ, rej, 148)           \
	X(REP, rep, 196)           \
	X(RTU, ids_only, 0)        \
	X(DREQ, dreq, 0)           \
	X(DREP, ids_only, 0)       \
	X(SIDR_REQ, sidr_req, 180) \
	X(SIDR_REP, sidr_rep, 136)

#define ROOM(type, fields, room) [RV_CM_##type - RV_CM_REQ] = (room),

uint32_t
rv_cm_private_room(enum rv_cm_type type)
{
	static const uint8_t rooms[] = {LAYOUTS(ROOM)};

	return rooms[type - RV_CM_REQ];
}

static __rte_always_inline void
get_field(const uint8_t *mad, const struct field *field, struct rv_cm_message *message)
{
	uint64_t word = be64toh(rv_load64(mad + field->bit / 8));
	uint64_t value = word << field->bit % 8 >> (64 - field->width);

	if (field->size > 0)
		memcpy((uint8_t *)message + field->value, &value, field->size);
}

static __rte_always_inline void
put_field(uint8_t *mad, const struct field *field, const struct rv_cm_message *message)
{
	size_t len = (field->bit % 8 + field->width + 7) / 8;
	uint64_t value = field->size > 0 ? 0 : field->value, word = 0;

	if (field->size > 0)
		memcpy(&value, (const uint8_t *)message + field->value, field->size);
	memcpy(&word, mad + field->bit / 8, len);
	word |= htobe64(value << (64 - field->width) >> field->bit % 8);
	memcpy(mad + field->bit / 8, &word, len);
}

/* Unrolled, each table folds into plain loads and stores: a tenth of the instructions. */
#define READ(type, fields, room)                                      \
	case RV_CM_##type:                                            \
		UNROLLED for (size_t i = 0; i < RTE_DIM(fields); i++) \
			get_field(mad, &(fields)[i], message);        \
		break;
#define WRITE(type, fields, room)                                     \
	case RV_CM_##type:                                            \
		UNROLLED for (size_t i = 0; i < RTE_DIM(fields); i++) \
			put_field(mad, &(fields)[i], message);        \
		break;
#define UNROLLED _Pragma("GCC unroll 32")

bool
rv_cm_decode(const uint8_t *mad, struct rv_cm_message *message)
{
	uint16_t type = be16toh(rv_load16(mad + MAD_TYPE_AT));

	if (rv_load32(mad) != MAD_PREFIX || type < RV_CM_REQ || type > RV_CM_SIDR_REP)
		return false;
	*message = (struct rv_cm_message){.type = type, .private_len = rv_cm_private_room(type)};
	switch (type) {
		LAYOUTS(READ)
	}
	if (type == RV_CM_REQ) {
		memcpy(&message->source, mad + REQ_GIDS_AT, sizeof(message->source));
		memcpy(&message->destination, mad + REQ_GIDS_AT + sizeof(message->source),
		       sizeof(message->destination));
	}
	memcpy(message->private_data, mad + RV_MAD_LEN - message->private_len,
	       message->private_len);
	return true;
}

/* As GIDs, or as the IP header has them: there an IPv4 address follows zeros. */
static void
put_addresses(uint8_t *to, const struct rv_cm_message *message, bool as_gids)
{
	struct in6_addr both[] = {message->source, message->destination};

	if (!as_gids && message->ip_version == 4)
		both[0].s6_addr32[2] = both[1].s6_addr32[2] = 0;
	memcpy(to, both, sizeof(both));
}

void
rv_cm_swap_xrc_qpn(struct rv_cm_message *reply)
{
	uint32_t qpn = reply->qpn;

	reply->qpn = reply->instance;
	reply->instance = qpn;
}

static void
encode(uint8_t *mad, const struct rv_cm_message *message)
{
	uint32_t room = rv_cm_private_room(message->type);
	uint8_t *private_data = mad + RV_MAD_LEN - room;

	memset(mad, 0, RV_MAD_LEN);
	rv_store32(mad, MAD_PREFIX);
	rv_store16(mad + MAD_TYPE_AT, htobe16(message->type));
	switch (message->type) {
		LAYOUTS(WRITE)
	}
	if (message->type == RV_CM_REQ)
		put_addresses(mad + REQ_GIDS_AT, message, true);
	if (message->type == RV_CM_REQ || message->type == RV_CM_SIDR_REQ)
		put_addresses(private_data - 2 * sizeof(struct in6_addr), message, false);
	memcpy(private_data, message->private_data, RTE_MIN((uint32_t)message->private_len, room));
}

/* XRC's requests go one way, so the fields for the other direction are reserved. */
static void
adapt_to_xrc(struct rv_cm_message *message)
{
	if (message->type == RV_CM_REQ) {
		message->responder_resources = message->retry_count = message->rnr_retry_count = 0;
		message->srq = 0;
	} else if (message->type == RV_CM_REP) {
		message->initiator_depth = message->flow_control = 0;
		message->srq = 1;
		rv_cm_swap_xrc_qpn(message);
	}
}

void
rv_cm_encode(uint8_t *mad, const struct rv_cm_message *message)
{
	struct rv_cm_message adapted;

	if (message->extended_transport != 0) {
		adapted = *message;
		adapt_to_xrc(&adapted);
		message = &adapted;
	}
	encode(mad, message);
}
