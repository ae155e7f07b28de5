/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of level 0, which the kernel and the firmware keep. */
#include <errno.h>

#include "steering/steering.h"

/* By priority, and within one by age. */
static LIST_HEAD(rule_list, rule) tables[PORT_COUNT][DOMAINS];

void
root_forget(void)
{
	memset(tables, 0, sizeof(tables));
}

bool
root_has_rules(const struct port *port, enum domain domain)
{
	return !LIST_EMPTY(&tables[port->index][domain]);
}

/* The kernel merges such rules into one entry with several destinations. */
static bool
are_twins(const struct rule *a, const struct rule *b)
{
	return a->priority == b->priority && memcmp(&a->value, &b->value, sizeof(a->value)) == 0 &&
	       memcmp(&a->mask, &b->mask, sizeof(a->mask)) == 0;
}

static void
remove_rule(void *object)
{
	struct rule *rule = object;

	LIST_REMOVE(rule, link);
	port_add(rule->object.port, COUNT_RULES, -1);
}

int
root_add(struct rule *rule)
{
	struct rule_list *table = &tables[rule->object.port->index][rule->domain];
	struct rule *other, *before = NULL;

	if (!match_mask_is_modelled(&rule->mask)) {
		violation(rule->object.port, "not modelled: a field in the mask of a root rule");
		return -EOPNOTSUPP;
	}
	if (!match_hits(&rule->value, &rule->mask, &rule->value))
		return -EINVAL;
	for (other = LIST_FIRST(table); other && other->priority <= rule->priority;
	     other = LIST_NEXT(other, link)) {
		if (are_twins(rule, other) &&
		    (rule->drops != other->drops || (rule->tag && rule->tag != other->tag) ||
		     rule->reformat != other->reformat || rule->rewrite != other->rewrite))
			return -EEXIST;
		before = other;
	}
	if (before)
		LIST_INSERT_AFTER(before, rule, link);
	else
		LIST_INSERT_HEAD(table, rule, link);
	rule->object.release = remove_rule;
	port_add(rule->object.port, COUNT_RULES, 1);
	return 0;
}

/* The kernel's interface has its rules ahead of the leftovers. */
static bool
kernel_wants(const struct journey *journey)
{
	static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
	uint8_t own[ETH_ALEN];

	port_mac(journey->port, own);
	return memcmp(journey->packet->bytes, own, ETH_ALEN) == 0 ||
	       memcmp(journey->packet->bytes, broadcast, ETH_ALEN) == 0;
}

static bool
reformat(struct journey *journey, const struct reformat *how)
{
	struct packet *packet = journey->packet;
	const uint8_t *kept[] = {
		[REFORMAT_DECAP_L2] = packet->inner.l2,
		[REFORMAT_ENCAP_L2] = packet->outer.l2,
		[REFORMAT_DECAP_L3] = packet->inner.l3,
		[REFORMAT_ENCAP_L3] = packet->outer.l3,
	};
	bool decap = how->type == REFORMAT_DECAP_L2 || how->type == REFORMAT_DECAP_L3;

	if (!kept[how->type])
		return false;
	packet_remove(packet, 0, kept[how->type] - packet->bytes);
	if (decap ? !packet_insert(packet, 0, how->header, how->len) :
		    !packet_encapsulate(packet, how->header, how->len))
		return false;
	port_add(journey->port, decap ? COUNT_DECAPS : COUNT_ENCAP_FROM_FW, 1);
	journey_reparse(journey);
	return true;
}

static void
rewrite(struct journey *journey, const struct reformat *list)
{
	for (size_t at = 0; at < list->len; at += REWRITE_LEN)
		if (!rewrite_by_list(journey->packet, list->header + at))
			violation(journey->port, "not modelled: the rewrite %#x",
				  load32(list->header + at));
	journey_reparse(journey);
}

/* A packet leaves its tunnel before it is rewritten, and enters one after that. */
static bool
change_headers(struct journey *journey, const struct rule *rule)
{
	if (rule->rewrite && journey->domain != DOMAIN_RX)
		rewrite(journey, rule->rewrite);
	if (rule->reformat && !reformat(journey, rule->reformat))
		return false;
	if (rule->rewrite && journey->domain == DOMAIN_RX)
		rewrite(journey, rule->rewrite);
	return true;
}

/* ConnectX-6 Dx and -7 lay their STEs out alike. */
static bool
knows_ste_format(struct port *port)
{
	uint64_t format = port_read(port, SET_STEERING_FORMAT);

	if (format == 1 || format == 2)
		return true;
	violation(port, "not modelled: the STEs of steering format %lu", format);
	return false;
}

static enum fate
apply(struct journey *journey, const struct rule *rule)
{
	const struct flow_table *table = rule->table;
	bool from_vport = journey->domain == DOMAIN_FDB && journey->packet->origin != FROM_CABLE;

	if (rule->counter)
		counter_add(rule->counter, journey->packet);
	if (rule->drops || !change_headers(journey, rule))
		return FATE_DROP;
	journey->packet->flow_tag = rule->tag;
	if (table && !knows_ste_format(journey->port))
		return FATE_DROP;
	if (table)
		return ste_walk(journey, from_vport ? table->root_from_vports : table->root);
	if (!rule->qp)
		return FATE_DEFAULT;
	for (const struct rule *twin = rule; twin && twin->priority == rule->priority;
	     twin = LIST_NEXT(twin, link))
		if (twin->qp && are_twins(rule, twin))
			journey_to_qp(journey, twin->qp->handle);
	return FATE_QPS;
}

enum fate
root_steer(struct journey *journey)
{
	const struct rule *rule;

	LIST_FOREACH(rule, &tables[journey->port->index][journey->domain], link) {
		if (rule->priority == PRIORITY_LEFTOVERS && kernel_wants(journey))
			break;
		if (!rule->object.context->removed &&
		    match_hits(&journey->fields, &rule->mask, &rule->value))
			return apply(journey, rule);
	}
	return FATE_DEFAULT;
}
