/* SPDX-License-Identifier: BSD-3-Clause */
/* Places memory on a NUMA node, in hugepages where it can. */

#include "mem/heap.h"

#include <glob.h>
#include <numa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rove.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_memory.h>

#include "diag/error.h"

/* From this size on, an allocation is checked against the machine's memory before it is touched. */
#define LARGE (2u << 20)
#define MANY_PAGES 16

/* The number in the first line of a file that matches `format`, or else `otherwise`. */
static size_t
read_number(const char *path, const char *format, size_t otherwise)
{
	FILE *file = fopen(path, "re");
	size_t number = otherwise;
	char line[128];

	if (file == NULL)
		return otherwise;
	while (fgets(line, sizeof(line), file) != NULL && sscanf(line, format, &number) != 1)
		;
	fclose(file);
	return number;
}

size_t
rv_free_hugepage_bytes(int node)
{
	char pattern[128] = "/sys/kernel/mm/hugepages/hugepages-*/free_hugepages";
	size_t bytes = 0;
	glob_t found;

	if (node != RV_ANY_NODE)
		snprintf(pattern, sizeof(pattern),
			 "/sys/devices/system/node/node%d/hugepages/hugepages-*/free_hugepages",
			 node);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		size_t page_kib = strtoul(strrchr(found.gl_pathv[i], '-') + 1, NULL, 10);

		bytes += read_number(found.gl_pathv[i], "%zu", 0) * page_kib * 1024;
	}
	globfree(&found);
	return bytes;
}

static void *
alloc_ordinary(int node, size_t size)
{
	size_t page = getpagesize();
	size_t align = size >= LARGE ? LARGE : size >= page ? page : RTE_CACHE_LINE_SIZE;
	void *memory;

	/* The kernel would promise the memory, and kill the process when it is touched. */
	if (size >= LARGE &&
	    size / 1024 > read_number("/proc/meminfo", "MemAvailable: %zu", SIZE_MAX))
		return NULL;
	if (posix_memalign(&memory, align, size) != 0)
		return NULL;
	if (size >= LARGE)
		madvise(memory, size, MADV_HUGEPAGE);
	if (size >= page && node != RV_ANY_NODE && numa_available() >= 0 && numa_max_node() > 0)
		numa_tonode_memory(memory, size, node);
	/* One system call costs less than a page fault for each page. */
	if (size >= MANY_PAGES * page)
		madvise(memory, size, MADV_POPULATE_WRITE);
	return memset(memory, 0, size);
}

void *
rv_alloc(const struct rv_heap *heap, size_t size, const char *what)
{
	void *memory = NULL;

	size = RTE_MAX(size, (size_t)1);
	if (heap->hugepages)
		memory = rte_zmalloc_socket("rove", size, RTE_CACHE_LINE_SIZE, heap->node);
	if (memory == NULL)
		memory = alloc_ordinary(heap->node, size);
	if (memory == NULL)
		rv_explain("too little memory for %s of %zu bytes: free some, or raise ulimit -v",
			   what, size);
	return memory;
}

void
rv_free(void *memory)
{
	if (memory != NULL && rte_lcore_count() > 0 && rte_eal_has_hugepages() &&
	    rte_mem_virt2memseg_list(memory) != NULL)
		rte_free(memory);
	else
		free(memory);
}

void *
rv_alloc_with(const struct rove_allocator *allocator, const struct rv_heap *heap, size_t size,
	      const char *what)
{
	void *memory;

	if (allocator == NULL)
		return rv_alloc(heap, size, what);
	size = RTE_CACHE_LINE_ROUNDUP(RTE_MAX(size, (size_t)1));
	memory = allocator->alloc(allocator, size, RTE_CACHE_LINE_SIZE);
	if (memory != NULL)
		return memset(memory, 0, size);
	rv_explain("the program's allocator gave no memory for %s of %zu bytes", what, size);
	return NULL;
}

void
rv_free_with(const struct rove_allocator *allocator, void *memory)
{
	if (allocator == NULL)
		rv_free(memory);
	else if (memory != NULL)
		allocator->free(allocator, memory);
}
