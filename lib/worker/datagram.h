/* SPDX-License-Identifier: BSD-3-Clause */
/* The worker's side of the UD transport: address handles, multicast groups, and delivery. */
#ifndef RV_WORKER_DATAGRAM_H
#define RV_WORKER_DATAGRAM_H

#include "worker/worker.h"

#define RV_MAX_GROUPS 256
#define RV_MAX_GROUP_QPS 64

struct rove_ah {
	struct rv_ah ah;
	struct rove_pd *pd;
	struct rove_device *device; /* the worker */
	struct rv_route route;
};

struct rv_group {
	struct in6_addr address;
	LIST_ENTRY(rv_group) link;
	unsigned int count;
	struct rove_qp *qps[RV_MAX_GROUP_QPS];
	struct rove_device *device;
	int socket;	       /* that holds the kernel's membership, or -1 */
	struct rv_timer timer; /* for our next IGMP or MLD report */
};

static inline const struct rv_ah *
rv_ah_of(const struct rove_ah *handle)
{
	return handle != NULL ? &handle->ah : NULL;
}

/* Returns the counter for a datagram that the wire checks have passed. */
enum rv_counter rv_datagram_deliver(struct rv_worker *worker, const uint8_t *frame,
				    const struct rv_packet *packet);

struct rv_group *rv_group_find(const struct rove_device *device, const struct in6_addr *address);
/* Answers an IGMP or MLD query: for one group, or for all of an unspecified address's family. */
void rv_groups_answer(struct rove_device *device, const struct in6_addr *address);

#endif
