/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A remote is what a worker knows of a worker on another host, if either has several ports: the
 * addresses of its ports, and which rail to it works. The routes of the QPs and connection IDs that
 * lead there form a group, which migrates to another rail while the first is silent. A QP stops
 * following the group once it sprays over several rails, since it then judges them itself.
 *
 * A remote outlasts its connections, so that new ones can be made while the first port is down.
 * Its addresses expire, since other hosts may get them.
 */
#ifndef RV_WORKER_REMOTE_H
#define RV_WORKER_REMOTE_H

#include "worker/ends.h"

static inline bool
rv_is_worker_slot(uint32_t slot)
{
	return slot - RV_FIRST_SLOT < RV_USABLE_SLOTS;
}

#define RV_REMOTE_LIFETIME_NS (600 * UINT64_C(1000000000))

/* What follows the payload of a datagram that does not travel between the two GIDs. */
struct rv_gid_trailer {
	struct in6_addr source, destination;
};

struct rv_remote {
	LIST_ENTRY(rv_remote) link;
	TAILQ_ENTRY(rv_remote) idle_link; /* while `migration` is NULL */
	struct rv_worker *worker;
	struct rv_ends ends;
	uint32_t slot;
	uint32_t nonce;	      /* of the probes on the first rail */
	uint32_t peer_nonce;  /* of its own probes there, which ours echo */
	bool known;	      /* a message that echoed `nonce`, or the cache, gave its addresses */
	uint64_t expires;     /* when those do, unless it confirms them */
	uint64_t answered_at; /* or 0 if it has since let a whole check pass */
	struct rv_migration *migration;
};

/* What a device's workers have learnt of other hosts' ports, for those that meet them later. */
struct rv_address_cache {
	pthread_mutex_t lock;
	struct rv_cached_end *entries; /* NULL until the first is added */
};

/* Slot 0 finds the worker at that address that answered last. NULL if there is none. */
struct rv_remote *rv_remote_find(const struct rv_worker *worker, const struct in6_addr *gid,
				 const struct in6_addr *peer, uint32_t slot);
/* The same, but it adds or completes the remote if the device has the addresses of that host. */
struct rv_remote *rv_remote_get(struct rv_worker *worker, const struct in6_addr *gid,
				const struct in6_addr *peer, uint32_t slot);
/* Adds one that rv_remote_find() does not have. NULL if there is no room. */
struct rv_remote *rv_remote_create(struct rv_worker *worker, const struct in6_addr *gid,
				   const struct in6_addr *peer, uint32_t slot);
/* Renews the remote's addresses, also in the device's cache. */
void rv_remote_confirm(struct rv_remote *remote);
/* Forgets its addresses if they have expired. A lookup does so if the remote has no rails. */
void rv_remote_expire(struct rv_remote *remote);
/* The hook `has_alternate` of a worker with several ports. */
bool rv_remote_has_alternate(struct rv_host *host, const struct rv_flow *flow);
/* Sets the remote's `migration`, which may be NULL. Only a remote with none can be evicted. */
void rv_remote_use(struct rv_remote *remote, struct rv_migration *migration);
/* Call after the last route has gone. */
void rv_remotes_free(struct rv_worker *worker);

/* Whether a path leads between other addresses than these GIDs. */
bool rv_path_is_alternate(const struct rv_path *path, const struct rv_gid_trailer *gids);
/*
 * If the datagram has a trailer after `len` bytes, and came by a rail of the remote that this
 * names, this takes the trailer off into `gids` and returns true.
 */
bool rv_remote_take_trailer(struct rv_worker *worker, struct rv_packet *packet, uint32_t len,
			    struct rv_gid_trailer *gids);

#endif
