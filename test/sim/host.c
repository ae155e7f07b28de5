/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives simulated hosts their addresses, and marks frames with ECN. */

#include "host.h"

static struct rv_interface
interface_of(uint16_t number, uint8_t port)
{
	static const char *const networks[2][2] = {{"198.18.0.0", "2001:db8::"},
						   {"198.19.0.0", "2001:db8:1::"}};
	struct rv_interface interface = {
		.resolution = RV_RESOLVE_OWN,
		.mac = {{2, 0, 0, port, number >> 8, number & 0xff}},
		.mtu = 9000,
		.address_count = 2,
		.addresses = {{.len = RV_MAPPED_PREFIX_LEN + 16}, {.len = 64}},
	};

	for (int i = 0; i < 2; i++) {
		rv_address_parse(networks[port][i], &interface.addresses[i].address);
		interface.addresses[i].address.s6_addr16[7] = htobe16(number);
	}
	return interface;
}

void
host_open(struct test_link *link, uint16_t number, struct in6_addr gids[2])
{
	struct rv_interface interface = interface_of(number, 0);

	for (int i = 0; i < 2; i++)
		gids[i] = interface.addresses[i].address;
	test_link_open(link, "sim", &interface);
}

void
host_add_port(struct test_link *link, struct test_link *port, uint16_t number)
{
	struct rv_interface interface = interface_of(number, 1);

	test_link_add_port(link, port, "sim1", &interface);
}

/* The IPv4 checksum is left as it was, since no host here reads it. */
void
mark_congestion(struct link_frame *frame)
{
	uint16_t type = be16toh(rv_load16(frame->data + RTE_ETHER_HDR_LEN - RTE_ETHER_TYPE_LEN));
	uint8_t bits = type == RTE_ETHER_TYPE_IPV4 ? 0x03 : type == RTE_ETHER_TYPE_IPV6 ? 0x30 : 0;
	uint8_t *byte = &frame->data[RTE_ETHER_HDR_LEN + 1];

	if (*byte & bits)
		*byte |= bits;
}
