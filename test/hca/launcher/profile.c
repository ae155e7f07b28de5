/* SPDX-License-Identifier: BSD-3-Clause */
/* The default settings, the profiles, and settings by name. */
#include <ctype.h>
#include <errno.h>
#include <net/ethernet.h>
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
	[SET_DEVICE_MEMORY] = 128 << 10,
	[SET_ENCAP_ICM_LOG_SIZE] = 22,
	[SET_MAX_FW_REFORMATS] = 16384,
	[SET_PCI_DEVICE] = 0x101d,
	[SET_FIRMWARE_MAJOR] = 22,
	[SET_SW_STEERING] = 1,
	[SET_STEERING_FORMAT] = 1,
	[SET_LOG_MAX_RQT_SIZE] = 11,
	[SET_ESWITCH_METADATA] = 1,
};

static const struct profile {
	const char *name;
	enum port_value setting;
	uint64_t value;
} profiles[] = {
	{"roce-off", SET_ROCE, 0},
	{"roce-on", SET_ROCE, 1},
	{"switchdev", SET_SWITCHDEV, 1},
	{"no-sw-encap", SET_ENCAP_ICM_LOG_SIZE, 0},
	{0},
};

void
profile_apply(const char *name)
{
	const struct profile *profile = profiles;

	while (profile->name && strcmp(profile->name, name) != 0)
		profile++;
	if (!profile->name)
		model_fail(
			"there is no profile '%s': use roce-off, roce-on, switchdev or no-sw-encap",
			name);
	for (int i = 0; i < PORT_COUNT; i++) {
		struct port *port = port_get(i);

		port->index = i;
		for (enum port_value value = 0; value < PORT_VALUES; value++)
			port->values[value] = defaults[value];
		port->values[profile->setting] = profile->value;
	}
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
