/* SPDX-License-Identifier: BSD-3-Clause */
/* A chained hash table, with a multiply-shift hash. */

#include "cm/index.h"

#include <rte_common.h>

#include "wire/bytes.h"

static uint32_t
bucket_of(const struct rv_index *index, const struct rv_name *name)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < RTE_DIM(index->secret); i++)
		sum += index->secret[i] * rv_load32((const uint8_t *)name + i * sizeof(uint32_t));
	return sum >> (64 - RV_INDEX_BITS);
}

struct rv_entry *
rv_index_find(const struct rv_index *index, const struct rv_name *name)
{
	struct rv_entry *entry;

	LIST_FOREACH(entry, &index->buckets[bucket_of(index, name)], link)
		if (entry->name.number == name->number && entry->name.kind == name->kind &&
		    IN6_ARE_ADDR_EQUAL(&entry->name.peer, &name->peer))
			return entry;
	return NULL;
}

void
rv_index_add(struct rv_index *index, struct rv_entry *entry, const struct rv_name *name)
{
	entry->name = *name;
	LIST_INSERT_HEAD(&index->buckets[bucket_of(index, name)], entry, link);
}

void
rv_index_remove(struct rv_entry *entry)
{
	if (entry->name.kind != 0)
		LIST_REMOVE(entry, link);
	entry->name.kind = 0;
}
