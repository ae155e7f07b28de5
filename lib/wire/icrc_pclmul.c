/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC with PCLMULQDQ, on 16-byte vectors. */

#include "wire/icrc_clmul.h"

/* Each vector is advanced straight to the block's end, so no product waits for another. */
STEP __m128i
absorb_all(__m128i state, struct stream *in)
{
	while (in->len >= 64) {
		__m128i block = advance(take16(in), 48);

		block ^= advance(take16(in), 32);
		block ^= advance(take16(in), 16);
		block ^= take16(in);
		state = advance(state, 64) ^ block;
	}
	return advance(absorb_rest(state, in), 4);
}

static bool
usable(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul");
}

const struct rv_icrc rv_icrc_pclmul = {"pclmulqdq", usable, icrc_packet, icrc_seal, icrc_extend};
