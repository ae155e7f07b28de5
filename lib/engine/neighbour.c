/* SPDX-License-Identifier: BSD-3-Clause */
/* Resolves next hops, through the kernel or by asking on the wire, and answers those who ask. */

#include "engine/device.h"
#include "net/kernel.h"

/* The interval between questions doubles from the first to the last. */
#define FIRST_INTERVAL_NS 1000000
#define LAST_INTERVAL_NS 1000000000

static void
learn(struct rv_neighbour *neighbour, const struct rte_ether_addr *mac)
{
	struct rv_route *route;

	if (neighbour->resolved && rte_is_same_ether_addr(&neighbour->mac, mac))
		return;
	neighbour->mac = *mac;
	neighbour->resolved = true;
	rv_timer_stop(&neighbour->timer);
	LIST_FOREACH(route, &neighbour->routes, link)
		rv_route_resolve(route, mac);
}

static void
send_message(struct rove_device *device, struct rv_discovery *message)
{
	uint8_t frame[RV_DISCOVERY_MAX_FRAME];

	message->sender_mac = device->interface.mac;
	rv_worker_send(&device->worker, frame,
		       rv_discovery_build(frame, device->interface.vlan, message));
}

static void
ask(struct rv_timer *timer)
{
	struct rv_neighbour *neighbour = container_of(timer, struct rv_neighbour, timer);
	struct rove_device *device = neighbour->device;
	struct rv_turn *turn = &device->worker.turn;
	struct rte_ether_addr mac;

	if (device->interface.resolution == RV_RESOLVE_OWN) {
		send_message(device, &(struct rv_discovery){.request = true,
							    .sender = neighbour->source,
							    .target = neighbour->address});
	} else if (rv_kernel_neighbour(&device->interface, &neighbour->address, &mac)) {
		learn(neighbour, &mac);
		return;
	}
	rv_timer_set(&device->worker.wheel, timer,
		     turn->now + rv_ticks(turn, neighbour->interval_ns));
	neighbour->interval_ns = RTE_MIN(2 * neighbour->interval_ns, (uint64_t)LAST_INTERVAL_NS);
}

static struct rv_neighbour *
find(struct rove_device *device, const struct in6_addr *address)
{
	struct rv_neighbour *neighbour;

	LIST_FOREACH(neighbour, &device->neighbours, link)
		if (IN6_ARE_ADDR_EQUAL(&neighbour->address, address))
			return neighbour;
	return NULL;
}

static struct rv_neighbour *
create(struct rove_device *device, const struct in6_addr *source, const struct in6_addr *address)
{
	struct rv_neighbour *neighbour = rv_alloc(&device->heap, sizeof(*neighbour), "a neighbour");

	if (neighbour == NULL)
		return NULL;
	*neighbour = (struct rv_neighbour){
		.address = *address,
		.source = *source,
		.interval_ns = FIRST_INTERVAL_NS,
		.timer = {.expires = RV_NEVER, .fire = ask},
		.device = device,
	};
	LIST_INSERT_HEAD(&device->neighbours, neighbour, link);
	ask(&neighbour->timer);
	return neighbour;
}

struct rv_neighbour *
rv_neighbour_get(struct rove_device *device, const struct in6_addr *source,
		 const struct in6_addr *address)
{
	return find(device, address) ?: create(device, source, address);
}

void
rv_neighbour_hurry(struct rv_neighbour *neighbour)
{
	struct rv_worker *worker = &neighbour->device->worker;
	uint64_t soon = worker->turn.now + rv_ticks(&worker->turn, FIRST_INTERVAL_NS / 4);

	if (soon < neighbour->timer.expires)
		rv_timer_set(&worker->wheel, &neighbour->timer, soon);
}

void
rv_neighbour_free(struct rv_neighbour *neighbour)
{
	rv_timer_stop(&neighbour->timer);
	LIST_REMOVE(neighbour, link);
	rv_free(neighbour);
}

void
rv_neighbour_input(struct rove_device *device, const struct rv_discovery *message)
{
	struct rv_neighbour *neighbour = find(device, &message->sender);

	if (neighbour != NULL)
		learn(neighbour, &message->sender_mac);
	if (message->request && rv_interface_owns(&device->interface, &message->target))
		send_message(device, &(struct rv_discovery){.sender = message->target,
							    .target = message->sender,
							    .target_mac = message->sender_mac});
}
