/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries frames between hosts, and loses, delays, repeats and damages some. */

#include "network.h"

#include <stdlib.h>

#include "rng.h"
#include "worker/ports.h"
#include "worker/rails.h"

#define POLL_NS 100

static void
send_copy(struct host *to, unsigned int port, const struct link_frame *original, bool late,
	  uint64_t extra_ns)
{
	const struct network *network = to->network;
	uint64_t arrival = network->now + network->impairments.delay_ns + extra_ns;
	struct link_frame *frame;

	if (late)
		arrival += rng_between(1, 4 * network->impairments.delay_ns + 10 * POLL_NS);
	frame = test_link_give(port == 0 ? &to->link : &to->second, original->data, original->len,
			       arrival);
	/* Only RoCE has a CRC above Ethernet's, which would have caught the damage to any other. */
	if (!network->lossless && rng_chance(network->impairments.corrupt) &&
	    rv_parse_from_link(frame->data, frame->len, false, &(struct rv_packet){0}) == RV_PARSED)
		frame->data[rng_between(RTE_ETHER_HDR_LEN, frame->len - 1)] ^= 1
									       << rng_between(0, 7);
	else if (rng_chance(network->impairments.mark))
		mark_congestion(frame);
}

/* Processes at one address get RoCE by slot, and do not hear one another's other frames. */
static bool
is_addressee(const struct host *to, const struct host *from, unsigned int port,
	     const struct link_frame *frame)
{
	const struct rte_ether_addr *mac = (const void *)frame->data;
	struct rv_packet packet;

	if (to == from || (port > 0 && to->second.device == NULL) ||
	    !(rte_is_multicast_ether_addr(mac) ||
	      rte_is_same_ether_addr(
		      mac, &rv_worker_host(worker_of(to->link.device), port)->interface.mac)))
		return false;
	if (!to->link.link.shared)
		return true;
	if (rv_parse_from_link(frame->data, frame->len, false, &packet) == RV_PARSED)
		return packet.qpn >> RV_SLOT_SHIFT == to->link.link.slot;
	return !IN6_ARE_ADDR_EQUAL(&to->gids[0], &from->gids[0]);
}

static bool
sprays(const struct rove_qp *qp)
{
	return qp != NULL && rv_qp_spray(qp) != NULL;
}

/* Gives the delay of the frame's route. Returns false if that drops it. */
static bool
take_route(const struct host *to, const struct host *from, unsigned int port,
	   const struct link_frame *frame, uint64_t *extra_ns)
{
	const struct rte_udp_hdr *udp;
	const struct route *route;
	const struct rove_qp *qp;
	struct rv_packet packet;

	*extra_ns = 0;
	if (rv_parse_from_link(frame->data, frame->len, true, &packet) != RV_PARSED)
		return true;
	udp = RTE_PTR_SUB(packet.extension, sizeof(struct rv_bth) + sizeof(*udp));
	route = &to->network->routes[port][be16toh(udp->src_port) % ROUTES];
	*extra_ns = RTE_MAX(route->stalled_until, to->network->now) - to->network->now +
		    route->extra_ns;
	if (route->mtu != 0 && frame->len > RTE_ETHER_HDR_LEN + route->mtu)
		return false;
	qp = rv_worker_find(worker_of(to->link.device), packet.qpn);
	/* A rail probe that passed would make connections migrate to the failed network. */
	if (route->failed && port > 0 && (packet.flags & RV_OP_DATAGRAM))
		return false;
	return !route->failed || !sprays(qp) ||
	       !sprays(rv_worker_find(worker_of(from->link.device), qp->base.dest_qpn));
}

/* A lost ARP is repeated too late for the QPs' short timeouts, if the first port then fails. */
static bool
may_lose(const struct network *network, unsigned int port, const struct link_frame *frame)
{
	return !network->lossless &&
	       (port == 0 || rv_parse_from_link(frame->data, frame->len, true,
						&(struct rv_packet){0}) == RV_PARSED);
}

static void
forward(const struct host *from, unsigned int port, const struct link_frame *frame)
{
	struct network *network = from->network;
	uint64_t extra_ns;
	const struct delivery *delivery =
		network->intercept != NULL ? network->intercept(frame) : NULL;

	for (struct host *to = network->hosts; to < network->hosts + network->host_count; to++) {
		if (!is_addressee(to, from, port, frame) ||
		    !take_route(to, from, port, frame, &extra_ns))
			continue;
		for (unsigned int i = 0; delivery != NULL && i < delivery->copies; i++)
			send_copy(to, port, frame, false, delivery->late_ns[i]);
		if (delivery != NULL ||
		    (may_lose(network, port, frame) && rng_chance(network->impairments.loss)))
			continue;
		send_copy(to, port, frame, rng_chance(network->impairments.reorder), extra_ns);
		if (rng_chance(network->impairments.dup))
			send_copy(to, port, frame,
				  network->impairments.reorder > 0 && rng_chance(0.5), extra_ns);
	}
}

static struct host *
host_of(struct test_link *link)
{
	return &link->link == worker_of(link->device)->host.link ?
		       container_of(link, struct host, link) :
		       container_of(link, struct host, second);
}

static bool
admit(struct test_link *link, struct link_frame *frame __rte_unused)
{
	return !rng_chance(host_of(link)->network->impairments.blocked);
}

static void
forward_sent(struct test_link *link)
{
	struct link_frame *frame;

	TAILQ_FOREACH(frame, &link->sent, link)
		forward(host_of(link), link == &host_of(link)->second, frame);
	link_frames_free(&link->sent);
}

static struct host *
add_host(struct network *network, uint16_t number)
{
	struct host *host = &network->hosts[network->host_count++];

	host->link = (struct test_link){
		.clock = &network->now, .admit = admit, .on_flush = forward_sent};
	host->network = network;
	host_open(&host->link, number, host->gids);
	return host;
}

void
network_create(struct network *network, unsigned int host_count,
	       const struct impairments *impairments)
{
	*network = (struct network){.now = rng_next() >> 20, .impairments = *impairments};
	for (unsigned int i = 0; i < host_count; i++)
		add_host(network, i + 1);
}

struct host *
network_add_sibling(struct network *network, struct host *host)
{
	struct host *sibling = add_host(network, be16toh(host->gids[0].s6_addr16[7]));

	host->sibling = sibling;
	sibling->link.link.slot = host->link.link.slot + 1;
	if (!host->link.link.shared)
		host->link.link.claims =
			(struct rv_claims){RV_CLAIMS_SOCKETS, arc4random() | INT32_MIN};
	sibling->link.link.claims = host->link.link.claims;
	host->link.link.shared = sibling->link.link.shared = true;
	worker_of(host->link.device)->has_siblings = true;
	worker_of(sibling->link.device)->has_siblings = true;
	return sibling;
}

void
network_add_second_port(struct host *host)
{
	host->second = (struct test_link){
		.clock = &host->network->now, .admit = admit, .on_flush = forward_sent};
	host_add_port(&host->link, &host->second, be16toh(host->gids[0].s6_addr16[7]));
}

void
network_destroy(struct network *network)
{
	while (network->host_count > 0)
		test_link_close(&network->hosts[--network->host_count].link);
}

static uint64_t
next_event(const struct test_link *link)
{
	if (link->device == NULL)
		return RV_NEVER;
	return rv_worker_is_busy(worker_of(link->device)) ? 0 : test_link_next_event(link);
}

void
network_step(struct network *network, uint64_t longest_ns)
{
	uint64_t next = network->now + longest_ns;

	for (unsigned int i = 0; i < network->host_count; i++) {
		next = RTE_MIN(next, next_event(&network->hosts[i].link));
		next = RTE_MIN(next, next_event(&network->hosts[i].second));
	}
	network->now = RTE_MAX(next, network->now + POLL_NS);
	for (unsigned int i = 0; i < network->host_count; i++) {
		/* A poll may read only the second port, and the tests look at what the first gave.
		 */
		link_frames_free(&network->hosts[i].link.rx_burst);
		rove_poll(network->hosts[i].link.device);
	}
}
