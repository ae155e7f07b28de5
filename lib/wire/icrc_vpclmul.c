/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC with VPCLMULQDQ, on 32-byte vectors. */

#include "wire/icrc_clmul.h"

STEP __m256i
take32(struct stream *in)
{
	__m256i bytes = _mm256_loadu_si256((const __m256i *)in->from);

	if (in->copy)
		_mm256_storeu_si256((__m256i *)in->to, bytes);
	skip(in, 32);
	return bytes;
}

STEP __m256i
advance_both(__m256i pair, size_t len)
{
	__m256i factors = _mm256_broadcastsi128_si256(load(rv_crc_advance[len]));

	return _mm256_clmulepi64_epi128(pair, factors, 0x00) ^
	       _mm256_clmulepi64_epi128(pair, factors, 0x11);
}

/* Each vector is advanced straight to the block's end, so no product waits for another. */
STEP __m128i
absorb_blocks(__m128i state, struct stream *in)
{
	__m256i pair;

	if (in->len < 64)
		return state;
	pair = take32(in) ^ _mm256_zextsi128_si256(advance(state, 16));
	while (in->len >= 128) {
		__m256i block = advance_both(take32(in), 96);

		block ^= advance_both(take32(in), 64);
		block ^= advance_both(take32(in), 32);
		block ^= take32(in);
		pair = advance_both(pair, 128) ^ block;
	}
	while (in->len >= 32)
		pair = advance_both(pair, 32) ^ take32(in);
	return advance(_mm256_castsi256_si128(pair), 16) ^ _mm256_extracti128_si256(pair, 1);
}

STEP __m128i
absorb_all(__m128i state, struct stream *in)
{
	return advance(absorb_rest(absorb_blocks(state, in), in), 4);
}

/* It runs on any CPU, so it must not be compiled with this file's instructions. */
__attribute__((target("no-avx"))) static bool
usable(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
}

const struct rv_icrc rv_icrc_vpclmul = {
	"vpclmulqdq", usable,	   icrc_packet, rv_icrc_copy_then_packet,
	icrc_seal,    icrc_sealer, icrc_extend, icrc_match};
