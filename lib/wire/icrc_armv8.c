/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC with Armv8's CRC32 instructions. */

#include <arm_acle.h>
#include <sys/auxv.h>

#define crc_word __crc32d
#define crc_byte __crc32b

#include "wire/icrc_scalar.h"

static bool
usable(void)
{
	return getauxval(AT_HWCAP) & HWCAP_CRC32;
}

const struct rv_icrc rv_icrc_armv8 = {
	"armv8-crc", usable,	  icrc_packet, rv_icrc_copy_then_packet,
	icrc_seal,   icrc_sealer, icrc_extend, icrc_match};
