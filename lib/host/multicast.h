/* SPDX-License-Identifier: BSD-3-Clause */
/* The multicast groups that a host has joined, and the QPs that are attached to each. */
#ifndef RV_HOST_MULTICAST_H
#define RV_HOST_MULTICAST_H

#include "host/host.h"

#define RV_MAX_GROUPS 256
#define RV_MAX_GROUP_QPS 64

struct rv_group {
	struct in6_addr address;
	LIST_ENTRY(rv_group) link;
	unsigned int count;
	struct rove_qp *qps[RV_MAX_GROUP_QPS];
	struct rv_host *host;
	int socket;	       /* that holds the kernel's membership, or -1 */
	struct rv_timer timer; /* for our next IGMP or MLD report */
};

struct rv_group *rv_group_find(const struct rv_host *host, const struct in6_addr *address);
/* The first QP joins the group, and the last leaves it. Returns 0 if the QP was attached before. */
int rv_group_attach(struct rv_host *host, const struct in6_addr *address, struct rove_qp *qp);
int rv_group_detach(struct rv_host *host, const struct in6_addr *address, struct rove_qp *qp);
/* Answers an IGMP or MLD query: for one group, or for all of an unspecified address's family. */
void rv_groups_answer(struct rv_host *host, const struct in6_addr *address);

#endif
