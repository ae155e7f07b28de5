/* SPDX-License-Identifier: BSD-3-Clause */
/* What datagram mode has learned: the peers, and the MAC addresses behind each. */
#ifndef NR_DIRECTORY_H
#define NR_DIRECTORY_H

#include "port.h"

/* Another port of the group. */
struct nr_peer {
	struct rove_ah *ah;
	uint32_t qp_num;
	uint32_t last_seen; /* the tick of its last datagram */
	uint32_t macs;	    /* how many MAC addresses map to it */
	uint32_t needed;    /* the number of the frame after its last one */
	/* The frame being reassembled. */
	struct rte_mbuf *partial;
	uint32_t next_tag;
};

/* Returns NULL for lack of memory. */
struct nr_directory *nr_directory_create(const struct nr_worker *worker);
void nr_directory_destroy(struct nr_directory *directory);

/* Finds or adds the sender of a datagram. Returns NULL if it cannot be added. */
struct nr_peer *nr_directory_sender(struct nr_worker *worker, const struct rove_wc *wc);

bool nr_directory_learn(struct nr_worker *worker, const struct rte_ether_addr *mac,
			struct nr_peer *peer);

/* Returns NULL for an address that is not known. */
struct nr_peer *nr_directory_find(const struct nr_directory *directory,
				  const struct rte_ether_addr *mac);

/* Looks at a few entries, and forgets those that have been silent for too long. */
void nr_directory_age(struct nr_worker *worker);

#endif
