/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the process's capabilities, the CPU and rdma-core. */

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "doctor/doctor.h"

#define FLAGS_SIZE 8192

bool
has_capability(unsigned int capability)
{
	return strtoull(READ_TEXT("CapEff:", "/proc/self/status"), NULL, 16) >> capability & 1;
}

static void
check_capabilities(const struct subject *subject)
{
	const char *name = subject->info.name;
	bool any = !subject->chosen, adapter = subject->adapter != NULL;
	bool xdp = strstr(name, "xdp:") == name;
	bool raw = xdp || adapter || strstr(name, "port:net_af_") == name;
	bool tap = strstr(name, "port:net_tap") == name || strstr(name, "port:net_tun") == name;
	const struct {
		unsigned int number;
		const char *name, *word, *purpose;
		bool useful, needed;
	} all[] = {
		{CAP_NET_RAW, "CAP_NET_RAW", "net_raw", "adapters and AF_XDP", any, raw},
		{CAP_NET_ADMIN, "CAP_NET_ADMIN", "net_admin",
		 "TAP ports, AF_XDP and an adapter's MTU", any || adapter, tap || xdp},
		{CAP_SYS_RAWIO, "CAP_SYS_RAWIO", "sys_rawio", "an adapter's VXLAN offload",
		 any || adapter, false},
		{CAP_SYS_ADMIN, "CAP_SYS_ADMIN", "sys_admin", "AF_XDP's program", false, xdp},
	};
	char list[TEXT_SIZE] = "";
	size_t len = 0;

	/* Each remedy starts a new shell, so it has to grant every useful capability. */
	for (size_t i = 0; i < RTE_DIM(all); i++)
		if (all[i].useful || all[i].needed)
			len += snprintf(list + len, sizeof(list) - len, ",+%s", all[i].word);
	if (len == 0)
		finding("capabilities", FINE, "this device needs none");
	for (size_t i = 0; i < RTE_DIM(all); i++) {
		bool has = has_capability(all[i].number);

		if (!all[i].useful && !all[i].needed)
			continue;
		finding("capabilities", has ? FINE : WARNING + all[i].needed, "%s %s, for %s",
			has ? "has" : "lacks", all[i].name, all[i].purpose);
		/* With setcap, the loader would no longer find the libraries beside the command. */
		remedy("sudo -E setpriv --reuid=$(id -u) --regid=$(id -g) --init-groups --inh-caps=%s --ambient-caps=%s \"$SHELL\"",
		       list + 1, list + 1);
	}
}

static void
check_cpu_features(const struct subject *subject)
{
	bool tables = strcmp(subject->info.icrc, "portable") == 0;
	const char *flags = read_text((char[FLAGS_SIZE]){0}, FLAGS_SIZE, "flags", "/proc/cpuinfo");
	bool steady =
		strstr(flags, " constant_tsc") != NULL && strstr(flags, " nonstop_tsc") != NULL;

	if (tables)
		finding("cpu", WARNING,
			"the ICRC comes from tables, several times slower: a guest needs its host's CPU model");
	else
		finding("cpu", FINE, "the ICRC uses %s", subject->info.icrc);
	remedy("virt-xml GUEST --edit --cpu host-passthrough");

	/* Only x86 has such flags. Arm's counter is always steady. */
	if (flags[0] == '\0')
		return;
	finding("cpu", steady ? FINE : WARNING,
		steady ? "the TSC is invariant" :
			 "the TSC may change its rate or stop, and Rove's timers run on it");
	if (strstr(flags, " hypervisor") != NULL)
		remedy("virt-xml GUEST --edit --cpu host-passthrough,+invtsc");
	else
		remedy("sudo cpupower frequency-set --governor performance && sudo cpupower idle-set --disable-by-latency 2");
}

static void
check_cores(void)
{
	char governor[TEXT_SIZE];
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return;
	finding("cpu", CPU_COUNT(&allowed) > 1 ? FINE : WARNING,
		"the process may use %d of the CPUs, and each end that polls needs one",
		CPU_COUNT(&allowed));
	remedy("taskset --pid --cpu-list %s $$", READ_TEXT("", "/sys/devices/system/cpu/online"));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		read_text(governor, sizeof(governor), "",
			  "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu);
		if (governor[0] == '\0' || strcmp(governor, "performance") == 0)
			continue;
		finding("cpu", WARNING, "CPU %d has the governor %s, which adds latency", cpu,
			governor);
		remedy("sudo cpupower frequency-set --governor performance");
		return;
	}
}

void
check_host(const struct subject *subject)
{
	check_capabilities(subject);
	check_cpu_features(subject);
	check_cores();
}

/* The file is libmlx5.so.1.ABI.RELEASE.PATCH. Returns 0 if it has another name. */
static unsigned long
release_of(void *library)
{
	char path[PATH_MAX], *abi, *end;
	struct link_map *map;

	if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 || realpath(map->l_name, path) == NULL ||
	    (abi = strstr(basename(path), ".so.1.")) == NULL)
		return 0;
	end = strchr(abi + strlen(".so.1."), '.');
	return end != NULL ? strtoul(end + 1, NULL, 10) : 0;
}

/* libmlx5 is loaded only here, so that the other commands run without it. */
void
check_rdma_core(const struct subject *subject)
{
	static const struct {
		unsigned long since;
		const char *name;
	} features[] = {
		{46, "software steering while the adapter's RoCE is off"},
		{50, "encap ICM, and register c0 in switchdev mode"},
		{62, "the effective speed of a port"},
	};
	void *library = dlopen("libmlx5.so.1", RTLD_LAZY | RTLD_NODELETE);
	unsigned long release;

	if (library == NULL) {
		finding("rdma-core", WARNING + subject->chosen,
			"libmlx5 is not installed, and ConnectX adapters need it");
		remedy("sudo apt-get install ibverbs-providers");
		return;
	}
	release = release_of(library);
	dlclose(library);
	if (release == 0)
		finding("rdma-core", FINE, "libmlx5 is installed, in an unknown release");
	for (size_t i = 0; release != 0 && i < RTE_DIM(features); i++) {
		if (release >= features[i].since)
			finding("rdma-core", FINE, "%lu has %s", release, features[i].name);
		else
			finding("rdma-core", WARNING,
				"%lu lacks %s: build the driver with %lu or later", release,
				features[i].name, features[i].since);
		remedy("conda install -c conda-forge 'rdma-core>=%lu'", features[i].since);
	}
}
