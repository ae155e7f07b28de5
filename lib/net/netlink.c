/* SPDX-License-Identifier: BSD-3-Clause */
/* Synchronous rtnetlink requests, each on a socket of its own. */

#include "net/netlink.h"

#include <errno.h>
#include <string.h>

void *
rv_netlink_begin(struct rv_request *request, uint16_t type, uint16_t flags, size_t header_size)
{
	memset(request, 0, sizeof(*request));
	request->header = mnl_nlmsg_put_header(request->bytes);
	request->header->nlmsg_type = type;
	request->header->nlmsg_flags = NLM_F_REQUEST | flags;
	return mnl_nlmsg_put_extra_header(request->header, header_size);
}

bool
rv_netlink_ask(const struct rv_request *request, mnl_cb_t take, void *context)
{
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	_Alignas(struct nlmsghdr) char reply[RV_NETLINK_REPLY_SIZE];
	int ret = MNL_CB_ERROR, code;

	if (netlink == NULL)
		return false;
	if (mnl_socket_sendto(netlink, request->header, request->header->nlmsg_len) > 0) {
		do {
			ssize_t len = mnl_socket_recvfrom(netlink, reply, sizeof(reply));

			ret = len > 0 ? mnl_cb_run(reply, len, 0, 0, take, context) : MNL_CB_ERROR;
		} while (ret == MNL_CB_OK);
	}
	code = errno;
	mnl_socket_close(netlink);
	errno = code;
	return ret == MNL_CB_STOP;
}

static int
keep_attribute(const struct nlattr *attribute, void *context)
{
	struct rv_attributes *attributes = context;

	if (mnl_attr_get_type(attribute) <= RV_MAX_ATTRIBUTE)
		attributes->by_type[mnl_attr_get_type(attribute)] = attribute;
	return MNL_CB_OK;
}

struct rv_attributes
rv_netlink_attributes(const struct nlmsghdr *message, size_t header_size)
{
	struct rv_attributes attributes = {0};

	mnl_attr_parse(message, header_size, keep_attribute, &attributes);
	return attributes;
}

void
rv_netlink_put_address(struct rv_request *request, uint16_t type, const struct in6_addr *address)
{
	if (rv_is_ipv6(address))
		mnl_attr_put(request->header, type, sizeof(*address), address);
	else
		mnl_attr_put_u32(request->header, type, address->s6_addr32[3]);
}

struct in6_addr
rv_netlink_address(const struct nlattr *attribute)
{
	const void *bytes = mnl_attr_get_payload(attribute);

	if (mnl_attr_get_payload_len(attribute) == sizeof(struct in6_addr))
		return *(const struct in6_addr *)bytes;
	return rv_map_ipv4(bytes);
}

bool
rv_netlink_mac(const struct nlattr *attribute, struct rte_ether_addr *mac)
{
	if (attribute == NULL || mnl_attr_get_payload_len(attribute) != sizeof(*mac))
		return false;
	memcpy(mac, mnl_attr_get_payload(attribute), sizeof(*mac));
	return true;
}
