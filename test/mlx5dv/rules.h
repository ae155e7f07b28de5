/* SPDX-License-Identifier: BSD-3-Clause */
/* Short ways to write flow rules. */

#ifndef TEST_MLX5DV_RULES_H
#define TEST_MLX5DV_RULES_H

#include <rte_flow.h>

#include "fixture.h"

#define INGRESS(...) (&(struct rte_flow_attr){.ingress = 1, __VA_ARGS__})
#define EGRESS(...) (&(struct rte_flow_attr){.egress = 1, __VA_ARGS__})
#define PATTERN(...) ((struct rte_flow_item[]){__VA_ARGS__, {.type = RTE_FLOW_ITEM_TYPE_END}})
#define ACTIONS(...) ((struct rte_flow_action[]){__VA_ARGS__, {.type = RTE_FLOW_ACTION_TYPE_END}})

/* clang-format off */
#define ANY(TYPE) {.type = RTE_FLOW_ITEM_TYPE_##TYPE}
#define IS(TYPE, name, field, value, bits) \
	{RTE_FLOW_ITEM_TYPE_##TYPE, &(struct rte_flow_item_##name){.field = (value)}, NULL, \
	 &(struct rte_flow_item_##name){.field = (bits)}}
#define VNI(n) {RTE_FLOW_ITEM_TYPE_VXLAN, .spec = &(struct rte_flow_item_vxlan){ \
	.hdr.vx_vni = rte_cpu_to_be_32((uint32_t)(n) << 8)}}
#define JUST(TYPE) {.type = RTE_FLOW_ACTION_TYPE_##TYPE}
#define DO(TYPE, name, ...) \
	{RTE_FLOW_ACTION_TYPE_##TYPE, &(struct rte_flow_action_##name){__VA_ARGS__}}
/* clang-format on */

#define UDP_TO(port) ANY(ETH), ANY(IPV4), IS(UDP, udp, hdr.dst_port, rte_cpu_to_be_16(port), 0xffff)
#define META(value) IS(META, meta, data, value, UINT32_MAX)
#define QUEUE(n) DO(QUEUE, queue, .index = (n))
#define MARK(n) DO(MARK, mark, .id = (n))
#define JUMP(n) DO(JUMP, jump, .group = (n))

/* on-hardware adds allow_roce=1 to the device arguments exactly then. */
bool hardware_has_roce_on(void);
/* Like OPEN(), on adapters that this libmlx5 can steer in software. */
void open_steering(struct setup setup);
#define OPEN_STEERING(...) open_steering((struct setup){__VA_ARGS__})

/* Ingress rules go to the receiver, and egress rules to the sender. */
struct rte_flow *add_rule(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
			  const struct rte_flow_action *actions);
/* Returns the error. */
int assert_rule_fails(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
		      const struct rte_flow_action *actions, const char *cause);
/* Validation has to refuse it in the same way. */
void assert_rule_invalid(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
			 const struct rte_flow_action *actions, const char *cause);
struct rte_flow_query_count count_of(uint16_t port, struct rte_flow *flow, bool reset);

/* Runs a test in group 0 and in group 1. In both, what no rule of the test takes ends on queue 0.
 */
void in_both_groups(void (*test)(uint32_t group));
/* Defines such a test. Its body has the parameter "group". */
#define BOTH_GROUPS_TEST(name)                 \
	static void name##_in(uint32_t group); \
	TEST(name)                             \
	{                                      \
		in_both_groups(name##_in);     \
	}                                      \
	static void name##_in(uint32_t group)
const struct rte_mbuf *steered_to(uint16_t queue, const struct frame *frame);
/* A rule with this pattern takes the first frame, and not the second. */
void assert_selects(uint32_t group, const struct rte_flow_item *items, const struct frame *hit,
		    const struct frame *miss);

#endif
