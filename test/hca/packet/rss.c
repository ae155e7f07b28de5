/* SPDX-License-Identifier: BSD-3-Clause */
/* The Toeplitz hash of receive-side scaling. */
#include <rdma/mlx5-abi.h>

#include "packet/packet.h"

struct toeplitz {
	const uint8_t *key; /* Moves on by a byte with each byte of input. */
	uint32_t hash;
};

static void
feed(struct toeplitz *state, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++, state->key++) {
		uint64_t window = (uint64_t)load32(state->key) << 8 | state->key[4];

		for (int bit = 0; bit < 8; bit++)
			if (bytes[i] & 0x80 >> bit)
				state->hash ^= window >> (8 - bit);
	}
}

uint32_t
rss_hash(const struct packet *packet, uint64_t fields, const uint8_t *key)
{
	const struct headers *headers =
		fields & MLX5_RX_HASH_INNER ? &packet->inner : &packet->outer;
	bool ipv4 = headers->ip_version == 4, tcp = headers->protocol == IPPROTO_TCP;
	size_t len = ip_address_len(headers);
	struct toeplitz state = {key, 0};

	if (!headers->l3)
		return 0;
	if (fields & (ipv4 ? MLX5_RX_HASH_SRC_IPV4 : MLX5_RX_HASH_SRC_IPV6))
		feed(&state, ip_addresses(headers), len);
	if (fields & (ipv4 ? MLX5_RX_HASH_DST_IPV4 : MLX5_RX_HASH_DST_IPV6))
		feed(&state, ip_addresses(headers) + len, len);
	if (!headers->l4)
		return state.hash;
	if (fields & (tcp ? MLX5_RX_HASH_SRC_PORT_TCP : MLX5_RX_HASH_SRC_PORT_UDP))
		feed(&state, headers->l4, sizeof(in_port_t));
	if (fields & (tcp ? MLX5_RX_HASH_DST_PORT_TCP : MLX5_RX_HASH_DST_PORT_UDP))
		feed(&state, headers->l4 + L4_DESTINATION_PORT, sizeof(in_port_t));
	return state.hash;
}
