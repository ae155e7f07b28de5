/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers the firmware's queries about the adapter. What is not set here is not supported. */
#include <errno.h>

#include "device/queue.h"
#include "kernel/devx.h"
#include "kernel/memory.h"
#include "steering/steering.h"

#define MAX_TABLE_LEVEL 64

enum page {
	PAGE_GENERAL = 0x0,
	PAGE_ETHERNET = 0x1,
	PAGE_ROCE = 0x4,
	PAGE_NIC_TABLES = 0x7,
	PAGE_SWITCH_TABLES = 0x8,
	PAGE_MEMORY = 0xf,
};

enum {
	GENERAL_GVMI = FIELD(0x030, 16),
	GENERAL_NIC_TABLES = FIELD(0x1a6, 1),
	GENERAL_SWITCH_MANAGER = FIELD(0x1a7, 1),
	GENERAL_DEVICE_MEMORY = FIELD(0x1a8, 1),
	GENERAL_PORT_IS_ETHERNET = FIELD(0x1b6, 2),
	GENERAL_PORTS = FIELD(0x1b8, 8),
	GENERAL_ETHERNET_OFFLOADS = FIELD(0x21c, 1),
	GENERAL_ROCE = FIELD(0x21d, 1),
	GENERAL_LOOPBACK_WITHOUT_ROCE = FIELD(0x248, 1),
	GENERAL_STE_FORMAT = FIELD(0x444, 4),
	GENERAL_CLOCK_KHZ = FIELD(0x4e0, 32),

	QUEUES_LOG_MAX_QP_SIZE = FIELD(0x088, 8),
	QUEUES_LOG_MAX_CQ_SIZE = FIELD(0x0c8, 8),
	QUEUES_HAVE_VPORT = FIELD(0x1a3, 1),
	QUEUES_MAX_SEND_WQE = FIELD(0x290, 16),
	QUEUES_LOG_MAX_RQT_SIZE = FIELD(0x393, 5),
	QUEUES_LOG_MAX_WQ_SIZE = FIELD(0x3db, 5),
	QUEUES_COMPRESS_CQES = FIELD(0x5bf, 1),

	ETHERNET_CHECKSUM = FIELD(0x00, 1),
	ETHERNET_VLAN = FIELD(0x01, 1),
	ETHERNET_INLINE_POLICY = FIELD(0x12, 2),
	ETHERNET_EMPW = FIELD(0x1a, 1),
	ETHERNET_VXLAN = FIELD(0x1f, 1),

	ROCE_LOOPBACK_WITH_ROCE = FIELD(0x06, 1),

	NIC_ENCAP_ANY_HEADER = FIELD(0x20, 1),
	NIC_LOG_MAX_REFORMATS = FIELD(0x2b, 5),
	NIC_MAX_ENCAP_LEN = FIELD(0x36, 10),
	NIC_RX_DROP = FIELD(0x2000, 64),
	NIC_TX_DROP = FIELD(0x2040, 64),
	NIC_TX_ALLOW = FIELD(0x2080, 64),
	SWITCH_RX_DROP = FIELD(0x1800, 64),
	SWITCH_TX_DROP = FIELD(0x1840, 64),
	SWITCH_RX_UPLINK = FIELD(0x1880, 64),
	SWITCH_TX_UPLINK = FIELD(0x18c0, 64),
	/* These repeat for each type of table. */
	TABLES_SUPPORTED = FIELD(0x00, 1),
	TABLES_REFORMAT = FIELD(0x07, 1),
	TABLES_SOFTWARE_OWNED_V0 = FIELD(0x11, 1),
	TABLES_SOFTWARE_OWNED = FIELD(0x1e, 1),
	TABLES_MAX_LEVEL = FIELD(0x38, 8),
	TABLES_GENEVE_FIELDS = FIELD(0x11a, 4), /* VNI, OAM, protocol and options' length. */

	MEMORY_STEERING_START = FIELD(0x0c0, 64),
	MEMORY_MODIFY_LOG_SIZE = FIELD(0x108, 8),
	MEMORY_STEERING_LOG_SIZE = FIELD(0x118, 8),
	MEMORY_ENCAP_LOG_SIZE = FIELD(0x120, 8),
	MEMORY_PATTERN_LOG_SIZE = FIELD(0x138, 8),
	MEMORY_MODIFY_START = FIELD(0x140, 64),
	MEMORY_PATTERN_START = FIELD(0x1c0, 64),
	MEMORY_ENCAP_START = FIELD(0x240, 64),
	MEMORY_ENCAP_BASE = FIELD(0x280, 64),

	NIC_VPORT_INLINE_MODE = FIELD(0x05, 3),
	NIC_VPORT_ROCE = FIELD(0x1f, 1),
	SWITCH_VPORT_RX = FIELD(0x780, 64),
	SWITCH_VPORT_TX = FIELD(0x7c0, 64),
};

/* Where the properties of a type of table start, in bytes. */
enum {
	TABLES_NIC_RX = 0x40,
	TABLES_NIC_TX = 0x100,
	TABLES_FDB = 0x40
};

enum {
	INLINE_POLICY_ASK_VPORT = 1
};

/* Returns the vport that a command asks about, or -1 if there is no such vport. */
static int
vport_of(const struct command *command)
{
	uint16_t vport = field_get(command->in, COMMAND_VPORT);

	if (!field_get(command->in, COMMAND_OTHER_VPORT))
		return VPORT_OWN;
	return port_read(command->call->port, SET_SWITCHDEV) && vport <= VPORT_OTHER ? vport : -1;
}

static void
describe_general(uint8_t *page, const struct port *port, int vport)
{
	field_put(page, GENERAL_GVMI, vport == VPORT_OWN ? GVMI_OWN : GVMI_OTHER);
	field_put(page, GENERAL_NIC_TABLES, 1);
	field_put(page, GENERAL_SWITCH_MANAGER,
		  vport == VPORT_OWN && port_read(port, SET_SWITCHDEV));
	field_put(page, GENERAL_DEVICE_MEMORY, 1);
	field_put(page, GENERAL_PORT_IS_ETHERNET, !port_read(port, SET_INFINIBAND));
	field_put(page, GENERAL_PORTS, 1);
	field_put(page, GENERAL_ETHERNET_OFFLOADS, 1);
	field_put(page, GENERAL_ROCE, port_read(port, SET_ROCE));
	field_put(page, GENERAL_LOOPBACK_WITHOUT_ROCE, 1);
	field_put(page, GENERAL_STE_FORMAT, port_read(port, SET_STEERING_FORMAT));
	field_put(page, GENERAL_CLOCK_KHZ, PORT_CLOCK_KHZ);
}

/* What a program that makes its queues through DevX reads from the general page. */
static void
describe_queues(uint8_t *page, const struct port *port)
{
	field_put(page, QUEUES_LOG_MAX_QP_SIZE, __builtin_ctz(QUEUE_MAX_ENTRIES));
	field_put(page, QUEUES_LOG_MAX_CQ_SIZE, __builtin_ctz(CQ_MAX_ENTRIES));
	field_put(page, QUEUES_HAVE_VPORT, 1);
	field_put(page, QUEUES_MAX_SEND_WQE, SQ_MAX_WQE_SIZE);
	field_put(page, QUEUES_LOG_MAX_RQT_SIZE, RQ_TABLE_MAX_LOG_SIZE);
	field_put(page, QUEUES_LOG_MAX_WQ_SIZE, __builtin_ctz(QUEUE_MAX_ENTRIES));
	field_put(page, QUEUES_COMPRESS_CQES, port_read(port, SET_CQE_COMPRESSION));
}

static void
describe_ethernet(uint8_t *page, const struct port *port)
{
	field_put(page, ETHERNET_CHECKSUM, 1);
	field_put(page, ETHERNET_VLAN, 1);
	field_put(page, ETHERNET_VXLAN, 1);
	field_put(page, ETHERNET_INLINE_POLICY, INLINE_POLICY_ASK_VPORT);
	field_put(page, ETHERNET_EMPW, port_read(port, SET_EMPW));
}

static void
describe_tables(uint8_t *properties, const struct port *port)
{
	field_put(properties, TABLES_SUPPORTED, 1);
	field_put(properties, TABLES_REFORMAT, 1);
	field_put(properties,
		  port_read(port, SET_STEERING_FORMAT) ? TABLES_SOFTWARE_OWNED :
							 TABLES_SOFTWARE_OWNED_V0,
		  port_read(port, SET_SW_STEERING));
	field_put(properties, TABLES_MAX_LEVEL, MAX_TABLE_LEVEL);
	field_put(properties, TABLES_GENEVE_FIELDS, UINT64_MAX);
}

static void
describe_nic_tables(uint8_t *page, const struct port *port)
{
	describe_tables(page + TABLES_NIC_RX, port);
	describe_tables(page + TABLES_NIC_TX, port);
	field_put(page, NIC_ENCAP_ANY_HEADER, 1);
	field_put(page, NIC_LOG_MAX_REFORMATS, __builtin_ctz(OBJECT_LIMIT));
	field_put(page, NIC_MAX_ENCAP_LEN, MAX_ENCAP_LEN);
	field_put(page, NIC_RX_DROP, ICM_DROP);
	field_put(page, NIC_TX_DROP, ICM_DROP);
	field_put(page, NIC_TX_ALLOW, ICM_ALLOW);
}

static void
describe_switch_tables(uint8_t *page, const struct port *port)
{
	describe_tables(page + TABLES_FDB, port);
	field_put(page, SWITCH_RX_DROP, ICM_DROP);
	field_put(page, SWITCH_TX_DROP, ICM_DROP);
	field_put(page, SWITCH_RX_UPLINK, ICM_UPLINK);
	field_put(page, SWITCH_TX_UPLINK, ICM_UPLINK);
}

static void
describe_memory(uint8_t *page, const struct port *port)
{
	static const struct {
		unsigned int start, log_size;
	} fields[DM_TYPES] = {
		[DM_STEERING_ICM] = {MEMORY_STEERING_START, MEMORY_STEERING_LOG_SIZE},
		[DM_MODIFY_ICM] = {MEMORY_MODIFY_START, MEMORY_MODIFY_LOG_SIZE},
		[DM_PATTERN_ICM] = {MEMORY_PATTERN_START, MEMORY_PATTERN_LOG_SIZE},
		[DM_ENCAP_ICM] = {MEMORY_ENCAP_START, MEMORY_ENCAP_LOG_SIZE},
	};

	for (enum dm_type type = DM_STEERING_ICM; type < DM_TYPES; type++) {
		field_put(page, fields[type].start, dm_range(port, type).start);
		field_put(page, fields[type].log_size, dm_range(port, type).log_size);
	}
	field_put(page, MEMORY_ENCAP_BASE, ICM_ENCAP_BASE);
}

int
devx_query_capabilities(struct command *command)
{
	const struct port *port = command->call->port;
	uint8_t *page = command->out + ANSWER_HEADER_LEN;

	if (vport_of(command) < 0)
		return -EINVAL;
	/* The modifier's lowest bit chooses between the greatest and the current values. */
	switch (field_get(command->in, COMMAND_MODIFIER) >> 1) {
	case PAGE_GENERAL:
		describe_general(page, port, vport_of(command));
		describe_queues(page, port);
		break;
	case PAGE_ETHERNET:
		describe_ethernet(page, port);
		break;
	case PAGE_ROCE:
		field_put(page, ROCE_LOOPBACK_WITH_ROCE, port_read(port, SET_ROCE));
		break;
	case PAGE_NIC_TABLES:
		describe_nic_tables(page, port);
		break;
	case PAGE_SWITCH_TABLES:
		if (!port_read(port, SET_SWITCHDEV))
			return -EINVAL;
		describe_switch_tables(page, port);
		break;
	case PAGE_MEMORY:
		describe_memory(page, port);
		break;
	}
	return 0;
}

int
devx_query_nic_vport(struct command *command)
{
	uint8_t *context = command->out + ANSWER_HEADER_LEN;

	field_put(context, NIC_VPORT_INLINE_MODE,
		  port_read(command->call->port, SET_MIN_INLINE) != 0);
	field_put(context, NIC_VPORT_ROCE, port_read(command->call->port, SET_ROCE));
	return 0;
}

int
devx_query_switch_vport(struct command *command)
{
	uint8_t *context = command->out + ANSWER_HEADER_LEN;
	int vport = vport_of(command);

	if (vport < 0 || !port_read(command->call->port, SET_SWITCHDEV))
		return -EINVAL;
	field_put(context, SWITCH_VPORT_RX, vport == VPORT_OWN ? ICM_OWN_VPORT : ICM_OTHER_VPORT);
	field_put(context, SWITCH_VPORT_TX, vport == VPORT_OWN ? ICM_OWN_VPORT : ICM_OTHER_VPORT);
	return 0;
}
