/* SPDX-License-Identifier: BSD-3-Clause */
/* Resolves next hops, through the kernel or by asking on the wire, and answers those who ask. */

#include <errno.h>

#include "diag/error.h"
#include "engine/device.h"
#include "net/discovery.h"
#include "net/echo.h"
#include "net/kernel.h"

/* The interval between questions doubles from the first to the last. */
#define FIRST_INTERVAL_NS 1000000
#define LAST_INTERVAL_NS 1000000000

static void
give_mac(struct rove_qp *qp, const struct rte_ether_addr *mac)
{
	rv_path_set_mac(&qp->rc.path, mac);
	qp->rc.resolved = true;
	rv_worker_schedule(qp);
}

static void
learn(struct rv_neighbour *neighbour, const struct rte_ether_addr *mac)
{
	struct rove_qp *qp;

	if (neighbour->resolved && rte_is_same_ether_addr(&neighbour->mac, mac))
		return;
	neighbour->mac = *mac;
	neighbour->resolved = true;
	rv_timer_stop(&neighbour->timer);
	LIST_FOREACH(qp, &neighbour->qps, neighbour_link)
		give_mac(qp, mac);
}

static void
send_frame(struct rove_device *device, const uint8_t *frame, uint32_t len)
{
	uint8_t *to = rv_turn_reserve(&device->worker.turn, 0, len);

	if (to != NULL)
		memcpy(to, frame, len);
	device->worker.must_flush = true;
}

static void
send_message(struct rove_device *device, struct rv_discovery *message)
{
	uint8_t frame[RV_DISCOVERY_MAX_FRAME];

	message->sender_mac = device->interface.mac;
	send_frame(device, frame, rv_discovery_build(frame, device->interface.vlan, message));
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

static int
route(const struct rove_device *device, const struct in6_addr *peer, struct in6_addr *next_hop)
{
	switch (device->interface.resolution) {
	case RV_RESOLVE_KERNEL:
		return rv_kernel_route(&device->interface, peer, next_hop);
	case RV_RESOLVE_OWN:
		return rv_interface_route(&device->interface, peer, next_hop);
	default:
		return rv_fail(
			ENETUNREACH,
			"%s does not reach %s, but only Rove on this machine: use a network interface as the device",
			device->name, rv_address_text(peer));
	}
}

int
rv_neighbour_attach(struct rove_qp *qp, const struct in6_addr *source, const struct in6_addr *peer)
{
	struct rove_device *device = qp->worker->device;
	struct rv_neighbour *neighbour;
	struct in6_addr next_hop;
	int ret;

	if (rv_interface_owns(&device->interface, peer)) {
		if (device->interface.resolution == RV_RESOLVE_OWN)
			return rv_fail(
				ENETUNREACH,
				"the peer has our own address, %s: give each end its own ip=",
				rv_address_text(peer));
		give_mac(qp, &device->interface.mac);
		return 0;
	}
	ret = route(device, peer, &next_hop);
	if (ret < 0)
		return ret;
	neighbour = find(device, &next_hop) ?: create(device, source, &next_hop);
	if (neighbour == NULL)
		return -ENOMEM;
	qp->neighbour = neighbour;
	LIST_INSERT_HEAD(&neighbour->qps, qp, neighbour_link);
	if (neighbour->resolved)
		give_mac(qp, &neighbour->mac);
	return 0;
}

void
rv_neighbour_detach(struct rove_qp *qp)
{
	struct rv_neighbour *neighbour = qp->neighbour;

	if (neighbour == NULL)
		return;
	qp->neighbour = NULL;
	LIST_REMOVE(qp, neighbour_link);
	if (LIST_EMPTY(&neighbour->qps)) {
		rv_timer_stop(&neighbour->timer);
		LIST_REMOVE(neighbour, link);
		rv_free(neighbour);
	}
}

static enum rv_counter
answer_ping(struct rove_device *device, const struct rv_frame *frame,
	    const struct rv_packet *packet)
{
	uint8_t reply[RV_MAX_FRAME];
	uint32_t len = rv_echo_answer(&device->interface, frame->data, frame->len, packet, reply);

	if (len == 0)
		return RV_DROP_NOT_ROCE;
	send_frame(device, reply, len);
	return RV_ECHO_PACKETS;
}

enum rv_counter
rv_neighbour_input(struct rove_device *device, const struct rv_frame *frame)
{
	struct rv_discovery message;
	struct rv_neighbour *neighbour;
	struct rv_packet packet;
	enum rv_counter verdict;

	if (device->interface.resolution != RV_RESOLVE_OWN ||
	    rv_parse_ethernet(frame->data, frame->len, &packet) != RV_PARSED)
		return RV_DROP_NOT_ROCE;
	if (packet.vlan != device->interface.vlan)
		return RV_DROP_WRONG_VLAN;
	verdict = rv_discovery_parse(frame->data, frame->len, &packet, &message);
	if (verdict == RV_DROP_NOT_ROCE)
		return answer_ping(device, frame, &packet);
	if (verdict != RV_NEIGHBOUR_PACKETS)
		return verdict;

	neighbour = find(device, &message.sender);
	if (neighbour != NULL)
		learn(neighbour, &message.sender_mac);
	if (message.request && rv_interface_owns(&device->interface, &message.target))
		send_message(device, &(struct rv_discovery){.sender = message.target,
							    .target = message.sender,
							    .target_mac = message.sender_mac});
	return verdict;
}
