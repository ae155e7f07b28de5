/* SPDX-License-Identifier: BSD-3-Clause */
/* Packs objects of one size into chunks. */

#include "mem/slab.h"

#include <assert.h>
#include <string.h>

#include <rte_common.h>

#include "mem/pool.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* Its objects follow it. */
struct rv_chunk {
	LIST_ENTRY(rv_chunk) link;
	struct rv_pool pool;
} __rte_cache_aligned;

static_assert(RV_LARGEST_CHUNK / RTE_CACHE_LINE_SIZE <= UINT16_MAX,
	      "an object's place is its offset in cache lines");

static size_t
chunk_bytes(size_t size)
{
	return RTE_MIN(sizeof(struct rv_chunk) + RV_CHUNK_OBJECTS * size, (size_t)RV_LARGEST_CHUNK);
}

static struct rv_chunk *
add_chunk(struct rv_slab *slab, const struct rv_heap *heap, size_t size, const char *what)
{
	struct rv_chunk *chunk = rv_alloc(heap, chunk_bytes(size), what);

	if (chunk == NULL)
		return NULL;
	chunk->pool = (struct rv_pool){.memory = (uint8_t *)(chunk + 1),
				       .object_size = size,
				       .capacity = (chunk_bytes(size) - sizeof(*chunk)) / size};
	LIST_INSERT_HEAD(&slab->with_room, chunk, link);
	return chunk;
}

/* Returns NULL if the object should be an allocation of its own. */
static struct rv_chunk *
find_chunk(struct rv_slab *slab, const struct rv_heap *heap, size_t size, const char *what)
{
	struct rv_chunk *chunk;

	slab->growth = (size == slab->size ? slab->growth : 0) + size;
	slab->size = size;
	LIST_FOREACH(chunk, &slab->with_room, link)
		if (chunk->pool.object_size == size)
			return chunk;
	if (size > RV_LARGEST_IN_CHUNK || slab->growth <= chunk_bytes(size))
		return NULL;
	return add_chunk(slab, heap, size, what);
}

void *
rv_slab_alloc(struct rv_slab *slab, const struct rv_heap *heap, size_t size, const char *what,
	      uint16_t *place)
{
	struct rv_chunk *chunk;
	void *object = NULL;

	size = RTE_CACHE_LINE_ROUNDUP(size);
	pthread_mutex_lock(&slab->lock);
	chunk = find_chunk(slab, heap, size, what);
	if (chunk != NULL) {
		object = rv_pool_take(&chunk->pool);
		if (chunk->pool.used == chunk->pool.capacity)
			LIST_REMOVE(chunk, link);
	}
	pthread_mutex_unlock(&slab->lock);
	*place = object != NULL ? RTE_PTR_DIFF(object, chunk) / RTE_CACHE_LINE_SIZE : 0;
	if (object == NULL)
		return rv_alloc(heap, size, what);
	ASAN_UNPOISON_MEMORY_REGION(object, size);
	return memset(object, 0, size);
}

/* Returns the chunk if it is now empty, and else NULL. */
static struct rv_chunk *
give_back(struct rv_slab *slab, struct rv_chunk *chunk, void *object)
{
	if (chunk->pool.used == chunk->pool.capacity)
		LIST_INSERT_HEAD(&slab->with_room, chunk, link);
	rv_pool_give(&chunk->pool, object);
	/* The first word links the pool's free objects. */
	ASAN_POISON_MEMORY_REGION((void **)object + 1, chunk->pool.object_size - sizeof(void *));
	if (chunk->pool.used > 0)
		return NULL;
	LIST_REMOVE(chunk, link);
	ASAN_UNPOISON_MEMORY_REGION(chunk, chunk_bytes(chunk->pool.object_size));
	/* One object that comes and goes must not take a chunk each time. */
	slab->growth = 0;
	return chunk;
}

void
rv_slab_free(struct rv_slab *slab, void *object, uint16_t place)
{
	struct rv_chunk *chunk = RTE_PTR_SUB(object, (size_t)place * RTE_CACHE_LINE_SIZE);
	void *unused;

	pthread_mutex_lock(&slab->lock);
	slab->growth -= RTE_MIN(slab->growth, slab->size);
	unused = place != 0 ? give_back(slab, chunk, object) : object;
	pthread_mutex_unlock(&slab->lock);
	rv_free(unused);
}
