/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads /sys/class/infiniband, which needs neither libibverbs nor any privilege. */

#include "link/mlx5dv/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "diag/error.h"
#include "os/close_on_fork.h"

#define LINE_SIZE 60
/* A GID table has up to 1,024 entries and fills from the start, so this many empty ones end it. */
#define LONGEST_GID_GAP 16

/* $SYSFS_PATH overrides /sys, as it does for libibverbs and so for the driver. */
static const char *
format_path(char path[PATH_MAX], const char *ibdev, const char *file)
{
	snprintf(path, PATH_MAX, "%s/class/infiniband/%s/%s", secure_getenv("SYSFS_PATH") ?: "/sys",
		 ibdev, file);
	return path;
}

#define path_of(ibdev, file) format_path((char[PATH_MAX]){0}, ibdev, file)

/* Returns an empty string if there is no such file. */
static const char *
read_line(const char *path, char line[LINE_SIZE])
{
	FILE *file = fopen(path, "re");

	if (file == NULL || fgets(line, LINE_SIZE, file) == NULL)
		line[0] = '\0';
	if (file != NULL)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

static bool
is_connectx(const char *ibdev)
{
	char driver[PATH_MAX] = "";

	return readlink(path_of(ibdev, "device/driver"), driver, sizeof(driver) - 1) > 0 &&
	       strncmp(basename(driver), "mlx5_core", strlen("mlx5_core")) == 0;
}

static bool
is_infiniband(const char *ibdev)
{
	char line[LINE_SIZE];

	return strcmp(read_line(path_of(ibdev, "ports/1/link_layer"), line), "InfiniBand") == 0;
}

/* Returns the name of the directory that contains `path`. It truncates `path`. */
static const char *
parent_name(char *path)
{
	*strrchr(path, '/') = '\0';
	return basename(path);
}

void
rv_sysfs_list_adapters(void (*take)(void *context, const char *ibdev), void *context)
{
	glob_t found;

	if (glob(path_of("*", "device"), 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *ibdev = parent_name(found.gl_pathv[i]);

		if (is_connectx(ibdev) && !is_infiniband(ibdev))
			take(context, ibdev);
	}
	globfree(&found);
}

/*
 * In switchdev mode the representors, such as "pf0vf1", lie beside the uplink. The addresses of a
 * bond's member are on the bond.
 */
static void
find_netdev(const char *ibdev, char netdev[IF_NAMESIZE])
{
	char path[PATH_MAX], bond[PATH_MAX], line[LINE_SIZE];
	glob_t found;

	if (glob(path_of(ibdev, "device/net/*"), 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc && netdev[0] == '\0'; i++) {
		snprintf(path, sizeof(path), "%s/phys_port_name", found.gl_pathv[i]);
		if (strstr(read_line(path, line), "pf") != NULL)
			continue;
		snprintf(path, sizeof(path), "%s/master/bonding", found.gl_pathv[i]);
		rte_strscpy(netdev,
			    realpath(path, bond) ? parent_name(bond) : basename(found.gl_pathv[i]),
			    IF_NAMESIZE);
	}
	globfree(&found);
}

int
rv_sysfs_read_adapter(const char *ibdev, struct rv_adapter_entry *entry)
{
	char line[LINE_SIZE];

	*entry = (struct rv_adapter_entry){.make.driver = "net_mlx5dv", .node = -1};
	if (strchr(ibdev, '/') != NULL || !is_connectx(ibdev))
		return rv_fail(ENODEV, "there is no ConnectX adapter '%s': 'rove stat' lists them",
			       ibdev);
	if (is_infiniband(ibdev))
		return rv_fail(ENODEV,
			       "%s is an InfiniBand port: set LINK_TYPE to ETH with mlxconfig",
			       ibdev);
	find_netdev(ibdev, entry->netdev);
	if (entry->netdev[0] == '\0')
		return rv_fail(
			ENODEV,
			"%s has no kernel interface here: run in that interface's network namespace",
			ibdev);
	rte_strscpy(entry->make.firmware, read_line(path_of(ibdev, "fw_ver"), line),
		    sizeof(entry->make.firmware));
	if (read_line(path_of(ibdev, "device/numa_node"), line)[0] != '\0')
		entry->node = strtol(line, NULL, 10);
	return 0;
}

static const char *
read_gid_file(const char *port, const char *directory, unsigned int index, char line[LINE_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%u", port, directory, index);
	return read_line(path, line);
}

/* The GID table lists other network namespaces' interfaces too, so the address must also match. */
static bool
serves_roce(const char *port, const struct rv_interface *interface, const char *name)
{
	char line[LINE_SIZE];
	struct in6_addr gid;

	for (unsigned int i = 0, gap = 0; gap < LONGEST_GID_GAP; i++) {
		gap = read_gid_file(port, "gid_attrs/ndevs", i, line)[0] == '\0' ? gap + 1 : 0;
		if (strcmp(line, name) == 0 &&
		    strcmp(read_gid_file(port, "gid_attrs/types", i, line), "RoCE v2") == 0 &&
		    rv_address_parse(read_gid_file(port, "gids", i, line), &gid) &&
		    rv_interface_owns(interface, &gid))
			return true;
	}
	return false;
}

/* Soft-RoCE takes packets only through the UDP port, so binding that shows whether it is in the
 * way. */
static bool
is_soft_roce(const char *port)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/../../parent", port);
	return access(path, F_OK) == 0;
}

int
rv_sysfs_refuse_own_roce(const struct rv_interface *interface)
{
	char name[IF_NAMESIZE];
	glob_t found;
	int ret = 0;

	if (if_indextoname(interface->ifindex, name) == NULL ||
	    glob(path_of("*", "ports/*"), 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc && ret == 0; i++) {
		char *port = found.gl_pathv[i];

		if (is_soft_roce(port) || !serves_roce(port, interface, name))
			continue;
		*strrchr(port, '/') = '\0';
		ret = rv_fail(
			EADDRINUSE,
			"%s, the adapter of %s, has its own RoCE on, which would take Rove's packets: turn off its enable_roce with 'devlink dev param set', or use vxlan=",
			parent_name(port), name);
	}
	globfree(&found);
	return ret;
}

/* The file says "100 Gb/sec (4X EDR)". It knows only InfiniBand's rates, so 1 Gb/s reads 2.5. */
uint32_t
rv_sysfs_lanes(const char *ibdev, uint32_t speed_mbps)
{
	char line[LINE_SIZE];
	const char *width = strchr(read_line(path_of(ibdev, "ports/1/rate"), line), '(');

	if (width == NULL || strtoul(line, NULL, 10) * 1000 != speed_mbps)
		return 0;
	return strtoul(width + 1, NULL, 10);
}

int
rv_sysfs_lock_adapter(const char *ibdev)
{
	int fd = rv_close_on_fork(open(path_of(ibdev, ""), O_RDONLY | O_CLOEXEC));

	if (fd < 0)
		return rv_fail_errno("cannot open %s", path_of(ibdev, ""));
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	rv_close_on_fork_close(fd);
	return rv_fail(
		EBUSY,
		"another Rove device has the adapter %s: end that, or share the adapter's interface by its name",
		ibdev);
}
