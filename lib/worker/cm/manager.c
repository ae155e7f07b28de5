/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the connection manager on QP 1: passes it messages and timeouts, and sends its messages. */

#include "worker/cm/manager.h"

#include "diag/error.h"
#include "worker/datagram.h"
#include "worker/migration.h"

/* A blocked message is retried after half the time that it has waited, but no sooner than this. */
#define BLOCKED_NS 20000
#define NEIGHBOUR_TIMEOUT_NS UINT64_C(3000000000)
/* An ACK timeout of 8.6 seconds, which is the whole time-wait. */
#define LONGEST_EXIT_TIMEOUT 21

static void
end_time_waits(struct rv_timer *timer)
{
	struct rv_manager *manager = container_of(timer, struct rv_manager, wait_timer);
	struct rove_cm_id *id;

	/* A burst at a time, so that the poll iteration stays short. */
	for (int i = 0; (id = TAILQ_FIRST(&manager->waiting)) != NULL; i++) {
		if (i == RV_BURST || id->base.deadline > manager->cm.ctx->now) {
			rv_timer_set(&manager->worker->wheel, timer, id->base.deadline);
			return;
		}
		rv_cm_expire(&id->base);
		rv_manager_settle(manager);
	}
}

struct rv_manager *
rv_manager_get(struct rv_worker *worker)
{
	struct rv_manager *manager = worker->manager;
	uint8_t guid[sizeof(manager->cm.guid)];

	if (manager != NULL)
		return manager;
	if (rv_loopback_prepare(&worker->host) < 0)
		return NULL;
	manager = rv_alloc(worker->host.heap, sizeof(*manager), "the connection manager");
	if (manager == NULL)
		return NULL;
	manager->worker = worker;
	manager->cm.ctx = &worker->ctx;
	manager->cm.heap = worker->host.heap;
	manager->cm.id_size = sizeof(struct rove_cm_id);
	rv_interface_node_guid(&worker->host.interface, guid);
	manager->cm.guid = be64toh(rv_load64(guid));
	manager->cm.slot = worker->link->slot;
	rv_cm_init(&manager->cm);
	TAILQ_INIT(&manager->waiting);
	manager->wait_timer = (struct rv_timer){.expires = RV_NEVER, .fire = end_time_waits};
	manager->source_port = rv_entropy_draw(&manager->cm.entropy);
	/* Opened early, while descriptors are still available. The first bind reports a failure. */
	rv_shared_claims_open(&manager->shared, &worker->link->claims);
	rv_liveness_init(manager);
	worker->ctx.on_qp_error = rv_keepalive_note_qp_error;
	return worker->manager = manager;
}

/*
 * Returns the QP number by which the link steers a message. A peer at our own address is Rove,
 * whose communication ID holds its slot. A resend goes to every slot, so that another process can
 * answer for one that has died.
 */
static uint32_t
steering_qpn(const struct rv_worker *worker, const struct rv_path *path, uint32_t peer_id,
	     bool repeat)
{
	const struct rv_link *link = worker->link;

	if (path->own_slot == RV_SLOTS)
		return RV_MAD_QPN;
	if (link->shared)
		return repeat ? RV_MAD_QPN : peer_id >> RV_CM_SLOT_SHIFT << RV_SLOT_SHIFT;
	/* The other end of a loop has our address too. On a port, only this device has it. */
	if (worker->host.interface.resolution == RV_RESOLVE_NOTHING)
		return RV_MAD_QPN;
	return link->slot << RV_SLOT_SHIFT;
}

/* Returns false if the link has no room. */
static bool
transmit(struct rv_manager *manager, const struct rv_path *path, const struct rv_gid_trailer *gids,
	 const struct rv_cm_message *message, bool repeat)
{
	const bool trailer = rv_manager_needs_trailer(manager, path, gids);
	struct rv_worker *worker = manager->worker;
	struct rv_head head = {
		.opcode = RV_UD_SEND_ONLY,
		.qpn = steering_qpn(manager->worker, path, message->receiver, repeat),
		.psn = manager->psn & RV_PSN_MASK,
		.extension_len = RV_DETH_LEN,
		.payload_len = RV_MAD_LEN + (trailer ? sizeof(*gids) : 0),
	};
	uint8_t *frame = rv_ctx_reserve(&worker->ctx, path, &head), mad[RV_MAD_LEN + sizeof(*gids)];
	struct rv_staging staging;

	if (frame == NULL) {
		rv_worker_flush(worker);
		frame = rv_ctx_reserve(&worker->ctx, path, &head);
	}
	if (frame == NULL)
		return false;
	head.qpn = RV_MAD_QPN;
	rv_put32(rv_put32(staging.extension, RV_MAD_QKEY),
		 (trailer ? worker->link->slot << RV_SLOT_SHIFT : 0) | RV_MAD_QPN);
	rv_cm_encode(mad, message);
	memcpy(mad + RV_MAD_LEN, gids, sizeof(*gids));
	rv_build(frame, path, &head, &staging, mad);
	manager->psn++;
	worker->ctx.must_flush = true;
	return true;
}

/* Sends the ID's pending message, if any. Returns the time of the next attempt, or RV_NEVER. */
static uint64_t
send_pending(struct rv_manager *manager, struct rove_cm_id *id)
{
	const struct rv_ctx *ctx = manager->cm.ctx;
	const struct rv_gid_trailer gids = rv_manager_gids(id);
	struct rv_cm_id *base = &id->base;

	if (base->owes && id->path.resolved)
		base->owes = !transmit(manager, &id->path, &gids, &base->ours, base->repeated);
	if (!base->owes) {
		id->blocked_since = 0;
		return RV_NEVER;
	}
	id->blocked_since = id->blocked_since ?: ctx->now;
	return ctx->now + RTE_MAX((ctx->now - id->blocked_since) / 2, rv_ticks(ctx, BLOCKED_NS));
}

static void
free_id(struct rove_cm_id *id)
{
	rv_liveness_forget(id);
	rv_journal_forget(id);
	rv_summary_forget(id);
	rv_timer_stop(&id->timer);
	rv_route_clear(&id->route);
	rv_cm_free(&id->base);
}

static void
take_reply(struct rove_cm_id *id)
{
	int ret = id->qp != NULL ? rv_manager_start_qp(id) : -EINVAL;

	if (ret == 0)
		rv_cm_establish(&id->base);
	else
		rv_cm_abort(&id->base, ROVE_CM_EVENT_CONNECT_ERROR, ret);
}

static void
toggle_time_wait(struct rv_manager *manager, struct rove_cm_id *id)
{
	id->waiting = !id->waiting;
	if (!id->waiting) {
		TAILQ_REMOVE(&manager->waiting, id, wait_link);
		id->exit_due = 0;
		return;
	}
	if (rv_cm_follows_linux(&id->base) && id->base.connected)
		id->exit_due = manager->cm.ctx->now +
			       rv_ticks(manager->cm.ctx,
					RV_CM_TIME_UNIT_NS << RTE_MIN(id->base.ours.ack_timeout,
								      LONGEST_EXIT_TIMEOUT));
	TAILQ_INSERT_TAIL(&manager->waiting, id, wait_link);
	if (manager->wait_timer.expires == RV_NEVER)
		rv_timer_set(&manager->worker->wheel, &manager->wait_timer, id->base.deadline);
}

/* Until the peer has replied, any worker at its address shows which rails work. */
static struct rv_migrant
migrant_of(struct rove_cm_id *id)
{
	return (struct rv_migrant){.route = &id->route,
				   .slot = id->base.theirs.sender >> RV_CM_SLOT_SHIFT};
}

void
rv_manager_suspect(struct rove_cm_id *id)
{
	rv_migration_suspect(rv_manager_of(id)->worker, migrant_of(id));
}

static void
follow_remote(struct rv_worker *worker, struct rove_cm_id *id)
{
	if (worker->ports == NULL && worker->remotes == NULL)
		return;
	rv_migration_join(worker, migrant_of(id), rv_liveness_is_mutual(id));
	if ((id->base.owes && id->base.repeated) || !id->path.resolved)
		rv_manager_suspect(id);
}

/*
 * Carries out a changed ID's side effects. The QP is handled before the message is sent: it must be
 * ready before the peer is told so, and its last ACK must precede a DREQ.
 */
static void
settle(struct rv_manager *manager, struct rove_cm_id *id)
{
	struct rv_cm_id *base = &id->base;
	uint64_t retry;

	if (base->state == RV_CM_REP_RECEIVED && base->automatic) {
		take_reply(id);
		return;
	}
	if (id->qp != NULL && rv_cm_is_over(base))
		rv_manager_stop_qp(id);
	if (id->waiting != (base->state == RV_CM_TIME_WAIT))
		toggle_time_wait(manager, id);
	follow_remote(manager->worker, id);
	retry = send_pending(manager, id);
	if (base->claims[RV_CLAIM_PORT] != NULL && !rv_cm_needs_port(base)) {
		/* Once the port is free, other processes reject the request: our REJ must be first.
		 */
		if (base->ours.type == RV_CM_REJ)
			rv_worker_flush(manager->worker);
		rv_manager_leave_port(id);
	}
	rv_liveness_follow(id);
	rv_journal_follow(id);
	retry = RTE_MIN(retry, rv_keepalive_due(id));
	rv_summary_follow(id);
	if (id->resolving_since != 0)
		retry = RTE_MIN(retry, rv_manager_follow_resolution(id));
	if (id->exit_due != 0 && base->held && !base->exited)
		retry = RTE_MIN(retry, id->exit_due);
	if (rv_cm_can_free(base))
		free_id(id);
	else
		rv_timer_set(&manager->worker->wheel, &id->timer,
			     id->waiting ? retry : RTE_MIN(retry, base->deadline));
}

void
rv_manager_settle(struct rv_manager *manager)
{
	struct rv_cm_id *base;

	while ((base = rv_cm_next_changed(&manager->cm)) != NULL)
		settle(manager, container_of(base, struct rove_cm_id, base));
}

static bool
lacks_neighbour(const struct rove_cm_id *id)
{
	const struct rv_ctx *ctx = id->base.cm->ctx;

	return id->base.state == RV_CM_REQ_SENT && !id->path.resolved && id->blocked_since != 0 &&
	       ctx->now - id->blocked_since > rv_ticks(ctx, NEIGHBOUR_TIMEOUT_NS);
}

static void
expire(struct rv_timer *timer)
{
	struct rove_cm_id *id = container_of(timer, struct rove_cm_id, timer);
	struct rv_manager *manager = rv_manager_of(id);
	struct rv_ctx *ctx = manager->cm.ctx;

	if (id->base.state == RV_CM_REP_SENT && id->qp != NULL && id->qp->base.heard > 0) {
		rv_cm_establish(&id->base); /* the RTU is lost, but the client's data has come */
	} else if (lacks_neighbour(id)) {
		ctx->counters[RV_CM_TIMEOUTS]++;
		rv_cm_abort(&id->base, ROVE_CM_EVENT_UNREACHABLE, -EHOSTUNREACH);
	} else if (id->base.deadline <= ctx->now) {
		rv_cm_expire(&id->base);
	} else if (id->exit_due != 0 && id->exit_due <= ctx->now) {
		rv_cm_report_exit(&id->base);
	} else if (rv_keepalive_due(id) <= ctx->now) {
		rv_keepalive_expire(id);
	}
	rv_cm_touch(&id->base);
	rv_manager_settle(manager);
}

static void
follow_route(struct rv_route *route)
{
	if (route->path->resolved)
		rv_journal_follow(container_of(route, struct rove_cm_id, route));
}

/* A message that still has no answer was probably lost, so it is resent at once. */
static void
follow_migration(struct rv_route *route)
{
	struct rove_cm_id *id = container_of(route, struct rove_cm_id, route);
	const uint8_t state = id->base.state;

	if (state != RV_CM_REQ_SENT && state != RV_CM_REP_SENT && state != RV_CM_DREQ_SENT)
		return;
	id->base.deadline = id->base.cm->ctx->now;
	rv_timer_set(route->host->wheel, &id->timer, id->base.deadline);
}

void
rv_manager_prepare(struct rove_cm_id *id)
{
	static const struct rv_route_ops ops = {.changed = follow_route,
						.migrated = follow_migration};

	id->timer = (struct rv_timer){.expires = RV_NEVER, .fire = expire};
	id->route = (struct rv_route){.path = &id->path, .ops = &ops};
	rv_liveness_announce(id);
}

static enum rv_counter
check_arrival(struct rv_worker *worker, struct rv_packet *packet, struct rv_cm_arrival *arrival)
{
	uint32_t len = rv_liveness_is_probe(packet) ? RV_LIVENESS_LEN : RV_MAD_LEN;
	struct rv_gid_trailer gids;

	if (rv_remote_take_trailer(worker, packet, len, &gids)) {
		arrival->source = gids.source;
		arrival->destination = gids.destination;
	} else if (!rv_host_may_answer(&worker->host, &arrival->source, &arrival->destination,
				       packet->ipv6)) {
		return RV_DROP_WRONG_ADDRESS;
	}
	if (rv_liveness_is_probe(packet))
		return RV_PARSED;
	if (be32toh(rv_load32(packet->extension)) != RV_MAD_QKEY)
		return RV_DROP_WRONG_QKEY;
	if (packet->opcode != RV_UD_SEND_ONLY || packet->payload_len != RV_MAD_LEN ||
	    !rv_cm_decode(packet->payload, &arrival->message))
		return RV_DROP_BAD_MAD;
	return RV_PARSED;
}

enum rv_counter
rv_manager_input(struct rv_worker *worker, const uint8_t *frame, const struct rv_packet *packet,
		 const struct in6_addr *source, const struct in6_addr *destination)
{
	struct rv_cm_arrival arrival;
	struct rv_packet datagram = *packet;
	struct rv_gid_trailer gids;
	struct rv_manager *manager;
	enum rv_counter verdict;
	struct rv_path back;

	arrival.source = *source;
	arrival.destination = *destination;
	arrival.max_mtu = rv_host_path_mtu(&worker->host, packet->ipv6);
	verdict = check_arrival(worker, &datagram, &arrival);
	if (verdict != RV_PARSED)
		return verdict;
	manager = rv_manager_get(worker);
	if (manager == NULL)
		return RV_DROP_CM_BACKLOG;
	gids = (struct rv_gid_trailer){arrival.destination, arrival.source};
	if (rv_liveness_is_probe(packet))
		return rv_datagram_reverse_path(worker, frame, packet, &back) ?
			       rv_liveness_input(manager, &datagram, &gids, &back) :
			       RV_DROP_WRONG_ADDRESS;

	verdict = rv_cm_input(&manager->cm, &arrival);
	if ((arrival.slot != 0 && rv_is_claimed(&worker->link->claims, arrival.slot)) ||
	    (arrival.service != 0 &&
	     rv_manager_is_for_another(manager, arrival.service, &arrival.destination)))
		return RV_CM_FOREIGN_PACKETS;
	if (arrival.created != NULL) {
		struct rove_cm_id *id = container_of(arrival.created, struct rove_cm_id, base);

		rv_manager_prepare(id);
		rv_datagram_reverse_path(worker, frame, packet, &id->path);
	}
	if (arrival.answer.type != 0 && rv_datagram_reverse_path(worker, frame, packet, &back))
		transmit(manager, &back, &gids, &arrival.answer, false);
	rv_manager_settle(manager);
	return verdict;
}

/* Frees an ID at close, after one last attempt to send its pending message. */
static void
discard_id(struct rv_manager *manager, struct rv_cm_id *base)
{
	struct rove_cm_id *id = container_of(base, struct rove_cm_id, base);

	send_pending(manager, id);
	rv_index_remove(&base->by_peer_qp);
	free_id(id);
}

void
rv_manager_close(struct rv_worker *worker)
{
	struct rv_manager *manager = worker->manager;

	if (manager == NULL)
		return;
	TAILQ_CONCAT(&manager->cm.ids, &manager->cm.orphans, link);
	while (!TAILQ_EMPTY(&manager->cm.ids))
		discard_id(manager, TAILQ_FIRST(&manager->cm.ids));
	rv_timer_stop(&manager->wait_timer);
	rv_events_fini(&manager->cm.events);
	rv_journal_close(manager->journal);
	rv_pool_unmap(&worker->cm_summaries);
	rv_shared_claims_close(&manager->shared);
	rv_free(manager);
}
