/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The 14 bits of the UDP source port by which routers tell RoCEv2 flows apart. They are derived as
 * Linux derives them, since programs choose a path by its flow label.
 */
#ifndef RV_WIRE_ENTROPY_H
#define RV_WIRE_ENTROPY_H

#include <stdint.h>

#define RV_FLOW_LABEL_BITS 20
#define RV_ENTROPY_BITS 14

/* The other two bits of the port. Rove's UDP sockets differ in them, to be known by their peers. */
#define RV_ROCE_PORT_BASE 0xc000
#define RV_SOCKET_PORT_BASE 0x8000

static inline uint32_t
rv_entropy_of_label(uint32_t flow_label)
{
	flow_label %= 1u << RV_FLOW_LABEL_BITS;
	return (flow_label ^ flow_label >> RV_ENTROPY_BITS) % (1u << RV_ENTROPY_BITS);
}

/* For a connection with no flow label. Both ends get the same result. */
static inline uint32_t
rv_entropy_of_qps(uint32_t qpn, uint32_t peer_qpn)
{
	uint64_t product = (uint64_t)qpn * peer_qpn;

	product ^= product >> RV_FLOW_LABEL_BITS;
	return rv_entropy_of_label(product ^ product >> 2 * RV_FLOW_LABEL_BITS);
}

#endif
