/* SPDX-License-Identifier: BSD-3-Clause */
/* Pairs a worker's ports with a peer's addresses, and keeps the headers of each pair current. */

#include "worker/rails.h"

#include <stdio.h>

#include "diag/error.h"
#include "net/membership.h"
#include "worker/ports.h"

/* Further QPs of a worker stay on one path. */
#define MAX_SPRAYING_QPS 16384

/* The addresses of one end, by port. The first is the connection's GID. */
struct addresses {
	unsigned int count;
	struct in6_addr at[RV_MAX_PORTS];
};

struct rail_route {
	struct rv_route route;
	struct rove_qp *qp;
	uint8_t port;
};

struct rails {
	struct rv_spray spray;
	struct addresses ours, theirs;
	struct rail_route routes[RV_MAX_RAILS]; /* the first rail has the QP's own instead */
};

static struct rove_qp *
qp_of(struct rv_qp *base)
{
	return container_of(base, struct rove_qp, base);
}

static struct rails *
rails_of(const struct rove_qp *qp)
{
	struct rv_spray *spray = rv_qp_spray(qp);

	return spray != NULL ? container_of(spray, struct rails, spray) : NULL;
}

/* Routers are what spreads flows by their source ports. A peer on the link has one path. */
static enum rv_spraying
policy(struct rv_qp *base)
{
	const struct rove_qp *qp = qp_of(base);
	const struct rv_worker *worker = qp->worker;
	const struct rv_route *route = &qp->route;

	if (qp->base.type != ROVE_QPT_RC || route->neighbour == NULL ||
	    worker->host.underlay != NULL || worker->spraying == RV_SPRAY_NEVER)
		return RV_SPRAY_NEVER;
	if (worker->spraying == RV_SPRAY_OFFERS || rv_worker_port_count(worker) > 1 ||
	    !IN6_ARE_ADDR_EQUAL(&route->hop.address, &route->flow.dst))
		return RV_SPRAY_OFFERS;
	return RV_SPRAY_ACCEPTS;
}

/* Whether an address can stand in for another. */
static bool
is_alternative(const struct in6_addr *address, const struct in6_addr *gid)
{
	const uint8_t first = address->s6_addr[12];

	if (rv_is_ipv6(address) != rv_is_ipv6(gid) || rv_is_multicast(address))
		return false;
	if (rv_is_ipv6(address))
		return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_LOOPBACK(address);
	return first != 0 && first != IN_LOOPBACKNET && first != UINT8_MAX;
}

/* A port with no suitable address gets the unspecified one. */
static struct addresses
own_addresses(struct rove_qp *qp)
{
	struct addresses ours = {rv_worker_port_count(qp->worker), {qp->route.flow.src}};

	for (unsigned int port = 1; port < ours.count; port++) {
		const struct rv_interface *interface = &rv_worker_host(qp->worker, port)->interface;
		const struct in6_addr *address =
			&interface->addresses[rv_interface_select(interface, &qp->route.flow.dst)]
				 .address;

		if (is_alternative(address, &ours.at[0]))
			ours.at[port] = *address;
	}
	return ours;
}

static unsigned int
list(struct rv_qp *base, struct in6_addr *addresses)
{
	const struct rails *rails = rails_of(qp_of(base));
	struct addresses ours = rails != NULL ? rails->ours : own_addresses(qp_of(base));
	unsigned int count = 0;

	for (unsigned int port = 1; port < ours.count; port++)
		if (!IN6_IS_ADDR_UNSPECIFIED(&ours.at[port]))
			addresses[count++] = ours.at[port];
	return count;
}

static bool
has(const struct addresses *addresses, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < addresses->count; i++)
		if (IN6_ARE_ADDR_EQUAL(&addresses->at[i], address))
			return true;
	return false;
}

/* A packet shows that its rail works, so an unresolved neighbour there is solicited again soon. */
static bool
joins_ends(struct rv_qp *base, const struct rv_packet *packet)
{
	const struct rails *rails = rails_of(qp_of(base));
	struct in6_addr source, destination;

	rv_read_addresses(packet->ip, packet->ipv6, &source, &destination);
	if (packet->ipv6 != base->path.ipv6 || !has(&rails->theirs, &source) ||
	    !has(&rails->ours, &destination))
		return false;
	for (unsigned int i = 1; i < rails->spray.rail_count; i++) {
		const struct rv_rail *rail = &rails->spray.rails[i];

		if (!rail->path.resolved && rails->routes[i].route.neighbour != NULL &&
		    rv_path_matches(&rail->path, packet))
			rv_neighbour_recheck(rails->routes[i].route.neighbour);
	}
	return true;
}

/* A route with no neighbour has never been found, or leads to the port's own address. */
static void
follow_route(struct rv_route *route)
{
	const struct rail_route *rail = container_of(route, struct rail_route, route);
	struct rove_qp *qp = rail->qp;

	route->path->port = rail->port;
	if (route->neighbour == NULL || rv_route_path_mtu(route) < qp->base.mtu)
		route->path->resolved = false;
	if (qp->rc.slow.spray == NULL)
		return;
	rv_spray_follow_rails(&qp->rc);
	rv_worker_schedule(qp);
}

/* If the lookup fails, the host repeats it when its routes change. */
static void
add_rail(struct rove_qp *qp, struct rails *rails, unsigned int port, unsigned int peer)
{
	struct rv_host *host = rv_worker_host(qp->worker, port);
	struct rail_route *added = &rails->routes[rails->spray.rail_count];
	struct rv_rail *rail = &rails->spray.rails[rails->spray.rail_count++];

	*rail = (struct rv_rail){
		.local = rails->ours.at[port],
		.peer = rails->theirs.at[peer],
		.port_base = rv_interface_source_port(&host->interface, 0),
		.nonce = rv_unpredictable(),
	};
	if (rail == rails->spray.rails)
		return;
	*added = (struct rail_route){
		{.path = &rail->path,
		 .changed = follow_route,
		 .hop_limit = qp->route.hop_limit,
		 .priority = qp->route.priority,
		 .flow_label = qp->route.flow_label,
		 .flow = qp->route.flow},
		qp,
		port,
	};
	added->route.flow.src = rail->local;
	added->route.flow.dst = rail->peer;
	rv_route_start(&added->route, host);
}

/* A port and an address that each share a link with another are taken to be on separate networks.
 */
static bool
may_reach(struct rove_qp *qp, const struct rails *rails, unsigned int port, unsigned int peer)
{
	const struct rv_interface *interface = &rv_worker_host(qp->worker, port)->interface;
	bool port_is_paired = false, peer_is_paired = false;

	if (IN6_IS_ADDR_UNSPECIFIED(&rails->ours.at[port]))
		return false;
	for (unsigned int i = 0; i < rails->theirs.count; i++)
		port_is_paired |= rv_interface_is_on_link(interface, &rails->theirs.at[i]);
	for (unsigned int i = 0; i < rails->ours.count; i++)
		peer_is_paired |= rv_interface_is_on_link(&rv_worker_host(qp->worker, i)->interface,
							  &rails->theirs.at[peer]);
	return rv_interface_is_on_link(interface, &rails->theirs.at[peer]) || !port_is_paired ||
	       !peer_is_paired;
}

/* The pairs are taken by diagonals, so that each port is used even if not every pair fits. */
static void
add_rails(struct rove_qp *qp, struct rails *rails)
{
	for (unsigned int i = 0; i < rails->ours.count * rails->theirs.count; i++) {
		unsigned int port = i % rails->ours.count;
		unsigned int peer = (port + i / rails->ours.count) % rails->theirs.count;

		if (i == 0 ||
		    (rails->spray.rail_count < RV_MAX_RAILS && may_reach(qp, rails, port, peer)))
			add_rail(qp, rails, port, peer);
	}
}

static void
open_rails(struct rv_qp *base, const struct in6_addr *addresses, unsigned int count)
{
	struct rove_qp *qp = qp_of(base);
	struct rv_pool *pool = &qp->worker->rails;
	struct rails *rails;

	if (rv_pool_map(pool, sizeof(*rails), MAX_SPRAYING_QPS, "spraying") < 0 ||
	    (rails = rv_pool_take(pool)) == NULL)
		return;
	*rails = (struct rails){.ours = own_addresses(qp), .theirs = {1, {qp->route.flow.dst}}};
	for (const struct in6_addr *address = addresses; address < addresses + count; address++)
		if (is_alternative(address, &qp->route.flow.dst) && !has(&rails->theirs, address) &&
		    !has(&rails->ours, address))
			rails->theirs.at[rails->theirs.count++] = *address;
	add_rails(qp, rails);
	rails->spray.rails[0].path = base->path;
	qp->route.path = &rails->spray.rails[0].path;
	rv_spray_start(&qp->rc, &rails->spray);
}

const struct rv_rail_ops rv_rail_ops = {policy, list, open_rails, joins_ends};

void
rv_rails_close(struct rove_qp *qp)
{
	struct rails *rails = rails_of(qp);

	if (rails == NULL)
		return;
	rv_spray_stop(&qp->rc);
	qp->route.path = &qp->base.path;
	for (unsigned int i = 1; i < rails->spray.rail_count; i++)
		rv_route_clear(&rails->routes[i].route);
	rv_pool_give(&qp->worker->rails, rails);
}

void
rv_rails_recheck(struct rove_qp *qp)
{
	struct rails *rails = rails_of(qp);

	for (unsigned int i = 1; rails != NULL && i < rails->spray.rail_count; i++)
		rv_route_recheck(&rails->routes[i].route);
}

void
rv_rails_explain(const struct rove_qp *qp)
{
	const struct rails *rails = rails_of(qp);
	char text[RV_ERROR_SIZE];
	size_t len = 0;

	if (rails == NULL)
		return;
	for (unsigned int i = 0; i < rails->spray.rail_count && len < sizeof(text); i++)
		len += snprintf(text + len, sizeof(text) - len, "%s%s to %s", i > 0 ? ", " : "",
				rv_worker_host(qp->worker, rails->routes[i].port)->name,
				rv_address_text(&rails->spray.rails[i].peer));
	rv_explain("none of %u paths delivers (%s): %s", RV_MAX_PATHS, text, rove_last_error());
}

bool
rv_rails_describe(const struct rove_qp *qp, unsigned int index, struct rv_path_summary *summary)
{
	static const char *const states[] = {
		[RV_PATH_UNTRIED] = "untried", [RV_PATH_UP] = "up", [RV_PATH_DOWN] = "down"};
	const struct rails *rails = rails_of(qp);
	const struct rv_spray_path *path;
	unsigned int rail;

	if (rails == NULL || index >= RV_MAX_PATHS)
		return false;
	path = &rails->spray.paths[index];
	rail = path->rail;
	*summary = (struct rv_path_summary){
		.port = rv_worker_host(qp->worker, rails->routes[rail].port)->name,
		.state = states[rails->spray.rails[rail].state == RV_PATH_DOWN ? RV_PATH_DOWN :
										 path->state],
		.local = rails->spray.rails[rail].local,
		.peer = rails->spray.rails[rail].peer,
		.src_port = path->src_port,
		.packets = path->packets,
		.round_trip_ns = path->rtt * 1e9 / qp->worker->ctx.hz,
	};
	return true;
}
