/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns host names into connection IDs that listen, or are ready to connect. */

#include "peer/manager.h"

#include <string.h>

#include "cli/report.h"

/* Whether the device has an address of this family. Link-local addresses do not count. */
static bool
has_family(const struct rove_device *device, int family)
{
	struct in6_addr gid;

	for (uint32_t i = 0; device != NULL && rove_device_gid(device, i, &gid) == 0; i++)
		if (IN6_IS_ADDR_V4MAPPED(&gid) == (family == AF_INET) &&
		    !IN6_IS_ADDR_LINKLOCAL(&gid))
			return true;
	return false;
}

int
manager_look_up(const char *host, uint16_t port, struct addrinfo **all)
{
	char service[sizeof("65535")];
	int error;

	snprintf(service, sizeof(service), "%u", port);
	error = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, all);
	if (error != 0)
		return wrong_call(
			"cannot find the host '%s' (%s): check its name, or give its IP address",
			host, gai_strerror(error));
	return STATUS_OK;
}

void
manager_choose_address(const struct addrinfo *all, const struct rove_device *device,
		       struct sockaddr_storage *address)
{
	while (all->ai_next != NULL && !has_family(device, all->ai_family))
		all = all->ai_next;
	memcpy(address, all->ai_addr, all->ai_addrlen);
}

int
manager_find_host(const char *host, uint16_t port, const struct rove_device *device,
		  struct sockaddr_storage *address)
{
	struct addrinfo *all;

	if (manager_look_up(host, port, &all) != STATUS_OK)
		return STATUS_WRONG_CALL;
	manager_choose_address(all, device, address);
	freeaddrinfo(all);
	return STATUS_OK;
}

struct in6_addr
manager_gid_of(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;

	if (address->sa_family == AF_INET6)
		return v6->sin6_addr;
	return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), v4->sin_addr.s_addr}};
}

int
manager_listen(struct rove_device *device, const struct sockaddr_storage *local, uint16_t port,
	       enum rove_qp_type type, struct rove_cm_id **id)
{
	struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	const void *address = local->ss_family != AF_UNSPEC ? (const void *)local : &any;
	struct rove_cm_id_attr attr = {sizeof(attr), .qp_type = type};
	int ret = rove_cm_create(device, &attr, id);

	return check(ret ?: rove_cm_bind(*id, address) ?: rove_cm_listen(*id, 0));
}

int
manager_resolve(struct rove_device *device, const struct addresses *addresses, void *context,
		enum rove_qp_type type, struct rove_cm_id **id)
{
	struct rove_cm_id_attr attr = {sizeof(attr), .qp_type = type, .context = context};
	int ret = rove_cm_create(device, &attr, id);

	if (ret == 0 && addresses->local.ss_family != AF_UNSPEC)
		ret = rove_cm_bind(*id, (const struct sockaddr *)&addresses->local);
	return check(ret ?: rove_cm_resolve(*id, (const struct sockaddr *)&addresses->peer));
}

uint32_t
manager_path_mtu(struct rove_device *device, const struct in6_addr *peer)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = *peer};
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_cm_id *id;

	if (rove_cm_create(device, NULL, &id) < 0)
		return 0;
	if (rove_cm_resolve(id, (const struct sockaddr *)&address) == 0)
		rove_cm_query(id, &info);
	rove_cm_destroy(id);
	return info.path_mtu;
}
