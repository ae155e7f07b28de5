/* SPDX-License-Identifier: BSD-3-Clause */
/* A mempool driver on top of the C library's heap. */

#include "pool.h"

#include <stdlib.h>

#include "support/fail.h"

#define DATA_ROOM (RTE_PKTMBUF_HEADROOM + 1024)
/* It ends with the struct rte_mempool_objhdr that DPDK expects before each object. */
#define HEADER_SIZE RTE_CACHE_LINE_SIZE

static struct {
	struct rte_mempool pool;
	struct rte_pktmbuf_pool_private sizes;
} heap = {{.name = "heap",
	   .size = POOL_SIZE,
	   .elt_size = sizeof(struct rte_mbuf) + DATA_ROOM,
	   .private_data_size = sizeof(heap.sizes)},
	  {.mbuf_data_room_size = DATA_ROOM}};
static unsigned int in_use, limit = POOL_SIZE;

static int
set_up(struct rte_mempool *pool __rte_unused)
{
	return 0;
}

static unsigned int
count_free(const struct rte_mempool *pool __rte_unused)
{
	return limit - RTE_MIN(in_use, limit);
}

static int
take_mbufs(struct rte_mempool *pool, void **mbufs, unsigned int count)
{
	if (count > count_free(pool))
		return -ENOBUFS;
	for (unsigned int i = 0; i < count; i++, in_use++) {
		void *block = aligned_alloc(RTE_CACHE_LINE_SIZE, HEADER_SIZE + pool->elt_size);

		RULE(block != NULL, "too little memory for an mbuf");
		mbufs[i] = RTE_PTR_ADD(memset(block, 0, HEADER_SIZE), HEADER_SIZE);
		rte_pktmbuf_init(pool, NULL, mbufs[i], 0);
	}
	return 0;
}

static int
free_mbufs(struct rte_mempool *pool __rte_unused, void *const *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++, in_use--)
		free(RTE_PTR_SUB(mbufs[i], HEADER_SIZE));
	return 0;
}

RTE_INIT(register_driver)
{
	heap.pool.ops_index = rte_mempool_register_ops(&(struct rte_mempool_ops){
		.name = "heap",
		.alloc = set_up,
		.enqueue = free_mbufs,
		.dequeue = take_mbufs,
		.get_count = count_free,
	});
}

struct rte_mempool *
pool_get(void)
{
	return &heap.pool;
}

void
pool_limit(unsigned int count)
{
	limit = count;
}

unsigned int
pool_in_use(void)
{
	return in_use;
}
