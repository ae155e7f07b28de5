/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The port space, as a set of claims. A claim states one fact about a port, such as "bound to the
 * IPv4 wildcard" or "listens at this address". The IDs of a worker share its claims, and
 * worker/cm/port.c shows them to other workers and processes, so one rule decides conflicts within
 * and among them.
 */
#ifndef RV_CM_PORT_H
#define RV_CM_PORT_H

#include <stdbool.h>

#include "cm/index.h"

/* A service ID is port space << 16 | port. */
#define RV_CM_SERVICE_BITS 25
#define RV_CM_LISTENER_NAMES 3

struct rv_cm;

enum rv_cm_role {
	RV_CLAIM_PORT,	   /* in use in any way */
	RV_CLAIM_WILDCARD, /* bound to a wildcard */
	RV_CLAIM_SPECIFIC, /* bound to some address */
	RV_CLAIM_ADDRESS,  /* bound to this address */
	RV_CLAIM_LISTENER, /* held by a listener, or by its unfinished handshakes */
	RV_CLAIM_ROLES
};

/* The IP versions that a binding covers. */
enum rv_cm_scope {
	RV_SCOPE_IPV4,
	RV_SCOPE_IPV6,
	RV_SCOPE_BOTH,
};

struct rv_cm_binding {
	uint32_t service; /* 0 if there is no binding */
	struct in6_addr address;
	enum rv_cm_scope scope;
	bool reusable, listens;
};

struct rv_cm_claim {
	struct rv_entry entry;
	uint32_t users;
	uint32_t linux_listeners;  /* in a port's claim: those with ROVE_CM_LINUX */
	struct rv_cm_id *listener; /* in a listener's claim; NULL once only handshakes keep it */
};

static inline bool
rv_cm_is_wildcard(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address) ? address->s6_addr32[3] == INADDR_ANY :
					       IN6_IS_ADDR_UNSPECIFIED(address);
}

/* Whether a binding makes a claim of this role. */
bool rv_cm_makes_claim(const struct rv_cm_binding *binding, enum rv_cm_role role);
struct rv_name rv_cm_claim_name(const struct rv_cm_binding *binding, enum rv_cm_role role);
/* The claims of all the listeners that would take a request for this address. */
void rv_cm_listener_names(uint32_t service, const struct in6_addr *address,
			  struct rv_name names[RV_CM_LISTENER_NAMES]);

struct rv_cm_claim *rv_cm_find_claim(const struct rv_cm *cm, const struct rv_name *name);
struct rv_cm_claim *rv_cm_find_port(const struct rv_cm *cm, uint32_t service);

#endif
