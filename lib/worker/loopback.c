/* SPDX-License-Identifier: BSD-3-Clause */
/* One burst of frames, packed into a buffer. */

#include "worker/worker.h"

static uint8_t *
reserve(struct rv_outbox *outbox, uint32_t qpn __rte_unused, uint32_t len)
{
	struct rv_loopback *loopback = container_of(outbox, struct rv_loopback, outbox);
	uint8_t *frame = loopback->bytes + loopback->used;

	if (loopback->count == RV_BURST || len > RV_LOOPBACK_BYTES - loopback->used)
		return NULL;
	loopback->frames[loopback->count++] = (struct rv_frame){frame, len};
	loopback->used += RTE_CACHE_LINE_ROUNDUP(len);
	return frame;
}

int
rv_loopback_prepare(struct rv_worker *worker)
{
	if (worker->loopback == NULL)
		worker->loopback =
			rv_alloc(worker->heap, sizeof(*worker->loopback), "the loopback");
	if (worker->loopback == NULL)
		return -ENOMEM;
	worker->loopback->outbox.reserve = reserve;
	worker->turn.loopback = &worker->loopback->outbox;
	return 0;
}
