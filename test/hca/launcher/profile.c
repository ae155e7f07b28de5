/* SPDX-License-Identifier: BSD-3-Clause */
/* The default settings, the profiles, and settings by name. */
#include <ctype.h>
#include <errno.h>
#include <net/ethernet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/launcher.h"

static const uint64_t defaults[PORT_VALUES] = {
	[SET_LINK] = 1,
	[SET_UP] = 1,
	[SET_SPEED] = 100000,
	[SET_MTU] = ETH_DATA_LEN,
	[SET_STRICT] = 1,
	[SET_LEAK_CHECK] = 1,
	[SET_RX_WAIT_MS] = 2000,
	[SET_DOORBELL_WAIT_MS] = 5000,
	[SET_CAP_NET_RAW] = 1,
	[SET_CAP_NET_ADMIN] = 1,
	[SET_CAP_SYS_RAWIO] = 1,
	[SET_DEVX] = 1,
	[SET_EMPW] = 1,
	[SET_CQE_COMPRESSION] = 1,
	[SET_BLUEFLAME] = 1,
	[SET_TSO] = 1,
	[SET_SW_PARSER] = 1,
	[SET_STRIDING_RQ] = 1,
	[SET_RX_PAUSE] = 1,
	[SET_TX_PAUSE] = 1,
	[SET_DEVICE_MEMORY] = 128 << 10,
	[SET_ENCAP_ICM_LOG_SIZE] = 22,
	[SET_MAX_FW_REFORMATS] = 16384,
	[SET_PCI_DEVICE] = PORT_PCI_CONNECTX_6DX,
	[SET_SW_STEERING] = 1,
	[SET_STEERING_FORMAT] = 1,
	[SET_LOG_MAX_RQT_SIZE] = 11,
	[SET_ESWITCH_ENCAP] = 1,
	[SET_ESWITCH_METADATA] = 1,
};

/* What differs from a ConnectX-6 Dx on a recent kernel. doc/model.md gives the sources. */
static const struct profile {
	const char *name;
	const char *settings[5];
} profiles[] = {
	{"roce-off", {"roce=0"}},
	{"roce-on", {"roce=1"}},
	{"switchdev", {"switchdev=1"}},
	{"no-sw-encap", {"encap_icm_log_size=0"}},
	{"connectx-5", {"pci_device=0x1017", "steering_format=0", "encap_icm_log_size=0"}},
	{"connectx-7", {"pci_device=0x1021", "steering_format=2", "speed=400000"}},
	{"connectx-8", {"pci_device=0x1023", "steering_format=3", "speed=400000"}},
	{"connectx-9",
	 {"pci_device=0x1025", "sw_steering=0", "encap_icm_log_size=0", "speed=800000"}},
	{"vf",
	 {"pci_device=0x101e", "virtual_function=1", "sw_steering=0", "encap_icm_log_size=0"}},
	{"old-kernel", {"old_kernel=1"}},
	{"bond", {"bonded=1"}},
	{0},
};

static const struct profile *
profile_named(const char *name)
{
	char names[256];
	int len = 0;

	for (const struct profile *profile = profiles; profile->name; profile++) {
		if (strcmp(profile->name, name) == 0)
			return profile;
		len += snprintf(names + len, sizeof(names) - len, " %s", profile->name);
	}
	model_fail("there is no profile '%s'; there are:%s", name, names);
}

void
profile_apply(const char *name)
{
	const struct profile *profile = profile_named(name);

	for (int i = 0; i < PORT_COUNT; i++) {
		port_get(i)->index = i;
		for (enum port_value value = 0; value < PORT_VALUES; value++)
			port_get(i)->values[value] = defaults[value];
	}
	for (int i = 0; i < PORT_COUNT; i++)
		for (const char *const *setting = profile->settings; *setting; setting++)
			setting_apply(port_get(i), *setting);
}

void
setting_apply(struct port *port, const char *assignment)
{
	const char *equals = strchr(assignment, '=');
	char *end = NULL;
	uint64_t value = 0;

	errno = 0;
	if (equals && isdigit(equals[1]))
		value = strtoull(equals + 1, &end, 0);
	if (!end || *end || errno)
		model_fail("'%s' is not NAME=NUMBER", assignment);
	port_set(port, port_value_by_name(strndupa(assignment, equals - assignment)), value);
}

struct port *
adapter_named(const char *name)
{
	int index = port_index_in(name, PORT_IBDEV_PREFIX);

	if (index < 0)
		model_fail("there is no adapter '%s': use mlx5_0 or mlx5_1", name);
	return port_get(index);
}
