/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory near a port: hugepages while there are any, and the C heap otherwise. */
#ifndef RV_MEM_HEAP_H
#define RV_MEM_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#define RV_ANY_NODE (-1)

struct rv_heap {
	int node;
	bool hugepages;
};

/* Zeroed, faulted in and cache-aligned. `what` names the memory in the error message. */
void *rv_alloc(const struct rv_heap *heap, size_t size, const char *what);

void rv_free(void *memory);

struct rove_allocator;

/* As those two, but with the program's allocator unless that is NULL. */
void *rv_alloc_with(const struct rove_allocator *allocator, const struct rv_heap *heap, size_t size,
		    const char *what);
void rv_free_with(const struct rove_allocator *allocator, void *memory);

/* The bytes in free hugepages on a node, or on all. */
size_t rv_free_hugepage_bytes(int node);

#endif
