/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks hugepages, hugetlbfs and the memlock limit, and reserves hugepages on request. */

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <mntent.h>
#include <numa.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor/doctor.h"

/* With less than this free, Rove does not use hugepages. */
#define LEAST_FREE (32 * MIB)
#define ADVISED_FREE (1024 * MIB)
/* DPDK's memory without hugepages, all of which an adapter locks. */
#define LEAST_MEMLOCK (256 * MIB)
#define MOUNT_POINT "/dev/hugepages"
#define DPDK_TOOL "dpdk-hugepages.py"
#define NO_NODE (-1)

/* A kernel without NUMA has one pool, that of NO_NODE. */
static int
first_node(void)
{
	return numa_available() < 0 ? NO_NODE : 0;
}

static int
last_node(void)
{
	return numa_available() < 0 ? NO_NODE : numa_max_node();
}

static bool
has_memory(int node)
{
	return node == NO_NODE || numa_node_size64(node, NULL) > 0;
}

/* 0 if the kernel has no hugepages. */
static uint64_t
default_page_kib(void)
{
	return strtoull(READ_TEXT("Hugepagesize:", "/proc/meminfo"), NULL, 10);
}

/* Converts a sysfs page count to bytes, for one page size, or for all if `page_kib` is 0. */
static uint64_t
pool_bytes(int node, uint64_t page_kib, const char *file)
{
	char top[64] = "/sys/kernel/mm", pattern[PATH_MAX];
	uint64_t bytes = 0;
	glob_t found;

	if (node != NO_NODE)
		snprintf(top, sizeof(top), "/sys/devices/system/node/node%d", node);
	snprintf(pattern, sizeof(pattern), "%s/hugepages/hugepages-*/%s", top, file);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		uint64_t kib = strtoull(strrchr(found.gl_pathv[i], '-') + 1, NULL, 10);

		if (page_kib == 0 || kib == page_kib)
			bytes += kib * 1024 *
				 strtoull(READ_TEXT("", "%s", found.gl_pathv[i]), NULL, 10);
	}
	globfree(&found);
	return bytes;
}

static uint64_t
whole_pages(uint64_t bytes, uint64_t page_kib)
{
	return (bytes + page_kib * 1024 - 1) / (page_kib * 1024);
}

static void
check_pool(int node, uint64_t page_kib, bool needed)
{
	uint64_t free = pool_bytes(node, 0, "free_hugepages");
	uint64_t total = pool_bytes(node, 0, "nr_hugepages");
	/* dpdk-hugepages.py sets the pool's total size, so include the present pages. */
	uint64_t advised = pool_bytes(node, page_kib, "nr_hugepages") + ADVISED_FREE;
	const char *outcome = needed ? ", and a PCI port needs 32" : ", so Rove runs without them";
	char where[32] = "the machine", option[32] = "";

	if (node != NO_NODE) {
		snprintf(where, sizeof(where), "node %d", node);
		snprintf(option, sizeof(option), " --node %d", node);
	}
	finding("hugepages", free >= LEAST_FREE ? FINE : WARNING + needed,
		"%s has %" PRIu64 " of %" PRIu64 " MiB free%s", where, free / MIB, total / MIB,
		free >= LEAST_FREE ? "" : outcome);
	remedy("sudo " DPDK_TOOL "%s --reserve %" PRIu64 "M", option,
	       whole_pages(advised, page_kib) * page_kib / 1024);
}

static bool
find_mount(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *entry = NULL;

	if (mounts == NULL)
		return false;
	while ((entry = getmntent(mounts)) != NULL && strcmp(entry->mnt_type, "hugetlbfs") != 0)
		;
	if (entry != NULL)
		snprintf(path, size, "%s", entry->mnt_dir);
	endmntent(mounts);
	return entry != NULL;
}

static void
check_mount(void)
{
	char path[TEXT_SIZE];

	if (find_mount(path, sizeof(path)))
		finding("hugetlbfs", FINE, "mounted on %s", path);
	else
		finding("hugetlbfs", WARNING,
			"not mounted: Rove needs no mount, but testpmd and secondary processes do");
	remedy("sudo mkdir -p " MOUNT_POINT " && sudo mount -t hugetlbfs nodev " MOUNT_POINT);
}

static void
check_memlock(const struct subject *subject)
{
	bool needed = subject->adapter != NULL || subject->pci_address[0] != '\0';
	bool xdp = strstr(subject->info.name, "xdp:") == subject->info.name;
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		finding("memlock", FINE, "unlimited");
	else if (has_capability(CAP_IPC_LOCK))
		finding("memlock", FINE, "CAP_IPC_LOCK lifts the limit");
	else if (subject->chosen && !needed && !xdp)
		finding("memlock", FINE, "this device locks no memory");
	else
		finding("memlock", needed && limit.rlim_cur < LEAST_MEMLOCK ? PROBLEM : WARNING,
			"%ju KiB, and adapters, PCI ports and AF_XDP lock the memory that they reach",
			(uintmax_t)limit.rlim_cur / 1024);
	if (limit.rlim_max == RLIM_INFINITY)
		remedy("ulimit -l unlimited");
	else
		remedy("sudo prlimit --pid $$ --memlock=unlimited");
}

void
check_memory(const struct subject *subject)
{
	uint64_t page_kib = default_page_kib();
	int own = subject->info.numa_node;
	bool needed = subject->pci_address[0] != '\0';

	if (page_kib == 0) {
		finding("hugepages", WARNING + needed, "this kernel has none");
		remedy("sudo apt-get install linux-image-$(dpkg --print-architecture)");
	} else {
		for (int node = first_node(); node <= last_node(); node++)
			if (has_memory(node) && (own < 0 || node == own || node == NO_NODE))
				check_pool(node, page_kib,
					   needed && (own >= 0 || last_node() <= 0));
		check_mount();
	}
	check_memlock(subject);
}

#define RUN(...) run((const char *[]){__VA_ARGS__, NULL})

/* Returns -ENOENT if there is no such program, and else an exit status. */
static int
run(const char **words)
{
	posix_spawn_file_actions_t actions;
	int code, status = -1;
	pid_t child;

	/* Standard output is for the report. */
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	code = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code == ENOENT)
		return -ENOENT;
	if (code != 0)
		return fail("cannot run %s: %s", words[0], strerror(code));
	waitpid(child, &status, 0);
	return status == 0 ?
		       STATUS_OK :
		       fail("%s failed: if memory is short or fragmented, ask for less or reboot",
			    words[0]);
}

/* hugeadm knows only the machine's pool, which the kernel spreads over the nodes. */
static int
grow_pool(int node, uint64_t page_kib, uint64_t pages)
{
	uint64_t page = page_kib * 1024, before = pool_bytes(node, page_kib, "nr_hugepages") / page;
	uint64_t all = pool_bytes(NO_NODE, page_kib, "nr_hugepages") / page;
	char size[48], where[32];
	int status;

	if (before >= pages)
		return STATUS_OK;
	snprintf(size, sizeof(size), "--reserve=%" PRIu64 "K", pages * page_kib);
	snprintf(where, sizeof(where), "--node=%d", node);
	status = RUN(DPDK_TOOL, size, node != NO_NODE ? where : NULL);
	if (status != -ENOENT)
		return status;
	all += pages - before;
	snprintf(size, sizeof(size), "--pool-pages-min=DEFAULT:%" PRIu64, all);
	status = RUN("hugeadm", size);
	if (status == STATUS_OK && pool_bytes(NO_NODE, page_kib, "nr_hugepages") < all * page)
		return fail("hugeadm found too little memory in one piece: ask for less or reboot");
	return status;
}

static int
mount_hugetlbfs(void)
{
	char path[PATH_MAX];
	int status;

	if (find_mount(path, sizeof(path)))
		return STATUS_OK;
	mkdir(MOUNT_POINT, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
	status = RUN(DPDK_TOOL, "--mount");
	return status == -ENOENT ? RUN("hugeadm", "--create-mounts") : status;
}

int
reserve_hugepages(uint64_t bytes, int own)
{
	uint64_t page_kib = default_page_kib(), nodes = 0;
	uint64_t available = strtoull(READ_TEXT("MemAvailable:", "/proc/meminfo"), NULL, 10) * 1024;
	int first = first_node(), last = last_node(), status = STATUS_OK;

	if (page_kib == 0)
		return fail("this kernel has no hugepages");
	if (geteuid() != 0)
		return fail("--reserve needs root: run it with sudo");
	if (own >= 0 && own <= last)
		first = last = own;
	for (int node = first; node <= last; node++)
		nodes += has_memory(node);
	/* The kernel would take what it can get, and leave nothing for the machine's programs. */
	if (nodes * bytes > available + pool_bytes(NO_NODE, page_kib, "nr_hugepages"))
		return fail("only %" PRIu64 " MiB of memory are available: ask for less",
			    available / MIB);
	for (int node = first; node <= last && status == STATUS_OK; node++)
		if (has_memory(node))
			status = grow_pool(node, page_kib, whole_pages(bytes, page_kib));
	if (status == STATUS_OK)
		status = mount_hugetlbfs();
	if (status == -ENOENT)
		return fail("neither " DPDK_TOOL " nor hugeadm is on the PATH: install dpdk");
	return status;
}
