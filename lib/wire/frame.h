/* SPDX-License-Identifier: BSD-3-Clause */
/* Received frames, which lie in a link's own memory, and bursts of them. */
#ifndef RV_WIRE_FRAME_H
#define RV_WIRE_FRAME_H

#include <stdint.h>

#include <rte_prefetch.h>

#define RV_BURST 32
/* For a link that takes a trip through the kernel for each burst. */
#define RV_LONG_BURST 128
#define RV_PREFETCH_AHEAD 6

struct rv_frame {
	const uint8_t *data;
	uint32_t len;
};

/* The frame that is being handled, and the end of its burst. */
struct rv_burst {
	const struct rv_frame *frame, *end;
};

/* A link prefetches its whole burst, but a CPU drops the prefetches that it has no room for. */
static inline void
rv_prefetch_ahead(const struct rv_frame *frame, const struct rv_frame *end)
{
	if (end - frame > RV_PREFETCH_AHEAD) {
		const struct rv_frame *later = frame + RV_PREFETCH_AHEAD;

		rte_prefetch0(later->data);
		rte_prefetch0(later->data + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(later->data + later->len - 1);
	}
}

#endif
