/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame whose payload is not copied: a chain of three mbufs. */
#ifndef RV_LINK_ETHDEV_CHAIN_H
#define RV_LINK_ETHDEV_CHAIN_H

#include <rte_mbuf.h>

#include "wire/headers.h"

enum {
	RV_HEADERS,
	RV_PAYLOAD,
	RV_TRAILER,
	RV_PARTS
};

/* Sets the lengths and joins the parts. Returns the room for the pad and the ICRC. */
static inline uint8_t *
rv_chain_frame(struct rte_mbuf *parts[RV_PARTS], uint32_t headers_len, uint32_t payload_len)
{
	parts[RV_HEADERS]->data_len = headers_len;
	parts[RV_PAYLOAD]->data_len = payload_len;
	parts[RV_TRAILER]->data_len = -payload_len % 4 + RV_ICRC_LEN;
	parts[RV_HEADERS]->next = parts[RV_PAYLOAD];
	parts[RV_PAYLOAD]->next = parts[RV_TRAILER];
	parts[RV_HEADERS]->nb_segs = RV_PARTS;
	parts[RV_HEADERS]->pkt_len = headers_len + payload_len + parts[RV_TRAILER]->data_len;
	return rte_pktmbuf_mtod(parts[RV_TRAILER], uint8_t *);
}

#endif
