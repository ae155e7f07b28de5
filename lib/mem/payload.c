/* SPDX-License-Identifier: BSD-3-Clause */
/* Computes the ICRC over registered memory, under the fault handler. */

#include "mem/payload.h"

#include "mem/fault_handler.h"

void
rv_payload_spoil(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len, size_t len)
{
	static const uint8_t zeros[RV_MAX_MTU];

	rv_icrc.seal(crc, to, head, head_len, zeros, len);
	to[head_len + RTE_ALIGN_CEIL(len, 4)] ^= 0xff;
}

__rte_noinline bool
rv_payload_seal(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len,
		const uint8_t *payload, size_t len)
{
	if (RV_CATCH_FAULT(rv_icrc.seal, crc, to, head, head_len, payload, len))
		return true;
	rv_payload_spoil(crc, to, head, head_len, len);
	return false;
}

/* After a fault the port still sends the pages that it has pinned, whose ICRC is unknown. */
__rte_noinline bool
rv_payload_build_around(uint8_t *frame, const struct rv_path *path, const struct rv_head *head,
			struct rv_staging *staging, const uint8_t *payload,
			uint8_t *volatile trailer)
{
	if (RV_CATCH_FAULT(rv_build_around, frame, path, head, staging, payload, trailer))
		return true;
	rv_icrc_put_trailer(trailer, head->payload_len, 0);
	return false;
}
