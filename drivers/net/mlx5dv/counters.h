/* SPDX-License-Identifier: BSD-3-Clause */
/* Per-queue counters. Only the queue's lcore writes them; a reset saves their values. */

#ifndef MDV_COUNTERS_H
#define MDV_COUNTERS_H

enum mdv_rx_counter {
	MDV_RX_PACKETS,
	MDV_RX_BYTES,
	MDV_RX_NO_MBUF,
	MDV_RX_TOO_LONG,
	MDV_RX_QUEUE_ERRORS,
	MDV_RX_COUNTERS,
};

enum mdv_tx_counter {
	MDV_TX_PACKETS,
	MDV_TX_BYTES,
	MDV_TX_BAD_LENGTH,
	MDV_TX_BAD_CHAIN,
	MDV_TX_BAD_MEMORY,
	MDV_TX_BAD_OFFLOAD,
	MDV_TX_FLUSHED, /* Accepted, and then lost to an error CQE. */
	MDV_TX_QUEUE_ERRORS,
	MDV_TX_COUNTERS,
};

#endif
