/* SPDX-License-Identifier: BSD-3-Clause */
/* The addresses of the two ends of a connection, port by port, and the rails between them. */
#ifndef RV_WORKER_ENDS_H
#define RV_WORKER_ENDS_H

#include "transport/rc/spray.h"
#include "worker/worker.h"

/* The addresses of one end. The first is the connection's GID, and the unused ones are zeros. */
struct rv_end {
	unsigned int count;
	struct in6_addr at[RV_MAX_PORTS];
};

struct rv_ends {
	struct rv_end ours; /* by port. One with no suitable address has the unspecified one */
	struct rv_end theirs;
};

/* A rail, as indexes into the two ends. */
struct rv_pair {
	uint8_t ours, theirs;
};

struct rv_end rv_own_end(struct rv_worker *worker, const struct in6_addr *gid,
			 const struct in6_addr *peer);
/* Gives the addresses after the GID, at most RV_MAX_PORTS - 1, and returns their number. */
unsigned int rv_end_list(const struct rv_end *end, struct in6_addr *addresses);
/* Makes the peer's end from such a list, without the addresses that cannot be its own. */
struct rv_end rv_listed_end(const struct rv_end *ours, const struct in6_addr *peer,
			    const struct in6_addr *addresses, unsigned int count);
bool rv_end_has(const struct rv_end *end, const struct in6_addr *address);

/* Whether a packet goes from one of the peer's addresses to one of ours. */
bool rv_ends_match(const struct rv_ends *ends, const struct rv_packet *packet);
/* Gives the rails to try, and returns their number. The first is that of the two GIDs. */
unsigned int rv_ends_pair(const struct rv_ends *ends, struct rv_worker *worker,
			  struct rv_pair pairs[RV_MAX_RAILS]);

#endif
