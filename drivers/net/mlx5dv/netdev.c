/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and changes the kernel's interface. Its name is looked up each time: it may be renamed. */

#include <dirent.h>
#include <libgen.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include "log.h"
#include "netdev.h"

/* In switchdev mode the uplink ("p0") shares the directory with representors ("pf0vf1"). */
static bool
is_representor(const char *directory, const char *name)
{
	char path[2 * PATH_MAX], port_name[IFNAMSIZ * 2];
	FILE *stream;
	bool representor;

	snprintf(path, sizeof(path), "%s/%s/phys_port_name", directory, name);
	stream = fopen(path, "re");
	if (stream == NULL)
		return false;
	representor = fgets(port_name, sizeof(port_name), stream) != NULL &&
		      strstr(port_name, "pf") != NULL;
	fclose(stream);
	return representor;
}

/* A bond has the addresses of its members, and sets their MTU and state. */
static void
follow_bond(const char *directory, char name[IFNAMSIZ])
{
	char link[2 * PATH_MAX], resolved[PATH_MAX];

	snprintf(link, sizeof(link), "%s/%s/master/bonding", directory, name);
	if (realpath(link, resolved) != NULL)
		rte_strscpy(name, basename(dirname(resolved)), IFNAMSIZ);
}

/* With "physical", returns the adapter's own interface even if that is a member of a bond. */
static int
find_name(const struct mdv_adapter *adapter, bool physical, char name[IFNAMSIZ])
{
	char path[PATH_MAX];
	const struct dirent *entry;
	DIR *directory;

	name[0] = '\0';
	snprintf(path, sizeof(path), "%s/device/net", adapter->context->device->ibdev_path);
	directory = opendir(path);
	if (directory != NULL) {
		while (name[0] == '\0' && (entry = readdir(directory)) != NULL)
			if (entry->d_name[0] != '.' && !is_representor(path, entry->d_name))
				rte_strscpy(name, entry->d_name, IFNAMSIZ);
		closedir(directory);
	}
	if (name[0] != '\0' && !physical)
		follow_bond(path, name);
	if (name[0] != '\0')
		return 0;
	MDV_LOG(ERR, "%s has no kernel interface here: run in that interface's network namespace",
		adapter->name);
	return -ENODEV;
}

static int
request(const struct mdv_adapter *adapter, unsigned long command, struct ifreq *ifr,
	const char *purpose)
{
	/* A bond answers only the speed query. Other ethtool commands go to the member. */
	bool physical = command == SIOCETHTOOL && *(const uint32_t *)ifr->ifr_data != ETHTOOL_GSET;
	int ret = find_name(adapter, physical, ifr->ifr_name);
	int fd;

	if (ret != 0)
		return ret;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	ret = fd < 0 || ioctl(fd, command, ifr) < 0 ? -errno : 0;
	if (fd >= 0)
		close(fd);
	if (ret != 0)
		MDV_LOG(ERR, "cannot %s of %s: %s%s", purpose, ifr->ifr_name, strerror(-ret),
			ret == -EPERM ?
				"; grant CAP_NET_ADMIN, or do it first with ip link or ethtool" :
				"");
	return ret;
}

int
mdv_netdev_get_index(const struct mdv_adapter *adapter, uint32_t *ifindex)
{
	struct ifreq ifr = {0};
	int ret = request(adapter, SIOCGIFINDEX, &ifr, "read the index");

	*ifindex = ifr.ifr_ifindex;
	return ret;
}

int
mdv_netdev_get_mac(const struct mdv_adapter *adapter, struct rte_ether_addr *mac)
{
	struct ifreq ifr = {0};
	int ret = request(adapter, SIOCGIFHWADDR, &ifr, "read the address");

	memcpy(mac, ifr.ifr_hwaddr.sa_data, sizeof(*mac));
	return ret;
}

int
mdv_netdev_get_mtu(const struct mdv_adapter *adapter, uint16_t *mtu)
{
	struct ifreq ifr = {0};
	int ret = request(adapter, SIOCGIFMTU, &ifr, "read the MTU");

	*mtu = ifr.ifr_mtu;
	return ret;
}

int
mdv_netdev_ethtool(const struct mdv_adapter *adapter, void *command, const char *purpose)
{
	struct ifreq ifr = {.ifr_data = command};

	return request(adapter, SIOCETHTOOL, &ifr, purpose);
}

/* Verbs knows only InfiniBand's rates, and would report 1 Gb/s as 2.5. */
uint32_t
mdv_netdev_get_speed(const struct mdv_adapter *adapter)
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};

	if (mdv_netdev_ethtool(adapter, &settings, "read the speed") != 0)
		return RTE_ETH_SPEED_NUM_UNKNOWN;
	return ethtool_cmd_speed(&settings);
}

int
mdv_netdev_set_mtu(const struct mdv_adapter *adapter, uint16_t mtu)
{
	struct ifreq ifr = {.ifr_mtu = mtu};
	uint16_t current;
	int ret = mdv_netdev_get_mtu(adapter, &current);

	if (ret != 0 || current == mtu)
		return ret;
	return request(adapter, SIOCSIFMTU, &ifr, "set the MTU");
}

int
mdv_netdev_set_up(const struct mdv_adapter *adapter, bool up)
{
	struct ifreq ifr = {0};
	int ret = request(adapter, SIOCGIFFLAGS, &ifr, "read the state");

	if (ret != 0 || ((ifr.ifr_flags & IFF_UP) != 0) == up)
		return ret;
	ifr.ifr_flags ^= IFF_UP;
	return request(adapter, SIOCSIFFLAGS, &ifr, "set the state");
}
