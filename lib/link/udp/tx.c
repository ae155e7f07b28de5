/* SPDX-License-Identifier: BSD-3-Clause */
/* Gathers frames into bundles. */

#include <errno.h>
#include <netinet/udp.h>

#include "diag/error.h"
#include "link/shm/shm.h"
#include "link/udp/send.h"
#include "mem/table.h"
#include "net/udp_socket.h"
#include "os/coarse_clock.h"
#include "wire/prediction.h"

/* Linux's limit before 6.9. */
#define MOST_SEGMENTS 64
_Static_assert(MOST_SEGMENTS <= RV_ID_PATCHES, "each segment needs a patch");

/* A packet with a UDP payload up to this long may borrow the port of another QP's bundle. */
#define SHORT_PACKET 512

/* clang-format off */
/* The bits that are the same throughout a flow: all but the lengths and the checksums. */
static const uint8_t flow_masks[2][RV_UDP_HEADROOM] = {
	{[0 ... 15] = 0xff, [18 ... 23] = 0xff, [26 ... 37] = 0xff},
	{[0 ... 17] = 0xff, [20 ... 57] = 0xff},
};
/* The same without the UDP source port and the flow label. */
static const uint8_t host_masks[2][RV_UDP_HEADROOM] = {
	{[0 ... 15] = 0xff, [18 ... 23] = 0xff, [26 ... 33] = 0xff, [36 ... 37] = 0xff},
	{[0 ... 14] = 0xff, [15] = 0xf0, [20 ... 53] = 0xff, [56 ... 57] = 0xff},
};
/* clang-format on */

static inline bool
headers_match(const uint8_t *frame, const struct rv_udp_headers *headers, const uint8_t *bits)
{
	const rv_vector *one = (const void *)frame, *other = (const void *)headers;
	const rv_vector *mask = (const void *)bits;

	return rv_vector_is_zero(((one[0] ^ other[0]) & mask[0]) | ((one[1] ^ other[1]) & mask[1]) |
				 ((one[2] ^ other[2]) & mask[2]) | ((one[3] ^ other[3]) & mask[3]));
}

/* The receiving kernel gives a whole bundle to one process, so a bundle is for one slot. */
static inline bool
fits(const struct rv_udp_tx *tx, const uint8_t *mask, uint32_t len)
{
	const struct rv_udp_bundle *bundle = &tx->bundle;

	return bundle->room > 0 && len <= bundle->segment_len &&
	       (tx->frame_qpn ^ bundle->qpn) >> RV_SLOT_SHIFT == 0 &&
	       headers_match(tx->frame, &bundle->headers, mask);
}

/* For a frame of another flow than the bundle's. It may give the frame another port. */
static __rte_noinline bool
fits_by_flowlet(struct rv_udp_tx *tx, bool ipv6, uint32_t len)
{
	bool borrows = len <= SHORT_PACKET && tx->frame_qpn != tx->bundle.qpn &&
		       fits(tx, host_masks[ipv6], len);

	return !tx->attr.tunnel &&
	       rv_flowlet_assign(&tx->flowlets, tx->frame, tx->frame_len,
				 borrows ? (const uint8_t *)&tx->bundle.headers : NULL) &&
	       fits(tx, flow_masks[ipv6], len);
}

/* Returns false if the socket is full. */
static bool
send_and_start_next(struct rv_udp_tx *tx)
{
	uint8_t *bytes = rv_udp_tx_bytes(tx);

	if (tx->bundle.len > 0) {
		tx->bundle.room = 0;
		if (!rv_udp_send(tx))
			return false;
		memmove(bytes, bytes + tx->bundle.len, tx->next.len);
	}
	tx->bundle = tx->next;
	tx->next.len = tx->next.room = 0;
	return true;
}

static void
copy_to_local(struct rv_udp_tx *tx)
{
	struct rv_tx_ops *local = &tx->attr.local->tx_ops;
	uint8_t *to = local->reserve(local, tx->frame_qpn, tx->frame_len);

	if (likely(to != NULL))
		memcpy(to, tx->frame, tx->frame_len);
	else
		tx->attr.counters[RV_DROP_TX_ERROR]++;
}

/* Returns false if the frame has gone to a process on this host instead. */
static __rte_noinline bool
prepare_next(struct rv_udp_tx *tx, uint32_t len)
{
	const struct rv_udp_tx_attr *attr = &tx->attr;
	struct rv_udp_headers headers;
	struct in6_addr to;

	memcpy(&headers, tx->frame, sizeof(headers));
	to = rv_udp_destination(&headers);
	if (attr->local != NULL && rv_interface_owns(attr->interface, &to)) {
		copy_to_local(tx);
		return false;
	}
	tx->next = (struct rv_udp_bundle){headers, tx->frame_qpn, len, len, 0, 0};
	if (attr->gso == RV_GSO_ON || (attr->gso == RV_GSO_AUTO &&
				       rv_udp_peer_takes_bundles(attr->peers, &to, rv_coarse_ms())))
		tx->next.room = RTE_MIN((uint32_t)MOST_SEGMENTS, RV_UDP_MAX_BUNDLE / len) - 1;
	return true;
}

/* Leaves the frame's UDP payload at the end of the bundle: as part of it, or as `next`. */
static inline void
take_frame(struct rv_udp_tx *tx)
{
	struct rv_udp_bundle *bundle = &tx->bundle;
	uint8_t *end = rv_udp_tx_bytes(tx) + bundle->len;
	bool ipv6 = rv_frame_is_ipv6(tx->frame), kept = true;
	uint32_t header_len = rv_udp_payload_offset(ipv6), len = tx->frame_len - header_len;

	if (likely(fits(tx, flow_masks[ipv6], len)) || fits_by_flowlet(tx, ipv6, len)) {
		bundle->len += len;
		bundle->room = len == bundle->segment_len ? bundle->room - 1 : 0;
	} else {
		kept = prepare_next(tx, len);
	}
	if (unlikely(header_len != tx->header_len) && kept) {
		memmove(end, tx->frame + header_len, len);
		tx->header_len = header_len;
	}
	memcpy(end - sizeof(tx->saved), &tx->saved, sizeof(tx->saved));
	tx->frame = NULL;
}

uint8_t *
rv_udp_tx_reserve(struct rv_udp_tx *tx, uint32_t qpn, uint32_t len)
{
	uint8_t *end;

	if (tx->frame != NULL)
		take_frame(tx);
	if (unlikely(tx->next.len > 0) && !send_and_start_next(tx))
		return NULL;
	/* Where the frame goes is known only once it is built, which is too late to refuse it. */
	if (tx->attr.local != NULL && unlikely(rv_shm_is_full(tx->attr.local, qpn, len)))
		return NULL;
	end = rv_udp_tx_bytes(tx) + tx->bundle.len;
	memcpy(&tx->saved, end - sizeof(tx->saved), sizeof(tx->saved));
	tx->frame_len = len;
	tx->frame_qpn = qpn;
	return tx->frame = end - tx->header_len;
}

bool
rv_udp_tx_flush(struct rv_udp_tx *tx)
{
	if (tx->frame != NULL)
		take_frame(tx);
	while (tx->bundle.len > 0 || tx->next.len > 0)
		if (!send_and_start_next(tx))
			return true;
	return false;
}

void
rv_udp_tx_read_errors(struct rv_udp_tx *tx)
{
	rv_source_ports_read_errors(&tx->tied, &tx->errors);
	rv_source_ports_read_errors(&tx->untied, &tx->errors);
}

/* One socket is opened now, so that a process that later runs out of descriptors can still send. */
int
rv_udp_tx_open(struct rv_udp_tx *tx, const struct rv_udp_tx_attr *attr)
{
	const struct rv_source_port *first;

	tx->attr = *attr;
	tx->header_len = rv_udp_payload_offset(false);
	tx->tied.ifindex = attr->ifindex;
	rv_flowlets_init(&tx->flowlets);
	first = rv_source_port_get(&tx->tied, rv_unpredictable());
	if (first == NULL)
		return rv_fail_errno("cannot create a UDP socket");
	if (!rv_socket_set(first->fd, SOL_UDP, UDP_SEGMENT, 0))
		tx->attr.gso = RV_GSO_OFF;
	return 0;
}

void
rv_udp_tx_close(struct rv_udp_tx *tx)
{
	rv_source_ports_close(&tx->tied);
	rv_source_ports_close(&tx->untied);
}
