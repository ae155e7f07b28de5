/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the rails to a remote with probes, and migrates its group of routes. */

#include "worker/migration.h"

#include "worker/datagram.h"
#include "worker/ports.h"

#define MS UINT64_C(1000000)
/* A check is up to this many rounds of probes. The pause after a round doubles until an answer. */
#define MAX_ROUNDS 10
#define FIRST_PAUSE_NS (1 * MS)
#define LONGEST_PAUSE_NS (16 * MS)
/* A rail is left after this many rounds in which another answered. A paused peer causes one. */
#define MAX_MISSES 3
/* The least time between two checks, which is longer for a peer that may not be Rove. */
#define REST_NS (10 * MS)
#define UNKNOWN_REST_NS (1000 * MS)
/* A group that has migrated checks this often whether the first rail has healed. */
#define RETURN_NS (500 * MS)
/* Any other group checks this often, so that the remote's addresses do not expire. */
#define RENEW_NS (RV_REMOTE_LIFETIME_NS / 5)
/* The rails of an empty group stay for this long, since another connection often follows. */
#define LINGER_NS (10000 * MS)
/* A further rail that has never answered gets this many probes, and then one in each interval. */
#define QUICK_PROBES 8
#define UNPROVEN_INTERVAL_NS (128 * MS)

enum probe_flags {
	PROBE_ASKS = 1 << 0,	/* in an answer: the sender lacks the receiver's addresses */
	PROBE_ANSWERS = 1 << 1, /* `echo` is the nonce of a probe */
	PROBE_FOLLOW = 1 << 2,	/* the sender has migrated to this rail */
};

struct probe {
	rte_be32_t flags;
	uint32_t nonce;
	uint32_t echo; /* except in an answer: the receiver's nonce for the first rail, if known */
	struct in6_addr addresses[RV_MAX_PORTS - 1]; /* of the sender's further ports, or zeros */
	struct rv_gid_trailer gids;
};

struct rail {
	struct rv_route route;
	struct rv_path path;
	struct rv_migration *migration;
	uint32_t nonce;
	uint8_t port;
	bool probed;	/* ever */
	bool proven;	/* it has ever answered */
	bool answered;	/* in this round */
	uint8_t probes; /* until it is proven */
	uint64_t probe_at;
};

struct rv_migration {
	struct rv_route_group group;
	struct rv_remote *remote;
	struct rv_timer timer;
	uint64_t rest_until;
	bool checking;
	bool has_newcomer; /* a route has joined since the last answer */
	uint8_t rounds, misses;
	uint8_t current, rail_count;
	struct rail rails[RV_MAX_RAILS];
};

static struct rv_host *
host_of(const struct rv_migration *migration)
{
	return &migration->remote->worker->host;
}

static struct rv_migration *
migration_of(const struct rv_route *route)
{
	return route->member != NULL ?
		       container_of(route->member->group, struct rv_migration, group) :
		       NULL;
}

static void
send_probe(struct rv_worker *worker, const struct rv_path *path, uint32_t slot,
	   const struct rv_gid_trailer *gids, struct probe probe)
{
	const struct rv_end ours = rv_own_end(worker, &gids->source, &gids->destination);

	rv_end_list(&ours, probe.addresses);
	probe.gids = *gids;
	rv_datagram_probe(worker, path, slot, RV_RAIL_QKEY, &probe, sizeof(probe));
}

static void
probe_rail(struct rail *rail, uint32_t flags)
{
	const struct rv_remote *remote = rail->migration->remote;
	const struct rv_ctx *ctx = &remote->worker->ctx;

	if (!rail->path.resolved || ctx->now < rail->probe_at)
		return;
	rail->probed = true;
	if (!rail->proven && rail != rail->migration->rails) {
		rail->probes += rail->probes < QUICK_PROBES;
		if (rail->probes == QUICK_PROBES)
			rail->probe_at = ctx->now + rv_ticks(ctx, UNPROVEN_INTERVAL_NS);
	}
	send_probe(remote->worker, &rail->path, remote->slot,
		   &(struct rv_gid_trailer){remote->ends.ours.at[0], remote->ends.theirs.at[0]},
		   (struct probe){.flags = htobe32(flags),
				  .nonce = rail->nonce,
				  .echo = remote->peer_nonce});
}

static void
check(struct rv_migration *migration)
{
	if (migration->checking)
		return;
	migration->checking = true;
	migration->rounds = migration->misses = 0;
	rv_timer_set(host_of(migration)->wheel, &migration->timer, migration->rest_until);
}

static void
rest(struct rv_migration *migration)
{
	struct rv_host *host = host_of(migration);

	migration->checking = false;
	migration->rest_until =
		host->ctx->now +
		rv_ticks(host->ctx, migration->remote->known ? REST_NS : UNKNOWN_REST_NS);
	rv_timer_stop(&migration->timer);
	if (LIST_EMPTY(&migration->group.members))
		rv_host_fire_in(host, &migration->timer, LINGER_NS);
	else if (migration->current != 0)
		rv_host_fire_in(host, &migration->timer, RETURN_NS);
	else if (host->ctx->now < migration->remote->expires)
		rv_host_fire_in(host, &migration->timer, RENEW_NS);
}

static bool
is_usable(const struct rail *rail)
{
	return rail->proven && rail->path.resolved;
}

static void
migrate(struct rv_migration *migration, unsigned int index)
{
	if (index == migration->current)
		return;
	migration->current = index;
	host_of(migration)->ctx->counters[index != 0 ? RV_RAIL_DOWNS : RV_RAIL_UPS]++;
	rv_route_group_migrate(&migration->group,
			       index != 0 ? &migration->rails[index].route : NULL);
}

/* The group's headers are made from those of its rail, so that must be usable or be left. */
static void
leave_if_unusable(struct rv_migration *migration)
{
	if (migration->current == 0 || is_usable(&migration->rails[migration->current]))
		return;
	migrate(migration, 0);
	check(migration);
}

static void
follow_route(struct rv_route *route)
{
	struct rail *rail = container_of(route, struct rail, route);
	struct rv_migration *migration = rail->migration;

	rail->path.port = rail->port;
	/* It leads to the port's own address. */
	if (route->neighbour == NULL)
		rail->path.resolved = false;
	leave_if_unusable(migration);
	if (migration->group.alternate == route)
		rv_route_group_migrate(&migration->group, route);
	/* A rail gets its first probe as soon as it has a neighbour. */
	if (rail->probed || !rail->path.resolved)
		return;
	probe_rail(rail, PROBE_ASKS);
	if (!migration->remote->known)
		check(migration);
}

static void
clear_rails(struct rv_migration *migration)
{
	migrate(migration, 0);
	while (migration->rail_count > 0)
		rv_route_clear(&migration->rails[--migration->rail_count].route);
}

/*
 * A peer that has never answered may not be Rove, and has only the first rail. If a lookup fails,
 * the host repeats it when its routes change.
 */
static void
make_rails(struct rv_migration *migration)
{
	static const struct rv_route_ops ops = {.changed = follow_route};
	struct rv_remote *remote = migration->remote;
	struct rv_pair pairs[RV_MAX_RAILS];
	unsigned int count = rv_ends_pair(&remote->ends, remote->worker, pairs);

	for (unsigned int i = 0; i < (remote->known ? count : 1); i++) {
		struct rv_host *host = rv_worker_host(remote->worker, pairs[i].ours);
		struct rail *rail = &migration->rails[migration->rail_count++];

		*rail = (struct rail){
			.route = {&rail->path, &ops,
				  .flow = {remote->ends.ours.at[pairs[i].ours],
					   remote->ends.theirs.at[pairs[i].theirs],
					   rv_interface_source_port(&host->interface, remote->slot),
					   .dst_port = RV_ROCE_UDP_PORT}},
			.migration = migration,
			.nonce = i == 0 ? remote->nonce : rv_unpredictable(),
			.port = pairs[i].ours,
		};
		rv_route_start(&rail->route, host);
	}
}

/* New rails are probed at once, so that their neighbours are known before they are needed. */
void
rv_migration_restart(struct rv_remote *remote)
{
	struct rv_migration *migration = remote->migration;

	if (migration == NULL)
		return;
	clear_rails(migration);
	migration->checking = false;
	migration->rest_until = 0;
	check(migration);
}

/* Returns whether the end has changed. */
static bool
update_end(struct rv_end *end, struct rv_end now)
{
	if (memcmp(end, &now, sizeof(now)) == 0)
		return false;
	*end = now;
	return true;
}

static bool
update_own_end(struct rv_remote *remote)
{
	struct rv_ends *ends = &remote->ends;

	return update_end(&ends->ours, rv_own_end(remote->worker, ends->ours.at, ends->theirs.at));
}

/* Of the further rails that answered in this round, the one with the largest MTU. 0 if none did. */
static unsigned int
best_alternate(const struct rv_migration *migration)
{
	unsigned int best = 0;
	uint32_t best_mtu = 0;

	for (unsigned int i = 1; i < migration->rail_count; i++) {
		const struct rail *rail = &migration->rails[i];

		if (rail->answered && is_usable(rail) &&
		    rv_route_path_mtu(&rail->route) > best_mtu) {
			best = i;
			best_mtu = rv_route_path_mtu(&rail->route);
		}
	}
	return best;
}

/* Returns false if the round has ended the check. */
static bool
judge_round(struct rv_migration *migration)
{
	struct rail *rails = migration->rails;
	unsigned int other = best_alternate(migration);

	if (rails[migration->current].answered) {
		migration->misses = 0;
	} else if (other != 0) {
		if (++migration->misses < MAX_MISSES)
			return true;
		migrate(migration, other);
		probe_rail(&rails[other], PROBE_FOLLOW);
		return false;
	} else if (migration->rounds >= MAX_ROUNDS) {
		migration->remote->answered_at = 0;
		/* A new route may lead to the worker's successor, which only the GID reaches. */
		if (migration->has_newcomer)
			migrate(migration, 0);
	}
	return migration->rounds < MAX_ROUNDS;
}

static void
run_round(struct rv_migration *migration)
{
	struct rv_remote *remote = migration->remote;
	uint64_t pause_ns = FIRST_PAUSE_NS << migration->rounds++;

	if (update_own_end(remote))
		clear_rails(migration);
	for (unsigned int i = 0; i < migration->rail_count; i++) {
		struct rail *rail = &migration->rails[i];

		if (!rail->answered && migration->rounds >= MAX_MISSES)
			rv_route_recheck(&rail->route);
		rail->answered = false;
		probe_rail(rail, PROBE_ASKS);
	}
	if (migration->rail_count == 0)
		make_rails(migration);
	rv_host_fire_in(host_of(migration), &migration->timer,
			remote->known ? RTE_MIN(pause_ns, LONGEST_PAUSE_NS) : pause_ns);
}

static void
expire(struct rv_timer *timer)
{
	struct rv_migration *migration = container_of(timer, struct rv_migration, timer);

	if (!migration->checking && LIST_EMPTY(&migration->group.members))
		rv_migration_stop(migration->remote);
	else if (!migration->checking)
		check(migration);
	else if (migration->rounds == 0 || judge_round(migration))
		run_round(migration);
	else
		rest(migration);
}

static void
linger(struct rv_route_group *group)
{
	struct rv_migration *migration = container_of(group, struct rv_migration, group);

	if (!migration->checking)
		rv_host_fire_in(host_of(migration), &migration->timer, LINGER_NS);
}

static struct rv_migration *
start(struct rv_remote *remote)
{
	struct rv_migration *migration =
		rv_alloc(remote->worker->host.heap, sizeof(*migration), "a peer's rails");

	if (migration == NULL)
		return NULL;
	migration->group.emptied = linger;
	migration->remote = remote;
	migration->timer = (struct rv_timer){.expires = RV_NEVER, .fire = expire};
	rv_remote_use(remote, migration);
	return migration;
}

void
rv_migration_stop(struct rv_remote *remote)
{
	struct rv_migration *migration = remote->migration;

	if (migration == NULL)
		return;
	migration->current = 0;
	clear_rails(migration);
	rv_timer_stop(&migration->timer);
	rv_remote_use(remote, NULL);
	rv_free(migration);
}

static bool
may_migrate(const struct rv_worker *worker)
{
	return worker->spraying != RV_SPRAY_NEVER && worker->host.underlay == NULL;
}

/* Each new route brings a check, since the peer may have restarted with other ports. */
void
rv_migration_join(struct rv_worker *worker, struct rv_migrant migrant, bool introduces)
{
	struct rv_route *route = migrant.route;
	struct rv_migration *migration;
	struct rv_remote *remote;

	if (route->neighbour == NULL || !may_migrate(worker))
		return;
	remote = rv_remote_get(worker, &route->flow.src, &route->flow.dst, migrant.slot);
	if (remote == NULL && introduces && worker->ports != NULL &&
	    rv_is_worker_slot(migrant.slot))
		remote = rv_remote_create(worker, &route->flow.src, &route->flow.dst, migrant.slot);
	migration = remote != NULL ? remote->migration ?: start(remote) : NULL;
	if (migration == migration_of(route))
		return;
	rv_route_leave(route);
	if (migration == NULL)
		return;
	rv_remote_expire(remote);
	rv_route_join(route, &migration->group, migrant.mtu);
	migration->has_newcomer = true;
	check(migration);
}

void
rv_migration_suspect(struct rv_worker *worker, struct rv_migrant migrant)
{
	rv_migration_join(worker, migrant, false);
	if (migrant.route->member != NULL)
		check(migration_of(migrant.route));
}

/* The peer has found our own rail silent, or else the first one healed. */
bool
rv_migration_admits(struct rv_worker *worker, struct rv_migrant migrant,
		    const struct rv_packet *packet)
{
	const struct rv_flow *flow = &migrant.route->flow;
	const struct rv_remote *remote =
		rv_remote_find(worker, &flow->src, &flow->dst, migrant.slot);

	if (remote == NULL || !rv_ends_match(&remote->ends, packet))
		return false;
	rv_migration_suspect(worker, migrant);
	return true;
}

const struct rv_ends *
rv_migration_silent_ends(const struct rv_route *route)
{
	const struct rv_migration *migration = migration_of(route);

	if (migration == NULL || migration->rail_count < 2)
		return NULL;
	for (unsigned int i = 0; i < migration->rail_count; i++)
		if (migration->rails[i].answered)
			return NULL;
	return &migration->remote->ends;
}

static struct rail *
find_rail(const struct rv_remote *remote, const struct rv_packet *packet)
{
	struct rv_migration *migration = remote != NULL ? remote->migration : NULL;

	for (unsigned int i = 0; migration != NULL && i < migration->rail_count; i++)
		if (migration->rails[i].path.resolved &&
		    rv_path_matches(&migration->rails[i].path, packet))
			return &migration->rails[i];
	return NULL;
}

static struct rv_end
listed_end(const struct rv_remote *remote, const struct probe *probe)
{
	return rv_listed_end(&remote->ends.ours, &probe->gids.source, probe->addresses,
			     RTE_DIM(probe->addresses));
}

/* The check goes on until the current rail has answered, and the peer has our addresses. */
static void
note_answer(struct rail *rail, bool peer_asks)
{
	struct rv_migration *migration = rail->migration;

	rail->answered = rail->proven = true;
	rail->probe_at = 0;
	migration->has_newcomer = false;
	if (rail == migration->rails)
		migrate(migration, 0);
	if (!migration->checking || migration->rounds == 0)
		return;
	if (rail == &migration->rails[migration->current] && !peer_asks)
		rest(migration);
	else
		rv_host_fire_within(host_of(migration), &migration->timer, FIRST_PAUSE_NS);
}

/* Only the holder of the GID knows the first rail's nonce, so call this only for an echo of it. */
static void
learn_addresses(struct rv_remote *remote, const struct probe *probe)
{
	bool changed =
		update_end(&remote->ends.theirs, listed_end(remote, probe)) || !remote->known;

	remote->known = true;
	rv_remote_confirm(remote);
	if (changed)
		rv_migration_restart(remote);
}

static bool
take_answer(struct rv_remote *remote, struct rail *rail, const struct probe *probe, bool first)
{
	if (first ? probe->echo != remote->nonce : rail == NULL || probe->echo != rail->nonce)
		return false;
	remote->answered_at = remote->worker->ctx.now;
	if (first) {
		remote->peer_nonce = probe->nonce;
		learn_addresses(remote, probe);
	} else {
		rv_remote_confirm(remote);
	}
	if (rail != NULL && remote->migration->rail_count > 0)
		note_answer(rail, probe->flags & RTE_BE32(PROBE_ASKS));
	return true;
}

static void
follow_peer(struct rail *rail)
{
	struct rv_migration *migration = rail->migration;

	if (migration->current != 0 || !is_usable(rail)) {
		check(migration);
		return;
	}
	migrate(migration, rail - migration->rails);
	rest(migration);
}

static bool
lacks_addresses(const struct rv_remote *remote, const struct probe *probe)
{
	struct rv_end listed = listed_end(remote, probe);

	return !remote->known || memcmp(&listed, &remote->ends.theirs, sizeof(listed)) != 0;
}

/*
 * A port that is set down may lose its GID, and the connections go on. Without any, we must not
 * answer for that GID, since another host may have it by now.
 */
static bool
may_answer(const struct rv_worker *worker, const struct rv_remote *remote,
	   const struct rv_gid_trailer *gids, bool ipv6)
{
	return rv_host_may_answer(&worker->host, &gids->destination, &gids->source, ipv6) ||
	       (remote != NULL && remote->migration != NULL &&
		!LIST_EMPTY(&remote->migration->group.members));
}

/* An answer goes back the way that the probe came, so it needs no route and adds no neighbour. */
enum rv_counter
rv_migration_input(struct rv_worker *worker, const uint8_t *frame, const struct rv_packet *packet)
{
	const uint32_t slot = rv_ud_source_qpn(packet) >> RV_SLOT_SHIFT;
	struct probe probe, answer = {.flags = RTE_BE32(PROBE_ANSWERS)};
	struct rv_gid_trailer gids;
	struct rv_remote *remote;
	struct rv_path back;
	struct rail *rail;
	bool first;

	if (packet->payload_len != sizeof(probe) || !rv_is_worker_slot(slot))
		return RV_DROP_BAD_MAD;
	if (!may_migrate(worker))
		return RV_PATH_PROBE_PACKETS;
	memcpy(&probe, packet->payload, sizeof(probe));
	gids = (struct rv_gid_trailer){probe.gids.destination, probe.gids.source};
	remote = rv_remote_get(worker, &gids.source, &gids.destination, slot);
	if (!rv_datagram_reverse_path(worker, frame, packet, &back) ||
	    !may_answer(worker, remote, &gids, packet->ipv6))
		return RV_DROP_WRONG_ADDRESS;
	/* The answer lists the addresses that we have now, so packets for those must be admitted.
	 */
	if (remote != NULL && update_own_end(remote))
		rv_migration_restart(remote);
	/* This counts on any rail, since the first may have failed in the middle of the exchange.
	 */
	if (remote != NULL && !(probe.flags & RTE_BE32(PROBE_ANSWERS)) &&
	    probe.echo == remote->nonce)
		learn_addresses(remote, &probe);
	first = !rv_path_is_alternate(&back, &gids);
	rail = find_rail(remote, packet);

	if (probe.flags & RTE_BE32(PROBE_ANSWERS)) {
		if (remote == NULL || !take_answer(remote, rail, &probe, first))
			return RV_DROP_STALE_RESPONSE;
	} else if (probe.flags & RTE_BE32(PROBE_FOLLOW)) {
		if (rail != NULL && !first)
			follow_peer(rail);
	} else if (first) {
		remote = remote ?: rv_remote_create(worker, &gids.source, &gids.destination, slot);
		if (remote != NULL && lacks_addresses(remote, &probe))
			answer.flags |= RTE_BE32(PROBE_ASKS);
	}
	if (first && remote != NULL)
		answer.nonce = remote->nonce;
	answer.echo = probe.nonce;
	if (probe.flags & RTE_BE32(PROBE_ASKS))
		send_probe(worker, &back, slot, &gids, answer);
	return RV_PATH_PROBE_PACKETS;
}
