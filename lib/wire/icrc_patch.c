/* SPDX-License-Identifier: BSD-3-Clause */
/* Multiplies a header's change by the power of x that carries it to the end of the packet. */

#include "wire/icrc_patch.h"

#include <rte_ip.h>
#include <rte_udp.h>

#include "wire/headers.h"
#include "wire/icrc.h"

/* Polynomials are bit-reflected, so the top bit is the coefficient of x^0. */
#define ONE (UINT32_C(1) << 31)
#define WORD_BITS 32

/* [n] is x^(32n), and its inverse. */
static uint32_t forward[RV_MAX_FRAME / 4], backward[RV_MAX_FRAME / 4];

static uint32_t
times_x(uint32_t value)
{
	return value >> 1 ^ (-(value & 1) & RV_CRC_POLYNOMIAL);
}

static uint32_t
over_x(uint32_t value)
{
	return value & ONE ? (value ^ RV_CRC_POLYNOMIAL) << 1 | 1 : value << 1;
}

static uint32_t
multiply(uint32_t value, uint32_t factor)
{
	uint32_t product = 0;

	for (int bit = WORD_BITS - 1; bit >= 0; bit--, factor = times_x(factor))
		product ^= -(value >> bit & 1) & factor;
	return product;
}

RTE_INIT(patch_init_tables)
{
	uint32_t up = ONE, down = ONE;

	for (size_t words = 0; words < RTE_DIM(forward); words++) {
		forward[words] = up;
		backward[words] = down;
		for (int bit = 0; bit < WORD_BITS; bit++) {
			up = times_x(up);
			down = over_x(down);
		}
	}
}

/* These two count the words from the start of a field to the ICRC. */

static uint32_t
port_distance(uint32_t len)
{
	return (sizeof(struct rte_udp_hdr) + len - RV_ICRC_LEN) / 4;
}

static uint32_t
id_distance(uint32_t len)
{
	return (sizeof(struct rte_ipv4_hdr) - offsetof(struct rte_ipv4_hdr, packet_id)) / 4 +
	       port_distance(len);
}

uint32_t
rv_icrc_patch_id(uint16_t id, uint32_t len)
{
	return multiply(htobe16(id), forward[id_distance(len)]);
}

uint32_t
rv_icrc_patch_port(uint16_t change, uint32_t len)
{
	return multiply(htobe16(change), forward[port_distance(len)]);
}

bool
rv_icrc_solve_id(uint32_t patch, uint32_t len, uint16_t *id)
{
	uint32_t change = multiply(patch, backward[id_distance(len)]);

	*id = be16toh(change);
	return change <= UINT16_MAX;
}

void
rv_id_patches_prepare(struct rv_id_patches *patches, uint32_t len)
{
	uint32_t patch;

	if (patches->len == len)
		return;
	patches->len = len;
	patches->of[0] = 0;
	/* A byte's low bit is sent first, so each higher bit is one step nearer to the ICRC. */
	patch = rv_icrc_patch_id(1, len);
	for (uint32_t bit = 1; bit < RV_ID_PATCHES; bit *= 2, patch = over_x(patch))
		for (uint32_t id = 0; id < bit; id++)
			patches->of[bit + id] = patches->of[id] ^ patch;
}
