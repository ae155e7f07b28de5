/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hash receive queues (hrxq): a set of receive queues, and the RSS that spreads frames over them.
 */

#ifndef MDV_HRXQ_H
#define MDV_HRXQ_H

#include <sys/queue.h>

#include <rte_ethdev.h>

#include "adapter.h"
#include "match.h"

#define MDV_RSS_KEY_BYTES 40
#define MDV_RSS_IPV4 (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define MDV_RSS_IPV6                                                                 \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)
#define MDV_RSS_TYPES (MDV_RSS_IPV4 | MDV_RSS_IPV6 | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

struct mdv_rss {
	uint64_t types;
	uint32_t function; /* enum rte_eth_hash_function */
	uint32_t inner;	   /* 1 to hash the headers inside a tunnel. */
	uint8_t key[MDV_RSS_KEY_BYTES];
	uint16_t reta[MDV_RETA_SIZE]; /* Only the adapter's reta_size of these are used. */
};

/* rss.c. A NULL key keeps the present one if that suits. Returns NULL, or why it refuses. */
const char *mdv_rss_set_key(struct mdv_rss *rss, enum rte_eth_hash_function function,
			    const uint8_t *key);

/*
 * The adapter hashes fixed fields for each destination, so every kind of frame needs a destination
 * and a steering entry of its own.
 */
struct mdv_hash_kind {
	uint64_t rss_types; /* Any of these enables the kind. 0: always enabled. */
	uint64_t fields;
	uint8_t ip_version; /* 0 for any, as is ip_protocol. */
	uint8_t ip_protocol;
	uint8_t rank; /* Kinds that overlap are told apart by priority. */
};

#define MDV_HASH_KINDS 7
#define MDV_HASH_RANKS 3

/* The narrowest come first. */
extern const struct mdv_hash_kind mdv_hash_kinds[MDV_HASH_KINDS];

struct mdv_port;
struct mdv_hrxq;

/* Equal RSS settings share an hrxq. The port's queues must be open. Putting NULL does nothing. */
int mdv_hrxq_get(struct mdv_port *port, const struct mdv_rss *rss, struct mdv_hrxq **result);
void mdv_hrxq_put(struct mdv_hrxq *hrxq);

/* The QP and the action that leads to it belong to the hrxq. */
int mdv_hrxq_qp(struct mdv_hrxq *hrxq, unsigned int kind, struct ibv_qp **qp);
int mdv_hrxq_action(struct mdv_hrxq *hrxq, unsigned int kind, struct mlx5dv_dr_action **action);

#endif
