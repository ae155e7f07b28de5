/* SPDX-License-Identifier: BSD-3-Clause */
/* The layouts and constants of RoCEv2's transport headers. */
#ifndef RV_WIRE_HEADERS_H
#define RV_WIRE_HEADERS_H

#include <rte_byteorder.h>

#define RV_ROCE_UDP_PORT 4791
#define RV_ICRC_LEN 4
#define RV_MIN_MTU 256
#define RV_MAX_MTU 4096
#define RV_MAX_MESSAGE (UINT32_C(1) << 31)
#define RV_QPN_MASK 0xffffffu

/* The most that IPv6, UDP, BTH, RETH, immediate data and the ICRC add to a full payload. */
#define RV_MAX_OVERHEAD (40 + 8 + 12 + 16 + 4 + RV_ICRC_LEN)
/* What a tunnel takes of an MTU: IPv6, UDP, VXLAN, and the inner Ethernet header. */
#define RV_MAX_TUNNEL_OVERHEAD (40 + 8 + 8 + 14)
/* With Ethernet and a VLAN tag. */
#define RV_MAX_FRAME (14 + 4 + RV_MAX_TUNNEL_OVERHEAD + RV_MAX_OVERHEAD + RV_MAX_MTU)

/* Base transport header. */
struct rv_bth {
	uint8_t opcode;
	uint8_t flags;
	rte_be16_t pkey;
	rte_be32_t qpn; /* the top byte holds the congestion bits */
	rte_be32_t psn; /* the top bit asks for an acknowledgement */
} __attribute__((packed));

#define RV_BTH_SOLICITED 0x80
#define RV_BTH_PAD_SHIFT 4
#define RV_BTH_PAD_MASK 0x30
#define RV_BTH_VERSION_MASK 0x0f
#define RV_BTH_BECN 0x40000000u
#define RV_BTH_ACK_REQ 0x80000000u
#define RV_PKEY_DEFAULT 0xffff
#define RV_PKEY_PARTITION 0x7fff /* without the membership bit */

/* RDMA extended transport header. */
struct rv_reth {
	rte_be64_t va;
	rte_be32_t rkey;
	rte_be32_t length;
} __attribute__((packed));

/* Atomic extended transport header. */
struct rv_atomic_eth {
	rte_be64_t va;
	rte_be32_t rkey;
	rte_be64_t swap_add;
	rte_be64_t compare;
} __attribute__((packed));

#define RV_ATOMIC_LEN 8

/* Flush extended transport header. */
#define RV_FETH_LEN 4
#define RV_FETH_PLACEMENT 0xf
#define RV_FETH_LEVEL_SHIFT 4
#define RV_FETH_LEVEL 0x3

/* XRC extended transport header: a reserved byte and an SRQ number. It leads every request. */
#define RV_XRCETH_LEN 4

#define RV_IMMDT_LEN 4
#define RV_IETH_LEN 4
#define RV_DETH_LEN 8
#define RV_ATOMIC_ACK_ETH_LEN 8
#define RV_CNP_RESERVED_LEN 16
#define RV_CONTROL_LEN 4
/* The most runs of PSNs in a SACK, so that a SACK fits the smallest path MTU. */
#define RV_MAX_RUNS 64

/* The low bits of the traffic class. */
#define RV_ECN_MASK 3
#define RV_ECN_CAPABLE 2

/* ACK extended transport header: a syndrome byte, then the message sequence number. */
#define RV_AETH_LEN 4
#define RV_MSN_MASK 0xffffffu
#define RV_SYNDROME_KIND 0x60
#define RV_SYNDROME_VALUE 0x1f

enum rv_syndrome {
	RV_KIND_ACK = 0x00,
	RV_ACK = 0x1f,	   /* with no credit count */
	RV_RNR_NAK = 0x20, /* plus the timer code */
	RV_NAK_SEQUENCE = 0x60,
	RV_NAK_INVALID_REQUEST = 0x61,
	RV_NAK_REMOTE_ACCESS = 0x62,
	RV_NAK_REMOTE_OPERATION = 0x63,
};

/* The delay that an RNR NAK's timer code stands for: 10, 20, 30, 40, 60, 80, 120 ... 655360. */
static inline uint32_t
rv_rnr_delay_us(uint32_t code)
{
	if (code == 1)
		return 10;
	if (code == 0)
		code = 32;
	return (code % 2 ? 15 : 10) << (code / 2);
}

#endif
