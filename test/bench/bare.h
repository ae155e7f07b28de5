/* SPDX-License-Identifier: BSD-3-Clause */
/* The bare link: a device's port moves frames with no protocol, copying the payload in and out. */
#ifndef RV_TEST_BENCH_BARE_H
#define RV_TEST_BENCH_BARE_H

#include <rte_launch.h>

#include "link/ethdev/ethdev.h"
#include "measure/histogram.h"
#include "wire/bytes.h"

/* Ethernet, IPv4, UDP and BTH. */
#define HEADERS 54
#define MAX_IDLE_POLLS 1000000000
#define MESSAGE 65536

struct end {
	struct rv_link *link;
	uint32_t peer_qpn;
	json_t *result; /* NULL at the second end */
	_Alignas(64) uint8_t message[MESSAGE];
};

extern struct settings {
	uint32_t payload_len, frame_len;
	uint64_t count;
	bool by_mbuf; /* it drives the DPDK port itself, not through Rove's link */
	bool crc;     /* each end takes ISA-L's CRC of each frame */
} settings;

/* Each is run for both ends, on their own lcores. */
int bare_echo(void *end);
int bare_stream(void *end);

static inline struct rv_mbuf_link *
ethdev_of(const struct end *end)
{
	return rv_mbuf_link_of(end->link);
}

static inline void
fill_frame(uint8_t *frame, const uint8_t *payload)
{
	memset(frame, 1, HEADERS);
	memcpy(frame + HEADERS, payload, settings.payload_len);
	rv_store32(frame + HEADERS + settings.payload_len, 0);
}

static inline void
count_idle_poll(unsigned int *idle_polls)
{
	if (++*idle_polls == MAX_IDLE_POLLS)
		rte_exit(1, "the other end does not answer\n");
}

#endif
