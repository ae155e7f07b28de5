/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives connection IDs their addresses, ports and routes. */

#include "diag/error.h"
#include "net/membership.h"
#include "worker/cm/manager.h"
#include "worker/control_call.h"

/* Linux's default range of ephemeral ports. */
#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232
#define DEFAULT_BACKLOG 1024
#define ALL_FLAGS (ROVE_CM_REUSEADDR | ROVE_CM_AFONLY | ROVE_CM_DUAL_STACK | ROVE_CM_LINUX)
#define NS_PER_MS UINT64_C(1000000)
/* An ID rechecks its neighbour after half the time that it has waited, within these bounds. */
#define MIN_RECHECK_NS 20000
#define MAX_RECHECK_NS (50 * NS_PER_MS)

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

static uint16_t
next_ephemeral_port(struct rv_manager *manager)
{
	manager->source_port = (manager->source_port + 1) % EPHEMERAL_PORTS;
	return FIRST_EPHEMERAL_PORT + manager->source_port;
}

static struct rv_cm_binding
binding_for(const struct rove_cm_id *id, uint32_t flags, const struct in6_addr *address,
	    uint16_t port)
{
	bool both = rv_is_ipv6(address) ? !(flags & ROVE_CM_AFONLY) : flags & ROVE_CM_DUAL_STACK;

	return (struct rv_cm_binding){
		.service = (uint32_t)id->base.port_space << 16 | port,
		.address = *address,
		.scope = both		     ? RV_SCOPE_BOTH :
			 rv_is_ipv6(address) ? RV_SCOPE_IPV6 :
					       RV_SCOPE_IPV4,
		.reusable = flags & ROVE_CM_REUSEADDR,
	};
}

static bool
is_bound(const struct rove_cm_id *id)
{
	return id->binding.service != 0;
}

static bool
is_conflict(int result)
{
	return result == -EADDRINUSE || result == -EADDRNOTAVAIL;
}

static int
explain_port(const struct rove_cm_id *id, uint16_t port, int result)
{
	const char *device = rv_manager_of(id)->worker->host.name;
	bool like_linux = rv_cm_follows_linux(&id->base);

	if (!is_conflict(result))
		return rv_fail(-result, "cannot take a port of %s: %s", device, strerror(-result));
	if (port == 0)
		return rv_fail(like_linux ? EADDRNOTAVAIL : EADDRINUSE,
			       "every ephemeral port of %s is taken", device);
	return rv_fail(like_linux ? -result : EADDRINUSE,
		       "port %u of %s is taken: end the program that has it, or use another", port,
		       device);
}

/* Keeps a bound ID's claims in step with its flags and with the address that a route chose. */
static int
rebind(struct rove_cm_id *id, uint32_t flags, const struct in6_addr *address)
{
	uint16_t port = id->base.ours.source_port;
	struct rv_cm_binding binding = binding_for(id, flags, address, port);
	int ret = is_bound(id) ? rv_manager_set_binding(id, &binding) : 0;

	return ret < 0 ? explain_port(id, port, ret) : 0;
}

/* The search ignores ROVE_CM_REUSEADDR, so that it finds a port which the ID could listen on. */
static int
take_ephemeral_port(struct rove_cm_id *id, const struct in6_addr *address)
{
	uint32_t flags = id->base.flags & ~ROVE_CM_REUSEADDR;
	int ret = -EADDRINUSE;

	for (unsigned int i = 0; is_conflict(ret) && i < EPHEMERAL_PORTS; i++) {
		struct rv_cm_binding binding =
			binding_for(id, flags, address, next_ephemeral_port(rv_manager_of(id)));

		ret = rv_manager_take_port(id, &binding);
	}
	return ret;
}

static int
bind_to(struct rove_cm_id *id, const struct in6_addr *address, uint16_t port)
{
	struct rv_cm_binding binding = binding_for(id, id->base.flags, address, port);
	int ret = port != 0 ? rv_manager_take_port(id, &binding) : take_ephemeral_port(id, address);

	if (ret < 0)
		return explain_port(id, port, ret);
	id->base.ours.source = id->bound_address = *address;
	id->base.ours.source_port = (uint16_t)id->binding.service;
	return binding.reusable && port == 0 ? rebind(id, id->base.flags, address) : 0;
}

int
rove_cm_set_flags(struct rove_cm_id *id, uint32_t flags)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_set_flags, id, flags);
	int ret;

	if (flags & ~ALL_FLAGS)
		return rv_fail(EINVAL, "an ID does not take the flags %#x", flags & ~ALL_FLAGS);
	if ((flags & ROVE_CM_AFONLY) && (flags & ROVE_CM_DUAL_STACK))
		return rv_fail(EINVAL, "ROVE_CM_AFONLY and ROVE_CM_DUAL_STACK exclude each other");
	if (id->base.state == RV_CM_LISTENING)
		return rv_fail(EINVAL, "the flags of an ID that listens cannot change");
	ret = rebind(id, flags, &id->base.ours.source);
	if (ret == 0)
		id->base.flags = flags;
	return ret;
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
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_bind, id, given);
	const struct rv_worker *worker = rv_manager_of(id)->worker;
	struct in6_addr address;
	uint16_t port;
	int ret = check_unused(id, "binding") ?: read_address(given, &address, &port);

	if (ret != 0)
		return ret;
	if (is_bound(id))
		return rv_fail(EINVAL, "the ID is bound already");
	if (!rv_cm_is_wildcard(&address) && !rv_interface_owns(&worker->host.interface, &address))
		return rv_fail(EADDRNOTAVAIL, "%s is not an address of %s",
			       rv_address_text(&address), worker->host.name);
	return bind_to(id, &address, port);
}

/* A listener shares its address and port with no other ID, whatever their flags. */
static int
start_listening(struct rove_cm_id *id)
{
	struct rv_cm_id *base = &id->base;
	struct rv_cm_binding binding;
	int ret = check_unused(id, "listening");

	if (ret == 0 && !is_bound(id))
		ret = bind_to(id, &in6addr_any, 0);
	if (ret < 0)
		return ret;
	binding = id->binding;
	binding.reusable = false;
	binding.listens = true;
	ret = rv_manager_take_port(id, &binding);
	if (ret < 0)
		return explain_port(id, base->ours.source_port, ret);
	base->claims[RV_CLAIM_LISTENER]->listener = base;
	base->claims[RV_CLAIM_PORT]->linux_listeners += rv_cm_follows_linux(base);
	base->state = RV_CM_LISTENING;
	return 0;
}

int
rove_cm_listen(struct rove_cm_id *id, uint32_t backlog)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_listen, id, backlog);
	int ret = id->base.state != RV_CM_LISTENING ? start_listening(id) : 0;

	if (ret == 0)
		id->base.backlog = backlog ?: DEFAULT_BACKLOG;
	rv_summary_follow(id);
	return ret;
}

int
rv_manager_av(const struct rove_cm_id *id, struct rove_av *av)
{
	const struct rv_worker *worker = rv_manager_of(id)->worker;
	const struct rv_cm_message *ours = &id->base.ours;

	*av = (struct rove_av){
		.dgid = ours->destination,
		.sgid_index = rv_interface_select(&worker->host.interface, &ours->source),
		.flow_label = ours->flow_label,
		.traffic_class = ours->traffic_class,
		.sl = ours->sl,
		.worker = worker->index,
	};
	if (!rv_interface_owns(&worker->host.interface, &ours->source))
		return rv_fail(EADDRNOTAVAIL, "%s is no longer an address of %s",
			       rv_address_text(&ours->source), worker->host.name);
	return 0;
}

int
rv_manager_route(struct rove_cm_id *id)
{
	struct rove_av av;

	return rv_manager_av(id, &av) ?:
		       rv_route_set(&id->route, &rv_manager_of(id)->worker->host, &av,
				    id->base.ours.sender);
}

static int
choose_source(const struct rove_cm_id *id, const struct in6_addr *peer, struct in6_addr *source)
{
	const struct rv_worker *worker = rv_manager_of(id)->worker;
	int ret = 0;

	if (rv_cm_is_wildcard(peer) || rv_is_multicast(peer))
		return rv_fail(EINVAL, "%s is not the address of one host", rv_address_text(peer));
	*source = id->base.ours.source;
	if (rv_cm_is_wildcard(source))
		ret = rv_host_gid(&worker->host, rv_route_source(&worker->host.interface, peer),
				  source);
	if (ret == 0 && rv_is_ipv6(source) != rv_is_ipv6(peer))
		return rv_fail(ENETUNREACH,
			       "%s cannot be reached from %s: give %s an IPv%d address",
			       rv_address_text(peer), rv_address_text(source), worker->host.name,
			       rv_is_ipv6(peer) ? 6 : 4);
	return ret;
}

/* The ID goes back to what it was bound to, and can resolve another address. */
static void
forget_peer(struct rove_cm_id *id)
{
	rv_route_clear(&id->route);
	id->base.ours.source = id->bound_address;
	id->base.ours.destination = in6addr_any;
	if (!is_bound(id))
		id->base.ours.source_port = 0;
	id->resolved = false;
}

/* Messages are matched by communication ID, so a client's port needs no claim. */
int
rove_cm_resolve(struct rove_cm_id *id, const struct sockaddr *given)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_resolve, id, given);
	struct rv_cm_message *ours = &id->base.ours;
	struct in6_addr peer, source;
	uint16_t port;
	int ret = check_unused(id, "resolving") ?: read_address(given, &peer, &port);

	if (ret == 0)
		ret = choose_source(id, &peer, &source);
	if (ret != 0)
		return ret;
	ours->source = source;
	ours->destination = peer;
	rv_worker_read_clock(rv_manager_of(id)->worker);
	ret = rv_manager_route(id) ?: rebind(id, id->base.flags, &source);
	if (ret < 0) {
		forget_peer(id);
		return ret;
	}
	rv_event_discard(&id->base.events);
	id->base.status = 0;
	if (!is_bound(id))
		ours->source_port = next_ephemeral_port(rv_manager_of(id));
	id->base.peer_port = port;
	id->resolved = true;
	return 0;
}

int
rove_cm_resolve_mac(struct rove_cm_id *id, uint32_t timeout_ms)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_resolve_mac, id, timeout_ms);
	struct rv_manager *manager = rv_manager_of(id);
	const struct rv_ctx *ctx = manager->cm.ctx;

	if (!id->resolved || id->base.state != RV_CM_IDLE || id->resolving_since != 0)
		return rv_fail(EINVAL, "a MAC address is awaited between resolving and connecting");
	rv_worker_read_clock(manager->worker);
	id->resolving_since = ctx->now ?: 1;
	id->resolving_until = ctx->now + rv_ticks(ctx, NS_PER_MS) * timeout_ms;
	rv_cm_touch(&id->base);
	rv_manager_settle(manager);
	return 0;
}

uint64_t
rv_manager_follow_resolution(struct rove_cm_id *id)
{
	struct rv_ctx *ctx = id->base.cm->ctx;
	uint64_t pause = (ctx->now - id->resolving_since) / 2;
	bool wanted = id->base.state == RV_CM_IDLE;

	if (wanted && !id->path.resolved && ctx->now < id->resolving_until) {
		pause = RTE_MAX(pause, rv_ticks(ctx, MIN_RECHECK_NS));
		pause = RTE_MIN(pause, rv_ticks(ctx, MAX_RECHECK_NS));
		return RTE_MIN(ctx->now + pause, id->resolving_until);
	}
	id->resolving_since = 0;
	if (wanted && id->path.resolved) {
		rv_cm_report(&id->base, ROVE_CM_EVENT_ADDR_RESOLVED);
	} else if (wanted) {
		ctx->counters[RV_CM_TIMEOUTS]++;
		id->base.theirs.source = id->base.ours.destination; /* for rove_cm_error() */
		id->base.status = -ETIMEDOUT;
		forget_peer(id);
		rebind(id, id->base.flags, &id->bound_address);
		rv_cm_report(&id->base, ROVE_CM_EVENT_ADDR_ERROR);
	}
	return RV_NEVER;
}
