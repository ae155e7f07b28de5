/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands a finished bundle to the kernel. */
#ifndef RV_LINK_UDP_SEND_H
#define RV_LINK_UDP_SEND_H

#include "link/udp/tx.h"
#include "wire/parse.h"

static inline uint8_t *
rv_udp_tx_bytes(struct rv_udp_tx *tx)
{
	return tx->headroom_and_bytes + RV_UDP_HEADROOM;
}

struct in6_addr rv_udp_destination(const struct rv_udp_headers *headers);

/*
 * Sends `tx->bundle`, or counts its packets as dropped. Returns false if the socket is full, and
 * must then be called again.
 */
bool rv_udp_send(struct rv_udp_tx *tx);

#endif
