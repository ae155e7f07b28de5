/* SPDX-License-Identifier: BSD-3-Clause */
/* The DevX objects between queues and steering: transport domains, TISs, RQ tables and TIRs. */
#include <errno.h>
#include <rdma/mlx5-abi.h>

#include "device/queue.h"
#include "kernel/devx.h"
#include "steering/steering.h"

#define RQT_LIST_START 0x110
#define MODIFY_RQT_LIST (1U << 0)
#define MODIFY_TIR_TABLE (1U << 1)
#define MODIFY_TIR_HASH (1U << 2)
#define HASH_TOEPLITZ 2

enum {
	MODIFY_MASK = FIELD(0x80, 64),
	TRANSPORT_DOMAIN = CONTEXT_FIELD(0x128, 24),

	RQT_MAX_SIZE = CONTEXT_FIELD(0xb0, 16),
	RQT_SIZE = CONTEXT_FIELD(0xd0, 16),

	TIR_INDIRECT = CONTEXT_FIELD(0x020, 4),
	TIR_LRO = CONTEXT_FIELD(0x094, 4),
	TIR_RQ = CONTEXT_FIELD(0x0e8, 24),
	TIR_SYMMETRIC = CONTEXT_FIELD(0x100, 1),
	TIR_SEES_TUNNELS = CONTEXT_FIELD(0x102, 1),
	TIR_TABLE = CONTEXT_FIELD(0x108, 24),
	TIR_HASH_FUNCTION = CONTEXT_FIELD(0x120, 4),
	TIR_SELF_LOOPBACK = CONTEXT_FIELD(0x126, 2),
	TIR_KEY = CONTEXT_FIELD(0x140, 32),
	TIR_OUTER_FIELDS = CONTEXT_FIELD(0x280, 32),
	TIR_INNER_FIELDS = CONTEXT_FIELD(0x2a0, 32),
	/* In the answer. The model's addresses have no higher bits. */
	TIR_ICM_ADDRESS = FIELD(0x60, 32),
};

/* The bits of a TIR's choice of hash fields. */
#define SELECT_IPV6 (1U << 31)
#define SELECT_UDP (1U << 30)
#define SELECT_SOURCE (1U << 0)
#define SELECT_DESTINATION (1U << 1)
#define SELECT_SOURCE_PORT (1U << 2)
#define SELECT_DESTINATION_PORT (1U << 3)
#define SELECT_IPSEC_SPI (1U << 4)

static int
create_plain(struct command *command, enum kind kind)
{
	struct object *object = call_create(command->call, kind, sizeof(*object));

	return object ? command_created(command, object, object->handle) : -ENOMEM;
}

int
devx_create_transport_domain(struct command *command)
{
	return create_plain(command, KIND_TRANSPORT_DOMAIN);
}

int
devx_create_tis(struct command *command)
{
	struct object *domain = command_object(command, TRANSPORT_DOMAIN, KIND_TRANSPORT_DOMAIN);
	int ret;

	if (!domain)
		return command_refused(command, STATUS_BAD_RESOURCE);
	ret = create_plain(command, KIND_TIS);
	if (ret == 0)
		object_use(command->object, domain);
	return ret;
}

static struct wq *
listed_wq(const struct command *command, uint32_t index)
{
	return call_object_by_handle(
		command->call, load32(command->in + RQT_LIST_START + index * sizeof(uint32_t)),
		KIND_WQ);
}

static int
check_rqt_list(struct command *command, uint32_t max_size)
{
	uint32_t size = field_get(command->in, RQT_SIZE);

	if (size == 0 || size & (size - 1) || size > max_size)
		return command_refused(command, STATUS_BAD_PARAMETER);
	if (command->in_len < RQT_LIST_START + size * sizeof(uint32_t))
		return command_refused(command, STATUS_BAD_INPUT_LEN);
	for (uint32_t i = 0; i < size; i++)
		if (!listed_wq(command, i))
			return command_refused(command, STATUS_BAD_RESOURCE);
	return 0;
}

static void
fill_rqt(const struct command *command, struct rq_table *table)
{
	for (uint32_t i = 0; i < table->size; i++)
		object_stop_using(table, table->rqs[i]->work.owner);
	table->size = field_get(command->in, RQT_SIZE);
	for (uint32_t i = 0; i < table->size; i++) {
		struct wq *wq = listed_wq(command, i);

		object_use(table, wq);
		table->rqs[i] = &wq->rq;
	}
}

int
devx_create_rqt(struct command *command)
{
	uint32_t max_size = field_get(command->in, RQT_MAX_SIZE);
	struct rq_table *table;
	int ret;

	if (max_size > 1U << RQ_TABLE_MAX_LOG_SIZE)
		return command_refused(command, STATUS_BAD_PARAMETER);
	ret = check_rqt_list(command, max_size);
	if (ret)
		return ret;
	table = call_create(command->call, KIND_RQ_TABLE,
			    sizeof(*table) + max_size * sizeof(table->rqs[0]));
	if (!table)
		return -ENOMEM;
	table->max_size = max_size;
	fill_rqt(command, table);
	return command_created(command, &table->object, table->object.handle);
}

int
devx_modify_rqt(struct command *command)
{
	struct rq_table *table = (struct rq_table *)command->object;
	int ret;

	if (field_get(command->in, MODIFY_MASK) != MODIFY_RQT_LIST)
		return command_refused(command, STATUS_BAD_PARAMETER);
	ret = check_rqt_list(command, table->max_size ?: table->size);
	if (ret == 0)
		fill_rqt(command, table);
	return ret;
}

/* Returns the MLX5_RX_HASH_* bits that mean the same. */
static uint64_t
hash_fields(uint32_t selected)
{
	bool ipv6 = selected & SELECT_IPV6, udp = selected & SELECT_UDP;
	uint64_t fields = 0;

	if (selected & SELECT_SOURCE)
		fields |= ipv6 ? MLX5_RX_HASH_SRC_IPV6 : MLX5_RX_HASH_SRC_IPV4;
	if (selected & SELECT_DESTINATION)
		fields |= ipv6 ? MLX5_RX_HASH_DST_IPV6 : MLX5_RX_HASH_DST_IPV4;
	if (selected & SELECT_SOURCE_PORT)
		fields |= udp ? MLX5_RX_HASH_SRC_PORT_UDP : MLX5_RX_HASH_SRC_PORT_TCP;
	if (selected & SELECT_DESTINATION_PORT)
		fields |= udp ? MLX5_RX_HASH_DST_PORT_UDP : MLX5_RX_HASH_DST_PORT_TCP;
	return fields;
}

static int
check_hash(const struct command *command)
{
	uint32_t outer = field_get(command->in, TIR_OUTER_FIELDS);
	uint32_t inner = field_get(command->in, TIR_INNER_FIELDS);

	if (field_get(command->in, TIR_HASH_FUNCTION) != HASH_TOEPLITZ ||
	    field_get(command->in, TIR_SYMMETRIC) || (outer | inner) & SELECT_IPSEC_SPI ||
	    (outer && inner))
		return call_unknown(command->call, "a TIR with this hash");
	return 0;
}

static void
set_hash(const struct command *command, struct qp *tir)
{
	uint32_t inner = field_get(command->in, TIR_INNER_FIELDS);

	tir->hash_fields = inner ? hash_fields(inner) | MLX5_RX_HASH_INNER :
				   hash_fields(field_get(command->in, TIR_OUTER_FIELDS));
	memcpy(tir->hash_key, command->in + FIELD_BIT(TIR_KEY) / 8, RSS_KEY_LEN);
}

/* In the model, a TIR is an RSS QP. One that leads to a single RQ has its table behind it. */
int
devx_create_tir(struct command *command)
{
	bool indirect = field_get(command->in, TIR_INDIRECT);
	struct object *target = indirect ? command_object(command, TIR_TABLE, KIND_RQ_TABLE) :
					   command_object(command, TIR_RQ, KIND_WQ);
	struct object *domain = command_object(command, TRANSPORT_DOMAIN, KIND_TRANSPORT_DOMAIN);
	int ret = indirect ? check_hash(command) : 0;
	struct qp *tir;

	if (ret)
		return ret;
	/* rdma-core's tests name domain 0, which therefore has to exist. */
	if (!target || (!domain && field_get(command->in, TRANSPORT_DOMAIN)))
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (field_get(command->in, TIR_LRO))
		return command_refused(command, STATUS_BAD_PARAMETER);
	if (field_get(command->in, TIR_SELF_LOOPBACK))
		return call_unknown(command->call, "loopback within a transport domain");
	tir = call_create(command->call, KIND_QP,
			  sizeof(*tir) + sizeof(*tir->table) + sizeof(tir->table->rqs[0]));
	if (!tir)
		return -ENOMEM;
	object_use(tir, target);
	if (domain)
		object_use(tir, domain);
	tir->sees_tunnels = field_get(command->in, TIR_SEES_TUNNELS);
	tir->table = indirect ? (struct rq_table *)target : (struct rq_table *)(tir + 1);
	if (indirect) {
		set_hash(command, tir);
	} else {
		tir->table->size = 1;
		tir->table->rqs[0] = &((struct wq *)target)->rq;
	}
	if (port_read(command->call->port, SET_SW_STEERING))
		field_put(command->out, TIR_ICM_ADDRESS, ICM_QPS + tir->object.handle * ICM_LINE);
	return command_created(command, &tir->object, tir->object.handle);
}

int
devx_modify_tir(struct command *command)
{
	struct qp *tir = (struct qp *)command->object;
	struct rq_table *table = command_object(command, TIR_TABLE, KIND_RQ_TABLE);
	uint64_t mask = field_get(command->in, MODIFY_MASK);
	int ret;

	if (!qp_receives(tir))
		return -EINVAL;
	if (mask & ~(uint64_t)(MODIFY_TIR_TABLE | MODIFY_TIR_HASH) || !tir->table ||
	    tir->table->object.kind != KIND_RQ_TABLE)
		return call_unknown(command->call, "a change to this property of a TIR");
	if (mask & MODIFY_TIR_TABLE && !table)
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (mask & MODIFY_TIR_HASH) {
		ret = check_hash(command);
		if (ret)
			return ret;
		set_hash(command, tir);
	}
	if (mask & MODIFY_TIR_TABLE) {
		object_stop_using(tir, tir->table);
		object_use(tir, table);
		tir->table = table;
	}
	return 0;
}
