/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Device memory, which is on the adapter. The CPU computes the ICRC, so the host keeps a copy of
 * each block: reads use the copy, and writes go to both.
 */
#ifndef RV_MEM_DEVICE_MEMORY_H
#define RV_MEM_DEVICE_MEMORY_H

#include "mem/region.h"

struct rove_dm {
	struct rv_device *device;
	const struct rv_dma *dma;
	uint8_t *on_adapter;
	size_t length;
	atomic_uint regions;
	_Alignas(64) uint8_t copy[];
};

int rv_dm_create(const struct rv_dma *dma, const struct rv_heap *heap, size_t length,
		 struct rove_dm **dm);
int rv_dm_destroy(struct rove_dm *dm);
/* Brings the adapter up to date with a part of the host's copy. */
int rv_dm_push(const struct rove_dm *dm, const uint8_t *changed, size_t len);

#endif
