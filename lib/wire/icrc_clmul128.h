/* SPDX-License-Identifier: BSD-3-Clause */
/* absorb_all() of icrc_clmul.h, on 16-byte vectors. */
#ifndef RV_WIRE_ICRC_CLMUL128_H
#define RV_WIRE_ICRC_CLMUL128_H

#include "wire/icrc_clmul.h"

/* Counted from the end of the stream, each vector's factor is a constant. */
STEP __m128i
absorb_short(__m128i state, struct stream *in)
{
	const size_t len = in->len;

	state = advance(state, len + 4);
	if (__builtin_expect(len % 16 != 0, 0)) {
		struct stream odd = {in->to, in->from, len % 16, in->copy};

		state ^= advance(take_rest(&odd), len / 16 * 16 + 4);
	}
	if (in->copy)
		in->to += len;
#pragma GCC unroll 16
	for (size_t after = 0; after + 16 <= SHORT; after += 16) {
		__m128i bytes;

		if (after + 16 > len)
			break;
		bytes = load(in->from + len - after - 16);
		if (in->copy)
			_mm_storeu_si128((__m128i *)(in->to - after - 16), bytes);
		state ^= advance(bytes, after + 4);
	}
	return state;
}

/* Each vector is advanced straight to the block's end, so no product waits for another. */
STEP __m128i
absorb_block(__m128i state, struct stream *in)
{
	__m128i block = advance(take16(in), 48);

	block ^= advance(take16(in), 32);
	block ^= advance(take16(in), 16);
	block ^= take16(in);
	return advance(state, 64) ^ block;
}

STEP __m128i
absorb_all(__m128i state, struct stream *in)
{
	if (__builtin_expect(in->len <= SHORT, 1))
		return absorb_short(state, in);
	while (in->len >= 64)
		state = absorb_block(state, in);
	return advance(absorb_rest(state, in), 4);
}

static uint32_t
icrc_packet_and_copy(const uint8_t *ip, size_t len, bool ipv6, uint8_t *to, const uint8_t *from)
{
	struct stream in = after_bth(ip, len, ipv6);
	__m128i state = absorb_headers(ip, ipv6);

	for (; in.len >= 64; to += 64, from += 64) {
		state = absorb_block(state, &in);
		memcpy(to, from, 64);
	}
	return reduce(advance(state, 4));
}

#endif
