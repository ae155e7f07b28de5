/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds rtnetlink requests, and parses their replies. */
#ifndef RV_NET_NETLINK_H
#define RV_NET_NETLINK_H

#include <libmnl/libmnl.h>

#include "net/interface.h"

#define RV_NETLINK_REQUEST_SIZE 256
#define RV_NETLINK_REPLY_SIZE 32768
#define RV_MAX_ATTRIBUTE 31 /* above every type that is read */

struct rv_request {
	_Alignas(struct nlmsghdr) char bytes[RV_NETLINK_REQUEST_SIZE];
	struct nlmsghdr *header;
};

struct rv_attributes {
	const struct nlattr *by_type[RV_MAX_ATTRIBUTE + 1];
};

/* Returns the zeroed header of the request's own type. */
void *rv_netlink_begin(struct rv_request *request, uint16_t type, uint16_t flags,
		       size_t header_size);
void rv_netlink_put_address(struct rv_request *request, uint16_t type,
			    const struct in6_addr *address);
/* Calls `take` for each message of the reply. On failure it returns false with errno set. */
bool rv_netlink_ask(const struct rv_request *request, mnl_cb_t take, void *context);

struct rv_attributes rv_netlink_attributes(const struct nlmsghdr *message, size_t header_size);
struct in6_addr rv_netlink_address(const struct nlattr *attribute);
/* Takes NULL too. */
bool rv_netlink_mac(const struct nlattr *attribute, struct rte_ether_addr *mac);

#endif
