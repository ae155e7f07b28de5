/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ICRC by carry-less multiplication. The including file defines absorb_all().
 *
 * The state is a 16-byte remainder. To take in n more bytes, it is multiplied by x^(8n) and the
 * bytes are added at its end. Only reduce() takes it to 32 bits, so the headers and payload
 * of a short packet share one reduction.
 */
#ifndef RV_WIRE_ICRC_CLMUL_H
#define RV_WIRE_ICRC_CLMUL_H

#include <immintrin.h>

#include "wire/bytes.h"
#include "wire/icrc.h"

#define STEP static inline __attribute__((always_inline))

/* Up to this length, one step advances the state past all the bytes. */
#define SHORT (RV_CRC_MAX_ADVANCE - 4)

/* For Barrett reduction: x^95 / P and P, reflected. */
#define BARRETT_QUOTIENT ((long long)0xb4e5b025f7011641)
#define BARRETT_POLYNOMIAL 0x1db710641

/* Where the bytes come from, and where they are copied to if `copy`, a constant, is set. */
struct stream {
	uint8_t *to;
	const uint8_t *from;
	size_t len;
	bool copy;
};

/* Takes in all that is left, and multiplies by x^32, which leaves 96 bits. */
STEP __m128i absorb_all(__m128i state, struct stream *in);

STEP __m128i
load(const void *from)
{
	return _mm_loadu_si128((const __m128i *)from);
}

STEP void
skip(struct stream *in, size_t len)
{
	if (in->copy)
		in->to += len;
	in->from += len;
	in->len -= len;
}

STEP __m128i
take16(struct stream *in)
{
	__m128i bytes = load(in->from);

	if (in->copy)
		_mm_storeu_si128((__m128i *)in->to, bytes);
	skip(in, 16);
	return bytes;
}

/* The last 1 to 15 bytes, at the end of a vector of zeros. Each is loaded once. */
STEP __m128i
take_rest(struct stream *in)
{
	unsigned __int128 rest = 0;

#pragma GCC unroll 4
	for (size_t size = 8; size > 0; size /= 2) {
		uint64_t piece = 0;

		if (!(in->len & size))
			continue;
		memcpy(&piece, in->from, size);
		if (in->copy)
			memcpy(in->to, &piece, size);
		rest = rest >> 8 * size | (unsigned __int128)piece << (128 - 8 * size);
		skip(in, size);
	}
	return _mm_set_epi64x(rest >> 64, rest);
}

STEP __m128i
advance(__m128i state, size_t len)
{
	__m128i factors = _mm_load_si128((const __m128i *)rv_crc_advance[len]);

	return _mm_clmulepi64_si128(state, factors, 0x00) ^
	       _mm_clmulepi64_si128(state, factors, 0x11);
}

STEP __m128i
absorb_rest(__m128i state, struct stream *in)
{
	while (in->len >= 16)
		state = advance(state, 16) ^ take16(in);
	if (in->len > 0) {
		state = advance(state, in->len);
		state ^= take_rest(in);
	}
	return state;
}

/* The first 64 of the 96 bits give the quotient, and its multiple of P cancels them. */
STEP uint32_t
reduce(__m128i state)
{
	const __m128i barrett = _mm_set_epi64x(BARRETT_POLYNOMIAL, BARRETT_QUOTIENT);
	__m128i bits = _mm_srli_si128(state, 4);
	__m128i quotient = _mm_clmulepi64_si128(bits, barrett, 0x00);

	return _mm_extract_epi32(bits ^ _mm_clmulepi64_si128(quotient, barrett, 0x10), 2);
}

STEP __m128i
masked(const uint8_t *start, bool ipv6, size_t offset)
{
	return load(start + offset) | load(rv_icrc_ones[ipv6] + offset);
}

/* The state after the headers, up to the end of the BTH. */
STEP __m128i
absorb_headers(const uint8_t *ip, bool ipv6)
{
	const uint8_t *start = ip - RV_ICRC_PREFIX_LEN;

	/* The register starts as ones, which cancels the first four bytes of the prefix. */
	if (ipv6)
		return advance(masked(start, true, 4), 48) ^ advance(masked(start, true, 20), 32) ^
		       advance(masked(start, true, 36), 16) ^ masked(start, true, 52);
	return advance(masked(start, false, 0) ^ _mm_cvtsi32_si128(-1), 32) ^
	       advance(masked(start, false, 16), 16) ^ masked(start, false, 32);
}

STEP struct stream
after_bth(const uint8_t *ip, size_t len, bool ipv6)
{
	const size_t rest = rv_icrc_after_bth(len, ipv6);

	return (struct stream){.from = ip + len - rest, .len = rest};
}

static uint32_t
icrc_packet(const uint8_t *ip, size_t len, bool ipv6)
{
	struct stream in = after_bth(ip, len, ipv6);

	return reduce(absorb_all(absorb_headers(ip, ipv6), &in));
}

/* The caller has just stored these words. One wide load would have to wait for both stores. */
STEP __m128i
take_words(struct stream *in)
{
	uint64_t second = rv_load64(in->from + 8);
	__m128i words;

	__asm__("" : "+r"(second)); /* keeps the compiler from making one load of the two */
	words = _mm_insert_epi64(_mm_loadl_epi64((const __m128i *)in->from), second, 1);
	_mm_storeu_si128((__m128i *)in->to, words);
	skip(in, 16);
	return words;
}

STEP void
seal(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len, const uint8_t *payload,
     size_t len)
{
	struct stream in = {.to = to, .from = head, .len = head_len, .copy = true};
	__m128i state = take_words(&in) | _mm_set_epi64x(RV_ICRC_HEAD_ONES_1, RV_ICRC_HEAD_ONES_0);

	state ^= _mm_cvtsi32_si128(crc);
	if (in.len >= 16)
		state = advance(state, 16) ^ take_words(&in);
	for (; in.len > 0; skip(&in, 4)) {
		rv_store32(in.to, rv_load32(in.from));
		state = advance(state, 4) ^
			_mm_slli_si128(_mm_cvtsi32_si128(rv_load32(in.from)), 12);
	}
	in.from = payload;
	in.len = len;
	crc = reduce(absorb_all(state, &in));
	rv_icrc_put_trailer(in.to, len, crc);
}

__attribute__((noinline)) static void
seal_any(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len, const uint8_t *payload,
	 size_t len)
{
	seal(crc, to, head, head_len, payload, len);
}

/* Short SENDs and WRITEs of whole vectors get straight-line code for each length. */
/* clang-format off */
#define SHORT_LENGTHS(X) \
	X(0) X(16) X(32) X(48) X(64) X(80) X(96) X(112) \
	X(128) X(144) X(160) X(176) X(192) X(208) X(224) X(240)
/* clang-format on */
#define SEALER(head_bytes, bytes)                                                               \
	static void seal_##head_bytes##_##bytes(uint32_t crc, uint8_t *to, const uint8_t *head, \
						size_t head_len __attribute__((unused)),        \
						const uint8_t *payload,                         \
						size_t len __attribute__((unused)))             \
	{                                                                                       \
		seal(crc, to, head, head_bytes, payload, bytes);                                \
	}
#define DEFINE_SEALERS(bytes) SEALER(16, bytes) SEALER(32, bytes)
#define NAME_SEALERS(bytes) {seal_16_##bytes, seal_32_##bytes},

SHORT_LENGTHS(DEFINE_SEALERS)

static inline rv_sealer *
icrc_sealer(size_t head_len, size_t len)
{
	static rv_sealer *const sealers[16][2] = {SHORT_LENGTHS(NAME_SEALERS)};

	if ((len & ~(size_t)240) != 0)
		return seal_any;
	if (head_len == 16)
		return sealers[len / 16][0];
	return head_len == 32 ? sealers[len / 16][1] : seal_any;
}

static void
icrc_seal(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len, const uint8_t *payload,
	  size_t len)
{
	icrc_sealer(head_len, len)(crc, to, head, head_len, payload, len);
}

static uint32_t
icrc_extend(uint32_t crc, const uint8_t *from, size_t len)
{
	struct stream in = {.from = from, .len = len};

	if (len >= 16)
		return reduce(absorb_all(take16(&in) ^ _mm_cvtsi32_si128(crc), &in));
	while (len--)
		crc = rv_crc_byte(crc, *from++);
	return crc;
}

STEP uint32_t
remainder_of(const uint8_t *from, size_t len)
{
	struct stream in = {.from = from, .len = len};

	return reduce(absorb_all(take16(&in), &in));
}

#include "wire/icrc_match.h"

#endif
