/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds frames whose payloads lie in registered memory, which may fault. By then the frame is
 * reserved and will be sent, so it gets a wrong ICRC, as from an adapter whose DMA fails midway.
 */
#ifndef RV_MEM_PAYLOAD_H
#define RV_MEM_PAYLOAD_H

#include "wire/build.h"

/* As rv_icrc.seal(), but returns false after a fault. */
bool rv_payload_seal(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len,
		     const uint8_t *payload, size_t len);
/* In place of rv_icrc.seal(): the payload is zeros, and the ICRC is wrong. */
__rte_cold void rv_payload_spoil(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len,
				 size_t len);

/* As rv_build() and rv_build_around(), but they return false after a fault. */
static __rte_always_inline bool
rv_payload_build(uint8_t *frame, const struct rv_path *path, const struct rv_head *head,
		 struct rv_staging *staging, const uint8_t *payload)
{
	uint8_t *to = frame + path->head_offset;
	uint32_t crc = rv_put_headers(frame, path, head, staging);

	return rv_payload_seal(crc, to, (const uint8_t *)staging,
			       RV_ICRC_HEAD_LEN + head->extension_len, payload, head->payload_len);
}

bool rv_payload_build_around(uint8_t *frame, const struct rv_path *path, const struct rv_head *head,
			     struct rv_staging *staging, const uint8_t *payload, uint8_t *trailer);

#endif
