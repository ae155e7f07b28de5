/* SPDX-License-Identifier: BSD-3-Clause */
/* Steers a received packet through a table or a sampler that the firmware keeps. */
#include "steering/steering.h"

#define MAX_NESTING 8

static void
copy_to_each(struct journey *journey, const struct flow_entry *entry)
{
	if (entry->counter)
		counter_add(entry->counter, journey->packet);
	if (entry->tag)
		journey->packet->flow_tag = entry->tag;
	for (unsigned int i = 0; i < entry->count; i++)
		ste_walk(journey, entry->addresses[i]);
}

/* An adapter draws its samples at random. */
static void
sample(struct journey *journey, struct sampler *sampler)
{
	if (++sampler->seen % sampler->ratio == 0)
		ste_walk(journey, sampler->for_samples->root);
	ste_walk(journey, sampler->for_all->root);
}

enum fate
firmware_steer(struct journey *journey, uint32_t number)
{
	const struct flow_table *table = object_find(journey->port, KIND_FLOW_TABLE, number);
	struct sampler *sampler = object_find(journey->port, KIND_SAMPLER, number);
	static unsigned int nesting;

	if ((!table && !sampler) || nesting == MAX_NESTING) {
		violation(journey->port, "steering: firmware object %#x is gone, or part of a loop",
			  number);
		return FATE_DROP;
	}
	nesting++;
	if (sampler)
		sample(journey, sampler);
	else if (table->entry)
		copy_to_each(journey, table->entry);
	nesting--;
	return journey->destinations->count ? FATE_QPS : FATE_DROP;
}
