/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Passes bursts of frames that are not Rove's through a guest, for Callgrind to count.
 *
 * Usage: foreign udp4|tcp4|udp6|tcp6|vlan FOREIGN OWN ROUNDS
 * Each burst starts with OWN frames that are Rove's, and goes on with FOREIGN others.
 */

#include <err.h>
#include <stdlib.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "support/objects.h"

#define BURST 32

static struct rove_device *device;

/* Callgrind finds this by name. It is all the work that Rove adds to a forwarding loop. */
int guest_round(struct rte_mbuf **burst, unsigned int count);

__rte_noinline int
guest_round(struct rte_mbuf **burst, unsigned int count)
{
	int left = rove_guest_input(device, burst, count);
	struct rte_mbuf **frames;

	rove_poll(device);
	if (rove_guest_output(device, &frames) > 0)
		abort();
	return left;
}

static struct rte_mbuf *
frame_of(struct rte_mempool *pool, const char *kind, uint16_t port)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	uint8_t protocol = kind[0] == 't' ? IPPROTO_TCP : IPPROTO_UDP;
	struct rte_ether_hdr *ether = memset(rte_pktmbuf_append(mbuf, 128), 0, 128);
	struct rte_ipv4_hdr *ipv4 = (void *)(ether + 1);
	struct rte_ipv6_hdr *ipv6 = (void *)(ether + 1);
	bool is_ipv6 = kind[3] == '6';

	ether->ether_type = htobe16(is_ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	if (is_ipv6)
		*ipv6 = (struct rte_ipv6_hdr){.vtc_flow = htobe32(6u << 28), .proto = protocol};
	else
		*ipv4 = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
					      .next_proto_id = protocol,
					      .dst_addr = htobe32(RTE_IPV4(198, 18, 0, 1))};
	((struct rte_udp_hdr *)(is_ipv6 ? (void *)(ipv6 + 1) : ipv4 + 1))->dst_port = htobe16(port);
	mbuf->vlan_tci = 7;
	if (kind[0] == 'v')
		rte_vlan_insert(&mbuf);
	return mbuf;
}

int
main(int argc, char **argv)
{
	struct rove_guest_attr guest = {sizeof(guest), .mac = {2}, .flags = ROVE_GUEST_NO_PORT};
	struct rove_device_attr attr = {sizeof(attr), "loop", .eal_args = "--no-huge"};
	struct rte_mbuf *theirs[BURST], *burst[BURST];
	unsigned int foreign, own;
	bool tagged;

	if (argc != 5 || strlen(argv[1]) != 4 ||
	    (foreign = strtoul(argv[2], NULL, 10)) + (own = strtoul(argv[3], NULL, 10)) > BURST)
		errx(2, "usage: foreign udp4|tcp4|udp6|tcp6|vlan FOREIGN OWN ROUNDS");
	/* The first device only starts the EAL. */
	MUST(rove_device_open(&attr, &device) ?: rove_device_close(device));
	guest.pool = rte_pktmbuf_pool_create("frames", 255, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					     SOCKET_ID_ANY);
	tagged = argv[1][0] == 'v';
	attr.spec = tagged ? "guest,ip=198.18.0.1/24,vlan=7" : "guest,ip=198.18.0.1/24";
	attr.guest = &guest;
	MUST(rove_device_open(&attr, &device));
	for (unsigned int i = 0; i < foreign; i++)
		theirs[i] = frame_of(guest.pool, argv[1], 53);
	for (long round = strtol(argv[4], NULL, 10); round > 0; round--) {
		for (unsigned int i = 0; i < own + foreign; i++)
			burst[i] = i < own ? frame_of(guest.pool, tagged ? "vlan" : "udp4", 4791) :
					     theirs[i - own];
		if (guest_round(burst, own + foreign) != (int)foreign)
			errx(1, "the wrong frames came back");
	}
	return 0;
}
