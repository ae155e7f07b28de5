/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Packet sequence numbers. They have 24 bits on the wire. Rove counts them in free-running
 * 32-bit integers, and relates a received one to those by its distance.
 */
#ifndef RV_WIRE_PSN_H
#define RV_WIRE_PSN_H

#include <stdbool.h>
#include <stdint.h>

#define RV_PSN_MASK 0xffffffu
/* A PSN less than this far ahead of the expected one is early; any other is a duplicate. */
#define RV_PSN_HALF 0x800000u

/* How far `psn` lies after `base`. */
static inline uint32_t
rv_psn_distance(uint32_t base, uint32_t psn)
{
	return (psn - base) & RV_PSN_MASK;
}

/* These compare free-running PSNs. */

static inline bool
rv_psn_before(uint32_t one, uint32_t other)
{
	return (int32_t)(one - other) < 0;
}

static inline uint32_t
rv_psn_earlier(uint32_t one, uint32_t other)
{
	return rv_psn_before(one, other) ? one : other;
}

static inline uint32_t
rv_psn_later(uint32_t one, uint32_t other)
{
	return rv_psn_before(one, other) ? other : one;
}

#endif
