/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives libmlx5 the memory for rings and doorbell records from DPDK's heap: hugepages, on the
 * adapter's node. libmlx5 would also protect each ring of its own from fork(). Once DPDK's mlx5
 * driver has loaded, that means parsing /proc/self/smaps, which takes milliseconds each time.
 * The heap is a shared mapping, and needs no such protection.
 */

#include <rte_malloc.h>

#include "adapter.h"

static void *
allocate(struct ibv_pd *pd __rte_unused, void *context, size_t size, size_t alignment,
	 uint64_t resource __rte_unused)
{
	const struct mdv_adapter *adapter = context;
	void *memory = rte_zmalloc_socket("mlx5dv_ring", size, alignment, adapter->numa_node);

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs defines it so */
	return memory != NULL ? memory : IBV_ALLOCATOR_USE_DEFAULT;
}

static void
release(struct ibv_pd *pd __rte_unused, void *context __rte_unused, void *memory,
	uint64_t resource __rte_unused)
{
	rte_free(memory);
}

struct ibv_pd *
mdv_ring_domain_create(const struct mdv_adapter *adapter, struct ibv_td *td)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = adapter->pd,
		.td = td,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate,
		.free = release,
		.pd_context = (void *)(uintptr_t)adapter,
	};

	return ibv_alloc_parent_domain(adapter->context, &attr);
}
