/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes and releases ports by Linux's rules, among all the workers and processes on a link. */

#include <rte_jhash.h>

#include "worker/cm/manager.h"

/* A retry follows only if another process took a conflicting claim at the same instant. */
#define MAX_ATTEMPTS 16
#define NAME_BITS 31

/* The port is in the low bits, so that the kernel merges the locks of consecutive ports. */
static uint64_t
lock_number(const struct rv_name *name)
{
	uint64_t address = IN6_IS_ADDR_UNSPECIFIED(&name->peer) ?
				   0 :
				   rte_jhash(&name->peer, sizeof(name->peer), 0);

	return address << NAME_BITS | name->number;
}

static bool
is_claimed_elsewhere(struct rv_manager *manager, const struct rv_name *name)
{
	return rv_shared_claim_test(&manager->shared, lock_number(name));
}

/* Whether any other ID has the claim that `binding` makes in this role. */
static bool
is_taken(const struct rove_cm_id *id, const struct rv_cm_binding *binding, enum rv_cm_role role)
{
	struct rv_manager *manager = rv_manager_of(id);
	struct rv_name name = rv_cm_claim_name(binding, role);
	const struct rv_cm_claim *claim = rv_cm_find_claim(&manager->cm, &name);

	return (claim != NULL && claim->users > (claim == id->base.claims[role])) ||
	       is_claimed_elsewhere(manager, &name);
}

/* Two bindings conflict unless both are reusable, or they share no IP version or no address. */
static int
find_conflict(const struct rove_cm_id *id, const struct rv_cm_binding *ours)
{
	bool wildcard = rv_cm_is_wildcard(&ours->address);

	if (!is_taken(id, ours, RV_CLAIM_PORT))
		return 0;
	for (int reusable = 0; reusable <= !ours->reusable; reusable++) {
		struct rv_cm_binding other = {ours->service, .reusable = reusable};

		for (other.scope = 0; other.scope <= RV_SCOPE_BOTH; other.scope++) {
			if (other.scope != ours->scope && other.scope != RV_SCOPE_BOTH &&
			    ours->scope != RV_SCOPE_BOTH)
				continue;
			if (is_taken(id, &other, RV_CLAIM_WILDCARD) ||
			    (wildcard && is_taken(id, &other, RV_CLAIM_SPECIFIC)))
				return -EADDRNOTAVAIL;
		}
		other.address = ours->address;
		if (!wildcard && is_taken(id, &other, RV_CLAIM_ADDRESS))
			return -EADDRINUSE;
	}
	return 0;
}

static int
hold(struct rv_manager *manager, const struct rv_name *name, struct rv_cm_claim **result)
{
	struct rv_cm_claim *claim = rv_cm_find_claim(&manager->cm, name);

	if (claim == NULL) {
		int ret;

		claim = rv_alloc(manager->cm.heap, sizeof(*claim), "a port");
		ret = claim != NULL ? rv_shared_claim(&manager->shared, lock_number(name)) :
				      -ENOMEM;
		if (ret < 0) {
			rv_free(claim);
			return ret;
		}
		rv_index_add(&manager->cm.index, &claim->entry, name);
	}
	claim->users++;
	*result = claim;
	return 0;
}

static void
release(struct rv_manager *manager, struct rv_cm_claim *claim)
{
	if (claim == NULL || --claim->users > 0)
		return;
	rv_shared_claim_release(&manager->shared, lock_number(&claim->entry.name));
	rv_index_remove(&claim->entry);
	rv_free(claim);
}

/* The new claims are made before the old ones go, so the port never looks free in between. */
int
rv_manager_set_binding(struct rove_cm_id *id, const struct rv_cm_binding *binding)
{
	struct rv_cm_claim *claims[RV_CLAIM_ROLES] = {NULL};
	struct rv_manager *manager = rv_manager_of(id);
	int ret = 0;

	for (int role = 0; role < RV_CLAIM_ROLES && ret == 0; role++) {
		struct rv_name name = rv_cm_claim_name(binding, role);

		if (rv_cm_makes_claim(binding, role))
			ret = hold(manager, &name, &claims[role]);
	}
	for (int role = RV_CLAIM_ROLES; role-- > 0;)
		release(manager, ret == 0 ? id->base.claims[role] : claims[role]);
	if (ret == 0) {
		memcpy(id->base.claims, claims, sizeof(claims));
		id->binding = *binding;
	}
	return ret;
}

/*
 * No lock serializes the processes, since a stopped one could hold it for ever. Each checks again
 * after making its claims, so of two that race, at least one sees the other and backs off.
 */
int
rv_manager_take_port(struct rove_cm_id *id, const struct rv_cm_binding *binding)
{
	const struct rv_cm_binding before = id->binding;
	struct rv_manager *manager = rv_manager_of(id);
	int ret = rv_shared_claims_open(&manager->shared, &manager->worker->link->claims);

	for (int attempt = 0; ret == 0 && attempt < MAX_ATTEMPTS; attempt++) {
		ret = find_conflict(id, binding) ?: rv_manager_set_binding(id, binding);
		if (ret < 0 || find_conflict(id, binding) == 0)
			return ret;
		ret = rv_manager_set_binding(id, &before);
	}
	return ret ?: -EADDRINUSE;
}

void
rv_manager_leave_port(struct rove_cm_id *id)
{
	struct rv_cm_id *base = &id->base;

	if (id->binding.listens) {
		base->claims[RV_CLAIM_LISTENER]->listener = NULL;
		base->claims[RV_CLAIM_PORT]->linux_listeners -= rv_cm_follows_linux(base);
	}
	rv_manager_set_binding(id, &(struct rv_cm_binding){0});
}

/* A worker that does not use the port leaves the answer to one that does. */
bool
rv_manager_is_for_another(struct rv_manager *manager, uint32_t service,
			  const struct in6_addr *address)
{
	struct rv_name names[RV_CM_LISTENER_NAMES];

	/* If unsure, stay silent: that costs the peer a resend, but a wrong REJ its connection. */
	if (rv_shared_claims_open(&manager->shared, &manager->worker->link->claims) < 0)
		return true;
	if (rv_cm_find_port(&manager->cm, service) == NULL) {
		names[0] = rv_cm_claim_name(&(struct rv_cm_binding){.service = service},
					    RV_CLAIM_PORT);
		return is_claimed_elsewhere(manager, &names[0]);
	}
	rv_cm_listener_names(service, address, names);
	for (int i = 0; i < RV_CM_LISTENER_NAMES; i++)
		if (is_claimed_elsewhere(manager, &names[i]))
			return true;
	return false;
}
