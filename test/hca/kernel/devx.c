/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks DevX commands as the kernel does, and hands each to the firmware's handler. */
#include <errno.h>
#include <sys/eventfd.h>

#include "device/queue.h"
#include "kernel/devx.h"

#define COMMAND_HEADER_LEN 16

enum {
	COMMAND_TUNNEL = FIELD(0x20, 16),
	COMMAND_NUMBER = FIELD(0x48, 24),
	ANSWER_STATUS = FIELD(0x00, 8),
	ANSWER_NUMBER = FIELD(0x40, 32),
};

void *
command_object(const struct command *command, unsigned int field, enum kind kind)
{
	return call_object_by_handle(command->call, field_get(command->in, field), kind);
}

int
command_created(struct command *command, struct object *object, uint32_t number)
{
	command->object = object;
	field_put(command->out, ANSWER_NUMBER, number);
	return 0;
}

int
command_refused(struct command *command, enum command_status status)
{
	field_put(command->out, ANSWER_STATUS, status);
	return -EREMOTEIO;
}

/* An answer of zeros: this function is not the embedded CPU of a BlueField. */
static int
query_functions(struct command *command)
{
	return port_read(command->call->port, SET_SWITCHDEV) ? 0 : -EINVAL;
}

/* The kernel takes each command through one method only. */
enum method {
	GENERAL,
	CREATE,
	MODIFY,
	QUERY
};

static const struct handler {
	enum opcode opcode;
	enum method method;
	int (*handle)(struct command *command);
	enum kind kind; /* Of the object that is modified or queried. */
} handlers[] = {
	{QUERY_HCA_CAP, GENERAL, .handle = devx_query_capabilities},
	{QUERY_NIC_VPORT_CONTEXT, GENERAL, .handle = devx_query_nic_vport},
	{QUERY_ESW_VPORT_CONTEXT, GENERAL, .handle = devx_query_switch_vport},
	{QUERY_ESW_FUNCTIONS, GENERAL, .handle = query_functions},
	{SYNC_STEERING, GENERAL, .handle = devx_sync_steering},
	{CREATE_CQ, CREATE, .handle = devx_create_cq},
	{CREATE_RQ, CREATE, .handle = devx_create_rq},
	{CREATE_SQ, CREATE, .handle = devx_create_sq},
	{CREATE_QP, CREATE, .handle = devx_create_qp},
	{ALLOC_Q_COUNTER, CREATE, .handle = devx_create_queue_counters},
	{ALLOC_TRANSPORT_DOMAIN, CREATE, .handle = devx_create_transport_domain},
	{CREATE_TIS, CREATE, .handle = devx_create_tis},
	{CREATE_RQT, CREATE, .handle = devx_create_rqt},
	{CREATE_TIR, CREATE, .handle = devx_create_tir},
	{CREATE_FLOW_TABLE, CREATE, .handle = devx_create_table},
	{CREATE_FLOW_GROUP, CREATE, .handle = devx_create_group},
	{SET_FLOW_TABLE_ENTRY, CREATE, .handle = devx_set_entry},
	{CREATE_GENERAL_OBJECT, CREATE, .handle = devx_create_sampler},
	{ALLOC_PACKET_REFORMAT, CREATE, .handle = devx_create_reformat},
	{ALLOC_FLOW_COUNTER, CREATE, .handle = devx_create_counters},
	{MODIFY_RQ, MODIFY, devx_modify_rq, KIND_WQ},
	{MODIFY_SQ, MODIFY, devx_modify_sq, KIND_QP},
	{MODIFY_RQT, MODIFY, devx_modify_rqt, KIND_RQ_TABLE},
	{MODIFY_TIR, MODIFY, devx_modify_tir, KIND_QP},
	{RST2INIT_QP, MODIFY, devx_advance_qp, KIND_LOOPBACK_QP},
	{INIT2RTR_QP, MODIFY, devx_advance_qp, KIND_LOOPBACK_QP},
	{RTR2RTS_QP, MODIFY, devx_advance_qp, KIND_LOOPBACK_QP},
	{QUERY_Q_COUNTER, QUERY, devx_query_queue_counters, KIND_QUEUE_COUNTERS},
	{QUERY_FLOW_TABLE, QUERY, devx_query_table, KIND_FLOW_TABLE},
	{QUERY_GENERAL_OBJECT, QUERY, devx_query_sampler, KIND_SAMPLER},
	{QUERY_FLOW_COUNTER, QUERY, devx_query_counters, KIND_COUNTERS},
};

static const struct handler *
handler_of(enum opcode opcode)
{
	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (handlers[i].opcode == opcode)
			return &handlers[i];
	return NULL;
}

/* A context without DevX may still ask what the adapter can do. */
static int
check_context(const struct call *call, enum opcode opcode)
{
	if (call->context->devx)
		return 0;
	if (opcode != QUERY_HCA_CAP && opcode != QUERY_ESW_VPORT_CONTEXT &&
	    opcode != QUERY_ESW_FUNCTIONS)
		return -EINVAL;
	return port_read(call->port, SET_DEVX) ? 0 : -EOPNOTSUPP;
}

/* A command has to name the object of the call's handle. Queries check their own numbers. */
static bool
names_its_object(const struct command *command, const struct handler *handler)
{
	const struct object *object = command->object;

	return object && object->kind == handler->kind &&
	       (handler->method == QUERY ||
		field_get(command->in, COMMAND_NUMBER) == object->handle);
}

/* In every method, the attribute of the answer follows that of the command. */
static int
execute(struct command *command, enum method method, uint16_t in_id)
{
	struct call *call = command->call;
	const struct ib_uverbs_attr *answer = call_attr(call, in_id + 1);
	const struct handler *handler;
	enum opcode opcode;
	int ret;

	call_data(call, in_id, &command->in_len);
	call_read(call, in_id, command->in, sizeof(command->in));
	opcode = field_get(command->in, COMMAND_OPCODE);
	if (command->in_len < COMMAND_HEADER_LEN || !answer || answer->len < ANSWER_HEADER_LEN ||
	    (method != GENERAL && field_get(command->in, COMMAND_TUNNEL)))
		return -EINVAL;
	ret = check_context(call, opcode);
	if (ret)
		return ret;
	handler = handler_of(opcode);
	if (!handler) {
		violation(call->port, "unknown command: DevX opcode %#x", opcode);
		return -EINVAL;
	}
	if (handler->method != method ||
	    ((method == MODIFY || method == QUERY) && !names_its_object(command, handler)))
		return -EINVAL;
	ret = handler->handle(command);
	if (ret == 0 || ret == -EREMOTEIO)
		call_reply(call, in_id + 1, command->out, sizeof(command->out));
	return ret;
}

int
uverbs_devx_other(struct call *call)
{
	struct command command = {.call = call};

	return execute(&command, GENERAL, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
}

int
uverbs_devx_create(struct call *call)
{
	struct command command = {.call = call};
	int ret = execute(&command, CREATE, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);

	if (ret == 0)
		call_reply_handle(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE,
				  command.object->handle);
	return ret;
}

/* A query has the same attributes as a change. */
int
uverbs_devx_on_object(struct call *call)
{
	uint64_t handle = call_number(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE);
	struct command command = {.call = call, .object = object_owned(call->context, handle)};
	bool query = call->header->method_id == MLX5_IB_METHOD_DEVX_OBJ_QUERY;

	return execute(&command, query ? QUERY : MODIFY, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
}

/* An event queue has the number of its interrupt vector. */
int
uverbs_devx_query_eqn(struct call *call)
{
	uint64_t vector = call_number(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);

	if (vector >= CQ_VECTORS)
		return -EINVAL;
	call_reply_number(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, vector);
	return 0;
}

/* Asynchronous commands are not modelled, so the file for their answers stays empty. */
int
uverbs_devx_alloc_answer_file(struct call *call)
{
	int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	call_reply_handle(call, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, fd);
	return 0;
}
