/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port offers if it can fetch payloads for itself. */
#ifndef RV_MEM_DMA_H
#define RV_MEM_DMA_H

#include <stdbool.h>
#include <stddef.h>

/* A shorter payload in host memory is copied: a loan costs two more mbufs and a completion. */
#define RV_MIN_EXTBUF 1024

struct rv_dma {
	/* Lets the port fetch from host memory. If it cannot, that memory is copied as ever. */
	bool (*pin)(struct rv_dma *dma, const void *addr, size_t len);
	/* This and dm_free() first wait until the port has let go of all loans. */
	void (*unpin)(struct rv_dma *dma, const void *addr, size_t len);

	/* Memory on the adapter. Its addresses are for these calls and for loans, not for the CPU.
	 */
	size_t max_dm_size;
	int (*dm_alloc)(struct rv_dma *dma, size_t len, void **addr);
	void (*dm_free)(struct rv_dma *dma, void *addr);
	int (*dm_write)(struct rv_dma *dma, void *to, const void *from, size_t len);
};

#endif
