/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's messages, and their layout in a management datagram (MAD). */
#ifndef RV_CM_MESSAGE_H
#define RV_CM_MESSAGE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define RV_MAD_LEN 256
#define RV_MAD_QPN 1
#define RV_MAD_QKEY 0x80010000u
#define RV_CM_MAX_PRIVATE_DATA 196

/* The MAD's attribute ID. */
enum rv_cm_type {
	RV_CM_REQ = 0x10,
	RV_CM_MRA,
	RV_CM_REJ,
	RV_CM_REP,
	RV_CM_RTU,
	RV_CM_DREQ,
	RV_CM_DREP,
	RV_CM_SIDR_REQ,
	RV_CM_SIDR_REP,
};

/* What an MRA or a REJ is about. */
enum rv_cm_subject {
	RV_CM_ABOUT_REQ,
	RV_CM_ABOUT_REP,
	RV_CM_ABOUT_OTHER,
};

enum rv_cm_reason {
	RV_REJ_NO_RESOURCES = 3,
	RV_REJ_TIMEOUT = 4,
	RV_REJ_UNSUPPORTED = 5,
	RV_REJ_INVALID_ID = 6,
	RV_REJ_NO_LISTENER = 8,
	RV_REJ_INVALID_TRANSPORT = 9,
	RV_REJ_STALE = 10,
	RV_REJ_INVALID_GID = 12,
	RV_REJ_INVALID_MTU = 26,
	RV_REJ_CONSUMER = 28,
	RV_REJ_VENDOR_OPTION = 35,
};

/* A REQ's `transport`. XRC has an `extended_transport` of 1 as well. */
enum rv_cm_transport {
	RV_CM_TRANSPORT_RC = 0,
	RV_CM_TRANSPORT_UC = 1,
	RV_CM_TRANSPORT_EXTENDED = 3,
};

/* What a SIDR_REP has in place of a reason. */
enum rv_sidr_status {
	RV_SIDR_VALID,
	RV_SIDR_UNSUPPORTED,
	RV_SIDR_REJECTED,
};

/* Timeouts on the wire are exponents, of this unit. */
#define RV_CM_TIME_UNIT_NS UINT64_C(4096)
/* A path MTU is 128 bytes shifted by its code. In a REJ the code is the top of `info`. */
#define RV_CM_MTU_UNIT 128u
#define RV_CM_INFO_MTU_SHIFT 60

/* The fields of every type, in host order. A type ignores those that it does not carry. */
struct rv_cm_message {
	uint64_t transaction;
	uint64_t service; /* port space << 16 | port */
	uint64_t guid;
	uint64_t info; /* the start of a REJ's additional information */
	struct in6_addr source, destination;
	uint32_t sender, receiver; /* communication IDs; 0 if unknown */
	uint32_t qpn;		   /* the sender's, but in a DREQ the receiver's */
	uint32_t psn;		   /* the first that the sender expects to receive */
	uint32_t qkey, flow_label, vendor, options;
	uint32_t signature, instance; /* of a Rove worker: see worker/cm/liveness.h */
	uint16_t type, source_port, reason;
	uint8_t responder_resources, initiator_depth;
	uint8_t transport, extended_transport, srq, flow_control;
	uint8_t mtu, ack_timeout, retry_count, rnr_retry_count;
	uint8_t traffic_class, hop_limit, sl;
	uint8_t subject, service_timeout, info_len;
	uint8_t ip_header_version, ip_version;
	uint8_t private_len;
	uint8_t private_data[RV_CM_MAX_PRIVATE_DATA];
};

/* The bytes of private data that a message of this type has for the program. */
uint32_t rv_cm_private_room(enum rv_cm_type type);

/*
 * An XRC target's REP has its QP number in the field of the EE context, which is otherwise Rove's
 * `instance`. The REP does not say so itself, so its receiver must call this.
 */
void rv_cm_swap_xrc_qpn(struct rv_cm_message *reply);

/* Returns false if the MAD is not one of these messages. */
bool rv_cm_decode(const uint8_t *mad, struct rv_cm_message *message);
void rv_cm_encode(uint8_t *mad, const struct rv_cm_message *message);

#endif
