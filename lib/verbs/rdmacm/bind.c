/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that give an ID its own address and port: binding and listening. */

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "objects/objects.h"
#include "rdmacm/cm.h"
#include "rdmacm/guardian.h"

/* Attempts to find an ephemeral port that is free in the kernel too. */
#define MAX_ATTEMPTS 64

static int
create_in_rove(struct vb_cm_id *id)
{
	struct rove_cm_id_attr attr = {
		.size = sizeof(attr),
		.qp_type = vb_qp_type(id->qp_type),
		.port_space = id->port_space == RDMA_PS_IPOIB ? RDMA_PS_UDP : id->port_space,
		.context = id,
	};
	int ret;

	if (id->rove != NULL)
		return 0;
	if (vb_qp_type(id->qp_type) < 0)
		return vb_refuse(EOPNOTSUPP, "rove0 has only RC, UC, UD and XRC QPs");
	ret = vb_process_open() ?: vb_check(rove_cm_create(vb_process.device, &attr, &id->rove));
	if (ret == 0)
		vb_guardian_start();
	return ret;
}

static bool
may_bind_reserved_ports(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, data) == 0 &&
	       (data[0].effective & 1u << CAP_NET_BIND_SERVICE);
}

static bool
is_ipv6_only_by_default(void)
{
	int fd = open("/proc/sys/net/ipv6/bindv6only", O_RDONLY | O_CLOEXEC);
	char value;
	bool only = read(fd, &value, 1) == 1 && value == '1';

	close(fd);
	return only;
}

static int
take_port(struct vb_cm_id *id, const struct sockaddr_in6 *named, const struct in6_addr *gid)
{
	struct sockaddr_in6 address = vb_cm_address_of(gid, named->sin6_port);
	struct vb_cm_option *afonly = &id->options[RDMA_OPTION_ID_AFONLY];
	int ret;

	if (address.sin6_port != 0 && ntohs(address.sin6_port) < IPPORT_RESERVED &&
	    !may_bind_reserved_ports())
		return vb_refuse(EACCES, "a port below 1024 needs CAP_NET_BIND_SERVICE");
	if (afonly->len == 0)
		afonly->flag = named->sin6_family == AF_INET || is_ipv6_only_by_default();
	ret = create_in_rove(id) ?: vb_cm_apply_options(id);
	if (ret != 0)
		return ret;
	ret = rove_cm_bind(id->rove, (struct sockaddr *)&address);
	return address.sin6_port != 0 ? vb_check_and_report(ret) : vb_check(ret);
}

/* A wildcard takes its port in the kernel too, so that it listens on the kernel's devices. */
static int
take_port_everywhere(struct vb_cm_id *id, const struct sockaddr_in6 *named,
		     const struct in6_addr *wildcard)
{
	struct vb_cm_call call = {
		.header = {RDMA_USER_CM_CMD_BIND_IP, sizeof(call.bind), 0},
		.bind.addr = *named,
		.id = id,
		.handle = &call.bind.id,
	};
	int ret = 0;

	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		struct rove_cm_info info;

		ret = take_port(id, named, wildcard);
		if (ret != 0)
			return ret;
		info = vb_cm_describe(id);
		call.bind.addr.sin6_port = ((struct sockaddr_in6 *)&info.local)->sin6_port;
		ret = vb_cm_share_with_kernel(&call);
		if (ret == 0 || ret == ENODEV)
			return 0;
		rove_cm_destroy(id->rove);
		id->rove = NULL;
		if (named->sin6_port != 0 || ret != EADDRNOTAVAIL)
			break;
	}
	vb_notice("cannot take port %u of the kernel's RDMA devices: %s",
		  ntohs(call.bind.addr.sin6_port), strerror(ret));
	return ret;
}

/* Tries the kernel's devices for an address that rove0 lacks. On shm, any local address binds. */
static int
bind_elsewhere(struct vb_cm_call *call, const struct sockaddr_in6 *named,
	       const struct in6_addr *own)
{
	int ret = vb_cm_try_kernel(call);

	if (ret != ENODEV)
		return ret != 0 ? vb_refuse(ret, "the kernel's rdma_cm refuses the address") : 0;
	ret = vb_cm_probe(named, false);
	if (ret == EMFILE || ret == ENFILE)
		return vb_refuse(ret, "cannot create a socket to look the address up");
	if (ret != 0)
		return vb_refuse(EADDRNOTAVAIL, "neither rove0 nor this host has the address");
	if (!vb_cm_is_loopback(own))
		return vb_refuse(ENODEV, "the address is of an interface that rove0 is not on");
	return take_port(call->id, named, own);
}

/*
 * As in Linux, a loopback address counts as a wildcard and ties the ID to no device. On shm it is
 * rove0's own address.
 */
static int
bind_source(struct vb_cm_call *call, const struct sockaddr_in6 *named)
{
	struct in6_addr gid = vb_cm_gid_of(named), own;
	struct in6_addr wildcard = in6addr_any;
	struct vb_cm_id *id = call->id;
	bool any;
	int ret;

	if (id->state != VB_CM_IDLE)
		return vb_refuse(EINVAL, "an ID is bound once, before anything else");
	if (IN6_IS_ADDR_LINKLOCAL(&gid) && named->sin6_scope_id == 0)
		return vb_refuse(EINVAL, "a link-local address needs its sin6_scope_id");
	ret = vb_process_open();
	if (ret != 0)
		return ret;
	own = vb_cm_own_gid(&gid);
	any = vb_cm_is_wildcard(&gid) || (vb_cm_is_loopback(&gid) && !vb_cm_is_loopback(&own));
	if (IN6_IS_ADDR_V4MAPPED(&gid))
		wildcard.s6_addr32[2] = gid.s6_addr32[2];
	if (any)
		ret = take_port_everywhere(id, named, &wildcard);
	else if (vb_cm_is_loopback(&gid) ||
		 (IN6_ARE_ADDR_EQUAL(&gid, &own) && vb_cm_is_in_scope(named)))
		ret = take_port(id, named, &own);
	else
		ret = bind_elsewhere(call, named, &own);
	if (ret != 0 || id->foreign)
		return ret;
	id->source = *named;
	id->on_device = !any;
	id->state = VB_CM_BOUND;
	return 0;
}

int
vb_cm_bind(struct vb_cm_call *call)
{
	if (!vb_cm_is_ip(&call->bind.addr))
		return vb_refuse(EINVAL, "the address must be of AF_INET or AF_INET6");
	return bind_source(call, &call->bind.addr);
}

/*
 * Linux lets clients with different peers share an ephemeral port. Here a client goes without a
 * port of its own once they are all taken, since messages find their connection by its IDs.
 */
int
vb_cm_bind_client(struct vb_cm_call *call)
{
	const struct sockaddr_in6 any = {.sin6_family = call->resolve.dst_addr.sin6_family};
	struct in6_addr wildcard = vb_cm_gid_of(&any);
	int ret;

	if (call->resolve.src_addr.sin6_family != AF_UNSPEC)
		return bind_source(call, &call->resolve.src_addr);
	ret = take_port(call->id, &any, &wildcard);
	if (ret != 0 && ret != EADDRNOTAVAIL)
		return ret;
	call->id->source = any;
	call->id->state = VB_CM_BOUND;
	return 0;
}

int
vb_cm_listen(struct vb_cm_call *call)
{
	struct vb_cm_id *id = call->id;
	int ret = 0;

	if (id->state == VB_CM_IDLE)
		ret = bind_source(call, &(struct sockaddr_in6){.sin6_family = AF_INET});
	else if (id->state != VB_CM_BOUND)
		ret = vb_refuse(EINVAL, "an ID listens once, and not after it has resolved a peer");
	if (ret != 0)
		return ret;
	ret = id->in_kernel ? vb_cm_forward(call) : 0;
	if (ret != 0)
		return vb_refuse(ret, "cannot listen on the kernel's RDMA devices");
	ret = vb_check_and_report(rove_cm_listen(id->rove, VB_CM_BACKLOG));
	if (ret == 0)
		id->state = VB_CM_LISTENING;
	return ret;
}
