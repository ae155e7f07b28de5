/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds nearly valid rail probes, and keeps track of which addresses have answered. */

#include "rails.h"

#include "cm/message.h"
#include "stage.h"
#include "worker/migration.h"

#define MS UINT64_C(1000000)
#define ASKS 1
#define ANSWERS 2
#define FOLLOW 4
/* The fuzzer's random numbers never have this bit. */
#define WRONG_NONCE 0x100

/* As the wire has it. */
struct rail_probe {
	rte_be32_t flags;
	uint32_t nonce, echo;
	struct in6_addr addresses[RV_MAX_PORTS - 1];
	struct rv_gid_trailer gids;
};

/* The peer's, by IP version. The first has its GID. */
static struct port {
	uint32_t nonce; /* of the device's latest probe */
	bool heard;	/* it has echoed a nonce, or has sent a packet that may need an answer */
} ports[2][RV_MAX_PORTS];

static struct in6_addr
address_of(unsigned int port, bool ipv6)
{
	struct in6_addr address = stage_address(PEER, ipv6);

	address.s6_addr[15] += port * PLACES;
	return address;
}

static struct port *
find_port(const struct in6_addr *address, bool ipv6)
{
	for (unsigned int port = 0; port < RV_MAX_PORTS; port++) {
		struct in6_addr its = address_of(port, ipv6);

		if (IN6_ARE_ADDR_EQUAL(&its, address))
			return &ports[ipv6][port];
	}
	return NULL;
}

static bool
is_rail_probe(const struct rv_packet *packet)
{
	return (packet->flags & RV_OP_DATAGRAM) && packet->qpn % RV_MAX_QP == RV_MAD_QPN &&
	       rv_load32(packet->extension) == RTE_BE32(RV_RAIL_QKEY);
}

void
rails_reset(void)
{
	memset(ports, 0, sizeof(ports));
}

void
rails_watch_sent(const uint8_t *data, uint32_t len)
{
	struct in6_addr source, destination;
	struct rv_packet packet;
	struct port *port;

	if (rv_parse_from_link(data, len, true, &packet) != RV_PARSED)
		return;
	rv_read_addresses(packet.ip, packet.ipv6, &source, &destination);
	port = find_port(&destination, packet.ipv6);
	if (port == NULL)
		return;
	if (!is_rail_probe(&packet))
		RULE(port == ports[packet.ipv6] || port->heard,
		     "%s has not answered, and gets opcode %#x", rv_address_text(&destination),
		     packet.opcode);
	else if (rv_load32(packet.payload) & RTE_BE32(ASKS))
		port->nonce = rv_load32(packet.payload + offsetof(struct rail_probe, nonce));
}

void
rails_watch_given(const struct frame *frame)
{
	struct in6_addr source, destination;
	struct rv_packet packet;
	struct port *port;

	if (rv_parse_from_link(frame->data, frame->len, true, &packet) != RV_PARSED ||
	    is_rail_probe(&packet))
		return;
	rv_read_addresses(packet.ip, packet.ipv6, &source, &destination);
	port = find_port(&source, packet.ipv6);
	if (port != NULL)
		port->heard = true;
}

/* The first copy of the peer's GID in a frame is the IP source address. */
static void
set_source(struct frame *frame, unsigned int port, bool ipv6)
{
	const struct in6_addr gid = address_of(0, ipv6), address = address_of(port, ipv6);
	const size_t len = ipv6 ? sizeof(gid) : sizeof(struct in_addr), skip = sizeof(gid) - len;
	uint8_t *at = memmem(frame->data, frame->len, gid.s6_addr + skip, len);

	memcpy(at, address.s6_addr + skip, len);
}

static void
give_probe(unsigned int port, bool ipv6, uint32_t slot, const struct rail_probe *probe,
	   uint32_t len)
{
	uint8_t deth[RV_DETH_LEN];
	struct frame frame;

	rv_put32(rv_put32(deth, RV_RAIL_QKEY), slot << RV_SLOT_SHIFT | RV_MAD_QPN);
	stage_roce(&frame, HERE, ipv6,
		   (struct rv_head){RV_UD_SEND_ONLY,
				    .qpn = RV_FIRST_SLOT << RV_SLOT_SHIFT | RV_MAD_QPN,
				    .payload_len = len},
		   deth);
	set_source(&frame, port, ipv6);
	memcpy(frame.data + frame.len - RV_ICRC_LEN - len, probe, len);
	frame_fix(&frame, FIX_ALL);
	stage_give(&frame);
}

static struct rail_probe
take_probe(bool ipv6)
{
	struct rail_probe probe = {.gids = {address_of(0, ipv6), stage_address(HERE, ipv6)}};

	for (unsigned int i = 0; i < RTE_DIM(probe.addresses); i++)
		probe.addresses[i] = address_of(i + 1, ipv6);
	if (take_rarely(4))
		*TAKE_FROM(probe.addresses) = stage_address(take_below(PLACES), take(1) & 1);
	if (take_rarely(4))
		take_bytes((uint8_t *)&probe + take_below(sizeof(probe)), 1);
	return probe;
}

/* The device gives a nonce only in a probe or an answer, so the peer asks while it has none. */
static void
exchange(unsigned int index, bool ipv6, uint32_t slot, struct rail_probe probe)
{
	struct port *port = &ports[ipv6][index];
	struct frame frame;

	stage_discovery_from(&frame, address_of(index, ipv6), false);
	stage_give(&frame);
	for (unsigned int rounds = 4 - take_below(4); rounds > 0; rounds--) {
		probe.flags = htobe32(port->nonce != 0 ? ANSWERS : ASKS);
		if (take_rarely(4))
			probe.flags = htobe32(take(1) & (ASKS | ANSWERS | FOLLOW));
		probe.echo = port->nonce ^ (take_rarely(4) ? WRONG_NONCE : 0);
		port->heard |= probe.echo == port->nonce && (probe.flags & RTE_BE32(ANSWERS));
		give_probe(index, ipv6, slot, &probe, sizeof(probe) - take_rarely(16) * 4);
		stage_poll();
		stage.now += 2 * MS;
		stage_poll();
	}
}

void
rails_probe(bool ipv6)
{
	const unsigned int further = 1 + take_below(RV_MAX_PORTS - 1);
	const uint32_t slot = take_rarely(4) ? take_below(RV_SLOTS) : RV_FIRST_SLOT;
	struct rail_probe probe = take_probe(ipv6);

	if (!take_rarely(4))
		exchange(0, ipv6, slot, probe);
	if (!take_rarely(4))
		exchange(further, ipv6, slot, probe);
	probe.flags = RTE_BE32(FOLLOW);
	if (!take_rarely(2))
		give_probe(further, ipv6, slot, &probe, sizeof(probe));
}

void
rails_divert(struct frame *frame, bool ipv6)
{
	const struct rv_gid_trailer gids = {address_of(0, ipv6), stage_address(HERE, ipv6)};

	set_source(frame, take_below(RV_MAX_PORTS), ipv6);
	memcpy(frame->data + frame->len - RV_ICRC_LEN, &gids, sizeof(gids));
	frame->len += sizeof(gids);
}
