/* SPDX-License-Identifier: BSD-3-Clause */
/* Leads a packet through the domains: transmit, the switch if there is one, and receive. */
#include "device/queue.h"
#include "port/cable.h"
#include "steering/steering.h"

void
journey_reparse(struct journey *journey)
{
	packet_parse(journey->packet);
	match_from_packet(&journey->fields, journey->packet,
			  port_read(journey->port, SET_SWITCHDEV));
	if (!port_read(journey->port, SET_ESWITCH_METADATA))
		field_put(&journey->fields, MATCH_REG_C0, 0);
}

enum fate
journey_to_qp(struct journey *journey, uint32_t number)
{
	struct destinations *to = journey->destinations;

	for (unsigned int i = 0; i < to->count; i++)
		if (to->qps[i] == number)
			return FATE_QPS;
	if (to->count == ARRAY_SIZE(to->qps))
		violation(journey->port, "not modelled: over %u copies of a packet", to->count);
	else
		to->qps[to->count++] = number;
	return FATE_QPS;
}

static enum fate
cross(struct port *port, enum domain domain, struct packet *packet, struct destinations *to)
{
	struct journey journey;
	enum fate fate;

	if (!root_has_rules(port, domain))
		return FATE_DEFAULT;
	journey = (struct journey){port, domain, packet, .destinations = to};
	journey_reparse(&journey);
	fate = root_steer(&journey);
	port_add(port, COUNT_STEERING_DROPS, fate == FATE_DROP);
	port_add(port, COUNT_TO_OTHER_VPORT, fate == FATE_OTHER_VPORT);
	return fate;
}

void
steer_sent(struct port *port, struct packet *packet)
{
	enum fate fate = cross(port, DOMAIN_TX, packet, NULL);

	if (fate == FATE_DROP)
		return;
	/* reg_a does not reach the switch. */
	packet->reg_a = 0;
	fate = cross(port, DOMAIN_FDB, packet, NULL);
	if (fate == FATE_DEFAULT || fate == FATE_UPLINK)
		cable_send(port, packet->bytes, packet->len);
	else if (fate == FATE_OWN_VPORT)
		cable_arrive(port, FROM_SWITCH, packet->bytes, packet->len);
	if (fate == FATE_DEFAULT && packet->bytes[0] & 1)
		receive_looped(port, packet);
}

/* Nothing promises that a raw queue gets RoCE while the adapter's own is on: assume the worst. */
static bool
is_for_adapters_roce(const struct port *port, const struct packet *packet)
{
	uint8_t mac[ETH_ALEN];

	port_mac(port, mac);
	return port_does_roce(port) && packet->bth && memcmp(packet->bytes, mac, ETH_ALEN) == 0;
}

/* The host's switch gives an untrusted VF no unicast frames but those for its own address. */
static bool
reaches_function(const struct port *port, const struct packet *packet)
{
	uint8_t mac[ETH_ALEN];

	port_mac(port, mac);
	return !port_read(port, SET_VIRTUAL_FUNCTION) || packet->bytes[0] & 1 ||
	       memcmp(packet->bytes, mac, ETH_ALEN) == 0;
}

bool
steer_received(struct port *port, struct packet *packet, struct destinations *destinations)
{
	enum fate fate = FATE_OWN_VPORT;

	if (!reaches_function(port, packet)) {
		port_add(port, COUNT_TO_OTHER_VPORT, 1);
		return true;
	}
	if (packet->origin != FROM_SWITCH)
		fate = cross(port, DOMAIN_FDB, packet, NULL);
	if (fate == FATE_UPLINK)
		cable_send(port, packet->bytes, packet->len);
	if (fate != FATE_DEFAULT && fate != FATE_OWN_VPORT)
		return true;
	if (is_for_adapters_roce(port, packet)) {
		port_add(port, COUNT_RX_ROCE, 1);
		return true;
	}
	/* A miss in the switch leads here from every vport: representors are queues of ours. */
	if (cross(port, DOMAIN_RX, packet, destinations) != FATE_DEFAULT)
		return true;
	/* What the switch has passed on is the kernel's, wherever it came from. */
	port_add(port, COUNT_RX_TO_KERNEL, fate == FATE_OWN_VPORT);
	return fate == FATE_OWN_VPORT;
}
