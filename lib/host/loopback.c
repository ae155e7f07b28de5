/* SPDX-License-Identifier: BSD-3-Clause */
/* The loopback's transmit op, which packs one burst of frames into a buffer. */

#include "host/loopback.h"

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
rv_loopback_prepare(struct rv_host *host)
{
	if (host->loopback == NULL)
		host->loopback = rv_alloc(host->heap, sizeof(*host->loopback), "the loopback");
	if (host->loopback == NULL)
		return -ENOMEM;
	host->loopback->tx_ops.reserve = reserve;
	host->ctx->loopback = &host->loopback->tx_ops;
	return 0;
}
