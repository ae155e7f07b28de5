/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ICRC with VPCLMULQDQ, on 64-byte vectors. Zeros before a message do not change its
 * remainder, so the odd bytes come first, under a mask, and the last vector is whole.
 */

#include "wire/icrc_clmul.h"

#define VECTOR 64
#define BLOCK (4 * VECTOR)
/* The register starts as ones, which cancels the first four bytes of the prefix. */
#define CANCELLED 4

/* rv_icrc_ones without the cancelled bytes, and with a vector of zeros on either side. */
static uint8_t padded_ones[2][3 * VECTOR];
/* For each quarter of the last vector, the factors that take it to the end, and times x^32. */
static _Alignas(VECTOR) uint64_t last_factors[4][2];

/* It runs after the constructor in icrc.c, and on any CPU. */
__attribute__((constructor(102), target("no-avx"))) static void
make_tables(void)
{
	for (size_t ipv6 = 0; ipv6 < 2; ipv6++)
		for (size_t i = CANCELLED; i < sizeof(rv_icrc_ones[0]); i++)
			padded_ones[ipv6][VECTOR + i - CANCELLED] = rv_icrc_ones[ipv6][i];
	for (size_t quarter = 0; quarter < 4; quarter++)
		for (size_t half = 0; half < 2; half++)
			last_factors[quarter][half] = rv_crc_advance[16 * (3 - quarter) + 4][half];
}

STEP __m512i
take64(struct stream *in)
{
	__m512i bytes = _mm512_loadu_si512(in->from);

	if (in->copy)
		_mm512_storeu_si512(in->to, bytes);
	skip(in, VECTOR);
	return bytes;
}

/* The 1 to 64 bytes that leave whole vectors. */
STEP size_t
odd_len(const struct stream *in)
{
	return (in->len - 1) % VECTOR + 1;
}

/* Those bytes, at the end of a vector of zeros. What the mask leaves out is never accessed. */
STEP __m512i
take_odd(struct stream *in)
{
	size_t len = odd_len(in), zeros = VECTOR - len;
	__mmask64 mask = UINT64_MAX << zeros;
	__m512i bytes = _mm512_maskz_loadu_epi8(mask, in->from - zeros);

	if (in->copy)
		_mm512_mask_storeu_epi8(in->to - zeros, mask, bytes);
	skip(in, len);
	return bytes;
}

STEP __m512i
multiply(__m512i four, __m512i factors)
{
	return _mm512_clmulepi64_epi128(four, factors, 0x00) ^
	       _mm512_clmulepi64_epi128(four, factors, 0x11);
}

STEP __m512i
advance_four(__m512i four, size_t len)
{
	return multiply(four, _mm512_broadcast_i32x4(load(rv_crc_advance[len])));
}

STEP __m512i
absorb_vectors(__m512i four, struct stream *in)
{
	while (in->len >= VECTOR)
		four = advance_four(four, VECTOR) ^ take64(in);
	return four;
}

STEP __m128i
add_quarters(__m512i four)
{
	__m256i pair = _mm512_castsi512_si256(four) ^ _mm512_extracti64x4_epi64(four, 1);

	return _mm256_castsi256_si128(pair) ^ _mm256_extracti128_si256(pair, 1);
}

/* Takes in the rest, which is whole vectors, and ends as absorb_all() does. */
STEP __m128i
absorb_last(__m512i four, struct stream *in)
{
	return add_quarters(multiply(absorb_vectors(four, in), _mm512_load_si512(last_factors)));
}

/* Here the vectors follow the frame's cache lines, or else each would span two. */
STEP __m128i
absorb_long(__m128i state, struct stream *in)
{
	struct stream start = *in;
	__m512i four;

	start.len = -(uintptr_t)(in->copy ? in->to : in->from) % VECTOR;
	skip(in, start.len);
	four = _mm512_zextsi128_si512(advance(absorb_rest(state, &start), 16)) ^ take64(in);
	while (in->len >= BLOCK) {
		__m512i block = advance_four(take64(in), 3 * VECTOR);

		block ^= advance_four(take64(in), 2 * VECTOR);
		block ^= advance_four(take64(in), VECTOR);
		block ^= take64(in);
		four = advance_four(four, BLOCK) ^ block;
	}
	four = absorb_vectors(four, in);
	if (in->len > 0) {
		four = advance_four(four, in->len);
		four ^= take_odd(in);
	}
	return absorb_last(four, in);
}

STEP __m128i
absorb_all(__m128i state, struct stream *in)
{
	if (__builtin_expect(in->len > SHORT, 0))
		return absorb_long(state, in);
	state = advance(state, in->len + 4);
	if (in->len > 0)
		state ^= absorb_last(take_odd(in), in);
	return state;
}

/* The headers lie within the first two vectors, and need no products of their own. */
static uint32_t
icrc_any_packet(const uint8_t *ip, size_t len, bool ipv6)
{
	const size_t prefix = RV_ICRC_PREFIX_LEN - CANCELLED;
	struct stream in = {.from = ip - prefix, .len = prefix + len};
	const uint8_t *ones = padded_ones[ipv6] + odd_len(&in);
	__m512i four;

	if (__builtin_expect(len > SHORT, 0))
		return icrc_packet(ip, len, ipv6);
	four = take_odd(&in) | _mm512_loadu_si512(ones);
	if (in.len > 0)
		four = advance_four(four, VECTOR) ^
		       (take64(&in) | _mm512_loadu_si512(ones + VECTOR));
	return reduce(absorb_last(four, &in));
}

/* It runs on any CPU, so it must not be compiled with this file's instructions. */
__attribute__((target("no-avx"))) static bool
usable(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
	       __builtin_cpu_supports("vpclmulqdq");
}

const struct rv_icrc rv_icrc_avx512 = {
	"avx512",  usable,	icrc_any_packet, rv_icrc_copy_then_packet,
	icrc_seal, icrc_sealer, icrc_extend,	 icrc_match};
