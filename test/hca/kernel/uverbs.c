/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes uverbs ioctls apart and hands each command to its handler. */
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>
#include <sys/param.h>

#include "device/device.h"
#include "device/queue.h"
#include "kernel/uverbs.h"

/* Newer than the kernel headers of Debian 13. */
#define METHOD_QUERY_PORT_SPEED (UVERBS_METHOD_QUERY_GID_ENTRY + 1)
#define EXTENDED(command) (IB_USER_VERBS_CMD_FLAG_EXTENDED | (command))
#define BIT(n) (1U << (n))

static const struct {
	uint16_t object, method;
	int (*handle)(struct call *call);
} methods[] = {
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, uverbs_get_context},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, uverbs_query_context},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, uverbs_query_port},
	{UVERBS_OBJECT_DEVICE, METHOD_QUERY_PORT_SPEED, uverbs_query_port_speed},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, uverbs_query_gid},
	{UVERBS_OBJECT_DEVICE, MLX5_IB_METHOD_QUERY_PORT, uverbs_query_vport},
	{UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, uverbs_alloc_async_file},
	{UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, uverbs_alloc_dm},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, uverbs_reg_dm_mr},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, uverbs_create_cq},
	{UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, uverbs_create_wq},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, uverbs_create_qp},
	{UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW, uverbs_create_matcher_flow},
	{UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_MODIFY_HEADER,
	 uverbs_create_rewrite_action},
	{UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_PACKET_REFORMAT,
	 uverbs_create_reformat_action},
	{MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_CREATE, uverbs_create_matcher},
	{MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, uverbs_alloc_uar},
	{MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, uverbs_reg_umem},
	{MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, uverbs_devx_other},
	{MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, uverbs_devx_query_eqn},
	{MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC,
	 uverbs_devx_alloc_answer_file},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, uverbs_devx_create},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, uverbs_devx_on_object},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY, uverbs_devx_on_object},
};

/* The commands that predate the ioctl, and now arrive inside one. */
static const struct {
	uint32_t command;
	int (*handle)(struct call *call);
} writes[] = {
	{IB_USER_VERBS_CMD_QUERY_DEVICE, uverbs_query_device},
	{IB_USER_VERBS_CMD_ALLOC_PD, uverbs_alloc_pd},
	{IB_USER_VERBS_CMD_REG_MR, uverbs_reg_mr},
	{IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, uverbs_create_channel},
	{IB_USER_VERBS_CMD_MODIFY_QP, uverbs_modify_qp},
	{IB_USER_VERBS_CMD_QUERY_QP, uverbs_query_qp},
	{EXTENDED(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), uverbs_query_device_ex},
	{EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_WQ), uverbs_modify_wq},
	{EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL), uverbs_create_rq_table},
	{EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_FLOW), uverbs_create_flow},
};

/* Each of these has the handle as the first attribute of its namespace. */
static const struct {
	uint16_t object, method;
	uint32_t kinds;
} destroyers[] = {
	{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, BIT(KIND_PD)},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, BIT(KIND_MR)},
	{UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, BIT(KIND_DM)},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, BIT(KIND_CQ)},
	{UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY, BIT(KIND_WQ)},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, BIT(KIND_QP) | BIT(KIND_LOOPBACK_QP)},
	{UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY, BIT(KIND_RQ_TABLE)},
	{UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY, BIT(KIND_RULE)},
	{UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_DESTROY_FLOW, BIT(KIND_RULE)},
	{UVERBS_OBJECT_FLOW_ACTION, UVERBS_METHOD_FLOW_ACTION_DESTROY, BIT(KIND_FLOW_ACTION)},
	{MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_DESTROY, BIT(KIND_MATCHER)},
	{MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, BIT(KIND_UAR)},
	{MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, BIT(KIND_UMEM)},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY,
	 BIT(KIND_LOOPBACK_QP) | BIT(KIND_FLOW_TABLE) | BIT(KIND_REFORMAT) | BIT(KIND_COUNTERS) |
		 BIT(KIND_CQ) | BIT(KIND_WQ) | BIT(KIND_QP) | BIT(KIND_RQ_TABLE) |
		 BIT(KIND_QUEUE_COUNTERS) | BIT(KIND_TRANSPORT_DOMAIN) | BIT(KIND_TIS) |
		 BIT(KIND_FLOW_GROUP) | BIT(KIND_FLOW_ENTRY) | BIT(KIND_SAMPLER)},
};

struct ib_uverbs_attr *
call_attr(struct call *call, uint16_t id)
{
	for (int i = 0; i < call->header->num_attrs; i++)
		if (call->header->attrs[i].attr_id == id)
			return &call->header->attrs[i];
	return NULL;
}

const void *
call_data(struct call *call, uint16_t id, size_t *len)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);

	*len = attr ? attr->len : 0;
	if (!attr)
		return NULL;
	return attr->len <= sizeof(attr->data) ? &attr->data : (void *)(uintptr_t)attr->data;
}

void
call_read(struct call *call, uint16_t id, void *to, size_t size)
{
	size_t len;
	const void *data = call_data(call, id, &len);

	memset(to, 0, size);
	if (data)
		memcpy(to, data, MIN(len, size));
}

uint64_t
call_number(struct call *call, uint16_t id)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);
	uint64_t number;

	if (attr && attr->len == 0)
		return attr->data;
	call_read(call, id, &number, sizeof(number));
	return number;
}

void *
call_object_by_handle(struct call *call, uint64_t handle, enum kind kind)
{
	struct object *object = object_owned(call->context, handle);

	return object && object->kind == kind ? object : NULL;
}

void *
call_object(struct call *call, uint16_t id, enum kind kind)
{
	return call_object_by_handle(call, call_number(call, id), kind);
}

void *
call_create(struct call *call, enum kind kind, size_t size)
{
	return object_create(call->context, call->port, kind, size);
}

void
call_reply(struct call *call, uint16_t id, const void *from, size_t size)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);

	if (!attr)
		return;
	memset((void *)(uintptr_t)attr->data, 0, attr->len);
	memcpy((void *)(uintptr_t)attr->data, from, MIN(attr->len, size));
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void
call_reply_number(struct call *call, uint16_t id, uint64_t number)
{
	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are cut to their size");
	call_reply(call, id, &number, sizeof(number));
}

void
call_reply_handle(struct call *call, uint16_t id, uint64_t handle)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);

	if (attr)
		attr->data = handle;
}

int
call_unknown(struct call *call, const char *what)
{
	violation(call->port, "not modelled: %s", what);
	return -EOPNOTSUPP;
}

static int
destroy(struct call *call, uint32_t kinds)
{
	uint64_t handle = call_number(call, call->header->method_id & UVERBS_ID_NS_MASK);
	struct object *object = object_owned(call->context, handle);
	struct ib_uverbs_destroy_cq_resp events = {0};

	if (!object || !(kinds & BIT(object->kind))) {
		violation(call->port, "handle %#lx is destroyed twice, or never existed", handle);
		return -ENOENT;
	}
	if (object->users)
		return -EBUSY;
	/* libibverbs waits until the program has acknowledged this many events. */
	if (object->kind == KIND_CQ)
		events.comp_events_reported = cq_withdraw_events((struct cq *)object);
	if (object->kind == KIND_QP) {
		device_catch_up();
		doorbell_check_rung(&((struct qp *)object)->sq);
	}
	_Static_assert((int)UVERBS_ATTR_DESTROY_CQ_RESP == (int)UVERBS_ATTR_DESTROY_QP_RESP &&
			       (int)UVERBS_ATTR_DESTROY_CQ_RESP == (int)UVERBS_ATTR_DESTROY_WQ_RESP,
		       "one reply serves all three");
	call_reply(call, UVERBS_ATTR_DESTROY_CQ_RESP, &events, sizeof(events));
	object_destroy(object);
	return call->context->removed ? -EIO : 0;
}

static int
invoke_write(struct call *call)
{
	uint64_t command = call_number(call, UVERBS_ATTR_WRITE_CMD);

	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		if (writes[i].command == command)
			return writes[i].handle(call);
	violation(call->port, "unknown command: write %#lx", command);
	return -EOPNOTSUPP;
}

static int
check_header(struct call *call)
{
	const struct ib_uverbs_ioctl_hdr *header = call->header;
	bool on_device = header->object_id == UVERBS_OBJECT_DEVICE;
	/* With this one libibverbs tries the ioctl out, before it asks for a context. */
	bool trial = on_device && header->method_id == UVERBS_METHOD_INVOKE_WRITE &&
		     !call_attr(call, UVERBS_ATTR_CORE_IN);

	if (header->reserved1 || header->reserved2)
		return -EPROTONOSUPPORT;
	if (header->driver_id != RDMA_DRIVER_MLX5)
		return -EINVAL;
	if (trial || (on_device && header->method_id == UVERBS_METHOD_GET_CONTEXT))
		return 0;
	return call->context->established ? 0 : -EINVAL;
}

int
uverbs_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct call call = {context, context->object.port, header};
	int ret;

	if (header->length != sizeof(*header) + header->num_attrs * sizeof(header->attrs[0]))
		return -EINVAL;
	ret = check_header(&call);
	if (ret)
		return ret;
	port_add(call.port, COUNT_COMMANDS, 1);
	/* Doorbells that the program rang before this call reach the adapter before it. */
	contexts_refresh();
	doorbells_poll(call.port, DOORBELLS_ALL);

	for (size_t i = 0; i < ARRAY_SIZE(destroyers); i++)
		if (destroyers[i].object == header->object_id &&
		    destroyers[i].method == header->method_id)
			return destroy(&call, destroyers[i].kinds);
	if (context->removed)
		return -EIO;
	if (header->object_id == UVERBS_OBJECT_DEVICE &&
	    header->method_id == UVERBS_METHOD_INVOKE_WRITE)
		return invoke_write(&call);
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (methods[i].object == header->object_id &&
		    methods[i].method == header->method_id)
			return methods[i].handle(&call);
	violation(call.port, "unknown command: method %#x of object %#x", header->method_id,
		  header->object_id);
	return -EOPNOTSUPP;
}
