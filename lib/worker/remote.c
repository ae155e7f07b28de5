/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's table of remotes, and the device's cache of their addresses. */

#include "worker/remote.h"

#include <rte_jhash.h>

#include "worker/migration.h"

#define MAX_REMOTES 16384
#define BUCKETS 1024
#define CACHE_SIZE 4096

LIST_HEAD(remote_list, rv_remote);

struct rv_remotes {
	uint32_t count, salt;
	TAILQ_HEAD(, rv_remote) idle; /* in the order of eviction */
	struct remote_list buckets[BUCKETS];
};

struct rv_cached_end {
	struct in6_addr gid; /* ours */
	struct rv_end theirs;
	uint32_t slot; /* of the worker that gave the addresses */
	uint64_t expires;
};

static uint32_t
hash_of(const struct in6_addr *peer, uint32_t salt)
{
	return rte_jhash_32b(peer->s6_addr32, RTE_DIM(peer->s6_addr32), salt);
}

static struct remote_list *
bucket_of(struct rv_remotes *remotes, const struct in6_addr *peer)
{
	return &remotes->buckets[hash_of(peer, remotes->salt) % BUCKETS];
}

/* Hosts are usually numbered in sequence, and those of one subnet then never share an entry. */
static struct rv_cached_end *
entry_of(const struct rv_address_cache *cache, const struct in6_addr *peer)
{
	struct in6_addr subnet = *peer;

	subnet.s6_addr16[7] &= ~RTE_BE16(CACHE_SIZE - 1);
	return &cache->entries[(hash_of(&subnet, 0) + be16toh(peer->s6_addr16[7])) % CACHE_SIZE];
}

void
rv_remote_expire(struct rv_remote *remote)
{
	if (!remote->known || remote->worker->ctx.now < remote->expires)
		return;
	remote->ends.theirs = (struct rv_end){1, {remote->ends.theirs.at[0]}};
	remote->known = false;
	rv_migration_restart(remote);
}

struct rv_remote *
rv_remote_find(const struct rv_worker *worker, const struct in6_addr *gid,
	       const struct in6_addr *peer, uint32_t slot)
{
	struct rv_remote *remote, *best = NULL;

	if (worker->remotes == NULL)
		return NULL;
	LIST_FOREACH(remote, bucket_of(worker->remotes, peer), link) {
		if (!IN6_ARE_ADDR_EQUAL(remote->ends.theirs.at, peer) ||
		    !IN6_ARE_ADDR_EQUAL(remote->ends.ours.at, gid))
			continue;
		if (remote->migration == NULL)
			rv_remote_expire(remote);
		if (remote->slot == slot)
			return remote;
		if (slot == 0 && remote->known &&
		    (best == NULL || remote->answered_at > best->answered_at))
			best = remote;
	}
	return best;
}

static struct rv_remotes *
get_table(struct rv_worker *worker)
{
	if (worker->remotes != NULL)
		return worker->remotes;
	worker->remotes = rv_alloc(worker->host.heap, sizeof(*worker->remotes), "peers' addresses");
	if (worker->remotes == NULL)
		return NULL;
	worker->remotes->salt = rv_unpredictable();
	TAILQ_INIT(&worker->remotes->idle);
	return worker->remotes;
}

static void
destroy(struct rv_remotes *remotes, struct rv_remote *remote)
{
	TAILQ_REMOVE(&remotes->idle, remote, idle_link);
	LIST_REMOVE(remote, link);
	remotes->count--;
	rv_free(remote);
}

/* Anyone's probe can add a remote, so those that no connection has used are evicted first. */
struct rv_remote *
rv_remote_create(struct rv_worker *worker, const struct in6_addr *gid, const struct in6_addr *peer,
		 uint32_t slot)
{
	struct rv_remotes *remotes = get_table(worker);
	struct rv_remote *remote;

	if (remotes == NULL || (remotes->count == MAX_REMOTES && TAILQ_EMPTY(&remotes->idle)))
		return NULL;
	if (remotes->count == MAX_REMOTES)
		destroy(remotes, TAILQ_FIRST(&remotes->idle));
	remote = rv_alloc(worker->host.heap, sizeof(*remote), "a peer's addresses");
	if (remote == NULL)
		return NULL;
	remote->worker = worker;
	remote->ends = (struct rv_ends){rv_own_end(worker, gid, peer), {1, {*peer}}};
	remote->slot = slot;
	remote->nonce = rv_unpredictable();
	LIST_INSERT_HEAD(bucket_of(remotes, peer), remote, link);
	TAILQ_INSERT_HEAD(&remotes->idle, remote, idle_link);
	remotes->count++;
	return remote;
}

struct rv_remote *
rv_remote_get(struct rv_worker *worker, const struct in6_addr *gid, const struct in6_addr *peer,
	      uint32_t slot)
{
	struct rv_address_cache *cache = worker->address_cache;
	struct rv_remote *remote = rv_remote_find(worker, gid, peer, slot);
	struct rv_cached_end entry = {0};

	if ((remote != NULL && remote->known) || (slot != 0 && !rv_is_worker_slot(slot)))
		return remote;
	pthread_mutex_lock(&cache->lock);
	if (cache->entries != NULL)
		entry = *entry_of(cache, peer);
	pthread_mutex_unlock(&cache->lock);
	if (entry.expires <= worker->ctx.now || !IN6_ARE_ADDR_EQUAL(&entry.gid, gid) ||
	    !IN6_ARE_ADDR_EQUAL(entry.theirs.at, peer))
		return remote;
	slot = slot ?: entry.slot;
	remote = rv_remote_find(worker, gid, peer, slot) ?:
							   rv_remote_create(worker, gid, peer, slot);
	if (remote != NULL) {
		remote->ends.theirs = entry.theirs;
		remote->known = true;
		remote->expires = entry.expires;
		rv_migration_restart(remote);
	}
	return remote;
}

void
rv_remote_confirm(struct rv_remote *remote)
{
	struct rv_address_cache *cache = remote->worker->address_cache;
	const struct rv_ends *ends = &remote->ends;
	const struct rv_ctx *ctx = &remote->worker->ctx;

	remote->expires = ctx->now + rv_ticks(ctx, RV_REMOTE_LIFETIME_NS);
	pthread_mutex_lock(&cache->lock);
	if (cache->entries == NULL)
		cache->entries = rv_alloc(remote->worker->host.heap,
					  CACHE_SIZE * sizeof(*cache->entries), "peers' addresses");
	if (cache->entries != NULL)
		*entry_of(cache, ends->theirs.at) = (struct rv_cached_end){
			ends->ours.at[0], ends->theirs, remote->slot, remote->expires};
	pthread_mutex_unlock(&cache->lock);
}

bool
rv_remote_has_alternate(struct rv_host *host, const struct rv_flow *flow)
{
	struct rv_worker *worker = container_of(host, struct rv_worker, host);

	return rv_remote_get(worker, &flow->src, &flow->dst, 0) != NULL;
}

void
rv_remote_use(struct rv_remote *remote, struct rv_migration *migration)
{
	struct rv_remotes *remotes = remote->worker->remotes;

	if (migration != NULL)
		TAILQ_REMOVE(&remotes->idle, remote, idle_link);
	else
		TAILQ_INSERT_TAIL(&remotes->idle, remote, idle_link);
	remote->migration = migration;
}

void
rv_remotes_free(struct rv_worker *worker)
{
	struct rv_remotes *remotes = worker->remotes;
	struct rv_remote *remote;

	for (unsigned int i = 0; remotes != NULL && i < BUCKETS; i++) {
		while ((remote = LIST_FIRST(&remotes->buckets[i])) != NULL) {
			rv_migration_stop(remote);
			destroy(remotes, remote);
		}
	}
	rv_free(remotes);
}

bool
rv_path_is_alternate(const struct rv_path *path, const struct rv_gid_trailer *gids)
{
	struct in6_addr source, destination;

	rv_read_addresses(path->headers + path->ip_offset, path->ipv6, &source, &destination);
	return !IN6_ARE_ADDR_EQUAL(&source, &gids->source) ||
	       !IN6_ARE_ADDR_EQUAL(&destination, &gids->destination);
}

bool
rv_remote_take_trailer(struct rv_worker *worker, struct rv_packet *packet, uint32_t len,
		       struct rv_gid_trailer *gids)
{
	struct rv_gid_trailer named;
	struct rv_remote *remote;

	if (packet->payload_len != len + sizeof(named))
		return false;
	memcpy(&named, packet->payload + len, sizeof(named));
	remote = rv_remote_get(worker, &named.destination, &named.source,
			       rv_ud_source_qpn(packet) >> RV_SLOT_SHIFT);
	if (remote == NULL || !rv_ends_match(&remote->ends, packet))
		return false;
	*gids = named;
	packet->payload_len = len;
	return true;
}
