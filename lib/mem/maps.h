/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about the process's mappings. No call here uses the heap or can be cancelled. */
#ifndef RV_MEM_MAPS_H
#define RV_MEM_MAPS_H

#include "mem/ranges.h"

/* One of the kernel's virtual memory areas. */
struct rv_vma {
	struct rv_pages pages;
	enum {
		RV_VMA_ANONYMOUS, /* and private, but neither the heap nor the main stack */
		RV_VMA_OTHER_PRIVATE,
		RV_VMA_SHARED,
		RV_VMA_SEGMENT /* of System V shared memory */
	} kind;
	int rights; /* as for mprotect() */
};

struct rv_maps {
	long fd;
	bool reads_text; /* the kernel has no query, and its list is read from the top */
	size_t taken, len;
	char text[1024];
};

/* Returns false if /proc is not mounted, or no descriptor is free. */
bool rv_maps_open(struct rv_maps *maps);
void rv_maps_close(struct rv_maps *maps);
/* Finds the first mapping that ends after `addr`, which must not be below the last one's end. */
bool rv_maps_next(struct rv_maps *maps, uintptr_t addr, struct rv_vma *vma);

/* Whether all these pages are mapped. This needs no descriptor. */
bool rv_pages_are_mapped(struct rv_pages pages);
/* Whether the page that starts here is in memory. This keeps errno. */
bool rv_page_is_resident(uintptr_t addr);

#endif
