/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC by table look-up, for any CPU. */

#include "wire/icrc.h"

#define crc_byte rv_crc_byte

static inline uint32_t
crc_word(uint32_t crc, uint64_t word)
{
	uint32_t next = 0;

	word ^= crc;
#pragma GCC unroll 8
	for (unsigned int n = 0; n < 8; n++)
		next ^= rv_crc_table[7 - n][(uint8_t)(word >> 8 * n)];
	return next;
}

#include "wire/icrc_scalar.h"

static bool
usable(void)
{
	return true;
}

const struct rv_icrc rv_icrc_portable = {
	"portable", usable,	 icrc_packet, rv_icrc_copy_then_packet,
	icrc_seal,  icrc_sealer, icrc_extend, icrc_match};
