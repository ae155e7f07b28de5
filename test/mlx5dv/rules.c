/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates flow rules, and checks how they are refused. */

#include <stdlib.h>

#include "rules.h"

bool
hardware_has_roce_on(void)
{
	return strstr(getenv("MLX5DV_DEVARGS") ?: "", "allow_roce=1") != NULL;
}

void
open_steering(struct setup setup)
{
	/* An older libmlx5 can write to ICM only over RoCE. */
#ifndef HAVE_ENCAP_ICM_AND_REG_C0
	if (!hardware_has_roce_on()) {
		model_set(SENDER, "roce", 1);
		model_set(RECEIVER, "roce", 1);
		setup.devargs = "allow_roce=1";
	}
#endif
	open_ports(setup);
}

static uint16_t
port_for(const struct rte_flow_attr *attr)
{
	return attr->egress ? SENDER : RECEIVER;
}

struct rte_flow *
add_rule(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
	 const struct rte_flow_action *actions)
{
	struct rte_flow_error error = {0};
	struct rte_flow *flow = NULL;

	if (rte_flow_validate(port_for(attr), attr, items, actions, &error) == 0)
		flow = rte_flow_create(port_for(attr), attr, items, actions, &error);
	if (flow == NULL)
		fail_msg("%s: %s", error.message, rte_strerror(rte_errno));
	return flow;
}

int
assert_rule_fails(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
		  const struct rte_flow_action *actions, const char *cause)
{
	struct rte_flow_error error = {0};

	assert_null(rte_flow_create(port_for(attr), attr, items, actions, &error));
	assert_says(error.message, cause);
	return -rte_errno;
}

void
assert_rule_invalid(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
		    const struct rte_flow_action *actions, const char *cause)
{
	struct rte_flow_error error = {0};
	int ret = rte_flow_validate(port_for(attr), attr, items, actions, &error);

	assert_says(error.message, cause);
	assert_int_equal(assert_rule_fails(attr, items, actions, cause), ret);
}

struct rte_flow_query_count
count_of(uint16_t port, struct rte_flow *flow, bool reset)
{
	struct rte_flow_query_count count = {.reset = reset};

	assert_ok(rte_flow_query(port, flow, ACTIONS(JUST(COUNT)), &count, NULL));
	assert_true(count.hits_set && count.bytes_set);
	return count;
}

void
in_both_groups(void (*test)(uint32_t group))
{
	OPEN(.queues = 4);
	test(0);
	close_ports();
	OPEN_STEERING(.queues = 4);
	add_rule(INGRESS(), PATTERN(ANY(ETH)), ACTIONS(JUMP(1)));
	add_rule(INGRESS(.group = 1, .priority = 100), PATTERN(ANY(ETH)), ACTIONS(QUEUE(0)));
	test(1);
}

const struct rte_mbuf *
steered_to(uint16_t queue, const struct frame *frame)
{
	return pass_as(frame, queue, frame);
}

void
assert_selects(uint32_t group, const struct rte_flow_item *items, const struct frame *hit,
	       const struct frame *miss)
{
	struct rte_flow *flow = add_rule(INGRESS(.group = group), items, ACTIONS(QUEUE(1)));

	steered_to(1, hit);
	pass(miss);
	assert_ok(rte_flow_destroy(RECEIVER, flow, NULL));
	pass(hit);
}
