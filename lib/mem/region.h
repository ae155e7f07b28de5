/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and regions, and the check that turns a key and address into memory. */
#ifndef RV_MEM_REGION_H
#define RV_MEM_REGION_H

#include <rte_branch_prediction.h>

#include <rove.h>

#include "mem/heap.h"
#include "mem/table.h"

/*
 * A key is an index into the device's table, in the low bits of its top three bytes. All its
 * other bits are random too.
 */
#define RV_KEY_INDEX_SHIFT 8
#define RV_KEY_INDEX_MASK 0x1fffffu
#define RV_MAX_MR (1u << 20)

struct rove_pd {
	struct rove_device *device;
	struct rv_table *keys;
	const struct rv_heap *heap;
	uint32_t users;
};

struct rove_mr {
	uint32_t key;
	uint32_t access;
	struct rove_pd *pd;
	uint64_t iova;
	uint64_t length;
	uint8_t *base;
};

int rv_region_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr);
void rv_region_deregister(struct rove_mr *mr);

static inline uint32_t
rv_key_index(uint32_t key)
{
	return key >> RV_KEY_INDEX_SHIFT & RV_KEY_INDEX_MASK;
}

/* The memory at `addr`, if `key` grants `access` to `len` bytes of it in `pd`; else NULL. */
static inline uint8_t *
rv_region_resolve(const struct rove_pd *pd, uint32_t key, uint64_t addr, uint64_t len,
		  uint32_t access)
{
	const struct rove_mr *mr = pd->keys->objects[rv_key_index(key)];
	uint64_t offset;

	if (unlikely(mr == NULL || mr->key != key || mr->pd != pd || (access & ~mr->access) != 0))
		return NULL;
	/* No sum is formed, so none can wrap. An address below the region gives a huge offset. */
	offset = addr - mr->iova;
	if (unlikely(offset > mr->length || len > mr->length - offset))
		return NULL;
	return mr->base + offset;
}

#endif
