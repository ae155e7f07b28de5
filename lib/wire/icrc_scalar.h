/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC, eight bytes at a time. The including file first defines crc_word() and crc_byte(). */
#ifndef RV_WIRE_ICRC_SCALAR_H
#define RV_WIRE_ICRC_SCALAR_H

#include "wire/bytes.h"
#include "wire/icrc.h"

static inline uint32_t
icrc_extend(uint32_t crc, const uint8_t *from, size_t len)
{
	for (; len >= 8; from += 8, len -= 8)
		crc = crc_word(crc, rv_load64(from));
	while (len--)
		crc = crc_byte(crc, *from++);
	return crc;
}

static inline uint32_t
remainder_of(const uint8_t *from, size_t len)
{
	return icrc_extend(0, from, len);
}

#include "wire/icrc_match.h"

static uint32_t
icrc_packet(const uint8_t *ip, size_t len, bool ipv6)
{
	const uint8_t *start = ip - RV_ICRC_PREFIX_LEN;
	uint32_t crc = UINT32_MAX;
	size_t done;

	/* IPv6 leaves out half a word here, which has nothing to mask. */
	for (done = 0; done + 8 <= RV_ICRC_MASKED_LEN(ipv6); done += 8)
		crc = crc_word(crc, rv_load64(start + done) | rv_load64(rv_icrc_ones[ipv6] + done));
	return icrc_extend(crc, start + done, RV_ICRC_PREFIX_LEN + len - done);
}

static inline uint32_t
crc_copy(uint32_t crc, uint8_t *to, const uint8_t *from, size_t len)
{
	for (; len >= 8; to += 8, from += 8, len -= 8) {
		uint64_t word = rv_load64(from);

		rv_store64(to, word);
		crc = crc_word(crc, word);
	}
	while (len--) {
		uint8_t byte = *from++;

		*to++ = byte;
		crc = crc_byte(crc, byte);
	}
	return crc;
}

static void
icrc_seal(uint32_t crc, uint8_t *to, const uint8_t *head, size_t head_len, const uint8_t *payload,
	  size_t len)
{
	memcpy(to, head, RV_ICRC_HEAD_LEN);
	crc = crc_word(crc, rv_load64(head) | RV_ICRC_HEAD_ONES_0);
	crc = crc_word(crc, rv_load64(head + 8) | RV_ICRC_HEAD_ONES_1);
	crc = crc_copy(crc, to + RV_ICRC_HEAD_LEN, head + RV_ICRC_HEAD_LEN,
		       head_len - RV_ICRC_HEAD_LEN);
	rv_icrc_put_trailer(to + head_len + len, len, crc_copy(crc, to + head_len, payload, len));
}

static rv_sealer *
icrc_sealer(size_t head_len, size_t len)
{
	(void)head_len;
	(void)len;
	return icrc_seal;
}

#endif
