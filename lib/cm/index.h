/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the connection manager's objects by any of their names. Entries lie in the objects, so
 * adding one cannot fail. rte_hash would need the EAL, and its full size from the start.
 */
#ifndef RV_CM_INDEX_H
#define RV_CM_INDEX_H

#include <netinet/in.h>
#include <stdint.h>
#include <sys/queue.h>

#define RV_INDEX_BITS 16

enum rv_name_kind {
	RV_NAME_PORT = 1,
	RV_NAME_OWN_ID,
	RV_NAME_PEER_ID,
	RV_NAME_PEER_QP,
	RV_NAME_PEER_WORKER,
};

struct rv_name {
	uint32_t kind; /* 0 in an entry that is in no index */
	uint32_t number;
	struct in6_addr peer; /* or the address in a claim to a port; else zeros */
};

struct rv_entry {
	LIST_ENTRY(rv_entry) link;
	struct rv_name name;
};

struct rv_index {
	/* The hash key is random, so that peers cannot force collisions. */
	uint64_t secret[sizeof(struct rv_name) / sizeof(uint32_t)];
	LIST_HEAD(, rv_entry) buckets[1 << RV_INDEX_BITS];
};

struct rv_entry *rv_index_find(const struct rv_index *index, const struct rv_name *name);
void rv_index_add(struct rv_index *index, struct rv_entry *entry, const struct rv_name *name);
/* Does nothing if the entry is in no index. */
void rv_index_remove(struct rv_entry *entry);

#endif
