/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds and opens the port that `port:` names. */

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "diag/error.h"
#include "link/ethdev/ethdev.h"

/* Autonegotiation can take several seconds. testpmd waits as long. */
#define LINK_WAIT_MS 9000
#define LINK_POLL_MS 10

static bool
has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) < 0 ||
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

int
rv_port_check_permission(const char *name)
{
	bool tap = strstr(name, "net_tap") == name || strstr(name, "net_tun") == name;

	if (tap && !has_capability(CAP_NET_ADMIN))
		return rv_fail(
			EPERM,
			"no permission to make the TAP interface of %s: run as root or with CAP_NET_ADMIN, or use the device shm",
			name);
	if (tap && faccessat(AT_FDCWD, "/dev/net/tun", R_OK | W_OK, AT_EACCESS) < 0)
		return rv_fail_errno(
			"%s needs /dev/net/tun, so load the module tun or pass it into the container",
			name);
	if (strstr(name, "net_af_") == name && !has_capability(CAP_NET_RAW))
		return rv_fail(
			EPERM,
			"no permission to open the socket of %s: run as root or with CAP_NET_RAW, or use the device shm",
			name);
	return 0;
}

int
rv_port_find(const char *name, uint16_t *port)
{
	struct rte_eth_dev_owner owner;

	if (rte_eth_dev_get_port_by_name(name, port) != 0 &&
	    (rte_dev_probe(name) != 0 || rte_eth_dev_get_port_by_name(name, port) != 0))
		return rv_port_check_permission(name) ?:
							rv_fail(ENODEV,
								"DPDK has no port '%s': give a PCI address that is bound to a DPDK driver, or the name of a --vdev in the EAL arguments",
								name);
	if (rte_eth_dev_owner_get(*port, &owner) == 0 && owner.id != RTE_ETH_DEV_NO_OWNER)
		return rv_fail(EBUSY, "the port '%s' is in use by %s", name, owner.name);
	return 0;
}

/* The link partner of these PMDs is another process, which may be waiting for ours to start. */
static bool
is_linked_to_program(struct rv_link *link)
{
	struct rv_port_identity make = link->make(link);

	return strcmp(make.driver, "net_memif") == 0 || strcmp(make.driver, "net_vhost") == 0 ||
	       strcmp(make.driver, "net_rove") == 0;
}

/* Starting a port resets its link. A link that stays down is reported as the device's state. */
static void
wait_for_link(struct rv_link *link)
{
	if (is_linked_to_program(link))
		return;
	for (int ms = 0; ms < LINK_WAIT_MS && !rv_mbuf_link_status(link).up; ms += LINK_POLL_MS)
		usleep(LINK_POLL_MS * 1000);
}

int
rv_port_open(const struct rv_link_attr *attr, uint16_t port, struct rv_interface *interface,
	     struct rv_link **link)
{
	struct rv_ethdev *ethdev = rv_alloc(attr->heap, sizeof(*ethdev), "a port");
	int ret;

	if (ethdev == NULL)
		return -ENOMEM;
	ethdev->base.port = port;
	*link = &ethdev->base.link;
	ret = rv_ethdev_start(ethdev, attr, interface);
	if (ret < 0)
		rv_ethdev_close(*link);
	else if (attr->index == 0)
		wait_for_link(*link);
	return ret;
}
