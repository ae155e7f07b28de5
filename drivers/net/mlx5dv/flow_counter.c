/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's counters behind the count action. */

#include "flow.h"

enum {
	ALLOC_FLOW_COUNTER = 0x939,
	QUERY_FLOW_COUNTER = 0x93b
};

#define ALLOC_OUT_ID MDV_FIELD(0x40, 32)
#define QUERY_IN_ID MDV_FIELD(0xe0, 32)
#define QUERY_OUT_PACKETS MDV_FIELD(0x80, 64)
#define QUERY_OUT_BYTES MDV_FIELD(0xc0, 64)
#define QUERY_BYTES 32

int
mdv_flow_counter_create(struct mdv_flow_counter *counter, const struct mdv_adapter *adapter)
{
	uint8_t in[MDV_CMD_HEADER_BYTES] = {0}, out[MDV_CMD_HEADER_BYTES] = {0};
	int ret;

	if (counter->action != NULL)
		return 0;
	mdv_field_set(in, MDV_CMD_OPCODE, ALLOC_FLOW_COUNTER);
	counter->object =
		mlx5dv_devx_obj_create(adapter->context, in, sizeof(in), out, sizeof(out));
	if (counter->object == NULL)
		return mdv_verbs_error();
	counter->id = mdv_field_get(out, ALLOC_OUT_ID);
	counter->action = mlx5dv_dr_action_create_flow_counter(counter->object, 0);
	if (counter->action != NULL)
		return 0;
	ret = mdv_verbs_error();
	mdv_flow_counter_destroy(counter);
	return ret;
}

void
mdv_flow_counter_destroy(struct mdv_flow_counter *counter)
{
	if (counter->action != NULL)
		mlx5dv_dr_action_destroy(counter->action);
	if (counter->object != NULL)
		mlx5dv_devx_obj_destroy(counter->object);
	*counter = (struct mdv_flow_counter){0};
}

int
mdv_flow_counter_query(struct mdv_flow_counter *counter, struct rte_flow_query_count *query)
{
	uint8_t in[QUERY_BYTES] = {0}, out[QUERY_BYTES] = {0};
	int ret;

	mdv_field_set(in, MDV_CMD_OPCODE, QUERY_FLOW_COUNTER);
	mdv_field_set(in, QUERY_IN_ID, counter->id);
	ret = mlx5dv_devx_obj_query(counter->object, in, sizeof(in), out, sizeof(out));
	if (ret != 0)
		return -ret;
	query->hits_set = query->bytes_set = 1;
	query->hits = mdv_field_get(out, QUERY_OUT_PACKETS) - counter->packets_at_reset;
	query->bytes = mdv_field_get(out, QUERY_OUT_BYTES) - counter->bytes_at_reset;
	if (query->reset) {
		counter->packets_at_reset += query->hits;
		counter->bytes_at_reset += query->bytes;
	}
	return 0;
}
