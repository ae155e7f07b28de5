/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks one port: its link, its distance from the cores, and an adapter's own RoCE. */

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <numa.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "doctor/doctor.h"

static void
check_distance(const struct subject *subject)
{
	int node = subject->info.numa_node, far = 0, distance = 0;
	const char *name = subject->info.name;
	cpu_set_t allowed;

	if (node < 0 || numa_available() < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int its = CPU_ISSET(cpu, &allowed) ? numa_node_of_cpu(cpu) : node;

		far += its != node;
		if (numa_distance(its, node) > distance)
			distance = numa_distance(its, node);
	}
	if (far == 0)
		finding("distance", FINE, "%s and the process's CPUs are on node %d", name, node);
	else
		finding("distance", WARNING,
			"%s is on node %d, and %d of the process's %d CPUs are not: their distance is up to %d, against %d",
			name, node, far, CPU_COUNT(&allowed), distance, numa_distance(node, node));
	remedy("taskset --pid --cpu-list %s $$",
	       READ_TEXT("", "/sys/devices/system/node/node%d/cpulist", node));
}

/* The name of what a link points to, or of the first file that a pattern matches; or empty. */
static const char *
find_name(char name[TEXT_SIZE], const char *directory, const char *key, const char *file)
{
	char pattern[PATH_MAX], path[PATH_MAX];
	glob_t found;

	name[0] = '\0';
	/* libibverbs honours SYSFS_PATH, and so the driver does too. */
	snprintf(pattern, sizeof(pattern), "%s/%s/%s/%s", getenv("SYSFS_PATH") ?: "/sys", directory,
		 key, file);
	if (glob(pattern, 0, NULL, &found) != 0)
		return name;
	if (realpath(found.gl_pathv[0], path) != NULL)
		snprintf(name, TEXT_SIZE, "%s", basename(path));
	globfree(&found);
	return name;
}

#define ADAPTER_NAME(ibdev, file) find_name((char[TEXT_SIZE]){0}, "class/infiniband", ibdev, file)
#define PCI_NAME(address, file) find_name((char[TEXT_SIZE]){0}, "bus/pci/devices", address, file)

/* Only a port that does RoCE has a GID table. */
static void
check_roce(const struct subject *subject)
{
	const char *address = ADAPTER_NAME(subject->adapter, "device");

	if (ADAPTER_NAME(subject->adapter, "ports/1/gids/0")[0] == '\0')
		finding("roce", FINE, "%s has its own RoCE off", subject->adapter);
	else if (subject->tunnel)
		finding("roce", FINE, "%s has its own RoCE on, which leaves VXLAN alone",
			subject->adapter);
	else
		finding("roce", WARNING + subject->chosen,
			"%s has its own RoCE on, which takes UDP port 4791 from Rove",
			subject->adapter);
	remedy("sudo devlink dev param set pci/%s name enable_roce value false cmode driverinit && sudo devlink dev reload pci/%s",
	       address, address);
}

static void
check_binding(const char *address)
{
	const char *driver = PCI_NAME(address, "driver");
	bool usable = strcmp(driver, "vfio-pci") == 0 || strstr(driver, "uio") != NULL ||
		      strstr(driver, "_core") != NULL;

	if (PCI_NAME(address, ".")[0] == '\0') {
		finding("port", PROBLEM, "there is no PCI device %s", address);
		remedy("dpdk-devbind.py --status-dev net");
		return;
	}
	finding("port", usable ? FINE : PROBLEM, "%s is bound to %s", address,
		driver[0] != '\0' ? driver : "no driver");
	remedy("sudo modprobe vfio-pci && sudo dpdk-devbind.py --bind=vfio-pci %s", address);
}

static void
check_link(const struct subject *subject, const char *netdev)
{
	const struct rove_device_info *info = &subject->info;

	finding("port", info->port_state == ROVE_PORT_ACTIVE ? FINE : PROBLEM,
		"the link of %s is %s", info->name, rove_port_state_str(info->port_state));
	remedy("sudo ip link set %s up", netdev);
	if (info->gid_count == 0) {
		finding("port", PROBLEM, "%s has no IP address%s", netdev,
			subject->adapter != NULL ? ", and the spec has no ip=" : "");
		remedy("sudo ip address add ADDRESS/LENGTH dev %s", netdev);
	}
}

/* The addresses of a bond's member belong on the bond. */
static void
check_adapter_link(const struct subject *subject)
{
	const char *bond = ADAPTER_NAME(subject->adapter, "device/net/*/master/bonding/..");
	const char *own = ADAPTER_NAME(subject->adapter, "device/net/*");

	check_link(subject, bond[0] != '\0' ? bond : own);
}

/* The check creates nothing: if the directory is missing, its parent must be writable. */
static void
check_shm_directory(void)
{
	const char *given = getenv("ROVE_SHM_DIR");
	char path[PATH_MAX];
	struct stat status;
	bool usable;

	if (given != NULL && given[0] != '\0')
		snprintf(path, sizeof(path), "%s", given);
	else
		snprintf(path, sizeof(path), "%s/rove-%u",
			 access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp", geteuid());
	if (lstat(path, &status) == 0)
		usable = S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
			 (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
	else
		usable = errno == ENOENT && access(dirname(strdupa(path)), W_OK | X_OK) == 0;
	finding("port", usable ? FINE : PROBLEM, "%s %s a directory that only you can use", path,
		usable ? "can be" : "cannot be");
	remedy("export ROVE_SHM_DIR=$(mktemp -d)");
}

void
check_port(const struct subject *subject)
{
	const char *name = subject->info.name;

	check_distance(subject);
	if (subject->adapter != NULL)
		check_roce(subject);
	if (subject->pci_address[0] != '\0') {
		check_binding(subject->pci_address);
	} else if (subject->interface != NULL ?
			   subject->chosen && strncmp(name, "xdp:", strlen("xdp:")) != 0 :
			   strncmp(name, "shm", strlen("shm")) == 0) {
		check_shm_directory();
	}
	if (subject->chosen && subject->adapter != NULL)
		check_adapter_link(subject);
	else if (subject->chosen && subject->interface != NULL)
		check_link(subject, subject->interface);
}

/* Soft-RoCE keeps the port for as long as its module is loaded, even without a link. */
static void
report_port_holder(void)
{
	const char *link = find_name((char[TEXT_SIZE]){0}, "class/infiniband", "*", "parent");
	const char *module = find_name((char[TEXT_SIZE]){0}, "module", "rdma_rxe", ".");

	if (module[0] == '\0') {
		finding("open", PROBLEM, "another program holds UDP port 4791");
		remedy("sudo ss -uapn sport = :4791");
		return;
	}
	finding("open", PROBLEM, "Soft-RoCE holds UDP port 4791, for all interfaces");
	remedy("%ssudo rmmod rdma_rxe",
	       link[0] == '\0' ?
		       "" :
		       "for link in /sys/class/infiniband/*/parent; do sudo rdma link delete $(basename ${link%/*}); done; ");
}

bool
check_opening(const struct subject *subject, const char *eal_args, struct endpoint *endpoint)
{
	struct rove_device_attr attr = {sizeof(attr), subject->spec, .eal_args = eal_args};
	const char *port = strstr(subject->info.name, "port:net_");
	int ret = rove_device_open(&attr, &endpoint->device);

	if (ret == 0) {
		endpoint->info.size = sizeof(endpoint->info);
		rove_device_query(endpoint->device, &endpoint->info);
		finding("open", FINE, "%s opens", subject->info.name);
	} else if (ret == -EADDRINUSE && strstr(rove_last_error(), "Soft-RoCE") != NULL) {
		report_port_holder();
	} else {
		finding("open", PROBLEM, "%s", rove_last_error());
		if (port != NULL && eal_args == NULL)
			remedy("rove doctor -d %s --eal=--vdev=%s", subject->spec,
			       port + strlen("port:"));
		else
			remedy("rove stat  # shows the devices, and the processes that use them");
	}
	return ret == 0;
}
