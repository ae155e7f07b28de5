/* SPDX-License-Identifier: BSD-3-Clause */
/* Address resolution and listening with the connection manager. Errors are exit statuses. */
#ifndef RV_APP_PEER_MANAGER_H
#define RV_APP_PEER_MANAGER_H

#include <netdb.h>

#include <rove.h>

struct addresses {
	struct sockaddr_storage local; /* AF_UNSPEC for any */
	struct sockaddr_storage peer;
};

/* Resolves `host`. If `device` is not NULL, prefers an address family that the device has. */
int manager_find_host(const char *host, uint16_t port, const struct rove_device *device,
		      struct sockaddr_storage *address);
/* The same two steps separately. freeaddrinfo() frees `*all`. */
int manager_look_up(const char *host, uint16_t port, struct addrinfo **all);
void manager_choose_address(const struct addrinfo *all, const struct rove_device *device,
			    struct sockaddr_storage *address);

struct in6_addr manager_gid_of(const struct sockaddr *address);

/* After either of these, `*id` must be destroyed if it has been set. */
int manager_listen(struct rove_device *device, const struct sockaddr_storage *local, uint16_t port,
		   enum rove_qp_type type, struct rove_cm_id **id);
int manager_resolve(struct rove_device *device, const struct addresses *addresses, void *context,
		    enum rove_qp_type type, struct rove_cm_id **id);

/* The largest path MTU that the device and its route to a peer carry, or 0 if it has no route. */
uint32_t manager_path_mtu(struct rove_device *device, const struct in6_addr *peer);

#endif
