/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Corrects an ICRC for a change in a header field, without a pass over the packet. A CRC is linear,
 * so the correction depends only on the bits that change and on their distance from the ICRC.
 *
 * Each `len` is that of the UDP payload, from the BTH to the end of the ICRC, and is a multiple of
 * four. A patch is XORed into the ICRC.
 */
#ifndef RV_WIRE_ICRC_PATCH_H
#define RV_WIRE_ICRC_PATCH_H

#include <stdbool.h>
#include <stdint.h>

/* For an IPv4 identification that changes from 0 to `id`, or back. */
uint32_t rv_icrc_patch_id(uint16_t id, uint32_t len);
/* For a UDP source port in which the bits of `change` flip. */
uint32_t rv_icrc_patch_port(uint16_t change, uint32_t len);

/*
 * Finds the identification whose patch this is, if there is one. That holds for one value in
 * 65,536, and never for the difference that a single flipped bit elsewhere in the packet makes.
 */
bool rv_icrc_solve_id(uint32_t patch, uint32_t len, uint16_t *id);

/* The patches of the first identifications, for packets of one length. */
#define RV_ID_PATCHES 64
struct rv_id_patches {
	uint32_t len;
	uint32_t of[RV_ID_PATCHES];
};

/* It does nothing if the table is already for that length. */
void rv_id_patches_prepare(struct rv_id_patches *patches, uint32_t len);

#endif
