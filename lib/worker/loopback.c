/* SPDX-License-Identifier: BSD-3-Clause */
/* The loopback's transmit op, which packs one burst of frames into a buffer. */

#include "worker/worker.h"

static uint8_t *
reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct rv_loopback *loopback = container_of(tx_ops, struct rv_loopback, tx_ops);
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
	worker->loopback->tx_ops.reserve = reserve;
	worker->ctx.loopback = &worker->loopback->tx_ops;
	return 0;
}
