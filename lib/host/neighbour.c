/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Resolves next hops and keeps them fresh, through the kernel or with ARP and neighbour discovery.
 */

#include <rte_jhash.h>

#include "host/underlay.h"
#include "mem/table.h"
#include "net/kernel.h"

#define MS UINT64_C(1000000)
/* The interval between solicitations of an unresolved neighbour doubles between these bounds. */
#define FIRST_INTERVAL_NS (1 * MS)
#define LAST_INTERVAL_NS (1000 * MS)
/* An answer is trusted for this long, or for the shorter time if a connection times out. */
#define FRESH_NS (30000 * MS)
#define FRESH_AFTER_TIMEOUT_NS (200 * MS)
#define MAX_SOLICITATIONS 3
/* Linux waits this long for the first answer, in the call that connects a QP. */
#define FIRST_ANSWER_NS (1000 * MS)
/*
 * Unanswered solicitations are limited to 128 at once and 200 a second. That bounds the worker's
 * time and the broadcasts, and stays within the kernel's usual table of 1024 entries.
 */
#define MAX_TOKENS 128u
#define TOKEN_NS (5 * MS)
/* Soliciting all neighbours in one poll iteration would overflow the port's queue. */
#define RENEWAL_INTERVAL_NS 20000

static void
stop_waiting(struct rv_neighbour *neighbour)
{
	if (neighbour->waiting)
		TAILQ_REMOVE(&neighbour->host->neighbours.waiting, neighbour, waiting_link);
	neighbour->waiting = false;
}

static void
learn(struct rv_neighbour *neighbour, const struct rte_ether_addr *mac)
{
	struct rv_host *host = neighbour->host;
	struct rv_neighbours *all = &host->neighbours;
	bool changed = !neighbour->resolved || !rte_is_same_ether_addr(&neighbour->mac, mac);
	struct rv_route *route;

	stop_waiting(neighbour);
	if (!neighbour->resolved) {
		all->tokens = RTE_MIN(all->tokens + neighbour->solicitations, MAX_TOKENS);
	} else if (changed) {
		host->ctx->counters[RV_NEIGHBOUR_MOVES]++;
	}
	neighbour->mac = *mac;
	neighbour->resolved = true;
	neighbour->solicitations = 0;
	neighbour->answered = host->ctx->now;
	rv_host_fire_in(host, &neighbour->timer, FRESH_NS);
	if (changed)
		LIST_FOREACH(route, &neighbour->routes, link)
			rv_route_update(route);
}

static void
send_message(struct rv_host *host, const struct rv_interface *interface,
	     struct rv_discovery *message)
{
	uint8_t frame[RV_DISCOVERY_MAX_FRAME];

	message->sender_mac = interface->mac;
	rv_host_send(host, interface, frame, rv_discovery_build(frame, interface->vlan, message));
}

static bool
look_up(struct rv_neighbour *neighbour)
{
	const struct rv_interface *interface = neighbour->interface;
	struct rte_ether_addr mac;

	if (interface->resolution != RV_RESOLVE_KERNEL ||
	    !rv_kernel_neighbour(interface, &neighbour->flow, &neighbour->address, &mac))
		return false;
	learn(neighbour, &mac);
	return true;
}

static void
solicit(struct rv_neighbour *neighbour)
{
	struct rv_host *host = neighbour->host;
	uint64_t interval_ns = FIRST_INTERVAL_NS << RTE_MIN(neighbour->solicitations, 16u);

	rv_host_fire_in(host, &neighbour->timer,
			neighbour->resolved ? LAST_INTERVAL_NS :
					      RTE_MIN(interval_ns, LAST_INTERVAL_NS));
	neighbour->solicitations++;
	neighbour->urgent = false;
	host->ctx->counters[RV_NEIGHBOUR_SOLICITATIONS]++;
	if (neighbour->interface->resolution == RV_RESOLVE_OWN)
		send_message(host, neighbour->interface,
			     &(struct rv_discovery){.request = true,
						    .sender = neighbour->flow.src,
						    .target = neighbour->address});
	else if (!look_up(neighbour))
		rv_kernel_solicit(neighbour->interface, &neighbour->flow, &neighbour->address);
}

static void
solicit_waiting(struct rv_host *host)
{
	struct rv_neighbours *all = &host->neighbours;

	/* Answers from the kernel return tokens at once, so the tokens alone are no bound. */
	for (unsigned int i = 0; i < RV_BURST && all->tokens > 0 && !TAILQ_EMPTY(&all->waiting);
	     i++) {
		struct rv_neighbour *neighbour = TAILQ_FIRST(&all->waiting);

		stop_waiting(neighbour);
		all->tokens--;
		solicit(neighbour);
	}
	if (all->refill.expires == RV_NEVER &&
	    (all->tokens < MAX_TOKENS || !TAILQ_EMPTY(&all->waiting)))
		rv_host_fire_in(host, &all->refill, TOKEN_NS);
}

static void
refill(struct rv_timer *timer)
{
	struct rv_host *host = container_of(timer, struct rv_host, neighbours.refill);

	host->neighbours.tokens = RTE_MIN(host->neighbours.tokens + 1, MAX_TOKENS);
	solicit_waiting(host);
}

/* Queues for a token. The latest urgent neighbour goes first, so a live peer overtakes a flood. */
static void
queue_solicitation(struct rv_neighbour *neighbour)
{
	struct rv_neighbours *all = &neighbour->host->neighbours;

	stop_waiting(neighbour);
	neighbour->waiting = true;
	if (neighbour->urgent)
		TAILQ_INSERT_HEAD(&all->waiting, neighbour, waiting_link);
	else
		TAILQ_INSERT_TAIL(&all->waiting, neighbour, waiting_link);
	solicit_waiting(neighbour->host);
}

static uint64_t
packets_received(const struct rv_neighbour *neighbour)
{
	const struct rv_route *route;
	uint64_t packets = 0;

	/* All that the device receives has come from its tunnel's far end. */
	if (neighbour->interface != &neighbour->host->interface)
		return neighbour->host->ctx->counters[RV_RX_PACKETS];
	LIST_FOREACH(route, &neighbour->routes, link)
		packets += route->ops->heard != NULL ? route->ops->heard(route) : 0;
	return packets;
}

static void
expire(struct rv_neighbour *neighbour)
{
	struct rv_route *route;

	neighbour->resolved = false;
	neighbour->host->ctx->counters[RV_NEIGHBOUR_EXPIRIES]++;
	LIST_FOREACH(route, &neighbour->routes, link)
		rv_route_update(route);
}

/*
 * Revalidates a neighbour. Its MAC address stays in use meanwhile, and for as long as its
 * connections receive packets.
 */
static void
refresh(struct rv_neighbour *neighbour)
{
	uint64_t heard = packets_received(neighbour);

	if (neighbour->solicitations == 0 || heard != neighbour->heard) {
		neighbour->solicitations = 0;
		neighbour->heard = heard;
	}
	if (neighbour->solicitations < MAX_SOLICITATIONS) {
		solicit(neighbour);
		return;
	}
	expire(neighbour);
	neighbour->solicitations = 0;
	queue_solicitation(neighbour);
}

static void
on_timer(struct rv_timer *timer)
{
	struct rv_neighbour *neighbour = container_of(timer, struct rv_neighbour, timer);

	if (neighbour->resolved)
		refresh(neighbour);
	else
		queue_solicitation(neighbour);
}

void
rv_neighbours_init(struct rv_neighbours *neighbours)
{
	neighbours->tokens = MAX_TOKENS;
	neighbours->refill = (struct rv_timer){.expires = RV_NEVER, .fire = refill};
	TAILQ_INIT(&neighbours->waiting);
	neighbours->salt = rv_unpredictable();
}

static struct rv_neighbour_list *
bucket_of(struct rv_host *host, const struct in6_addr *address)
{
	uint32_t hash = rte_jhash_32b(address->s6_addr32, RTE_DIM(address->s6_addr32),
				      host->neighbours.salt);

	return &host->neighbours.buckets[hash % RV_NEIGHBOUR_BUCKETS];
}

static struct rv_neighbour *
find(struct rv_host *host, const struct rv_interface *interface, const struct in6_addr *address)
{
	struct rv_neighbour *neighbour;

	LIST_FOREACH(neighbour, bucket_of(host, address), link)
		if (neighbour->interface == interface &&
		    IN6_ARE_ADDR_EQUAL(&neighbour->address, address))
			return neighbour;
	return NULL;
}

static struct rv_neighbour *
create(struct rv_host *host, const struct rv_interface *interface, const struct rv_flow *flow,
       const struct in6_addr *address)
{
	struct rv_neighbour *neighbour = rv_alloc(host->heap, sizeof(*neighbour), "a neighbour");
	struct rv_neighbour_list *bucket = bucket_of(host, address);

	if (neighbour == NULL)
		return NULL;
	*neighbour = (struct rv_neighbour){
		.address = *address,
		.interface = interface,
		.flow = *flow,
		.urgent = true,
		.created = host->ctx->now,
		.timer = {.expires = RV_NEVER, .fire = on_timer},
		.host = host,
	};
	LIST_INSERT_HEAD(bucket, neighbour, link);
	host->neighbours.count++;
	/* What the kernel knows already costs no token. */
	if (!look_up(neighbour))
		queue_solicitation(neighbour);
	return neighbour;
}

struct rv_neighbour *
rv_neighbour_get(struct rv_host *host, const struct rv_interface *interface,
		 const struct rv_flow *flow, const struct in6_addr *address)
{
	struct rv_neighbour *neighbour = find(host, interface, address);

	if (neighbour == NULL)
		return create(host, interface, flow, address);
	neighbour->flow = *flow;
	return neighbour;
}

static void
solicit_soon(struct rv_neighbour *neighbour, uint64_t delay_ns)
{
	rv_host_fire_within(neighbour->host, &neighbour->timer, FIRST_INTERVAL_NS / 4 + delay_ns);
}

void
rv_neighbour_recheck(struct rv_neighbour *neighbour)
{
	const struct rv_ctx *ctx = neighbour->host->ctx;

	if (neighbour->resolved &&
	    (neighbour->solicitations > 0 ||
	     ctx->now < neighbour->answered + rv_ticks(ctx, FRESH_AFTER_TIMEOUT_NS)))
		return;
	neighbour->urgent = true;
	solicit_soon(neighbour, 0);
}

bool
rv_neighbour_is_new(const struct rv_neighbour *neighbour)
{
	const struct rv_ctx *ctx = neighbour->host->ctx;

	return !neighbour->resolved &&
	       ctx->now - neighbour->created < rv_ticks(ctx, FIRST_ANSWER_NS);
}

void
rv_neighbour_free(struct rv_neighbour *neighbour)
{
	stop_waiting(neighbour);
	rv_timer_stop(&neighbour->timer);
	LIST_REMOVE(neighbour, link);
	neighbour->host->neighbours.count--;
	rv_free(neighbour);
}

void
rv_neighbour_update(struct rv_host *host, const struct rv_interface *interface,
		    const struct in6_addr *address, const struct rte_ether_addr *mac)
{
	struct rv_neighbour *neighbour = find(host, interface, address);

	if (neighbour != NULL && mac != NULL)
		learn(neighbour, mac);
	else if (neighbour != NULL && neighbour->resolved && neighbour->solicitations == 0)
		solicit_soon(neighbour, 0);
}

void
rv_neighbour_input(struct rv_host *host, const struct rv_interface *interface,
		   const struct rv_discovery *message)
{
	rv_neighbour_update(host, interface, &message->sender, &message->sender_mac);
	if (message->request && rv_interface_owns(interface, &message->target))
		send_message(host, interface,
			     &(struct rv_discovery){.sender = message->target,
						    .target = message->sender,
						    .target_mac = message->sender_mac});
}

/* A gratuitous ARP request, or an advertisement to all nodes. */
void
rv_neighbours_announce(struct rv_host *host, const struct rv_interface *interface,
		       const struct in6_addr *address)
{
	bool ipv6 = rv_is_ipv6(address);

	send_message(host, interface,
		     &(struct rv_discovery){.request = !ipv6,
					    .sender = *address,
					    .target = ipv6 ? in6addr_any : *address});
}

static void
announce_all(struct rv_host *host, const struct rv_interface *interface)
{
	if (interface->resolution != RV_RESOLVE_OWN)
		return;
	for (unsigned int i = 0; i < interface->address_count; i++)
		if (rv_interface_has(interface, i))
			rv_neighbours_announce(host, interface, &interface->addresses[i].address);
}

void
rv_neighbours_renew(struct rv_host *host)
{
	struct rv_neighbour *neighbour;
	uint64_t delay_ns = 0;

	for (unsigned int i = 0; i < RV_NEIGHBOUR_BUCKETS; i++) {
		LIST_FOREACH(neighbour, &host->neighbours.buckets[i], link) {
			neighbour->solicitations = 0;
			solicit_soon(neighbour, delay_ns);
			delay_ns += RENEWAL_INTERVAL_NS;
		}
	}
	if (host->underlay != NULL)
		announce_all(host, &host->underlay->interface);
	announce_all(host, &host->interface);
}
