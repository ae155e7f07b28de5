/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets the environment so that Open MPI and UCX use rove0, on this host and on others. */

#include "run/middleware.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include <rove.h>
#include <rove_run.h>

#include "cli/report.h"

#define MAX_DEVICES 64
/* An address for documentation, which only a default route leads to. Nothing is sent to it. */
#define DISTANT_HOST "::ffff:192.0.2.1"

static const char *const mpi_defaults[][2] = {
	/* These replace Debian's lists, which exclude UCX. */
	{"OMPI_MCA_pml", "^cm"},
	{"OMPI_MCA_osc", "^pt2pt"},
	/* Open MPI would use UCX only on the adapters that it knows. */
	{"OMPI_MCA_pml_ucx_tls", "any"},
	{"OMPI_MCA_pml_ucx_devices", "any"},
};

static int
set_default(const char *variable, const char *value)
{
	return setenv(variable, value, 0) == 0 ? STATUS_OK : fail("too little memory");
}

static bool
uses_udp_sockets(const char *spec)
{
	static const char *const others[] = {"", "shm", "loop", "guest"};
	size_t len = strcspn(spec, ":,");

	if (spec[len] == ':')
		return strncmp(spec, "udp:", strlen("udp:")) == 0;
	for (size_t i = 0; i < RTE_DIM(others); i++)
		if (strlen(others[i]) == len && strncmp(spec, others[i], len) == 0)
			return false;
	return true;
}

static bool
is_active_interface(const char *spec)
{
	struct rove_device_info info = {.size = sizeof(info)};
	struct rove_device *device;

	if (!uses_udp_sockets(spec) || strcmp(spec, "lo") == 0 ||
	    rove_device_inspect(spec, &device) != 0)
		return false;
	rove_device_query(device, &info);
	rove_device_close(device);
	return info.port_state == ROVE_PORT_ACTIVE && info.gid_count > 0;
}

int
middleware_choose_device(void)
{
	const char *all = getenv("OMPI_COMM_WORLD_SIZE");
	const char *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
	struct rove_device_name names[MAX_DEVICES];
	struct in6_addr distant;
	int count;

	if (all == NULL || here == NULL || strcmp(all, here) == 0 || getenv("ROVE_DEVICE") != NULL)
		return STATUS_OK;
	inet_pton(AF_INET6, DISTANT_HOST, &distant);
	if (rove_device_find(&distant, &names[0]) == 0)
		return set_default("ROVE_DEVICE", names[0].spec);
	count = RTE_MIN(rove_device_list(names, MAX_DEVICES), MAX_DEVICES);
	for (int i = 0; i < count; i++)
		if (is_active_interface(names[i].spec))
			return set_default("ROVE_DEVICE", names[i].spec);
	return fail("the job has several hosts, but no interface is up: name a device with -d");
}

/*
 * mpirun passes only its own variables to other hosts, so it is told to start each rank through
 * this command. It splits the command at spaces.
 */
static int
export_agent(void)
{
	const char *command = getenv(VB_COMMAND_VARIABLE), *device = getenv("ROVE_DEVICE");
	char *agent;
	int status;

	if (command == NULL || strchr(command, ' ') != NULL)
		return STATUS_OK;
	if (asprintf(&agent, "%s run%s%s%s%s", command, device != NULL ? " --device=" : "",
		     device ?: "", getenv(VB_VERBOSE_VARIABLE) != NULL ? " -v" : "",
		     getenv(VB_COUNTERS_VARIABLE) != NULL ? " --counters" : "") < 0)
		return fail("too little memory");
	/* The first is for Open MPI 4, and the second for 5. */
	status = set_default("OMPI_MCA_orte_fork_agent", agent) ?:
			 set_default("PRTE_MCA_odls_base_exec_agent", agent);
	free(agent);
	return status;
}

/* Each of the two could exclude what the user has chosen with the other. */
static int
export_ucx(void)
{
	if (getenv("UCX_TLS") != NULL || getenv("UCX_NET_DEVICES") != NULL)
		return STATUS_OK;
	/* On one host UCX would prefer its own shared memory. */
	return set_default("UCX_TLS", "^sm") ?: set_default("UCX_NET_DEVICES", "rove0:1");
}

int
middleware_export(void)
{
	for (size_t i = 0; i < RTE_DIM(mpi_defaults); i++)
		if (set_default(mpi_defaults[i][0], mpi_defaults[i][1]) != STATUS_OK)
			return STATUS_FAILED;
	/* Below its threshold UCX sends pieces of 8 KiB, and each takes a trip through the kernel.
	 */
	if (uses_udp_sockets(getenv("ROVE_DEVICE") ?: "") &&
	    set_default("UCX_RNDV_THRESH", "16k") != STATUS_OK)
		return STATUS_FAILED;
	return export_ucx() ?: export_agent();
}
