/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates the pools of mbufs for DPDK ports. */

#include "link/ethdev/ethdev.h"

#include <errno.h>

#include <rte_errno.h>

#include "diag/error.h"

#define POOL_SIZE 4095
#define POOL_CACHE 128
/* Mbufs are reused in FIFO order, so a small pool keeps them in the CPU's cache. */
#define SMALL_POOL_SIZE 1023
#define SMALL_POOL_CACHE 64
/* Some ports count their buffers in whole KiB. */
#define MBUF_ROOM RTE_ALIGN_CEIL(RV_MAX_FRAME, 1024)

int
rv_ethdev_create_pool(int node, uint16_t queues, struct rte_mempool **pool)
{
	static atomic_uint serial;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "rove%u", serial++);
	*pool = rte_pktmbuf_pool_create(name, POOL_SIZE * queues, POOL_CACHE, 0,
					RTE_PKTMBUF_HEADROOM + MBUF_ROOM, node);
	if (*pool == NULL)
		return rv_fail(
			ENOMEM,
			"too little memory for the port's mbufs (%s): reserve more hugepages, or raise the EAL's -m",
			rte_strerror(rte_errno));
	return 0;
}

static void
free_memory(struct rte_mempool_memhdr *chunk __rte_unused, void *memory)
{
	rv_free(memory);
}

static bool
fill(struct rte_mempool *pool, const struct rv_heap *heap)
{
	/* Room for one extra object, since the pool aligns its first object. */
	size_t size = (pool->size + 1) * (pool->header_size + pool->elt_size + pool->trailer_size);
	char *memory = rv_alloc(heap, size, "mbufs");

	if (memory == NULL)
		return false;
	if (rte_mempool_populate_iova(pool, memory, RTE_BAD_IOVA, size, free_memory, memory) > 0)
		return true;
	rv_free(memory);
	return false;
}

int
rv_ethdev_create_small_pool(const struct rv_heap *heap, struct rte_mempool **pool)
{
	static atomic_uint serial;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "rove_small%u", serial++);
	*pool = rte_mempool_create_empty(name, SMALL_POOL_SIZE,
					 sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + MBUF_ROOM,
					 SMALL_POOL_CACHE, sizeof(struct rte_pktmbuf_pool_private),
					 heap->node, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	if (*pool == NULL || rte_mempool_set_ops_byname(*pool, "ring_mp_mc", NULL) < 0 ||
	    !fill(*pool, heap)) {
		rte_mempool_free(*pool);
		*pool = NULL;
		return rv_fail(ENOMEM, "too little memory for the port's mbufs: free some");
	}
	rte_pktmbuf_pool_init(*pool, NULL);
	rte_mempool_obj_iter(*pool, rte_pktmbuf_init, NULL);
	return 0;
}
