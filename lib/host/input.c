/* SPDX-License-Identifier: BSD-3-Clause */
/* Acts as an IP host on a port that no kernel serves: ARP, ND, ping, IGMP and MLD. */

#include "host/underlay.h"
#include "net/echo.h"
#include "net/membership.h"
#include "worker/datagram.h"

void
rv_host_send(struct rove_device *device, const struct rv_interface *interface, const uint8_t *frame,
	     uint32_t len)
{
	if (interface == &device->interface)
		rv_worker_send(&device->worker, frame, len);
	else
		rv_tunnel_send_outside(device->underlay->tunnel, frame, len);
}

static enum rv_counter
answer_ping(struct rove_device *device, const struct rv_interface *interface,
	    const struct rv_frame *frame, const struct rv_packet *packet)
{
	uint8_t reply[RV_MAX_FRAME];
	uint32_t len = rv_echo_answer(interface, frame->data, frame->len, packet, reply);

	if (len == 0)
		return RV_DROP_NOT_ROCE;
	rv_host_send(device, interface, reply, len);
	return RV_ECHO_PACKETS;
}

enum rv_counter
rv_host_input(struct rove_device *device, const struct rv_interface *interface,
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
	if (interface == &device->interface &&
	    rv_membership_is_query(frame->data, frame->len, &packet, &group)) {
		rv_groups_answer(device, &group);
		return RV_MEMBERSHIP_PACKETS;
	}
	verdict = rv_discovery_parse(frame->data, frame->len, &packet, &message);
	if (verdict == RV_NEIGHBOUR_PACKETS)
		rv_neighbour_input(device, interface, &message);
	return verdict == RV_DROP_NOT_ROCE ? answer_ping(device, interface, frame, &packet) :
					     verdict;
}
