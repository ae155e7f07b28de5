/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a kernel interface's flags and ethtool settings. It needs no privilege. */

#include "net/netdev.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "diag/error.h"

static int
request(const char *name, unsigned long command, struct ifreq *ifr)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), ret;

	if (fd < 0)
		return -errno;
	rte_strscpy(ifr->ifr_name, name, sizeof(ifr->ifr_name));
	ret = ioctl(fd, command, ifr) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

static int
ethtool(const char *name, void *command)
{
	return request(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}

int
rv_netdev_describe(const char *name, struct rv_interface *interface)
{
	struct ifreq index = {0}, mac = {0}, mtu = {0};
	int ret = request(name, SIOCGIFINDEX, &index);

	if (ret == 0)
		ret = request(name, SIOCGIFHWADDR, &mac);
	if (ret == 0)
		ret = request(name, SIOCGIFMTU, &mtu);
	if (ret < 0)
		return rv_fail(-ret, "cannot ask the kernel about %s: %s", name, strerror(-ret));
	interface->ifindex = index.ifr_ifindex;
	interface->mtu = mtu.ifr_mtu;
	memcpy(&interface->mac, mac.ifr_hwaddr.sa_data, sizeof(interface->mac));
	return 0;
}

struct rv_port_status
rv_netdev_status(const char *name)
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
	struct ifreq ifr = {0};
	int ret = request(name, SIOCGIFFLAGS, &ifr);
	struct rv_port_status status = {
		.up = ret == 0 && (ifr.ifr_flags & IFF_RUNNING),
		.removed = ret == -ENODEV,
	};

	if (!status.up || ethtool(name, &settings) < 0)
		return status;
	/* ethtool_cmd_speed() shifts into the sign bit when the speed is unknown. */
	status.speed_mbps = (uint32_t)settings.speed_hi << 16 | settings.speed;
	if (status.speed_mbps == (uint32_t)SPEED_UNKNOWN)
		status.speed_mbps = 0;
	return status;
}

struct rv_port_identity
rv_netdev_make(const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct rv_port_identity make = {0};

	if (ethtool(name, &info) == 0) {
		rte_strscpy(make.driver, info.driver, sizeof(make.driver));
		rte_strscpy(make.firmware, info.fw_version, sizeof(make.firmware));
	}
	return make;
}

uint32_t
rv_lanes(uint32_t speed_mbps)
{
	switch (speed_mbps) {
	case 0:
		return 0;
	case 20000:
	case 50000:
		return 2;
	case 40000:
	case 56000:
	case 100000:
	case 200000:
		return 4;
	case 400000:
	case 800000:
		return 8;
	default:
		return 1;
	}
}
