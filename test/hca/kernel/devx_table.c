/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow tables, and samplers. Software owns most tables. To copy a packet to several destinations,
 * libmlx5 has the firmware keep one, whose only entry matches everything.
 */
#include <errno.h>

#include "device/queue.h"
#include "kernel/devx.h"
#include "steering/steering.h"

#define ENTRY_LIST_START 0x340
#define ENTRY_LIST_STRIDE 8
#define ACTION_FORWARD 0x4
#define ACTION_COUNT 0x8
#define OBJECT_SAMPLER 0x20

enum {
	TABLE_TYPE = FIELD(0x080, 8),
	TABLE_NUMBER = FIELD(0x0a8, 24),
	/* The answer to a query has these in the same places. */
	TABLE_SOFTWARE_OWNED = FIELD(0x0c2, 1),
	TABLE_ROOT_FROM_VPORTS = FIELD(0x180, 64),
	TABLE_ROOT = FIELD(0x1c0, 64),

	GROUP_CRITERIA = FIELD(0x1f8, 8),

	ENTRY_GROUP = FIELD(0x220, 32),
	ENTRY_TAG = FIELD(0x248, 24),
	ENTRY_ACTIONS = FIELD(0x270, 16),
	ENTRY_EXTENDED = FIELD(0x280, 1),
	ENTRY_DESTINATIONS = FIELD(0x288, 24),
	ENTRY_COUNTERS = FIELD(0x2a8, 24),
	DESTINATION_TYPE = FIELD(0x00, 8),
	DESTINATION_NUMBER = FIELD(0x08, 24),

	OBJECT_TYPE = FIELD(0x030, 16),
	OBJECT_NUMBER = FIELD(0x040, 32),
	SAMPLER_RATIO = FIELD(0x0e0, 32),
	SAMPLER_SAMPLE_TABLE = FIELD(0x108, 24),
	SAMPLER_DEFAULT_TABLE = FIELD(0x128, 24),
	SAMPLER_ADDRESS = FIELD(0x140, 64),
};

enum {
	TABLE_NIC_RX = 0,
	TABLE_NIC_TX = 1,
	TABLE_FDB = 4
};

enum {
	DESTINATION_TABLE = 1,
	DESTINATION_TIR = 2
};

static uint64_t
firmware_address(const struct object *object)
{
	return ICM_FIRMWARE + (uint64_t)object->handle * ICM_LINE;
}

int
devx_create_table(struct command *command)
{
	uint8_t type = field_get(command->in, TABLE_TYPE);
	bool software = field_get(command->in, TABLE_SOFTWARE_OWNED);
	struct flow_table *table;

	if (type != TABLE_NIC_RX && (!software || (type != TABLE_NIC_TX && type != TABLE_FDB)))
		return call_unknown(command->call, "a flow table of this type");
	if (type == TABLE_FDB && !port_read(command->call->port, SET_SWITCHDEV))
		return -EINVAL;
	table = call_create(command->call, KIND_FLOW_TABLE, sizeof(*table));
	if (!table)
		return -ENOMEM;
	table->domain = type == TABLE_FDB    ? DOMAIN_FDB :
			type == TABLE_NIC_TX ? DOMAIN_TX :
					       DOMAIN_RX;
	table->root =
		software ? field_get(command->in, TABLE_ROOT) : firmware_address(&table->object);
	table->root_from_vports = field_get(command->in, TABLE_ROOT_FROM_VPORTS);
	return command_created(command, &table->object, table->object.handle);
}

int
devx_query_table(struct command *command)
{
	const struct flow_table *table = (const struct flow_table *)command->object;

	if (field_get(command->in, TABLE_NUMBER) != table->object.handle)
		return -EINVAL;
	field_put(command->out, TABLE_ROOT, table->root);
	field_put(command->out, TABLE_ROOT_FROM_VPORTS, table->root_from_vports);
	return 0;
}

static struct flow_table *
firmware_table(const struct command *command)
{
	struct flow_table *table = command_object(command, TABLE_NUMBER, KIND_FLOW_TABLE);

	return table && table->root == firmware_address(&table->object) ? table : NULL;
}

int
devx_create_group(struct command *command)
{
	struct flow_table *table = firmware_table(command);
	struct object *group;

	if (!table)
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (field_get(command->in, GROUP_CRITERIA))
		return call_unknown(command->call, "a firmware table that matches fields");
	group = call_create(command->call, KIND_FLOW_GROUP, sizeof(*group));
	if (!group)
		return -ENOMEM;
	object_use(group, table);
	return command_created(command, group, group->handle);
}

static void
release_entry(void *object)
{
	((struct flow_entry *)object)->table->entry = NULL;
}

static bool
add_destination(struct call *call, struct flow_entry *entry, const uint8_t *item)
{
	uint8_t type = field_get(item, DESTINATION_TYPE);
	uint32_t number = field_get(item, DESTINATION_NUMBER);
	struct flow_table *table = call_object_by_handle(call, number, KIND_FLOW_TABLE);
	struct qp *tir = call_object_by_handle(call, number, KIND_QP);

	if (type == DESTINATION_TABLE && table && table->domain == DOMAIN_RX) {
		object_use(entry, table);
		entry->addresses[entry->count++] = table->root;
	} else if (type == DESTINATION_TIR && tir && qp_receives(tir)) {
		object_use(entry, tir);
		entry->addresses[entry->count++] = ICM_QPS + (uint64_t)number * ICM_LINE;
	} else {
		return false;
	}
	return true;
}

static bool
add_counter(struct call *call, struct flow_entry *entry, uint32_t number)
{
	struct counters *counters =
		call_object_by_handle(call, number >> COUNTER_OFFSET_BITS, KIND_COUNTERS);
	uint32_t offset = number % (1 << COUNTER_OFFSET_BITS);

	if (!counters || offset >= counters->count)
		return false;
	object_use(entry, counters);
	entry->counter = &counters->each[offset];
	return true;
}

/* The counters follow the destinations in one list. */
int
devx_set_entry(struct command *command)
{
	struct flow_table *table = firmware_table(command);
	struct object *group = command_object(command, ENTRY_GROUP, KIND_FLOW_GROUP);
	uint32_t destinations = field_get(command->in, ENTRY_DESTINATIONS);
	uint32_t counters = field_get(command->in, ENTRY_COUNTERS);
	const uint8_t *item = command->in + ENTRY_LIST_START;
	struct flow_entry *entry;
	bool found = true;

	if (!table || !group)
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (table->entry || field_get(command->in, ENTRY_EXTENDED) || counters > 1 ||
	    destinations > ARRAY_SIZE(entry->addresses) ||
	    field_get(command->in, ENTRY_ACTIONS) & ~(ACTION_FORWARD | ACTION_COUNT))
		return call_unknown(command->call, "such an entry in a firmware table");
	entry = call_create(command->call, KIND_FLOW_ENTRY, sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	for (uint32_t i = 0; i < destinations && found; i++, item += ENTRY_LIST_STRIDE)
		found = add_destination(command->call, entry, item);
	if (!found || (counters && !add_counter(command->call, entry, load32(item)))) {
		object_destroy(entry);
		return command_refused(command, STATUS_BAD_RESOURCE);
	}
	object_use(entry, group);
	object_use(entry, table);
	entry->object.release = release_entry;
	entry->tag = field_get(command->in, ENTRY_TAG);
	entry->table = table;
	table->entry = entry;
	return command_created(command, &entry->object, 0);
}

int
devx_create_sampler(struct command *command)
{
	struct flow_table *some = command_object(command, SAMPLER_SAMPLE_TABLE, KIND_FLOW_TABLE);
	struct flow_table *all = command_object(command, SAMPLER_DEFAULT_TABLE, KIND_FLOW_TABLE);
	struct sampler *sampler;

	if (field_get(command->in, OBJECT_TYPE) != OBJECT_SAMPLER)
		return call_unknown(command->call, "a general object that is no sampler");
	if (!some || !all || some->domain != DOMAIN_RX || all->domain != DOMAIN_RX)
		return command_refused(command, STATUS_BAD_RESOURCE);
	if (!field_get(command->in, SAMPLER_RATIO))
		return command_refused(command, STATUS_BAD_PARAMETER);
	sampler = call_create(command->call, KIND_SAMPLER, sizeof(*sampler));
	if (!sampler)
		return -ENOMEM;
	object_use(sampler, some);
	object_use(sampler, all);
	sampler->ratio = field_get(command->in, SAMPLER_RATIO);
	sampler->for_samples = some;
	sampler->for_all = all;
	return command_created(command, &sampler->object, sampler->object.handle);
}

int
devx_query_sampler(struct command *command)
{
	if (field_get(command->in, OBJECT_NUMBER) != command->object->handle)
		return -EINVAL;
	field_put(command->out, SAMPLER_ADDRESS, firmware_address(command->object));
	return 0;
}
