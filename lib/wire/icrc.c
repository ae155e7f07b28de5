/* SPDX-License-Identifier: BSD-3-Clause */
/* Computes the ICRC's tables and chooses the variant, when the library is loaded. */

#include "wire/icrc.h"

const struct rv_icrc *const rv_icrc_variants[] = {
#if defined(__x86_64__)
	&rv_icrc_avx512,   &rv_icrc_vpclmul,
	&rv_icrc_avx,	   &rv_icrc_sse,
#elif defined(__aarch64__)
	&rv_icrc_armv8,
#endif
	&rv_icrc_portable, NULL,
};

/* clang-format off */
const uint8_t rv_icrc_ones[2][RV_ICRC_MASKED_LEN(true)] = {
	{
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
		[8 + 1] = 0xff,			  /* type of service */
		[8 + 8] = 0xff,			  /* time to live */
		[8 + 10] = 0xff, 0xff,		  /* header checksum */
		[8 + 20 + 6] = 0xff, 0xff,	  /* UDP checksum */
		[8 + 20 + 8 + 4] = 0xff,	  /* congestion bits */
	},
	{
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
		[8 + 0] = 0x0f, 0xff, 0xff, 0xff, /* traffic class and flow label */
		[8 + 7] = 0xff,			  /* hop limit */
		[8 + 40 + 6] = 0xff, 0xff,	  /* UDP checksum */
		[8 + 40 + 8 + 4] = 0xff,	  /* congestion bits */
	},
};
/* clang-format on */

struct rv_icrc rv_icrc;
uint32_t rv_crc_table[8][256];
uint64_t rv_crc_advance[RV_CRC_MAX_ADVANCE + 1][2] __attribute__((aligned(64)));

uint32_t
rv_icrc_copy_then_packet(const uint8_t *ip, size_t len, bool ipv6, uint8_t *to, const uint8_t *from)
{
	memcpy(to, from, rv_icrc_after_bth(len, ipv6));
	return rv_icrc.packet(ip, len, ipv6);
}

static uint32_t
times_x_to_the(uint32_t value, unsigned int power)
{
	while (power--)
		value = value >> 1 ^ (value & 1 ? RV_CRC_POLYNOMIAL : 0);
	return value;
}

/* It runs before the constructors of default priority, which may use the tables. */
__attribute__((constructor(101))) static void
icrc_init(void)
{
	const struct rv_icrc *const *variant = rv_icrc_variants;
	/* x^7, not x^8: a product of reflected operands comes out one bit short. */
	uint32_t factor = times_x_to_the(UINT32_C(1) << 31, 7);

	for (unsigned int n = 0; n < 8; n++)
		for (unsigned int byte = 0; byte < 256; byte++)
			rv_crc_table[n][byte] = times_x_to_the(byte, 8 * (n + 1));

	for (unsigned int n = 1; n <= RV_CRC_MAX_ADVANCE; n++) {
		rv_crc_advance[n][0] = (uint64_t)times_x_to_the(factor, 64) << 32;
		rv_crc_advance[n][1] = (uint64_t)factor << 32;
		factor = times_x_to_the(factor, 8);
	}

	while (variant[1] != NULL && !(*variant)->usable())
		variant++;
	rv_icrc = **variant;
}
