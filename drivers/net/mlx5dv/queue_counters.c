/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counts the frames that found no receive buffer. The kernel gives all queues of a function one set
 * of counters, and shows it in sysfs. In switchdev mode it shows a set for the device instead, and
 * if the adapter can count by vport, that is not the queues' set. There the port has its own.
 */

#include <string.h>

#include "adapter.h"
#include "log.h"

enum {
	ALLOC_Q_COUNTER = 0x771,
	QUERY_Q_COUNTER = 0x773,
	MODIFY_RQ = 0x909,
	MODIFY_COUNTER_SET = 1 << 3,
	RQ_READY = 1,
	QUERY_IN_BYTES = 32,
	QUERY_OUT_BYTES = 256,
	MODIFY_IN_BYTES = 272,
};

#define ALLOC_OUT_ID MDV_FIELD(0x58, 8)
#define QUERY_IN_ID MDV_FIELD(0xf8, 8)
#define QUERY_OUT_OF_BUFFER MDV_FIELD(0x180, 32)
#define MODIFY_FROM_STATE MDV_FIELD(0x40, 4)
#define MODIFY_RQ_NUMBER MDV_FIELD(0x48, 24)
#define MODIFY_MASK MDV_FIELD(0x80, 64)
#define MODIFY_TO_STATE MDV_FIELD(0x108, 4)
#define MODIFY_COUNTER_ID MDV_FIELD(0x160, 8)

void
mdv_queue_counters_create(struct mdv_adapter *adapter)
{
	uint8_t in[MDV_CMD_HEADER_BYTES] = {0}, out[MDV_CMD_HEADER_BYTES] = {0};

	if (!adapter->switchdev)
		return;
	mdv_field_set(in, MDV_CMD_OPCODE, ALLOC_Q_COUNTER);
	adapter->queue_counters =
		mlx5dv_devx_obj_create(adapter->context, in, sizeof(in), out, sizeof(out));
	adapter->queue_counters_id = mdv_field_get(out, ALLOC_OUT_ID);
}

void
mdv_queue_counters_attach(const struct mdv_adapter *adapter, struct ibv_wq *wq)
{
	uint8_t in[MODIFY_IN_BYTES] = {0}, out[MDV_CMD_HEADER_BYTES] = {0};
	int ret;

	if (adapter->queue_counters == NULL)
		return;
	mdv_field_set(in, MDV_CMD_OPCODE, MODIFY_RQ);
	mdv_field_set(in, MODIFY_RQ_NUMBER, wq->wq_num);
	mdv_field_set(in, MODIFY_FROM_STATE, RQ_READY);
	mdv_field_set(in, MODIFY_TO_STATE, RQ_READY);
	mdv_field_set(in, MODIFY_MASK, MODIFY_COUNTER_SET);
	mdv_field_set(in, MODIFY_COUNTER_ID, adapter->queue_counters_id);
	ret = mlx5dv_devx_wq_modify(wq, in, sizeof(in), out, sizeof(out));
	if (ret != 0)
		MDV_LOG(WARNING, "%s cannot count a queue's missed frames: %s", adapter->name,
			strerror(ret));
}

int
mdv_queue_counters_read(const struct mdv_adapter *adapter, uint32_t *out_of_buffer)
{
	const char *file = adapter->switchdev ? "hw_counters/out_of_buffer" :
						"ports/1/hw_counters/out_of_buffer";
	uint8_t in[QUERY_IN_BYTES] = {0}, out[QUERY_OUT_BYTES] = {0};
	int64_t number = 0;
	int ret;

	if (adapter->queue_counters == NULL) {
		ret = mdv_adapter_read_number(adapter, file, &number);
		*out_of_buffer = number;
		return ret;
	}
	mdv_field_set(in, MDV_CMD_OPCODE, QUERY_Q_COUNTER);
	mdv_field_set(in, QUERY_IN_ID, adapter->queue_counters_id);
	ret = mlx5dv_devx_obj_query(adapter->queue_counters, in, sizeof(in), out, sizeof(out));
	*out_of_buffer = mdv_field_get(out, QUERY_OUT_OF_BUFFER);
	return -ret;
}
