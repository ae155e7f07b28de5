/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the routes of a QP that sprays, and keeps their headers current. */

#include "worker/rails.h"

#include <stdio.h>

#include "diag/error.h"
#include "worker/migration.h"
#include "worker/ports.h"

/* Further QPs of a worker stay on one path. */
#define MAX_SPRAYING_QPS 16384

struct rail_route {
	struct rv_route route;
	struct rove_qp *qp;
	uint8_t port;
};

struct rails {
	struct rv_spray spray;
	struct rv_ends ends;
	bool fails_over;			/* a rail other than the first has answered */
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

/* No Rove QP is in slot 0, which would stand for any worker. */
static struct rv_migrant
migrant_of(struct rove_qp *qp)
{
	uint32_t slot = qp->base.dest_qpn >> RV_SLOT_SHIFT;

	return (struct rv_migrant){&qp->route, slot ?: RV_SLOTS, qp->base.mtu};
}

static bool
fails_over(const struct rove_qp *qp)
{
	return rails_of(qp) != NULL && rails_of(qp)->fails_over;
}

static unsigned int
list(struct rv_qp *base, struct in6_addr *addresses)
{
	struct rove_qp *qp = qp_of(base);
	const struct rails *rails = rails_of(qp);
	struct rv_end ours =
		rails != NULL ? rails->ends.ours :
				rv_own_end(qp->worker, &qp->route.flow.src, &qp->route.flow.dst);

	return rv_end_list(&ours, addresses);
}

/* A packet shows that its rail works, so an unresolved neighbour there is solicited again soon. */
static bool
joins_ends(struct rv_qp *base, const struct rv_packet *packet)
{
	struct rove_qp *qp = qp_of(base);
	const struct rails *rails = rails_of(qp);

	if (!fails_over(qp) && rv_migration_admits(qp->worker, migrant_of(qp), packet))
		return true;
	if (rails == NULL || !rv_ends_match(&rails->ends, packet))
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
add_rail(struct rove_qp *qp, struct rails *rails, struct rv_pair pair)
{
	static const struct rv_route_ops ops = {.changed = follow_route};
	struct rv_host *host = rv_worker_host(qp->worker, pair.ours);
	struct rail_route *added = &rails->routes[rails->spray.rail_count];
	struct rv_rail *rail = &rails->spray.rails[rails->spray.rail_count++];

	*rail = (struct rv_rail){
		.local = rails->ends.ours.at[pair.ours],
		.peer = rails->ends.theirs.at[pair.theirs],
		.port_base = rv_interface_source_port(&host->interface, 0),
		.nonce = rv_unpredictable(),
	};
	if (rail == rails->spray.rails)
		return;
	*added = (struct rail_route){
		{.path = &rail->path,
		 .ops = &ops,
		 .hop_limit = qp->route.hop_limit,
		 .priority = qp->route.priority,
		 .flow_label = qp->route.flow_label,
		 .flow = qp->route.flow},
		qp,
		pair.ours,
	};
	added->route.flow.src = rail->local;
	added->route.flow.dst = rail->peer;
	rv_route_start(&added->route, host);
}

static void
open_rails(struct rv_qp *base, const struct in6_addr *addresses, unsigned int count)
{
	struct rove_qp *qp = qp_of(base);
	struct rv_pool *pool = &qp->worker->rails;
	const struct rv_flow *flow = &qp->route.flow;
	struct rv_pair pairs[RV_MAX_RAILS];
	struct rails *rails;

	if (rv_pool_map(pool, sizeof(*rails), MAX_SPRAYING_QPS, "spraying") < 0 ||
	    (rails = rv_pool_take(pool)) == NULL)
		return;
	*rails = (struct rails){.ends.ours = rv_own_end(qp->worker, &flow->src, &flow->dst)};
	rails->ends.theirs = rv_listed_end(&rails->ends.ours, &flow->dst, addresses, count);
	count = rv_ends_pair(&rails->ends, qp->worker, pairs);
	for (unsigned int i = 0; i < count; i++)
		add_rail(qp, rails, pairs[i]);
	rails->spray.rails[0].path = base->path;
	qp->route.path = &rails->spray.rails[0].path;
	rv_spray_start(&qp->rc, &rails->spray);
}

static bool
take_over(struct rv_qp *base)
{
	struct rove_qp *qp = qp_of(base);
	bool had_migrated = rv_route_has_migrated(&qp->route);

	rails_of(qp)->fails_over = true;
	rv_route_pin(&qp->route);
	return had_migrated;
}

const struct rv_rail_ops rv_rail_ops = {policy, list, open_rails, joins_ends, take_over};

/* Without the CM, only the slot in the peer's QP number suggests that it may be Rove. */
void
rv_rails_connect(struct rove_qp *qp)
{
	if (qp->base.reliable && (qp->worker->ports != NULL || qp->worker->remotes != NULL))
		rv_migration_join(qp->worker, migrant_of(qp), true);
}

void
rv_rails_suspect(struct rove_qp *qp)
{
	if (!fails_over(qp))
		rv_migration_suspect(qp->worker, migrant_of(qp));
}

void
rv_rails_suspect_idle(struct rove_qp *qp)
{
	rv_rails_suspect(qp);
	if (rails_of(qp) != NULL)
		rv_spray_note_silence(&qp->rc);
	rv_worker_schedule(qp);
}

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
	const struct rv_ends *ends =
		rails != NULL ? &rails->ends : rv_migration_silent_ends(&qp->route);
	struct rv_pair pairs[RV_MAX_RAILS];
	char text[RV_ERROR_SIZE];
	unsigned int count;
	size_t len = 0;

	if (ends == NULL)
		return;
	count = rv_ends_pair(ends, qp->worker, pairs);
	for (unsigned int i = 0; i < count && len < sizeof(text); i++)
		len += snprintf(text + len, sizeof(text) - len, "%s%s to %s", i > 0 ? ", " : "",
				rv_worker_host(qp->worker, pairs[i].ours)->name,
				rv_address_text(&ends->theirs.at[pairs[i].theirs]));
	rv_explain("none of %u paths delivers (%s): %s", rails != NULL ? RV_MAX_PATHS : count, text,
		   rove_last_error());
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
