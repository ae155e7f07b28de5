/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bounded pool of fixed-size objects, for one thread. A page is used only once an object on it
 * has been taken, and the object given back last is taken first, while it is still in the cache.
 * rte_mempool would need the EAL, and all its memory from the start.
 */
#ifndef RV_MEM_POOL_H
#define RV_MEM_POOL_H

#include <stddef.h>
#include <stdint.h>

struct rv_pool {
	uint8_t *memory; /* NULL until it is mapped */
	void *given_back;
	uint32_t object_size, capacity;
	uint32_t fresh; /* the first object that has never been taken */
	uint32_t used;
};

/* Does nothing if the pool is already mapped. `what` names the objects in the error message. */
int rv_pool_map(struct rv_pool *pool, size_t object_size, uint32_t capacity, const char *what);
void rv_pool_unmap(struct rv_pool *pool);

/* A cache-aligned object with any contents, or NULL. */
static inline void *
rv_pool_take(struct rv_pool *pool)
{
	void *object = pool->given_back;

	if (pool->used == pool->capacity)
		return NULL;
	pool->used++;
	if (object == NULL)
		return pool->memory + (size_t)pool->fresh++ * pool->object_size;
	pool->given_back = *(void **)object;
	return object;
}

static inline void
rv_pool_give(struct rv_pool *pool, void *object)
{
	*(void **)object = pool->given_back;
	pool->given_back = object;
	pool->used--;
}

#endif
