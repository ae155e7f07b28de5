/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Steers RoCE packets to workers' queues with rte_flow. Rules in group 0 jump to a separate group,
 * which has rules for each slot, because ConnectX adapters cannot match the BTH in group 0.
 */

#include "link/ethdev/steering.h"

#include <rte_flow.h>
#include <rte_version.h>

#include "queue/link_ops.h"
#include "wire/headers.h"

void
rv_steering_stop(struct rv_steering *steering)
{
	while (steering->count > 0)
		rte_flow_destroy(steering->port, steering->rules[--steering->count],
				 &(struct rte_flow_error){0});
}

#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)

/* Away from the low numbers, which a program would choose for its own groups. */
#define GROUP RV_ROCE_UDP_PORT
#define ITEM(kind, ...) ((struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_##kind, __VA_ARGS__})
#define TO_QUEUE(index)                                       \
	((struct rte_flow_action){RTE_FLOW_ACTION_TYPE_QUEUE, \
				  &(struct rte_flow_action_queue){index}})

static bool
add_rule(struct rv_steering *steering, struct rte_flow_attr attr,
	 const struct rte_flow_item *pattern, struct rte_flow_action action)
{
	const struct rte_flow_action actions[] = {action, {.type = RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow *rule;

	attr.ingress = 1;
	rule = rte_flow_create(steering->port, &attr, pattern, actions,
			       &(struct rte_flow_error){0});
	if (rule != NULL)
		steering->rules[steering->count++] = rule;
	return rule != NULL;
}

static bool
add_roce_rule(struct rv_steering *steering, uint32_t group, struct rte_flow_item ip,
	      struct rte_flow_item bth, struct rte_flow_action action)
{
	static const struct rte_flow_item_udp udp = {.hdr.dst_port = RTE_BE16(RV_ROCE_UDP_PORT)},
					      mask = {.hdr.dst_port = UINT16_MAX};
	const struct rte_flow_item pattern[] = {
		ITEM(ETH), ip, ITEM(UDP, .spec = &udp, .mask = &mask), bth, ITEM(END)};

	return add_rule(steering, (struct rte_flow_attr){.group = group}, pattern, action);
}

static bool
add_worker(struct rv_steering *steering, uint32_t slot, uint16_t queue)
{
	const struct rte_flow_item_ib_bth spec = {.hdr.dst_qp = {slot << (RV_SLOT_SHIFT - 16)}};
	const struct rte_flow_item_ib_bth mask = {
		.hdr.dst_qp = {(RV_SLOTS - 1) << (RV_SLOT_SHIFT - 16)}};
	struct rte_flow_item bth = ITEM(IB_BTH, .spec = &spec, .mask = &mask);

	return add_roce_rule(steering, GROUP, ITEM(IPV4), bth, TO_QUEUE(queue)) &&
	       add_roce_rule(steering, GROUP, ITEM(IPV6), bth, TO_QUEUE(queue));
}

static bool
add_jump(struct rv_steering *steering, struct rte_flow_item ip)
{
	return add_roce_rule(steering, 0, ip, ITEM(VOID),
			     (struct rte_flow_action){RTE_FLOW_ACTION_TYPE_JUMP,
						      &(struct rte_flow_action_jump){GROUP}});
}

static bool
add_address(struct rv_steering *steering, const struct in6_addr *address)
{
	struct rte_flow_item_ipv4 ipv4 = {.hdr.dst_addr = address->s6_addr32[3]};
	struct rte_flow_item_ipv4 ipv4_mask = {.hdr.dst_addr = UINT32_MAX};
	struct rte_flow_item_ipv6 ipv6 = {0}, ipv6_mask = {0};

	memcpy(&ipv6.hdr.dst_addr, address, sizeof(*address));
	memset(&ipv6_mask.hdr.dst_addr, UINT8_MAX, sizeof(*address));
	return add_jump(steering, rv_is_ipv6(address) ?
					  ITEM(IPV6, .spec = &ipv6, .mask = &ipv6_mask) :
					  ITEM(IPV4, .spec = &ipv4, .mask = &ipv4_mask));
}

/* The jumps come last, so that no packet finds the group unfinished. */
void
rv_steering_start(struct rv_steering *steering, uint16_t port, const struct rv_interface *interface,
		  const uint8_t *slots, uint32_t workers)
{
	bool whole;

	steering->port = port;
	whole = add_rule(steering, (struct rte_flow_attr){.group = GROUP, .priority = 1},
			 (struct rte_flow_item[]){ITEM(ETH), ITEM(END)}, TO_QUEUE(0));
	for (uint32_t i = 0; whole && i < workers; i++)
		whole = add_worker(steering, slots[i], i);
	for (unsigned int i = 0; whole && i < interface->address_count; i++)
		whole = add_address(steering, &interface->addresses[i].address);
	if (!whole)
		rv_steering_stop(steering);
}

#else

/* This DPDK has no item for the BTH. */
void
rv_steering_start(struct rv_steering *steering __rte_unused, uint16_t port __rte_unused,
		  const struct rv_interface *interface __rte_unused,
		  const uint8_t *slots __rte_unused, uint32_t workers __rte_unused)
{
}

#endif
