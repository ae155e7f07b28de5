/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC with PCLMULQDQ in AVX's encoding, whose third operand saves a copy of each vector. */

#include "wire/icrc_clmul128.h"

/* It runs on any CPU, so it must not be compiled with this file's instructions. */
__attribute__((target("no-avx"))) static bool
usable(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx") && __builtin_cpu_supports("pclmul");
}

const struct rv_icrc rv_icrc_avx = {"avx",     usable,	    icrc_packet, icrc_packet_and_copy,
				    icrc_seal, icrc_sealer, icrc_extend, icrc_match};
