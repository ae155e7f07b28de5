/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations of a port that can read payloads from registered memory by DMA. */
#ifndef RV_MEM_DMA_H
#define RV_MEM_DMA_H

#include <stddef.h>
#include <stdint.h>

/* Shorter host payloads are copied: an external buffer costs two more mbufs and a completion. */
#define RV_MIN_EXTBUF 1024

/* These are the driver's own calls. Any thread may make them, and each returns 0 or -errno. */
struct rv_dma {
	uint16_t port;
	/* Maps host memory for DMA. If this fails, payloads in that memory are copied. */
	int (*pin)(uint16_t port, const void *addr, size_t len);
	/* Before this and dm_free(), every worker must reclaim its external buffers. */
	int (*unpin)(uint16_t port, const void *addr, size_t len);

	/* Device memory. Its addresses are for these calls and external buffers, not the CPU. */
	size_t max_dm_size;
	int (*dm_alloc)(uint16_t port, size_t len, void **addr);
	int (*dm_free)(uint16_t port, void *addr);
	int (*dm_write)(uint16_t port, void *to, const void *from, size_t len);
};

#endif
