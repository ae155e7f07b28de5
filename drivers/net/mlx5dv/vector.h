/* SPDX-License-Identifier: BSD-3-Clause */
/* The compiler's generic vectors, which become SSE on x86 and NEON on Arm. */

#ifndef MDV_VECTOR_H
#define MDV_VECTOR_H

#include <assert.h>
#include <stdbool.h>

#include <rte_byteorder.h>
#include <rte_vect.h>

typedef uint8_t u8x16 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef uint64_t u64x2 __attribute__((vector_size(16)));

static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "the shuffles swap bytes");

/* Picks bytes by their index. Z picks a zero. */
#if __has_builtin(__builtin_shufflevector)
#define PICK(v, ...) ((u32x4)__builtin_shufflevector((u8x16)(v), (u8x16){0}, __VA_ARGS__))
#else
#define PICK(v, ...) ((u32x4)__builtin_shuffle((u8x16)(v), (u8x16){0}, (u8x16){__VA_ARGS__}))
#endif
#define Z 16

/* An unrolled loop takes this many packets between two tests of its condition. */
#define MDV_GROUP 8U

static inline u32x4
mdv_lanes_max(u32x4 a, u32x4 b)
{
#ifdef __SSE4_1__
	return (u32x4)_mm_max_epu32((__m128i)a, (__m128i)b);
#else
	return a ^ ((a ^ b) & (u32x4)(a < b));
#endif
}

static inline bool
mdv_lanes_equal(u32x4 a, u32x4 b)
{
	const u64x2 difference = (u64x2)(a ^ b);

#ifdef __SSE4_1__
	return _mm_testz_si128((__m128i)difference, (__m128i)difference);
#else
	return (difference[0] | difference[1]) == 0;
#endif
}

#endif
