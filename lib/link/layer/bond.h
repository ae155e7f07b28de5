/* SPDX-License-Identifier: BSD-3-Clause */
/* A bond makes one link of the links of several ports. */
#ifndef RV_LINK_LAYER_BOND_H
#define RV_LINK_LAYER_BOND_H

#include "link/link.h"

struct rv_bond {
	struct rv_link link;
	unsigned int count;
	unsigned int receiving; /* the member that the latest frames came from */
	int epoll_fd;
	struct rv_link *members[RV_MAX_PORTS];
};

/*
 * The bond has the first member's slot and claims, and sends through that member. A frame for
 * another is reserved in that member's own link. Closing the bond closes all its members.
 */
void rv_bond_init(struct rv_bond *bond, struct rv_link *first);
/* The member must have the bond's slot and counters. */
void rv_bond_add(struct rv_bond *bond, struct rv_link *member);

#endif
