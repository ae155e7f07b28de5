/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends frames through UDP sockets. Successive packets of one flow and one length form a bundle,
 * which takes one trip through the kernel with UDP_SEGMENT. Its last packet may be shorter.
 *
 * The kernel wants a bundle's UDP payloads end to end. So each frame is built with its BTH where
 * the bundle ends, and its Ethernet, IP and UDP headers over the end of the previous packet. Those
 * bytes are saved before and restored after, which costs less than moving the payload.
 */
#ifndef RV_LINK_UDP_TX_H
#define RV_LINK_UDP_TX_H

#include "link/link.h"
#include "link/udp/flowlet.h"
#include "link/udp/peers.h"
#include "link/udp/source_ports.h"
#include "wire/icrc_patch.h"

/* At least the Ethernet, IPv6 and UDP headers. */
#define RV_UDP_HEADROOM 64
/* The most that one IPv4 packet holds. */
#define RV_UDP_MAX_BUNDLE 65507

struct rv_udp_headers {
	uint64_t words[RV_UDP_HEADROOM / sizeof(uint64_t)];
};

/* UDP payloads that leave together. */
struct rv_udp_bundle {
	struct rv_udp_headers headers; /* of the first */
	uint32_t qpn;		       /* of the first */
	uint32_t len, segment_len;
	uint32_t room; /* for this many more */
	uint32_t sent; /* bytes, if it leaves packet by packet */
};

struct rv_udp_tx_attr {
	int ifindex;
	bool tunnel; /* the payloads are VXLAN's, and have no ICRC */
	enum rv_gso gso;
	uint64_t *counters;
	const struct rv_udp_peers *peers; /* needed only with RV_GSO_AUTO */
	/* Optional. Frames to the interface's own addresses go to this link. */
	struct rv_link *local;
	const struct rv_interface *interface;
	/* Optional. The receiving socket, for frames that must come from its port. */
	struct rv_source_port own_port;
};

struct rv_udp_tx {
	/* The frame that is reserved, or NULL. The next call takes it in. */
	uint8_t *frame;
	uint32_t frame_len, frame_qpn;
	uint32_t header_len; /* of the latest frame, and so probably of the next */
	struct rv_udp_headers saved;
	struct rv_udp_bundle bundle;
	/* A packet that lies after the bundle, and starts the next once that has left. */
	struct rv_udp_bundle next;
	struct rv_udp_tx_attr attr;
	bool no_flow_labels;
	struct rv_id_patches patches;
	struct rv_source_ports tied, untied;
	struct rv_udp_errors errors;
	struct rv_flowlets flowlets;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t
		headroom_and_bytes[RV_UDP_HEADROOM + RV_UDP_MAX_BUNDLE + RV_MAX_FRAME +
				   RV_UDP_HEADROOM];
};

/* `tx` must be zeroed. rv_udp_tx_close() also undoes an open that failed. */
int rv_udp_tx_open(struct rv_udp_tx *tx, const struct rv_udp_tx_attr *attr);
void rv_udp_tx_close(struct rv_udp_tx *tx);

/* As a link's reserve() and flush(). Neither flushes the `local` link. */
uint8_t *rv_udp_tx_reserve(struct rv_udp_tx *tx, uint32_t qpn, uint32_t len);
bool rv_udp_tx_flush(struct rv_udp_tx *tx);

/* Brings `errors` up to date. */
void rv_udp_tx_read_errors(struct rv_udp_tx *tx);

#endif
