/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps and unmaps a pool's memory. */

#include "mem/pool.h"

#include <errno.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "diag/error.h"

int
rv_pool_map(struct rv_pool *pool, size_t object_size, uint32_t capacity, const char *what)
{
	void *memory;

	if (pool->memory != NULL)
		return 0;
	object_size = RTE_CACHE_LINE_ROUNDUP(object_size);
	memory = mmap(NULL, object_size * capacity, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return rv_fail(ENOMEM, "too little memory for %s: free some, or raise ulimit -v",
			       what);
	/* The first object would wait for a whole hugepage to be cleared. */
	madvise(memory, object_size * capacity, MADV_NOHUGEPAGE);
	*pool = (struct rv_pool){memory, .object_size = object_size, .capacity = capacity};
	return 0;
}

void
rv_pool_unmap(struct rv_pool *pool)
{
	if (pool->memory != NULL)
		munmap(pool->memory, (size_t)pool->object_size * pool->capacity);
	*pool = (struct rv_pool){0};
}
