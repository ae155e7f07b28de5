/* SPDX-License-Identifier: BSD-3-Clause */
/* Names each port's settings and counters, and keeps its link and identity. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "port/port.h"

static const char *const names[PORT_VALUES] = {
	[SET_LINK] = "link",
	[SET_UP] = "up",
	[SET_SPEED] = "speed",
	[SET_MTU] = "mtu",
	[SET_REMOVED] = "removed",
	[SET_TX_ERROR] = "tx_error",
	[SET_RX_ERROR] = "rx_error",
	[SET_FAIL_CREATE] = "fail_create",
	[SET_HOLD] = "hold",
	[SET_INSTANT_STEERING] = "instant_steering",
	[SET_STRICT] = "strict",
	[SET_LEAK_CHECK] = "leak_check",
	[SET_RX_WAIT_MS] = "rx_wait_ms",
	[SET_DOORBELL_WAIT_MS] = "doorbell_wait_ms",
	[SET_CAP_NET_RAW] = "cap_net_raw",
	[SET_CAP_NET_ADMIN] = "cap_net_admin",
	[SET_CAP_SYS_RAWIO] = "cap_sys_rawio",
	[SET_ROCE] = "roce",
	[SET_SWITCHDEV] = "switchdev",
	[SET_DEVX] = "devx",
	[SET_MIN_INLINE] = "min_inline",
	[SET_EMPW] = "empw",
	[SET_CQE_COMPRESSION] = "cqe_compression",
	[SET_BLUEFLAME] = "blueflame",
	[SET_TSO] = "tso",
	[SET_SW_PARSER] = "sw_parser",
	[SET_STRIDING_RQ] = "striding_rq",
	[SET_RX_PAUSE] = "rx_pause",
	[SET_TX_PAUSE] = "tx_pause",
	[SET_DEVICE_MEMORY] = "device_memory",
	[SET_ENCAP_ICM_LOG_SIZE] = "encap_icm_log_size",
	[SET_MAX_FW_REFORMATS] = "max_fw_reformats",
	[SET_PCI_DEVICE] = "pci_device",
	[SET_SW_STEERING] = "sw_steering",
	[SET_STEERING_FORMAT] = "steering_format",
	[SET_LOG_MAX_RQT_SIZE] = "log_max_rqt_size",
	[SET_INFINIBAND] = "infiniband",
	[SET_VIRTUAL_FUNCTION] = "virtual_function",
	[SET_BONDED] = "bonded",
	[SET_ESWITCH_ENCAP] = "eswitch_encap",
	[SET_ESWITCH_METADATA] = "eswitch_metadata",
	[SET_OLD_KERNEL] = "old_kernel",
	[COUNT_COMMANDS] = "commands",
	[COUNT_MR_RELAXED] = "mr_relaxed",
	[COUNT_VIOLATIONS] = "violations",
	[COUNT_OBJECTS] = "objects",
	[COUNT_MR_REGISTRATIONS] = "mr_registrations",
	[COUNT_TX_DOORBELLS] = "tx_doorbells",
	[COUNT_TX_BLUEFLAME] = "tx_blueflame",
	[COUNT_TX_WQES] = "tx_wqes",
	[COUNT_TX_EMPW_WQES] = "tx_empw_wqes",
	[COUNT_TX_INLINE_PACKETS] = "tx_inline_packets",
	[COUNT_TX_CQES] = "tx_cqes",
	[COUNT_TX_PACKETS] = "tx_packets",
	[COUNT_TX_BYTES] = "tx_bytes",
	[COUNT_TX_DROPPED] = "tx_dropped",
	[COUNT_RX_WIRE_PACKETS] = "rx_wire_packets",
	[COUNT_RX_WIRE_BYTES] = "rx_wire_bytes",
	[COUNT_RX_PACKETS] = "rx_packets",
	[COUNT_RX_BYTES] = "rx_bytes",
	[COUNT_RX_COMPRESSED] = "rx_compressed",
	[COUNT_RX_OUT_OF_BUFFER] = "rx_out_of_buffer",
	[COUNT_RX_QUEUE_DOWN] = "rx_queue_down",
	[COUNT_RX_OVERSIZE] = "rx_oversize",
	[COUNT_RX_TO_KERNEL] = "rx_to_kernel",
	[COUNT_RX_ROCE] = "rx_roce",
	[COUNT_TX_TSO_WQES] = "tx_tso_wqes",
	[COUNT_RX_FILLERS] = "rx_fillers",
	[COUNT_RX_CRC_ERRORS] = "rx_crc_errors",
	[COUNT_RX_UNICAST_PACKETS] = "rx_unicast_packets",
	[COUNT_RX_UNICAST_BYTES] = "rx_unicast_bytes",
	[COUNT_RX_MULTICAST_PACKETS] = "rx_multicast_packets",
	[COUNT_RX_MULTICAST_BYTES] = "rx_multicast_bytes",
	[COUNT_RX_BROADCAST_PACKETS] = "rx_broadcast_packets",
	[COUNT_RX_BROADCAST_BYTES] = "rx_broadcast_bytes",
	[COUNT_TX_UNICAST_PACKETS] = "tx_unicast_packets",
	[COUNT_TX_UNICAST_BYTES] = "tx_unicast_bytes",
	[COUNT_TX_MULTICAST_PACKETS] = "tx_multicast_packets",
	[COUNT_TX_MULTICAST_BYTES] = "tx_multicast_bytes",
	[COUNT_TX_BROADCAST_PACKETS] = "tx_broadcast_packets",
	[COUNT_TX_BROADCAST_BYTES] = "tx_broadcast_bytes",
	[COUNT_CQ_EVENTS] = "cq_events",
	[COUNT_ERROR_CQES] = "error_cqes",
	[COUNT_RULES] = "root_rules",
	[COUNT_TO_OTHER_VPORT] = "to_other_vport",
	[COUNT_STEERING_DROPS] = "steering_drops",
	[COUNT_STEERING_SYNCS] = "steering_syncs",
	[COUNT_STES_WALKED] = "stes_walked",
	[COUNT_ICM_WRITES] = "icm_writes",
	[COUNT_ENCAP_ICM_ALLOCATIONS] = "encap_icm_allocations",
	[COUNT_ENCAP_ICM_BYTES] = "encap_icm_bytes",
	[COUNT_FW_REFORMATS] = "fw_reformats",
	[COUNT_ENCAP_FROM_ICM] = "encap_from_icm",
	[COUNT_ENCAP_FROM_FW] = "encap_from_fw",
	[COUNT_DECAPS] = "decaps",
};

struct port *
port_get(int index)
{
	if (index < 0 || index >= PORT_COUNT)
		model_fail("there is no adapter %d", index);
	return &world_get()->ports[index];
}

int
port_index_in(const char *name, const char *prefix)
{
	size_t len = strlen(prefix);

	if (strncmp(name, prefix, len) != 0 || name[len] < '0' || name[len] >= '0' + PORT_COUNT ||
	    name[len + 1] != '\0')
		return -1;
	return name[len] - '0';
}

const char *
port_value_name(enum port_value value)
{
	return names[value];
}

enum port_value
port_value_by_name(const char *name)
{
	for (enum port_value value = 0; value < PORT_VALUES; value++)
		if (strcmp(names[value], name) == 0)
			return value;
	model_fail("there is no setting or counter '%s'; `hca-model get mlx5_0` lists them", name);
}

static bool
sends_light(const struct port *port)
{
	return port_read(port, SET_LINK) && port_read(port, SET_UP) &&
	       !port_read(port, SET_REMOVED);
}

void
port_set(struct port *port, enum port_value value, uint64_t to)
{
	world_lock();
	port->values[value] = to;
	for (int i = 0; i < PORT_COUNT; i++) {
		struct port *near = port_get(i), *far = port_get(!i);
		bool up = sends_light(near) && (near->on_tap || far->on_tap || sends_light(far));

		if (up != port_link_is_up(near))
			near->link_changes++;
	}
	world_unlock();
	if (value == COUNT_RX_OUT_OF_BUFFER || value == SET_SWITCHDEV)
		port_publish_counters(port);
	world_wake();
}

void
port_mac(const struct port *port, uint8_t *mac)
{
	const uint8_t local[] = {0x02, 0x00, 0x00, 0x00, 0xc6, port->index};

	memcpy(mac, local, sizeof(local));
}

uint64_t
port_guid(const struct port *port)
{
	return 0x020000fffe00c600 + port->index;
}

const char *
port_node(const struct port *port)
{
	return port->index ? "/dev/zero" : "/dev/null";
}

static void
publish(const struct port *port, const char *directory, uint64_t out_of_buffer)
{
	char path[PATH_MAX];
	int fd;

	world_path(path, "sys/class/infiniband/mlx5_%d/%s/out_of_buffer", port->index, directory);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return;
	/* One write of a fixed width, so that a reader never finds the file empty. */
	dprintf(fd, "%-20" PRIu64 "\n", out_of_buffer);
	close(fd);
}

/*
 * In switchdev mode a port's counters are those of a vport. The device's are the queues' only on a
 * kernel that cannot count by vport: a newer one gives the queues a set that it does not show.
 */
void
port_publish_counters(const struct port *port)
{
	bool switchdev = port_read(port, SET_SWITCHDEV);
	uint64_t count = port_read(port, COUNT_RX_OUT_OF_BUFFER);

	publish(port, "ports/1/hw_counters", switchdev ? 0 : count);
	if (switchdev)
		publish(port, "hw_counters", port_read(port, SET_OLD_KERNEL) ? count : 0);
}
