/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC with PCLMULQDQ, for CPUs without AVX. */

#include "wire/icrc_clmul128.h"

static bool
usable(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul");
}

const struct rv_icrc rv_icrc_sse = {"pclmulqdq", usable,      icrc_packet, icrc_packet_and_copy,
				    icrc_seal,	 icrc_sealer, icrc_extend, icrc_match};
