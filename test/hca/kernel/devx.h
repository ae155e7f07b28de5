/* SPDX-License-Identifier: BSD-3-Clause */
/* A firmware command that a program sends through DevX. */
#ifndef HCA_KERNEL_DEVX_H
#define HCA_KERNEL_DEVX_H

#include "kernel/uverbs.h"
#include "packet/field.h"

#define COMMAND_OPCODE FIELD(0x00, 16)
#define COMMAND_MODIFIER FIELD(0x30, 16)
#define COMMAND_OTHER_VPORT FIELD(0x40, 1)
#define COMMAND_VPORT FIELD(0x50, 16)
#define ANSWER_HEADER_LEN 16
/* A field of the context that the commands for queues, TIRs, TISs and RQTs carry. */
#define CONTEXT_FIELD(bit, width) FIELD(0x100 + (bit), width)

struct command {
	struct call *call;
	struct object *object; /* The one that the command is about, or has made. */
	size_t in_len;
	uint8_t in[16384];
	uint8_t out[ANSWER_HEADER_LEN + 4096];
};

enum command_status {
	STATUS_BAD_PARAMETER = 0x03,
	STATUS_BAD_RESOURCE = 0x05,
	STATUS_BAD_STATE = 0x09,
	STATUS_BAD_INPUT_LEN = 0x50,
};

/* Returns the object whose number is in that field of the command, or NULL. */
void *command_object(const struct command *command, unsigned int field, enum kind kind);
/* Answers with the number of a new object, and returns 0. */
int command_created(struct command *command, struct object *object, uint32_t number);
/* Answers as firmware that refuses the command, and returns the kernel's errno for that. */
int command_refused(struct command *command, enum command_status status);

/* Each returns 0 or a negative errno. */
int devx_query_capabilities(struct command *command);
int devx_query_nic_vport(struct command *command);
int devx_query_switch_vport(struct command *command);

/* devx_queue.c */
int devx_create_cq(struct command *command);
int devx_create_rq(struct command *command);
int devx_modify_rq(struct command *command);
int devx_create_sq(struct command *command);
int devx_modify_sq(struct command *command);
int devx_create_queue_counters(struct command *command);
int devx_query_queue_counters(struct command *command);

/* devx_transport.c */
int devx_create_transport_domain(struct command *command);
int devx_create_tis(struct command *command);
int devx_create_rqt(struct command *command);
int devx_modify_rqt(struct command *command);
int devx_create_tir(struct command *command);
int devx_modify_tir(struct command *command);

/* devx_table.c */
int devx_create_table(struct command *command);
int devx_query_table(struct command *command);
int devx_create_group(struct command *command);
int devx_set_entry(struct command *command);
int devx_create_sampler(struct command *command);
int devx_query_sampler(struct command *command);

/* devx_steering.c */
int devx_create_qp(struct command *command);
int devx_advance_qp(struct command *command);
int devx_create_reformat(struct command *command);
int devx_create_counters(struct command *command);
int devx_query_counters(struct command *command);
int devx_sync_steering(struct command *command);

enum opcode {
	QUERY_HCA_CAP = 0x100,
	CREATE_CQ = 0x400,
	CREATE_QP = 0x500,
	RST2INIT_QP = 0x502,
	INIT2RTR_QP = 0x503,
	RTR2RTS_QP = 0x504,
	QUERY_ESW_FUNCTIONS = 0x740,
	QUERY_ESW_VPORT_CONTEXT = 0x752,
	QUERY_NIC_VPORT_CONTEXT = 0x754,
	ALLOC_Q_COUNTER = 0x771,
	QUERY_Q_COUNTER = 0x773,
	ALLOC_TRANSPORT_DOMAIN = 0x816,
	CREATE_TIR = 0x900,
	MODIFY_TIR = 0x901,
	CREATE_SQ = 0x904,
	MODIFY_SQ = 0x905,
	CREATE_RQ = 0x908,
	MODIFY_RQ = 0x909,
	CREATE_TIS = 0x912,
	CREATE_RQT = 0x916,
	MODIFY_RQT = 0x917,
	CREATE_FLOW_TABLE = 0x930,
	QUERY_FLOW_TABLE = 0x932,
	CREATE_FLOW_GROUP = 0x933,
	SET_FLOW_TABLE_ENTRY = 0x936,
	ALLOC_FLOW_COUNTER = 0x939,
	QUERY_FLOW_COUNTER = 0x93b,
	ALLOC_PACKET_REFORMAT = 0x93d,
	CREATE_GENERAL_OBJECT = 0xa00,
	QUERY_GENERAL_OBJECT = 0xa02,
	SYNC_STEERING = 0xb00,
};

#endif
