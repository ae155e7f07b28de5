/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the RoCE port and a slot on a kernel interface. Both end with the process. */

#include "link/port_sharing.h"

#include <errno.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/socket.h>

#include "diag/error.h"
#include "link/mlx5dv/sysfs.h"
#include "os/close_on_fork.h"

/* The claim on the whole interface. No slot has this number. */
#define WHOLE_INTERFACE 0

static bool
set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int
open_sink(int *fd, int family, int ifindex, uint16_t port)
{
	struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
	/* Any address. Both families have the port in the same place. */
	struct sockaddr_in6 any = {.sin6_family = family, .sin6_port = htons(port)};

	*fd = rv_close_on_fork(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	if (*fd < 0 && errno == EAFNOSUPPORT)
		return 0;
	if (*fd >= 0 && set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
	    set_option(*fd, SOL_SOCKET, SO_BINDTOIFINDEX, ifindex) &&
	    (family == AF_INET || set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 1)) &&
	    setsockopt(*fd, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)) == 0 &&
	    bind(*fd, (struct sockaddr *)&any, sizeof(any)) == 0)
		return 0;
	/* A kernel vxlan device holds the port, and it ignores other VNIs. */
	if (errno == EADDRINUSE && port != RV_ROCE_UDP_PORT)
		return 0;
	if (errno == EADDRINUSE)
		return rv_fail(
			EADDRINUSE,
			"UDP port 4791 is taken, probably by Soft-RoCE: remove it with 'rdma link delete' and 'rmmod rdma_rxe'");
	return rv_fail_errno("cannot hold UDP port %u", port);
}

static int
refuse_sharing(void)
{
	return rv_fail(
		EBUSY,
		"another Rove device is on the interface: to share it, leave out xdp: in both");
}

static int
check_unclaimed(int ifindex, uint32_t number)
{
	int ret = rv_claim_test(&(struct rv_claims){RV_CLAIMS_SOCKETS, ifindex}, number);

	if (ret < 0)
		return rv_fail(-ret, "cannot create a socket: %s", strerror(-ret));
	return ret != 0 ? refuse_sharing() : 0;
}

int
rv_port_sharing_begin(struct rv_port_sharing *sharing, const struct rv_interface *interface)
{
	uint16_t port = rv_interface_udp_port(interface);
	int ifindex = interface->ifindex, ret;

	*sharing = (struct rv_port_sharing){
		.udp_port = port, .sinks = {-1, -1}, .slot_socket = -1, .sole_socket = -1};
	ret = open_sink(&sharing->sinks[0], AF_INET, ifindex, port);
	if (ret == 0)
		ret = open_sink(&sharing->sinks[1], AF_INET6, ifindex, port);
	if (ret == 0 && port == RV_ROCE_UDP_PORT)
		ret = rv_sysfs_refuse_own_roce(interface);
	if (ret == 0)
		ret = sharing->slot_socket = rv_claim_slot(
			&(struct rv_claims){RV_CLAIMS_SOCKETS, ifindex}, &sharing->slot);
	return ret < 0 ? ret : check_unclaimed(ifindex, WHOLE_INTERFACE);
}

int
rv_port_sharing_exclude_others(struct rv_port_sharing *sharing, int ifindex)
{
	const struct rv_claims claims = {RV_CLAIMS_SOCKETS, ifindex};
	int ret = 0, fd = sharing->sole_socket = rv_claim(&claims, WHOLE_INTERFACE);

	if (fd < 0)
		return fd == -EADDRINUSE ?
			       refuse_sharing() :
			       rv_fail(-fd, "cannot create a socket: %s", strerror(-fd));
	for (uint32_t slot = RV_FIRST_SLOT; ret == 0 && slot < RV_FIRST_SLOT + RV_USABLE_SLOTS;
	     slot++)
		if (slot != sharing->slot)
			ret = check_unclaimed(ifindex, slot);
	return ret;
}

void
rv_port_sharing_end(struct rv_port_sharing *sharing)
{
	int fds[] = {sharing->sinks[0], sharing->sinks[1], sharing->slot_socket,
		     sharing->sole_socket};

	for (size_t i = 0; i < RTE_DIM(fds); i++)
		rv_close_on_fork_close(fds[i]);
}
