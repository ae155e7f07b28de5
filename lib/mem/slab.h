/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory for objects of which a program may make thousands, such as QPs. Each is an allocation of
 * its own, until those of one size have grown by enough to fill a chunk. Later ones are packed into
 * chunks, which saves most of their page faults. A chunk is freed with its last object.
 */
#ifndef RV_MEM_SLAB_H
#define RV_MEM_SLAB_H

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

#include "mem/heap.h"

/* A chunk holds this many objects, or fewer in one hugepage. */
#define RV_CHUNK_OBJECTS 256
#define RV_LARGEST_CHUNK (2u << 20)
#define RV_LARGEST_IN_CHUNK (RV_LARGEST_CHUNK / 32)

struct rv_chunk;

/* It starts as zeros, and holds no memory once its objects are freed. Any thread may use it. */
struct rv_slab {
	pthread_mutex_t lock;
	LIST_HEAD(, rv_chunk) with_room;
	size_t size, growth; /* of the latest object, and of all with that size */
};

/* As rv_alloc(). `*place` gets what rv_slab_free() needs: 0 for an object in no chunk. */
void *rv_slab_alloc(struct rv_slab *slab, const struct rv_heap *heap, size_t size, const char *what,
		    uint16_t *place);
void rv_slab_free(struct rv_slab *slab, void *object, uint16_t place);

#endif
