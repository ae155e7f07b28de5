/* SPDX-License-Identifier: BSD-3-Clause */
/* Names the claims to a port, and finds those of this worker. */

#include "cm/cm.h"

bool
rv_cm_makes_claim(const struct rv_cm_binding *binding, enum rv_cm_role role)
{
	if (binding->service == 0)
		return false;
	if (role == RV_CLAIM_PORT)
		return true;
	if (role == RV_CLAIM_LISTENER)
		return binding->listens;
	return rv_cm_is_wildcard(&binding->address) == (role == RV_CLAIM_WILDCARD);
}

/* A claim's name holds only what matters to its role. RV_CLAIM_PORT uses the bare service ID. */
struct rv_name
rv_cm_claim_name(const struct rv_cm_binding *binding, enum rv_cm_role role)
{
	struct rv_name name = {.kind = RV_NAME_PORT, .number = binding->service};
	uint32_t variant = role << 3 | binding->reusable << 2;

	if (role == RV_CLAIM_PORT)
		return name;
	if (role == RV_CLAIM_SPECIFIC || rv_cm_is_wildcard(&binding->address))
		variant |= binding->scope;
	else
		name.peer = binding->address;
	name.number |= variant << RV_CM_SERVICE_BITS;
	return name;
}

void
rv_cm_listener_names(uint32_t service, const struct in6_addr *address,
		     struct rv_name names[RV_CM_LISTENER_NAMES])
{
	const struct rv_cm_binding bindings[RV_CM_LISTENER_NAMES] = {
		{service, .address = *address},
		{service, .scope = IN6_IS_ADDR_V4MAPPED(address) ? RV_SCOPE_IPV4 : RV_SCOPE_IPV6},
		{service, .scope = RV_SCOPE_BOTH},
	};

	for (int i = 0; i < RV_CM_LISTENER_NAMES; i++)
		names[i] = rv_cm_claim_name(&bindings[i], RV_CLAIM_LISTENER);
}

struct rv_cm_claim *
rv_cm_find_claim(const struct rv_cm *cm, const struct rv_name *name)
{
	struct rv_entry *entry = rv_index_find(&cm->index, name);

	return entry != NULL ? container_of(entry, struct rv_cm_claim, entry) : NULL;
}

struct rv_cm_claim *
rv_cm_find_port(const struct rv_cm *cm, uint32_t service)
{
	struct rv_name name =
		rv_cm_claim_name(&(struct rv_cm_binding){.service = service}, RV_CLAIM_PORT);

	return rv_cm_find_claim(cm, &name);
}
