/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Binds Rove's UDP port. The kernel lets only one user's sockets share it, with SO_REUSEPORT. Those
 * must also share a registry to pass packets to one another, so each process announces its group by
 * locking a byte of a file, and backs off if it finds another group's lock.
 */

#include "link/port_sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <rte_jhash.h>

#include "diag/error.h"
#include "link/mlx5dv/sysfs.h"
#include "mem/table.h"
#include "net/udp_socket.h"
#include "os/close_on_fork.h"

/* Each port of each interface has a range of bytes. Its upper half is for exclusive holders. */
#define GROUP_BITS 24
#define GROUPS (UINT32_C(1) << GROUP_BITS)
#define EXCLUSIVE (GROUPS / 2)

int
rv_network_namespace(uint64_t *number)
{
	struct stat status;

	if (stat(RV_NAMESPACE_FILE, &status) < 0)
		return rv_fail_errno("cannot read %s", RV_NAMESPACE_FILE);
	*number = status.st_ino;
	return 0;
}

static struct flock
lock_of(const struct rv_interface *interface, uint32_t first, uint32_t end, short type)
{
	uint64_t range = 2 * (uint64_t)interface->ifindex + interface->underlay;

	return (struct flock){.l_type = type,
			      .l_whence = SEEK_SET,
			      .l_start = range << GROUP_BITS | first,
			      .l_len = end - first};
}

/* Returns a group from `first` up to `end` that has a member, or -1. */
static int
find_group(int file, const struct rv_interface *interface, uint32_t first, uint32_t end)
{
	struct flock lock = lock_of(interface, first, end, F_WRLCK);

	if (first == end || fcntl(file, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return -1;
	return lock.l_start % GROUPS;
}

static int
announce(struct rv_port_sharing *sharing, const struct rv_interface *interface, uint32_t group)
{
	struct flock lock = lock_of(interface, group, group + 1, F_RDLCK);
	int other;

	sharing->lock = rv_close_on_fork(open(RV_NAMESPACE_FILE, O_RDONLY | O_CLOEXEC));
	if (sharing->lock < 0 || fcntl(sharing->lock, F_OFD_SETLK, &lock) < 0)
		return rv_fail_errno("cannot lock %s", RV_NAMESPACE_FILE);
	other = RTE_MAX(find_group(sharing->lock, interface, 0, group),
			find_group(sharing->lock, interface, group + 1, GROUPS));
	if (other < 0)
		return 0;
	if ((group | other) & EXCLUSIVE)
		return rv_fail(
			EBUSY,
			"another Rove device is on the interface: to share it, leave out xdp: in both");
	return rv_fail(
		EADDRINUSE,
		"UDP port %u is taken by another user's Rove, or by one with another ROVE_SHM_DIR or /dev/shm: end that, or use another interface",
		sharing->udp_port);
}

static int
explain_taken(uint16_t port)
{
	if (port != RV_ROCE_UDP_PORT)
		return rv_fail(
			EADDRINUSE,
			"UDP port %u is taken, probably by a vxlan device of the kernel's: use that device as the interface, or put xdp: before the name",
			port);
	return rv_fail(
		EADDRINUSE,
		"UDP port 4791 is taken, probably by Soft-RoCE: remove it with 'rdma link delete' and 'rmmod rdma_rxe', or look for the holder with 'ss -uap sport 4791'");
}

static int
hold_port(struct rv_port_sharing *sharing, const struct rv_interface *interface, uint32_t group)
{
	bool exclusive = group & EXCLUSIVE;
	int ret = announce(sharing, interface, group), fd;

	if (ret == 0 && sharing->udp_port == RV_ROCE_UDP_PORT)
		ret = rv_sysfs_refuse_own_roce(interface);
	if (ret < 0)
		return ret;
	fd = sharing->socket = rv_udp_socket(interface->ifindex);
	if (fd >= 0 &&
	    (exclusive ? rv_udp_discard_input(fd) :
			 rv_socket_set(fd, SOL_SOCKET, SO_REUSEPORT, true)) &&
	    rv_udp_bind(fd, sharing->udp_port))
		return 0;
	if (errno != EADDRINUSE)
		return rv_fail_errno("cannot hold UDP port %u", sharing->udp_port);
	/* A kernel vxlan device that holds the port keeps the kernel as quiet as we would. */
	return exclusive && interface->underlay ? 0 : explain_taken(sharing->udp_port);
}

int
rv_port_sharing_join(struct rv_port_sharing *sharing, const struct rv_interface *interface,
		     int registry)
{
	struct stat status;

	*sharing = (struct rv_port_sharing){rv_interface_udp_port(interface), -1, -1};
	if (fstat(registry, &status) < 0)
		return rv_fail_errno("cannot identify the registry");
	return hold_port(sharing, interface,
			 rte_jhash_2words(status.st_dev, status.st_ino, 0) % EXCLUSIVE);
}

int
rv_port_sharing_exclude(struct rv_port_sharing *sharing, const struct rv_interface *interface)
{
	*sharing = (struct rv_port_sharing){rv_interface_udp_port(interface), -1, -1};
	return hold_port(sharing, interface, EXCLUSIVE | rv_unpredictable() % EXCLUSIVE);
}

void
rv_port_sharing_end(struct rv_port_sharing *sharing)
{
	rv_close_on_fork_close(sharing->socket);
	rv_close_on_fork_close(sharing->lock);
	sharing->socket = sharing->lock = -1;
}
