/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives connection IDs their addresses, ports and routes. */

#include "diag/error.h"
#include "engine/cm.h"
#include "engine/handover.h"
#include "net/membership.h"

/* Linux's range. */
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define DEFAULT_BACKLOG 1024

static int
read_address(const struct sockaddr *given, struct in6_addr *address, uint16_t *port)
{
	struct sockaddr_in6 ipv6;
	struct sockaddr_in ipv4;

	if (given != NULL && given->sa_family == AF_INET) {
		memcpy(&ipv4, given, sizeof(ipv4));
		*address = rv_map_ipv4(&ipv4.sin_addr);
		*port = ntohs(ipv4.sin_port);
	} else if (given != NULL && given->sa_family == AF_INET6) {
		memcpy(&ipv6, given, sizeof(ipv6));
		*address = ipv6.sin6_addr;
		*port = ntohs(ipv6.sin6_port);
	} else {
		return rv_fail(EAFNOSUPPORT, "the address must be of AF_INET or AF_INET6");
	}
	return 0;
}

static bool
is_wildcard(const struct in6_addr *address)
{
	return rv_is_ipv6(address) ? IN6_IS_ADDR_UNSPECIFIED(address) :
				     address->s6_addr32[3] == INADDR_ANY;
}

static uint16_t
next_ephemeral_port(struct rv_manager *manager)
{
	manager->source_port = (manager->source_port + 1) % EPHEMERAL_PORTS;
	return FIRST_EPHEMERAL_PORT + manager->source_port;
}

static int
claim_port(struct rv_manager *manager, uint32_t service, struct rv_cm_port **result)
{
	const struct rv_claims *claims = &manager->device->worker.link->claims;
	struct rv_cm_port *port = rv_alloc(manager->cm.heap, sizeof(*port), "a port");
	int claim = port != NULL ? rv_claim(claims, service) : -ENOMEM;

	if (claim < 0) {
		rv_free(port);
		return claim;
	}
	port->claim = claim;
	rv_index_add(&manager->cm.index, &port->entry,
		     &(struct rv_name){.kind = RV_NAME_PORT, .number = service});
	*result = port;
	return 0;
}

static int
take_port(struct rove_cm_id *id, uint16_t number)
{
	struct rv_manager *manager = rv_manager_of(id);
	uint32_t service = (uint32_t)id->base.port_space << 16 | number;
	struct rv_cm_port *port = rv_cm_find_port(&manager->cm, service);
	int ret = port == NULL ? claim_port(manager, service, &port) : 0;

	if (ret < 0)
		return ret;
	if (port->owner != NULL)
		return -EADDRINUSE;
	port->owner = &id->base;
	port->users++;
	id->base.port = port;
	id->base.ours.source_port = number;
	return 0;
}

void
rv_manager_leave_port(struct rove_cm_id *id)
{
	struct rv_cm_port *port = id->base.port;

	id->base.port = NULL;
	if (port->owner == &id->base)
		port->owner = NULL;
	if (--port->users > 0)
		return;
	rv_claim_release(&rv_manager_of(id)->device->worker.link->claims, port->entry.name.number,
			 port->claim);
	rv_index_remove(&port->entry);
	rv_free(port);
}

static int
bind_to(struct rove_cm_id *id, const struct in6_addr *address, uint16_t port)
{
	struct rv_manager *manager = rv_manager_of(id);
	const char *device = manager->device->name;
	int ret = port != 0 ? take_port(id, port) : -EADDRINUSE;

	for (unsigned int i = 0; port == 0 && ret == -EADDRINUSE && i < EPHEMERAL_PORTS; i++)
		ret = take_port(id, next_ephemeral_port(manager));
	if (ret == -EADDRINUSE && port == 0)
		return rv_fail(EADDRINUSE, "every ephemeral port of %s is taken", device);
	if (ret == -EADDRINUSE)
		return rv_fail(
			EADDRINUSE,
			"port %u of %s is taken: end the program that has it, or use another", port,
			device);
	if (ret < 0)
		return rv_fail(-ret, "cannot take a port of %s: %s", device, strerror(-ret));
	id->base.ours.source = *address;
	return 0;
}

static int
check_unused(const struct rove_cm_id *id, const char *call)
{
	if (id->base.state != RV_CM_IDLE || id->resolved)
		return rv_fail(EINVAL, "%s needs an ID that has no peer and does not listen", call);
	return 0;
}

int
rove_cm_bind(struct rove_cm_id *id, const struct sockaddr *given)
{
	RV_RUN_ON(rv_manager_of(id)->device, rove_cm_bind, id, given);
	const struct rove_device *device = rv_manager_of(id)->device;
	struct in6_addr address;
	uint16_t port;
	int ret = check_unused(id, "binding") ?: read_address(given, &address, &port);

	if (ret != 0)
		return ret;
	if (id->base.port != NULL)
		return rv_fail(EINVAL, "the ID is bound already");
	if (!is_wildcard(&address) && !rv_interface_owns(&device->interface, &address))
		return rv_fail(EADDRNOTAVAIL, "%s is not an address of %s",
			       rv_address_text(&address), device->name);
	return bind_to(id, &address, port);
}

int
rove_cm_listen(struct rove_cm_id *id, uint32_t backlog)
{
	RV_RUN_ON(rv_manager_of(id)->device, rove_cm_listen, id, backlog);
	int ret = id->base.state != RV_CM_LISTENING ? check_unused(id, "listening") : 0;

	if (ret == 0 && id->base.port == NULL)
		ret = bind_to(id, &in6addr_any, 0);
	if (ret < 0)
		return ret;
	id->base.state = RV_CM_LISTENING;
	id->base.backlog = backlog ?: DEFAULT_BACKLOG;
	return 0;
}

int
rv_manager_av(const struct rove_cm_id *id, struct rove_av *av)
{
	const struct rove_device *device = rv_manager_of(id)->device;
	const struct rv_cm_message *ours = &id->base.ours;

	*av = (struct rove_av){
		.dgid = ours->destination,
		.sgid_index = rv_interface_select(&device->interface, &ours->source),
		.flow_label = ours->flow_label,
		.hop_limit = ours->hop_limit,
		.traffic_class = ours->traffic_class,
		.sl = ours->sl,
		.worker = device->seat.index,
	};
	if (!rv_interface_owns(&device->interface, &ours->source))
		return rv_fail(EADDRNOTAVAIL, "%s is no longer an address of %s",
			       rv_address_text(&ours->source), device->name);
	return 0;
}

int
rv_manager_route(struct rove_cm_id *id)
{
	struct rove_av av;

	return rv_manager_av(id, &av) ?:
					rv_route_set(&id->route, rv_manager_of(id)->device, &av,
						     id->base.ours.sender);
}

static int
choose_source(const struct rove_cm_id *id, const struct in6_addr *peer, struct in6_addr *source)
{
	const struct rove_device *device = rv_manager_of(id)->device;
	int ret = 0;

	if (is_wildcard(peer) || rv_is_multicast(peer))
		return rv_fail(EINVAL, "%s is not the address of one host", rv_address_text(peer));
	*source = id->base.ours.source;
	if (is_wildcard(source))
		ret = rove_device_gid(device, rove_device_select_gid(device, peer), source);
	if (ret == 0 && rv_is_ipv6(source) != rv_is_ipv6(peer))
		return rv_fail(ENETUNREACH,
			       "%s cannot be reached from %s: give %s an IPv%d address",
			       rv_address_text(peer), rv_address_text(source), device->name,
			       rv_is_ipv6(peer) ? 6 : 4);
	return ret;
}

/* Messages find their connection by its IDs, so a client's port needs no claim. */
int
rove_cm_resolve(struct rove_cm_id *id, const struct sockaddr *given)
{
	RV_RUN_ON(rv_manager_of(id)->device, rove_cm_resolve, id, given);
	struct rv_cm_message *ours = &id->base.ours;
	struct in6_addr peer, source, bound = ours->source;
	uint16_t port;
	int ret = check_unused(id, "resolving") ?: read_address(given, &peer, &port);

	if (ret == 0)
		ret = choose_source(id, &peer, &source);
	if (ret != 0)
		return ret;
	ours->source = source;
	ours->destination = peer;
	rv_manager_begin(rv_manager_of(id));
	ret = rv_manager_route(id);
	if (ret < 0) {
		ours->source = bound;
		ours->destination = in6addr_any;
		return ret;
	}
	if (id->base.port == NULL)
		ours->source_port = next_ephemeral_port(rv_manager_of(id));
	id->base.peer_port = port;
	id->resolved = true;
	return 0;
}
