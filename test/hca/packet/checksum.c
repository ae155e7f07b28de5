/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks and fills in the checksums of IPv4, TCP and UDP. */
#include "packet/packet.h"

static uint16_t
add_bytes(uint32_t sum, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i + 1 < len; i += 2)
		sum += load16(bytes + i);
	if (len % 2)
		sum += bytes[len - 1] << 8;
	sum = (sum >> 16) + (sum & UINT16_MAX);
	return sum + (sum >> 16);
}

static uint16_t
l3_sum(const struct headers *headers)
{
	return add_bytes(0, headers->l3, ipv4_header_len(headers->l3));
}

static uint16_t
l4_sum(const struct headers *headers)
{
	size_t len = headers->end - headers->l4;
	uint16_t pseudo_header = add_bytes(headers->protocol + len, ip_addresses(headers),
					   2 * ip_address_len(headers));

	return add_bytes(pseudo_header, headers->l4, len);
}

/* Returns NULL unless the frame holds a whole TCP segment or UDP datagram. */
static uint8_t *
l4_checksum(const struct headers *headers)
{
	bool udp = headers->protocol == IPPROTO_UDP;

	if (!headers->l4 || !headers->end ||
	    headers->end - headers->l4 < (udp ? UDP_HEADER_LEN : TCP_HEADER_LEN))
		return NULL;
	return headers->l4 + (udp ? UDP_CHECKSUM : TCP_CHECKSUM);
}

bool
checksum_l3_is_good(const struct headers *headers)
{
	return headers->end && (headers->ip_version == 6 || l3_sum(headers) == UINT16_MAX);
}

bool
checksum_l4_is_good(const struct headers *headers)
{
	const uint8_t *checksum = l4_checksum(headers);

	if (!checksum)
		return false;
	return (headers->protocol == IPPROTO_UDP && load16(checksum) == 0) ||
	       l4_sum(headers) == UINT16_MAX;
}

void
checksum_fill_l3(const struct headers *headers)
{
	if (headers->ip_version != 4)
		return;
	store16(headers->l3 + IPV4_CHECKSUM, 0);
	store16(headers->l3 + IPV4_CHECKSUM, ~l3_sum(headers));
}

void
checksum_fill_l4(const struct headers *headers)
{
	uint8_t *checksum = l4_checksum(headers);
	uint16_t value;

	if (!checksum)
		return;
	store16(checksum, 0);
	value = ~l4_sum(headers);
	/* In UDP, 0 means that there is no checksum. */
	store16(checksum, value || headers->protocol == IPPROTO_TCP ? value : UINT16_MAX);
}
