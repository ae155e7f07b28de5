/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the part of sysfs through which libibverbs and DPDK find an adapter. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "launcher/launcher.h"

#define UVERBS_ABI 6
#define MLX5_ABI 1
#define PCI_CLASS_ETHERNET 0x020000
#define PCI_RESOURCES 6

/* Writes the path of an entry into `path`, and makes the directories that lead to it. */
static void
prepare(char *path, const char *directory, const char *name)
{
	world_path(path, "sys/%s/%s", directory, name);
	for (char *slash = strstr(path, "/sys/"); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
}

__attribute__((format(printf, 3, 4))) static void
add_line(const char *directory, const char *name, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *file;

	prepare(path, directory, name);
	file = fopen(path, "ae");
	if (!file)
		model_fail("cannot write %s: %s", path, strerror(errno));
	va_start(args, format);
	vfprintf(file, format, args);
	va_end(args);
	fputc('\n', file);
	fclose(file);
}

static void
add_link(const char *directory, const char *name, const char *to)
{
	char path[PATH_MAX], target[PATH_MAX];

	prepare(target, to, "");
	target[strlen(target) - 1] = '\0';
	prepare(path, directory, name);
	if (symlink(target, path) != 0)
		model_fail("cannot link %s: %s", path, strerror(errno));
}

static void
add_interface(const struct port *port, const char *pci)
{
	char net[PATH_MAX], bond[64];

	snprintf(net, sizeof(net), "%s/net/" PORT_NETDEV_PREFIX "%d", pci, port->index);
	add_line(net, "dev_port", "0");
	if (!port_read(port, SET_VIRTUAL_FUNCTION))
		add_line(net, "phys_port_name", "p%d", port->index);
	if (!port_read(port, SET_BONDED))
		return;
	snprintf(bond, sizeof(bond), "devices/virtual/net/" PORT_BOND_PREFIX "%d", port->index);
	add_line(bond, "bonding/slaves", PORT_NETDEV_PREFIX "%d", port->index);
	add_link(net, "master", bond);
}

static void
add_pci_function(const struct port *port, const char *pci)
{
	add_line(pci, "vendor", "%#06x", PORT_PCI_VENDOR);
	add_line(pci, "device", "%#06x", (unsigned int)port_read(port, SET_PCI_DEVICE));
	add_line(pci, "subsystem_vendor", "%#06x", PORT_PCI_VENDOR);
	add_line(pci, "subsystem_device", "0x0016");
	add_line(pci, "class", "%#08x", PCI_CLASS_ETHERNET);
	add_line(pci, "numa_node", "0");
	/*
	 * Linux names the provider over netlink, so libmlx5 takes adapters that are newer than it.
	 * Without netlink it goes by this line, which therefore names one that it knows.
	 */
	add_line(pci, "modalias", "pci:v%08Xd%08Xsv%08Xsd00000016bc02sc00i00", PORT_PCI_VENDOR,
		 PORT_PCI_CONNECTX_6DX, PORT_PCI_VENDOR);
	add_line(pci, "uevent", "DRIVER=mlx5_core\nPCI_SLOT_NAME=" PORT_PCI_ADDRESS, port->index);
	for (int i = 0; i < PCI_RESOURCES; i++)
		add_line(pci, "resource", "0x0 0x0 0x0");
	add_link(pci, "driver", "bus/pci/drivers/mlx5_core");
	add_interface(port, pci);
}

static void
add_guid(const char *directory, const char *name, uint64_t guid)
{
	add_line(directory, name, "%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48),
		 (uint16_t)(guid >> 32), (uint16_t)(guid >> 16), (uint16_t)guid);
}

void
sysfs_create(const struct port *port)
{
	char pci[64], ibdev[64], uverbs[64], path[PATH_MAX];
	struct stat node;

	snprintf(pci, sizeof(pci), "bus/pci/devices/" PORT_PCI_ADDRESS, port->index);
	snprintf(ibdev, sizeof(ibdev), "class/infiniband/" PORT_IBDEV_PREFIX "%d", port->index);
	snprintf(uverbs, sizeof(uverbs), "class/infiniband_verbs/uverbs%d", port->index);
	add_pci_function(port, pci);

	add_link(ibdev, "device", pci);
	add_line(ibdev, "node_type", "1: CA");
	add_line(ibdev, "board_id", PORT_BOARD);
	add_line(ibdev, "fw_ver", "%d.%d.%d", PORT_FIRMWARE_MAJOR, PORT_FIRMWARE_MINOR,
		 PORT_FIRMWARE_PATCH);
	add_guid(ibdev, "node_guid", port_guid(port));
	add_guid(ibdev, "sys_image_guid", port_guid(port));
	add_line(ibdev, "ports/1/hw_counters/out_of_buffer", "0");
	add_line(ibdev, "ports/1/link_layer",
		 port_read(port, SET_INFINIBAND) ? "InfiniBand" : "Ethernet");
	prepare(path, ibdev, "hw_counters/");
	port_publish_counters(port);
	if (port_does_roce(port))
		add_line(ibdev, "ports/1/gids/0", "0000:0000:0000:0000:0000:0000:0000:0000");

	if (port->index == 0)
		add_line("class/infiniband_verbs", "abi_version", "%d", UVERBS_ABI);
	add_link(uverbs, "device", pci);
	add_line(uverbs, "ibdev", PORT_IBDEV_PREFIX "%d", port->index);
	add_line(uverbs, "abi_version", "%d", MLX5_ABI);
	if (stat(port_node(port), &node) != 0)
		model_fail("cannot find %s: %s", port_node(port), strerror(errno));
	add_line(uverbs, "dev", "%u:%u", major(node.st_rdev), minor(node.st_rdev));
}

void
sysfs_announce(void)
{
	char path[PATH_MAX];

	world_path(path, "sys");
	setenv("SYSFS_PATH", path, true);
	world_path(path, "sys/bus/pci/devices");
	setenv("SYSFS_PCI_DEVICES", path, true);
}
