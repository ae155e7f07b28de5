/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Describes a host's interface. On a port that no kernel serves, it also answers ARP, ND, ping,
 * IGMP and MLD.
 */

#include "diag/error.h"
#include "host/multicast.h"
#include "host/underlay.h"
#include "net/echo.h"
#include "net/membership.h"

uint32_t
rv_host_path_mtu(const struct rv_host *host, bool ipv6)
{
	uint32_t overhead = rv_roce_overhead(ipv6), mtu = RV_MAX_MTU;

	if (host->interface.no_mtu_4096 != NULL)
		mtu /= 2;
	while (mtu >= RV_MIN_MTU && mtu + overhead > host->interface.mtu)
		mtu /= 2;
	return mtu >= RV_MIN_MTU ? mtu : 0;
}

int
rv_host_gid(const struct rv_host *host, uint32_t index, struct in6_addr *gid)
{
	const struct rv_interface *interface = &host->interface;

	if (interface->address_count == 0)
		return rv_fail(EINVAL, "%s has no IP address: add one with 'ip address add'",
			       host->name);
	if (index >= interface->address_count)
		return rv_fail(EINVAL, "%s has no GID %u: its indexes run from 0 to %u", host->name,
			       index, interface->address_count - 1);
	if (!rv_interface_has(interface, index))
		return rv_fail(ENODATA,
			       "the address that was GID %u of %s has gone: choose another", index,
			       host->name);
	*gid = interface->addresses[index].address;
	return 0;
}

int
rv_host_check_open(const struct rv_host *host)
{
	if (!host->inspected)
		return 0;
	return rv_fail(EPERM, "%s is only being inspected: use rove_device_open()", host->name);
}

void
rv_host_send(struct rv_host *host, const struct rv_interface *interface, const uint8_t *frame,
	     uint32_t len)
{
	uint8_t *to;

	if (interface != &host->interface) {
		rv_tunnel_send_outside(host->underlay->tunnel, frame, len);
		return;
	}
	to = rv_ctx_reserve_in(host->ctx, &host->link->tx_ops, 0, len);
	if (to != NULL)
		memcpy(to, frame, len);
	host->ctx->must_flush = true;
}

bool
rv_host_may_answer(const struct rv_host *host, const struct in6_addr *source,
		   const struct in6_addr *destination, bool ipv6)
{
	return rv_interface_owns(&host->interface, destination) && !rv_is_multicast(source) &&
	       !IN6_IS_ADDR_UNSPECIFIED(source) && rv_is_ipv6(source) == ipv6 &&
	       rv_is_ipv6(destination) == ipv6;
}

void
rv_host_reverse_path(const struct rv_host *host, const uint8_t *frame, struct rv_path_attr attr,
		     struct rv_path *path)
{
	struct rte_ether_addr mac;

	attr.src_mac = host->interface.mac;
	attr.vlan = host->interface.vlan;
	attr.hop_limit = rv_interface_hop_limit(&host->interface, &attr.dst);
	rv_path_init(path, &attr);
	memcpy(&mac, frame + RTE_ETHER_ADDR_LEN, sizeof(mac));
	rv_path_set_mac(path, &mac);
	path->own_slot =
		rv_interface_owns(&host->interface, &attr.dst) ? host->link->slot : RV_SLOTS;
}

static enum rv_counter
answer_ping(struct rv_host *host, const struct rv_interface *interface,
	    const struct rv_frame *frame, const struct rv_packet *packet)
{
	uint8_t reply[RV_MAX_FRAME];
	uint32_t len = rv_echo_answer(interface, frame->data, frame->len, packet, reply);

	if (len == 0)
		return RV_DROP_NOT_ROCE;
	rv_host_send(host, interface, reply, len);
	return RV_ECHO_PACKETS;
}

enum rv_counter
rv_host_input(struct rv_host *host, const struct rv_interface *interface,
	      const struct rv_frame *frame)
{
	struct rv_discovery message;
	struct rv_packet packet;
	struct in6_addr group;
	enum rv_counter verdict;

	if (interface->resolution != RV_RESOLVE_OWN ||
	    rv_parse_ethernet(frame->data, frame->len, &packet) != RV_PARSED)
		return RV_DROP_NOT_ROCE;
	if (packet.vlan != interface->vlan)
		return RV_DROP_WRONG_VLAN;
	if (interface == &host->interface &&
	    rv_membership_is_query(frame->data, frame->len, &packet, &group)) {
		rv_groups_answer(host, &group);
		return RV_MEMBERSHIP_PACKETS;
	}
	verdict = rv_discovery_parse(frame->data, frame->len, &packet, &message);
	if (verdict == RV_NEIGHBOUR_PACKETS)
		rv_neighbour_input(host, interface, &message);
	return verdict == RV_DROP_NOT_ROCE ? answer_ping(host, interface, frame, &packet) : verdict;
}
