/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * match() of struct rv_icrc. The including file first defines remainder_of().
 *
 * A CRC is linear, so bytes that all the packets share add the same to each one's remainder. The
 * packets whose ICRCs are right therefore all have the same remainder over the other bytes.
 */
#ifndef RV_WIRE_ICRC_MATCH_H
#define RV_WIRE_ICRC_MATCH_H

#include "wire/icrc.h"

static size_t
icrc_match(const uint8_t *const *icrcs, size_t count, size_t len)
{
	/* Some shared bytes are taken along, to make whole vectors. */
	const size_t whole = (len + sizeof(uint32_t) + 15) / 16 * 16;
	const size_t before = whole - sizeof(uint32_t);
	const uint32_t wanted = remainder_of(icrcs[0] - before, whole);
	size_t right = 0;

	while (right < count && remainder_of(icrcs[right + 1] - before, whole) == wanted)
		right++;
	return right;
}

#endif
