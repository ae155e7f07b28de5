/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the EAL, with default arguments for whatever the user has not specified. */

#include "os/eal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_pci.h>

#include "diag/error.h"
#include "os/dpdk_log.h"
#include "os/runtime_dir.h"

#define MAX_ARGS 128
/* A port's mbufs take 22 MiB. With less than this free, hugepages are left alone. */
#define MIN_HUGEPAGE_BYTES (32u << 20)
/* With this much free, processes that start together cannot use it up. */
#define PLENTY_OF_HUGEPAGE_BYTES (1u << 30)
#define LOCK_RETRY_US 2000
#define LOCK_ATTEMPTS 2500
/* Address space only: a page costs nothing until it is used. */
#define ORDINARY_MEMORY_MIB "256"

/* The EAL keeps pointers into its arguments. */
static struct {
	int argc;
	int user_argc; /* the program's name and the user's words come first */
	char *argv[MAX_ARGS + 1];
	char text[16384];
	size_t used;
	bool overflow;
} args;

static __attribute__((format(printf, 1, 2))) void
add(const char *format, ...)
{
	size_t room = sizeof(args.text) - args.used, len;
	va_list list;

	va_start(list, format);
	len = vsnprintf(args.text + args.used, room, format, list);
	va_end(list);
	if (len >= room || args.argc == MAX_ARGS) {
		args.overflow = true;
		return;
	}
	args.argv[args.argc++] = args.text + args.used;
	args.used += len + 1;
}

static void
add_words(const char *words)
{
	while (*(words += strspn(words, " \t\n")) != '\0') {
		int len = strcspn(words, " \t\n");

		add("%.*s", len, words);
		words += len;
	}
}

/* Whether one of the user's arguments starts with one of these options. */
#define USER_GAVE(...) user_gave((const char *[]){__VA_ARGS__, NULL})

static bool
user_gave(const char *const *options)
{
	for (; *options != NULL; options++)
		for (int i = 1; i < args.user_argc; i++)
			if (strncmp(args.argv[i], *options, strlen(*options)) == 0)
				return true;
	return false;
}

/* Assigns lcores round-robin to the CPUs that the thread may use, starting at its current CPU. */
static void
add_lcores(const cpu_set_t *allowed, unsigned int count)
{
	int cpu = RTE_MAX(sched_getcpu(), 0);
	char list[RTE_MAX_LCORE * sizeof("1023@1023,")];
	size_t len = 0;

	for (unsigned int lcore = 0; lcore < count; lcore++, cpu++) {
		while (!CPU_ISSET(cpu % CPU_SETSIZE, allowed))
			cpu++;
		len += sprintf(list + len, ",%u@%d", lcore, cpu % CPU_SETSIZE);
	}
	add("--lcores=%s", list + 1);
}

static bool
user_wants_hugepages(void)
{
	return USER_GAVE("--huge-", "--socket-mem", "--legacy-mem", "--in-memory");
}

static void
add_memory(bool available)
{
	bool huge = !USER_GAVE("--no-huge") && (user_wants_hugepages() || available);

	if (!huge && !USER_GAVE("--no-huge"))
		add("--no-huge");
	if (!huge && !USER_GAVE("-m"))
		add("-m" ORDINARY_MEMORY_MIB);
	/* No files: any number of processes can run, and a killed one leaves nothing behind. */
	if (!USER_GAVE("--file-prefix", "--proc-type", "--huge-dir", "--huge-unlink",
		       "--legacy-mem", "--in-memory", "--no-shconf"))
		add(huge ? "--in-memory" : "--no-shconf");
}

static void
add_devices(const char *port)
{
	struct rte_pci_addr address;

	if (USER_GAVE("-a", "--allow", "-b", "--block", "--no-pci"))
		return;
	if (port != NULL && rte_pci_addr_parse(port, &address) == 0)
		add("--allow=%s", port);
	else
		add("--no-pci");
}

static void
add_runtime_directory(void)
{
	const char *prefix;

	if (USER_GAVE("--file-prefix", "--proc-type"))
		return;
	prefix = rv_runtime_prepare();
	if (prefix != NULL)
		add("--file-prefix=%s", prefix);
	else if (!USER_GAVE("--telemetry", "--no-telemetry"))
		add("--no-telemetry");
}

/* Our own arguments are valid, so EINVAL without the user's means that a driver did not load. */
static const char *
likely_cause(void)
{
	if (args.user_argc > 1)
		return "the EAL arguments";
	return rte_errno == EINVAL ? "its drivers and their libraries" :
				     "the limits on memory (ulimit -v)";
}

static int
run_eal(void)
{
	int saved_optind = optind, ret;

	if (args.overflow)
		return rv_fail(EINVAL, "there are too many EAL arguments");
	rv_dpdk_log_open();
	rv_dpdk_log_hold();
	ret = rv_runtime_init_eal(args.argc, args.argv);
	if (ret < 0)
		ret = rv_fail(rte_errno == EINVAL && args.user_argc > 1 ? EINVAL : EIO,
			      "DPDK did not start: check %s", likely_cause());
	else if (ret < args.argc - 1)
		ret = rv_fail(EINVAL, "'%s' is not an EAL option", args.argv[ret + 1]);
	else
		ret = 0;
	optind = saved_optind;
	return rv_dpdk_log_release(ret);
}

static int
start(const char *port, const struct rove_device_attr *attr, bool hugepages)
{
	bool own_lcores;
	cpu_set_t allowed;
	int ret;

	if (attr->lcores > RTE_MAX_LCORE)
		return rv_fail(EINVAL, "%u lcores are over DPDK's limit of %d", attr->lcores,
			       RTE_MAX_LCORE);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return rv_fail_errno("cannot read the CPU affinity");

	memset(&args, 0, sizeof(args));
	add("rove");
	add_words(attr->eal_args != NULL ? attr->eal_args : "");
	args.user_argc = args.argc;
	own_lcores = !USER_GAVE("-l", "-c", "--lcores");
	if (own_lcores)
		add_lcores(&allowed, RTE_MAX(attr->lcores, 1u));
	add_memory(hugepages);
	add_devices(port);
	if (!USER_GAVE("--log-level"))
		add("--log-level=*:error");
	add_runtime_directory();

	ret = run_eal();
	if (own_lcores && attr->lcores == 0)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return ret;
}

/*
 * The EAL cannot recover if the last page goes while it starts, and making a pool of mbufs takes
 * all that there are before it fails. The lock is one that any user can take, so the wait is
 * bounded.
 */
int
rv_eal_lock_hugepages(size_t free_bytes)
{
	int fd;

	if (free_bytes == 0 || free_bytes >= PLENTY_OF_HUGEPAGE_BYTES)
		return -1;
	fd = open("/sys/kernel/mm/hugepages", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int attempt = 0;
	     fd >= 0 && attempt < LOCK_ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) < 0; attempt++)
		usleep(LOCK_RETRY_US);
	return fd;
}

int
rv_eal_start(const char *port, const struct rove_device_attr *attr, size_t free_bytes)
{
	/* The EAL may probe net_rove, which opens a device. */
	static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	static bool failed;
	int ret = 0;

	pthread_mutex_lock(&lock);
	if (failed)
		ret = rv_fail(EIO, "DPDK did not start before, and starts only once in a process");
	else if (rte_lcore_count() == 0)
		ret = start(port, attr, free_bytes >= MIN_HUGEPAGE_BYTES);
	failed = ret < 0;
	pthread_mutex_unlock(&lock);
	return ret;
}
