/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receives bundles from a UDP socket with UDP_GRO, and makes a frame of each packet. The headers
 * are rebuilt from what the socket tells, and the ICRC is checked while the packet is copied behind
 * them.
 *
 * A socket does not tell the IPv4 identification, which the ICRC covers. So a packet is accepted if
 * some identification makes its ICRC right. Its frame then has an identification of 0, and the ICRC
 * for that.
 */
#ifndef RV_LINK_UDP_RX_H
#define RV_LINK_UDP_RX_H

#include "link/link.h"
#include "link/udp/peers.h"
#include "wire/build.h"
#include "wire/icrc_patch.h"

struct rv_udp_rx_attr {
	int socket;
	uint16_t port;
	bool tunnel; /* the payloads are VXLAN's, and have no ICRC */
	uint64_t *counters;
	struct rv_udp_peers *peers;
	const struct rv_interface *interface;
};

struct rv_udp_rx {
	struct rv_udp_rx_attr attr;
	/* What is left of the bundle in `bytes`. */
	uint32_t at, len, segment_len;
	uint16_t next_id; /* the identification that the next packet probably has */
	uint32_t template_len;
	struct rv_header_template template;
	struct rv_path_attr flow;
	struct rv_path path;
	struct rv_id_patches patches;
	uint32_t frames_used;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[UINT16_MAX + 1];
	uint8_t frames[RV_LONG_BURST * RTE_CACHE_LINE_ROUNDUP(RV_MAX_FRAME)];
};

/* `rx` must be zeroed. */
int rv_udp_rx_open(struct rv_udp_rx *rx, const struct rv_udp_rx_attr *attr);

/* Lets the memory of all frames be used again. */
static inline void
rv_udp_rx_release(struct rv_udp_rx *rx)
{
	rx->frames_used = 0;
}

static inline bool
rv_udp_rx_has_packets(const struct rv_udp_rx *rx)
{
	return rx->at < rx->len;
}

/* Reads the next bundle. Returns false if there is none. A bundle may have no usable packet. */
bool rv_udp_rx_read(struct rv_udp_rx *rx);
/*
 * Makes frames of up to `max` of its packets. At most RV_LONG_BURST can be held at a time. It sets
 * the bit in `unchecked` for each frame whose ICRC it has not found to be right.
 */
unsigned int rv_udp_rx_unpack(struct rv_udp_rx *rx, struct rv_frame *frames, unsigned int max,
			      uint64_t *unchecked);

#endif
