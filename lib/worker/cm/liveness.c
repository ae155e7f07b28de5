/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes the Rove workers that have connections with this one, and detects their death. */

#include "worker/cm/manager.h"
#include "worker/datagram.h"

/* In a REQ, REP or MRA. The low bit says that the kernel reports the sender's death by ICMP. */
#define SIGNATURE 0x524f5600u
#define KERNEL_REPORTS 1u
#define INSTANCE_BITS 24

#define IDLE_NS UINT64_C(500000000)
#define RETRY_NS UINT64_C(125000000)
#define MIN_SILENCE_NS UINT64_C(1500000000)
/* A peer that misses more probes than this is probably paused, and is probed at the idle rate. */
#define QUICK_PROBES 16
/* After this many missed probes, all that the peer sent before it died has been read. */
#define MIN_MISSES 2
#define MAX_ICMP_ERRORS 256

enum probe_type {
	PROBE_ASK = 1,
	PROBE_ALIVE,
	PROBE_GONE,	   /* no worker at this address has that instance number */
	PROBE_UNCONNECTED, /* the worker is alive, but has no connection with the asker */
};

/* A reply echoes the request, with another type. */
struct probe {
	rte_be32_t type, asker, subject, serial;
};

_Static_assert(sizeof(struct probe) == RV_LIVENESS_LEN, "a trailer follows at this offset");

struct rv_peer {
	struct rv_entry name;
	struct rv_peer_queue *queue;
	TAILQ_ENTRY(rv_peer) link;
	TAILQ_HEAD(, rove_cm_id) ids;
	uint64_t due;
	uint64_t longest_silence_ns;
	uint64_t packets;  /* received from it when it fell silent */
	uint32_t instance; /* 0 for a local peer that has announced none */
	uint32_t slot;
	uint32_t serial; /* rises whenever one of its IDs changes */
	uint32_t misses;
	int end_status; /* the status with which its IDs are being ended, or 0 */
	bool local;
	bool kernel_reports;
	uint64_t refused_at; /* when its host first sent an ICMP error, or 0 */
};

/* An instance's claim number. It cannot equal a port's, whose low bits are never all zero. */
static uint64_t
claim_of(uint32_t instance)
{
	return UINT64_C(1) << 62 | (uint64_t)instance << 32;
}

/*
 * Whether Rove holds the kernel's UDP port 4791. If so, the kernel sends ICMP port unreachable only
 * once Rove is gone.
 */
static bool
holds_kernel_port(const struct rv_worker *worker)
{
	return worker->host.interface.resolution == RV_RESOLVE_KERNEL &&
	       rv_link_lowest(worker->link)->next_refusal != NULL;
}

void
rv_liveness_announce(struct rove_cm_id *id)
{
	struct rv_manager *manager = rv_manager_of(id);
	struct rv_liveness *liveness = &manager->liveness;

	/* A simulated device has no process that could die, so it announces no instance. */
	if (liveness->instance == 0 && manager->shared.open &&
	    manager->worker->virtual_clock == NULL) {
		uint32_t instance = rv_entropy_draw(&manager->cm.entropy) >> (32 - INSTANCE_BITS);

		if (!rv_shared_claim_test(&manager->shared, claim_of(instance)) &&
		    rv_shared_claim(&manager->shared, claim_of(instance)) == 0)
			liveness->instance = instance;
	}
	if (liveness->instance == 0)
		return;
	id->base.ours.signature = SIGNATURE | holds_kernel_port(manager->worker) * KERNEL_REPORTS;
	id->base.ours.instance = liveness->instance;
}

bool
rv_liveness_is_mutual(const struct rove_cm_id *id)
{
	const struct rv_cm_message *theirs = &id->base.theirs;

	return (theirs->signature & ~KERNEL_REPORTS) == SIGNATURE && theirs->instance != 0 &&
	       id->base.ours.instance != 0;
}

static struct rv_peer *
find_peer(const struct rv_manager *manager, uint32_t number, const struct in6_addr *address)
{
	struct rv_entry *entry = rv_index_find(
		&manager->cm.index, &(struct rv_name){RV_NAME_PEER_WORKER, number, *address});

	return entry != NULL ? container_of(entry, struct rv_peer, name) : NULL;
}

static void
set_timer(struct rv_peer_queue *queue)
{
	const struct rv_peer *first = TAILQ_FIRST(&queue->peers);

	rv_timer_set(&queue->manager->worker->wheel, &queue->timer,
		     first != NULL ? first->due : RV_NEVER);
}

static void
dequeue(struct rv_peer *peer)
{
	TAILQ_REMOVE(&peer->queue->peers, peer, link);
	set_timer(peer->queue);
}

static void
enqueue(struct rv_peer *peer, struct rv_peer_queue *queue)
{
	if (peer->queue != NULL)
		dequeue(peer);
	peer->queue = queue;
	if (peer->end_status != 0) {
		peer->due = 0;
		TAILQ_INSERT_HEAD(&queue->peers, peer, link);
	} else {
		peer->due = queue->manager->cm.ctx->now + queue->delay;
		TAILQ_INSERT_TAIL(&queue->peers, peer, link);
	}
	set_timer(queue);
}

static void
declare_dead(struct rv_manager *manager, struct rv_peer *peer, int status)
{
	manager->cm.ctx->counters[RV_CM_PEERS_LOST]++;
	rv_index_remove(&peer->name);
	peer->end_status = status;
	enqueue(peer, &manager->liveness.silent);
}

static bool
has_address(const struct rv_worker *worker, const struct rv_peer *peer,
	    const struct in6_addr *address)
{
	const struct rv_cm_message *ours = &TAILQ_FIRST(&peer->ids)->base.ours;
	const struct rv_remote *remote =
		rv_remote_find(worker, &ours->source, &ours->destination, peer->slot);

	return remote != NULL ? rv_end_has(&remote->ends.theirs, address) :
				IN6_ARE_ADDR_EQUAL(&ours->destination, address);
}

static void
note_refusal(struct rv_peer_queue *queue, const struct in6_addr *host)
{
	struct rv_peer *peer;

	TAILQ_FOREACH(peer, &queue->peers, link)
		if (peer->refused_at == 0 && has_address(queue->manager->worker, peer, host))
			peer->refused_at = queue->manager->cm.ctx->now;
}

/* Kernels rate-limit ICMP errors, so an error about any packet counts, not only about a probe. */
static void
read_icmp(struct rv_manager *manager)
{
	struct rv_link *link = rv_link_lowest(manager->worker->link);
	struct in6_addr host;

	if (!holds_kernel_port(manager->worker))
		return;
	for (int i = 0; i < MAX_ICMP_ERRORS && link->next_refusal(link, &host); i++) {
		note_refusal(&manager->liveness.answering, &host);
		note_refusal(&manager->liveness.silent, &host);
	}
}

/* The number that identifies the ID's peer at its address, or 0 if the peer is not watched. */
static uint32_t
peer_number(const struct rove_cm_id *id)
{
	const struct rv_cm_id *base = &id->base;
	const struct rv_link *link = rv_manager_of(id)->worker->link;
	uint32_t slot = base->theirs.sender >> RV_CM_SLOT_SHIFT;
	bool local = id->path.own_slot != RV_SLOTS;
	/* A peer that waits for our DREP must not be told that we have no connection with it. */
	bool ended = base->state > RV_CM_DREQ_SENT && !base->drep_due;

	if (base->datagram || base->state < RV_CM_REQ_SENT || ended ||
	    slot == (local ? link->slot : RV_SLOTS) || (local && !link->shared))
		return 0;
	if (rv_liveness_is_mutual(id))
		return base->theirs.instance;
	return local && slot != 0 && base->ours.instance != 0 ? 1u << INSTANCE_BITS | slot : 0;
}

static struct rv_peer *
create_peer(struct rv_manager *manager, const struct rove_cm_id *id, uint32_t number)
{
	struct rv_peer *peer = rv_alloc(manager->cm.heap, sizeof(*peer), "a peer's record");
	const struct rv_cm_message *theirs = &id->base.theirs;

	if (peer == NULL) {
		manager->liveness.incomplete = true;
		return NULL;
	}
	TAILQ_INIT(&peer->ids);
	peer->instance = rv_liveness_is_mutual(id) ? theirs->instance : 0;
	peer->slot = theirs->sender >> RV_CM_SLOT_SHIFT;
	peer->local = id->path.own_slot != RV_SLOTS;
	peer->kernel_reports = !peer->local && (theirs->signature & KERNEL_REPORTS) &&
			       holds_kernel_port(manager->worker);
	/* Errors from before the peer started are read now, so that they do not count against it.
	 */
	if (peer->kernel_reports)
		read_icmp(manager);
	peer->longest_silence_ns = MIN_SILENCE_NS;
	rv_index_add(&manager->cm.index, &peer->name,
		     &(struct rv_name){RV_NAME_PEER_WORKER, number, id->base.ours.destination});
	enqueue(peer, &manager->liveness.answering);
	return peer;
}

void
rv_liveness_forget(struct rove_cm_id *id)
{
	struct rv_peer *peer = id->peer;

	if (peer == NULL)
		return;
	id->peer = NULL;
	TAILQ_REMOVE(&peer->ids, id, peer_link);
	if (TAILQ_EMPTY(&peer->ids)) {
		dequeue(peer);
		rv_index_remove(&peer->name);
		rv_free(peer);
	}
}

/* An idle connection tolerates about as long a silence as a busy one's retries would. */
static uint64_t
retry_time_ns(const struct rv_cm_message *terms)
{
	if (terms->ack_timeout == 0)
		return UINT64_MAX;
	return terms->retry_count * (RV_CM_TIME_UNIT_NS << terms->ack_timeout);
}

void
rv_liveness_follow(struct rove_cm_id *id)
{
	struct rv_manager *manager = rv_manager_of(id);
	uint32_t number = peer_number(id);
	struct rv_peer *peer = id->peer;

	if (peer == NULL || peer->name.name.number != number) {
		rv_liveness_forget(id);
		if (number == 0)
			return;
		peer = find_peer(manager, number, &id->base.ours.destination) ?:
			       create_peer(manager, id, number);
		if (peer == NULL)
			return;
		id->peer = peer;
		TAILQ_INSERT_TAIL(&peer->ids, id, peer_link);
	}
	peer->serial++;
	peer->longest_silence_ns = RTE_MAX(peer->longest_silence_ns, retry_time_ns(&id->base.ours));
}

static void
send_probe(struct rv_manager *manager, const struct rv_path *path,
	   const struct rv_gid_trailer *gids, uint32_t slot, const struct probe *probe)
{
	const struct {
		struct probe probe;
		struct rv_gid_trailer gids;
	} payload = {*probe, *gids};

	rv_datagram_probe(manager->worker, path, slot, RV_LIVENESS_QKEY, &payload,
			  rv_manager_needs_trailer(manager, path, gids) ? sizeof(payload) :
									  sizeof(*probe));
}

static uint64_t
count_packets(const struct rv_manager *manager, const struct rv_peer *peer)
{
	const struct rove_cm_id *id;
	uint64_t packets = 0;

	TAILQ_FOREACH(id, &peer->ids, peer_link) {
		const struct rove_qp *qp = rv_worker_find(manager->worker, id->base.own_qpn);

		packets += qp != NULL ? qp->base.heard : 0;
	}
	return packets;
}

/*
 * Silence is measured in probes and not by the clock, since we may have been paused ourselves.
 * Congestion can drop every probe, so any packet on a connection counts as an answer.
 */
static bool
has_timed_out(const struct rv_manager *manager, struct rv_peer *peer)
{
	uint64_t quick = RTE_MIN(peer->misses, (uint32_t)QUICK_PROBES), packets;

	if (peer->misses == MIN_MISSES)
		peer->packets = count_packets(manager, peer);
	if (quick * RETRY_NS + (1 + peer->misses - quick) * IDLE_NS < peer->longest_silence_ns)
		return false;
	packets = count_packets(manager, peer);
	if (packets != peer->packets)
		peer->misses = 0;
	return packets == peer->packets;
}

/* Every other resend goes to all slots, so that another process there can report the death. */
static void
check_remote(struct rv_manager *manager, struct rv_peer *peer)
{
	struct rv_liveness *liveness = &manager->liveness;
	struct probe probe = {RTE_BE32(PROBE_ASK), htobe32(liveness->instance),
			      htobe32(peer->instance), htobe32(peer->serial)};

	if (peer->kernel_reports && peer->refused_at != 0 && peer->misses >= MIN_MISSES) {
		declare_dead(manager, peer, -EPIPE);
	} else if (!peer->kernel_reports && has_timed_out(manager, peer)) {
		declare_dead(manager, peer, -ETIMEDOUT);
	} else {
		struct rove_cm_id *id = TAILQ_FIRST(&peer->ids);
		const struct rv_gid_trailer gids = rv_manager_gids(id);

		if (peer->misses++ > 0)
			rv_manager_suspect(id);
		send_probe(manager, &id->path, &gids,
			   peer->misses > 1 && peer->misses % 2 != 0 ? 0 : peer->slot, &probe);
		enqueue(peer,
			peer->misses <= QUICK_PROBES ? &liveness->silent : &liveness->answering);
	}
}

/* The kernel keeps a claim while its process is paused, and drops it when that dies. */
static void
check_local(struct rv_manager *manager, struct rv_peer *peer)
{
	bool alive = peer->instance != 0 ?
			     rv_shared_claim_test(&manager->shared, claim_of(peer->instance)) :
			     rv_is_claimed(&manager->worker->link->claims, peer->slot);

	peer->misses = alive ? 0 : peer->misses + 1;
	if (peer->misses >= MIN_MISSES)
		declare_dead(manager, peer, -EPIPE);
	else
		enqueue(peer, alive ? &manager->liveness.answering : &manager->liveness.silent);
}

/* Ends one of a dead peer's IDs. The peer's record is freed with its last ID. */
static void
end_first_id(struct rv_manager *manager, struct rv_peer *peer)
{
	struct rove_cm_id *id = TAILQ_FIRST(&peer->ids);
	int status = peer->end_status;

	rv_liveness_forget(id);
	rv_cm_lose_peer(&id->base, status);
	rv_manager_settle(manager);
}

/* Peers that are nearly due share the wake-up. A burst at a time keeps the poll short. */
static void
check_peers(struct rv_timer *timer)
{
	struct rv_peer_queue *queue = container_of(timer, struct rv_peer_queue, timer);
	struct rv_manager *manager = queue->manager;
	uint64_t soon = manager->cm.ctx->now + queue->delay / 4;
	struct rv_peer *peer;

	read_icmp(manager);
	for (int i = 0; i < RV_BURST && (peer = TAILQ_FIRST(&queue->peers)) && peer->due <= soon;
	     i++) {
		if (peer->end_status != 0)
			end_first_id(manager, peer);
		else if (peer->local)
			check_local(manager, peer);
		else
			check_remote(manager, peer);
	}
	set_timer(queue);
}

/*
 * Notes that the peer is alive. If its host sent ICMP errors meanwhile, they come from a firewall,
 * and are ignored from now on.
 */
static void
note_alive(struct rv_manager *manager, struct rv_peer *peer)
{
	read_icmp(manager);
	/* Just after the first error, this may still be a packet that the peer sent before it died.
	 */
	if (peer->refused_at != 0 &&
	    manager->cm.ctx->now - peer->refused_at > rv_ticks(manager->cm.ctx, IDLE_NS))
		peer->kernel_reports = false;
	peer->misses = 0;
	enqueue(peer, &manager->liveness.answering);
}

static enum rv_counter
answer_probe(struct rv_manager *manager, struct probe *probe, const struct rv_gid_trailer *gids,
	     const struct rv_path *back, uint32_t slot)
{
	struct rv_peer *peer = find_peer(manager, be32toh(probe->asker), &gids->destination);
	uint32_t subject = be32toh(probe->subject);

	if (subject != manager->liveness.instance) {
		if (!manager->shared.open ||
		    rv_shared_claim_test(&manager->shared, claim_of(subject)))
			return RV_CM_FOREIGN_PACKETS;
		probe->type = RTE_BE32(PROBE_GONE);
	} else if (peer == NULL && !manager->liveness.incomplete) {
		probe->type = RTE_BE32(PROBE_UNCONNECTED);
	} else {
		probe->type = RTE_BE32(PROBE_ALIVE);
		if (peer != NULL)
			note_alive(manager, peer);
	}
	send_probe(manager, back, gids, slot, probe);
	return RV_CM_LIVENESS_PACKETS;
}

/* During a handshake PROBE_UNCONNECTED proves nothing: a client learns of us only from our REP. */
static bool
has_handshakes(const struct rv_peer *peer)
{
	const struct rove_cm_id *id;

	TAILQ_FOREACH(id, &peer->ids, peer_link)
		if (id->base.state < RV_CM_ESTABLISHED)
			return true;
	return false;
}

enum rv_counter
rv_liveness_input(struct rv_manager *manager, const struct rv_packet *packet,
		  const struct rv_gid_trailer *gids, const struct rv_path *back)
{
	struct rv_peer *peer;
	struct probe probe;
	uint32_t type;

	if (packet->payload_len < sizeof(probe))
		return RV_DROP_BAD_MAD;
	memcpy(&probe, packet->payload, sizeof(probe));
	type = be32toh(probe.type);
	if (type < PROBE_ASK || type > PROBE_UNCONNECTED ||
	    (be32toh(probe.asker) | be32toh(probe.subject)) >> INSTANCE_BITS != 0)
		return RV_DROP_BAD_MAD;
	if (type == PROBE_ASK)
		return answer_probe(manager, &probe, gids, back,
				    rv_ud_source_qpn(packet) >> RV_SLOT_SHIFT);

	peer = find_peer(manager, be32toh(probe.subject), &gids->destination);
	if (peer == NULL || peer->local || be32toh(probe.asker) != manager->liveness.instance)
		return RV_DROP_CM_UNEXPECTED;
	if (type == PROBE_GONE)
		declare_dead(manager, peer, -EPIPE);
	else if (type == PROBE_UNCONNECTED && be32toh(probe.serial) == peer->serial &&
		 !has_handshakes(peer))
		declare_dead(manager, peer, -ECONNRESET);
	else
		note_alive(manager, peer);
	return RV_CM_LIVENESS_PACKETS;
}

static void
init_queue(struct rv_peer_queue *queue, struct rv_manager *manager, uint64_t delay_ns)
{
	TAILQ_INIT(&queue->peers);
	queue->timer = (struct rv_timer){.expires = RV_NEVER, .fire = check_peers};
	queue->delay = rv_ticks(manager->cm.ctx, delay_ns);
	queue->manager = manager;
}

void
rv_liveness_init(struct rv_manager *manager)
{
	init_queue(&manager->liveness.answering, manager, IDLE_NS);
	init_queue(&manager->liveness.silent, manager, RETRY_NS);
}
