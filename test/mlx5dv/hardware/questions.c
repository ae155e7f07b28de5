/* SPDX-License-Identifier: BSD-3-Clause */
/* The experiments that go through the driver. */

#include <unistd.h>

#include <rte_ip.h>
#include <rte_udp.h>

#include "hca_model.h"
#include "questions.h"

#pragma weak hca_model_settle

#define LINGER_US 200000
#define COUNTER_TRIES 50
#define RULE_CHANGES 200
#define OUTER_ID 0x1234

void
answer(const char *question, enum finding finding, const char *format, ...)
{
	static const char *const words[] = {"as assumed", "DIFFERS", "observed", "not settled"};
	va_list args;

	printf("# answer|%s|%s|", question, words[finding]);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void
linger(void)
{
	if (hca_model_settle != NULL)
		hca_model_settle();
	else
		usleep(LINGER_US);
}

static bool
holds(const struct rte_mbuf *m, const struct frame *frame)
{
	return m->data_len == frame->len &&
	       memcmp(rte_pktmbuf_mtod(m, void *), frame->bytes, frame->len) == 0;
}

unsigned int
copies_at(uint16_t port, const struct frame *frame)
{
	struct rte_mbuf *mbufs[MAX_BURST];
	unsigned int copies = 0;
	uint16_t count;

	linger();
	count = rte_eth_rx_burst(port, 0, mbufs, MAX_BURST);
	for (uint16_t i = 0; i < count; i++)
		copies += holds(mbufs[i], frame);
	rte_pktmbuf_free_bulk(mbufs, count);
	return copies;
}

static bool
arrives(const struct frame *frame)
{
	send_frame(frame);
	return copies_at(RECEIVER, frame) > 0;
}

static const char *
fate(bool arrived)
{
	return arrived ? "arrived" : "was lost";
}

TEST(cable)
{
	OPEN();
	pass(FRAME());
	answer("cable", OBSERVED, "a frame crossed it");
}

TEST(roce_port)
{
	bool arrived;

	OPEN();
	arrived = arrives(FRAME(.dst_port = ROCE_PORT));
	answer(hardware_has_roce_on() ? "port-4791-roce-on" : "port-4791-roce-off",
	       assumed(arrived != hardware_has_roce_on()), "a frame to UDP port 4791 %s",
	       fate(arrived));
}

static struct rte_flow *
try_tunnel(const struct frame *header, struct rte_flow_error *error)
{
	return rte_flow_create(SENDER, EGRESS(), PATTERN(UDP_TO(2000)),
			       ACTIONS(DO(RAW_ENCAP, raw_encap, .data = (uint8_t *)header->bytes,
					  .size = header->len)),
			       error);
}

static struct frame *
tunnel_header(uint32_t vni)
{
	return FRAME(.inner = &(struct frame){0}, .vni = vni);
}

TEST(software_steering)
{
	const char *question = hardware_has_roce_on() ? "steering-roce-on" : "steering-roce-off";
	struct rte_flow_error error = {0};

	OPEN();
	if (try_tunnel(tunnel_header(1), &error) == NULL) {
		answer(question, OBSERVED, "refused: %s", error.message);
		return;
	}
	answer(question, assumed(arrives(FRAME(.dst_port = 1))), "an egress rule was accepted");
	answer("encap-icm", OBSERVED, "the header is %s, with %" PRIu64 " slots of ICM free",
	       xstat(SENDER, "encap_icm_headers") != 0 ? "in ICM" : "a firmware object",
	       xstat(SENDER, "encap_icm_free_slots"));
}

/* Returns NULL, and answers so, if there is no software steering. */
static struct rte_flow *
open_tunnel(const char *question, const struct frame *header)
{
	struct rte_flow_error error = {0};
	struct rte_flow *flow;

	OPEN();
	flow = try_tunnel(header, &error);
	if (flow == NULL)
		answer(question, NOT_SETTLED, "no egress rule: %s", error.message);
	return flow;
}

/* Sends a frame into the tunnel. The result lasts until the next call. */
static const struct frame *
tunnelled(const struct frame *inner)
{
	static struct frame outer;
	struct rte_mbuf *m;

	send_frame(inner);
	receive(0, &m, 1, 1);
	outer.len = m->data_len;
	memcpy(outer.bytes, rte_pktmbuf_mtod(m, void *), outer.len);
	rte_pktmbuf_free(m);
	return &outer;
}

TEST(encap_fields)
{
	struct frame *header = tunnel_header(1);
	struct rte_ipv4_hdr *ip = (void *)(header->bytes + header->l3);
	const struct rte_udp_hdr *given = (void *)(header->bytes + header->l4);
	bool lengths = true, sum = true, id = true, port = true, udp_sum = true;

	ip->packet_id = RTE_BE16(OUTER_ID);
	if (open_tunnel("encap-fields", header) == NULL)
		return;
	for (uint16_t n = 1; n <= 4; n++) {
		const struct frame *inner = FRAME(.len = 100 * n, .src_port = n);
		const struct frame *got = tunnelled(inner);
		const struct rte_ipv4_hdr *l3 = (const void *)(got->bytes + header->l3);
		const struct rte_udp_hdr *l4 = (const void *)(got->bytes + header->l4);

		assert_int_equal(got->len, header->len + inner->len);
		lengths &= rte_be_to_cpu_16(l3->total_length) == got->len - header->l3 &&
			   rte_be_to_cpu_16(l4->dgram_len) == got->len - header->l4;
		sum &= rte_raw_cksum(l3, sizeof(*l3)) == UINT16_MAX;
		id &= l3->packet_id == ip->packet_id;
		port &= l4->src_port == given->src_port;
		udp_sum &= l4->dgram_cksum == 0;
	}
	answer("encap-fields", assumed(lengths && sum && id && port && udp_sum),
	       "lengths %s, IPv4 checksum %s, IPv4 ID %s, UDP source port %s, UDP checksum %s",
	       lengths ? "right" : "wrong", sum ? "right" : "wrong", id ? "kept" : "changed",
	       port ? "kept" : "changed", udp_sum ? "kept" : "changed");
}

/* A frame that meets a cached entry gets the header of a rule that is gone. */
TEST(steering_cache)
{
	struct rte_flow *flow = open_tunnel("steering-cache", tunnel_header(1));
	unsigned int stale = 0;

	if (flow == NULL)
		return;
	for (uint32_t vni = 2; vni < RULE_CHANGES + 2; vni++) {
		const struct frame *header = tunnel_header(vni);
		size_t vxlan = header->l4 + sizeof(struct rte_udp_hdr);

		assert_ok(rte_flow_destroy(SENDER, flow, NULL));
		flow = try_tunnel(header, NULL);
		assert_non_null(flow);
		stale += memcmp(tunnelled(FRAME())->bytes + vxlan, header->bytes + vxlan,
				header->len - vxlan) != 0;
	}
	answer("steering-cache", assumed(stale == 0),
	       "%u of %u frames that followed a change of rule missed it", stale, RULE_CHANGES);
}

TEST(egress_scope)
{
	const struct frame *frame;
	struct rte_mbuf *m;
	bool untouched;

	if (open_tunnel("egress-scope", tunnel_header(1)) == NULL)
		return;
	assert_ok(probe(NEIGHBOUR, NULL));
	assert_ok(rte_flow_isolate(NEIGHBOUR, true, NULL));
	assert_ok(configure(NEIGHBOUR, (struct setup){0}));
	frame = FRAME();
	m = to_mbuf(frame, 0);
	assert_int_equal(rte_eth_tx_burst(NEIGHBOUR, 0, &m, 1), 1);
	untouched = copies_at(RECEIVER, frame) == 1;
	answer("egress-scope", assumed(untouched), "another context's frame %s",
	       untouched ? "passed unchanged" : "was changed or lost");
}

/* The interface's MTU admits the frame, and the port's own, which sizes its buffers, does not. */
TEST(too_long)
{
	bool next;

	OPEN(.mtu = 3000, .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
	     .tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	assert_ok(reconfigure(RECEIVER, (struct setup){0}));
	send_frame(FRAME(.len = 2900));
	next = arrives(FRAME());
	answer("too-long", assumed(next && xstat(RECEIVER, "rx_queue_resets") == 0),
	       "%" PRIu64 " length errors and %" PRIu64 " resets; the next frame %s",
	       xstat(RECEIVER, "rx_too_long_errors"), xstat(RECEIVER, "rx_queue_resets"),
	       fate(next));
}

TEST(added_addresses)
{
	struct rte_ether_addr added = stranger;
	bool by_address, promiscuous;

	OPEN();
	assert_ok(rte_eth_dev_mac_addr_add(RECEIVER, &added, 0));
	by_address = arrives(FRAME(.to = &stranger));
	assert_ok(rte_eth_dev_mac_addr_remove(RECEIVER, &added));
	assert_ok(rte_eth_promiscuous_enable(RECEIVER));
	promiscuous = arrives(FRAME(.to = &stranger));
	answer("added-addresses", assumed(by_address && promiscuous),
	       "a frame for an added address %s; one in promiscuous mode %s", fate(by_address),
	       fate(promiscuous));
}

TEST(missed_frames)
{
	enum {
		RING = 64,
		FRAMES = 3 * RING
	};
	uint64_t missed = 0;

	OPEN(.descriptors = RING);
	for (int i = 0; i < FRAMES; i++)
		send_frame(FRAME());
	/* The kernel may answer from a cache, and the model waits for buffers at first. */
	for (int tries = 0; tries < COUNTER_TRIES && missed < FRAMES - RING; tries++) {
		usleep(LINGER_US);
		missed = stats_of(RECEIVER).imissed;
	}
	answer("switchdev-counters", assumed(missed >= FRAMES - RING),
	       "a ring of %u was sent %u frames, and %" PRIu64 " were counted as missed", RING,
	       FRAMES, missed);
}
