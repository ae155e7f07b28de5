/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations of a port that can read payloads from registered memory by DMA. */
#ifndef RV_MEM_DMA_H
#define RV_MEM_DMA_H

#include <stdbool.h>
#include <stddef.h>

/* Shorter host payloads are copied: an external buffer costs two more mbufs and a completion. */
#define RV_MIN_EXTBUF 1024

/* Any thread may call these. */
struct rv_dma {
	/* Maps host memory for DMA. If this fails, payloads in that memory are copied. */
	bool (*pin)(struct rv_dma *dma, const void *addr, size_t len);
	/* Before this and dm_free(), every worker must reclaim its external buffers. */
	void (*unpin)(struct rv_dma *dma, const void *addr, size_t len);

	/* Device memory. Its addresses are for these calls and external buffers, not the CPU. */
	size_t max_dm_size;
	int (*dm_alloc)(struct rv_dma *dma, size_t len, void **addr);
	void (*dm_free)(struct rv_dma *dma, void *addr);
	int (*dm_write)(struct rv_dma *dma, void *to, const void *from, size_t len);
};

#endif
