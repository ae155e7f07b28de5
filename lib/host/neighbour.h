/* SPDX-License-Identifier: BSD-3-Clause */
/* The neighbour table. An entry lasts only while a route uses it, so peers cannot add any. */
#ifndef RV_HOST_NEIGHBOUR_H
#define RV_HOST_NEIGHBOUR_H

#include "net/discovery.h"
#include "net/interface.h"
#include "os/timer_wheel.h"

#define RV_NEIGHBOUR_BUCKETS 4096

struct rv_neighbour {
	struct in6_addr address;
	const struct rv_interface *interface; /* the host's, or its tunnel's underlay */
	struct rv_flow flow; /* of the last route that chose it; requests come from its source */
	struct rte_ether_addr mac;
	bool resolved;
	bool urgent;		/* it goes to the head of the queue for tokens */
	bool waiting;		/* for a token */
	uint32_t solicitations; /* since the last answer */
	uint64_t created;
	uint64_t answered; /* when the last answer came */
	uint64_t heard;	   /* its connections' packet count at the first solicitation */
	struct rv_timer timer;
	struct rv_host *host;
	LIST_HEAD(, rv_route) routes;
	LIST_ENTRY(rv_neighbour) link;
	TAILQ_ENTRY(rv_neighbour) waiting_link;
};

struct rv_neighbours {
	/* Soliciting an unresolved neighbour takes a token, and an answer returns it. */
	uint32_t tokens;
	struct rv_timer refill;
	TAILQ_HEAD(, rv_neighbour) waiting;
	uint32_t salt, count;
	LIST_HEAD(rv_neighbour_list, rv_neighbour) buckets[RV_NEIGHBOUR_BUCKETS];
};

void rv_neighbours_init(struct rv_neighbours *neighbours);

/* Finds a neighbour, or starts to look for it. NULL if there is too little memory. */
struct rv_neighbour *rv_neighbour_get(struct rv_host *host, const struct rv_interface *interface,
				      const struct rv_flow *flow, const struct in6_addr *address);
/* Solicits the neighbour again soon, since a connection is spending its retries. */
__rte_cold void rv_neighbour_recheck(struct rv_neighbour *neighbour);
/* Whether it is unresolved, and has not been looked for as long as Linux would. */
bool rv_neighbour_is_new(const struct rv_neighbour *neighbour);
void rv_neighbour_free(struct rv_neighbour *neighbour);

/* Updates the entry for `address`, if any. With a NULL `mac`, the neighbour is solicited again. */
void rv_neighbour_update(struct rv_host *host, const struct rv_interface *interface,
			 const struct in6_addr *address, const struct rte_ether_addr *mac);
/* Learns from an ARP or ND message, and answers it if it solicits one of our addresses. */
void rv_neighbour_input(struct rv_host *host, const struct rv_interface *interface,
			const struct rv_discovery *message);
/* Tells the link that an address is at our MAC address. */
void rv_neighbours_announce(struct rv_host *host, const struct rv_interface *interface,
			    const struct in6_addr *address);
/* Solicits all neighbours and announces our addresses, as after the link was down. */
void rv_neighbours_renew(struct rv_host *host);

#endif
