/* SPDX-License-Identifier: BSD-3-Clause */
/* Transmit offloads: segmentation, tunnel checksums and VLAN insertion. */

#include <netinet/in.h>

#include <infiniband/mlx5dv.h>
#include <rte_ip.h>
#include <rte_tcp.h>

#include "fixture.h"

#define TSO (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
#define VLAN RTE_ETH_TX_OFFLOAD_VLAN_INSERT
#define CHECKSUMS                                                       \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM)
#define TCI 0xa123
#define TCP_HEADER sizeof(struct rte_tcp_hdr)
#define VXLAN_HEADERS 16

static uint8_t
payload_byte(uint32_t offset)
{
	return offset ^ offset >> 8;
}

/* The frame that carries "len" bytes of the payload as segment "number". */
static struct frame *
segment_of(struct frame_attr attr, unsigned int number, uint32_t mss, uint32_t len)
{
	struct rte_tcp_hdr *tcp;
	struct frame *frame;
	void *ip;

	attr.protocol = IPPROTO_TCP;
	attr.len = frame_make(attr)->l4 + TCP_HEADER + len;
	frame = frame_make(attr);
	ip = frame->bytes + frame->l3;
	tcp = (void *)(frame->bytes + frame->l4);
	for (uint32_t i = 0; i < len; i++)
		frame->bytes[frame->l4 + TCP_HEADER + i] = payload_byte(number * mss + i);
	tcp->sent_seq = rte_cpu_to_be_32(1 + number * mss);
	tcp->tcp_flags = RTE_TCP_ACK_FLAG;
	tcp->cksum = 0;
	tcp->cksum = attr.ipv6 ? rte_ipv6_udptcp_cksum(ip, tcp) : rte_ipv4_udptcp_cksum(ip, tcp);
	if (!attr.ipv6) {
		((struct rte_ipv4_hdr *)ip)->packet_id = rte_cpu_to_be_16(number);
		frame_sum_ipv4(frame);
	}
	return frame;
}

/* The headers are in mbufs of 20 bytes, and the payload is in full ones. */
static struct rte_mbuf *
large_send(bool ipv6, uint32_t payload, uint16_t mss)
{
	const struct frame *headers = segment_of((struct frame_attr){.ipv6 = ipv6}, 0, 0, 0);
	struct rte_mbuf *m = to_mbuf(headers, 20);

	for (uint32_t done = 0; done < payload;) {
		struct rte_mbuf *link = rte_pktmbuf_alloc(pool);
		uint16_t len = RTE_MIN(payload - done, (uint32_t)rte_pktmbuf_tailroom(link));
		char *bytes = rte_pktmbuf_append(link, len);

		for (uint16_t i = 0; i < len; i++)
			bytes[i] = payload_byte(done++);
		assert_ok(rte_pktmbuf_chain(m, link));
	}
	m->tx_offload = rte_mbuf_tx_offload(headers->l3, headers->l4 - headers->l3, TCP_HEADER, mss,
					    0, 0, 0);
	m->ol_flags = RTE_MBUF_F_TX_TCP_SEG |
		      (ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM);
	return m;
}

static struct rte_mbuf *
with_tag(struct rte_mbuf *m)
{
	m->ol_flags |= RTE_MBUF_F_TX_VLAN;
	m->vlan_tci = TCI;
	return m;
}

static void
prepare_and_send(struct rte_mbuf *m)
{
	assert_int_equal(rte_eth_tx_prepare(SENDER, 0, &m, 1), 1);
	send_mbuf(m);
}

static void
assert_counts_agree(void)
{
	assert_int_equal(stats_of(SENDER).opackets, stats_of(RECEIVER).ipackets);
	assert_int_equal(stats_of(SENDER).obytes, stats_of(RECEIVER).ibytes);
}

TEST(a_large_send_becomes_segments)
{
	static const uint32_t payloads[] = {0, 6, 1400, 1406, 2800, 20000, 65000};
	const uint32_t mss = 1400;

	OPEN(.tx_offloads = TSO | VLAN, .descriptors = 128);
	/* Enough rounds for the headers to wrap around the ring. */
	for (unsigned int round = 0; round < 20 * RTE_DIM(payloads); round++) {
		const struct frame_attr attr = {.ipv6 = round & 1, .vlan = round & 2 ? TCI : 0};
		const uint32_t payload = payloads[round % RTE_DIM(payloads)];
		struct rte_mbuf *m;
		uint32_t at = 0;

		/* The cable would pad that frame. */
		if (payload == 0 && !attr.ipv6)
			continue;
		m = large_send(attr.ipv6, payload, mss);
		prepare_and_send(attr.vlan != 0 ? with_tag(m) : m);
		do
			expect_on(0, segment_of(attr, at / mss, mss, RTE_MIN(mss, payload - at)));
		while ((at += mss) < payload);
	}
	expect_nothing();
	assert_counts_agree();
}

TEST(a_flushed_large_send_counts_as_all_its_segments)
{
	OPEN(.tx_offloads = TSO | VLAN);
	model_set(SENDER, "tx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	prepare_and_send(with_tag(large_send(false, 4500, 1000)));
	finish_sending();
	assert_int_equal(xstat(SENDER, "tx_flushed_errors"), 5);
	assert_counts_agree();
}

static void
assert_refused(struct rte_mbuf *m, int error, const char *counter)
{
	const uint64_t before = xstat(SENDER, counter);

	assert_int_equal(rte_eth_tx_prepare(SENDER, 0, &m, 1), 0);
	assert_int_equal(rte_errno, error);
	send_mbuf(m);
	assert_int_equal(xstat(SENDER, counter), before + 1);
	pass(FRAME());
}

TEST(a_bad_large_send_is_counted_and_the_queue_goes_on)
{
	struct rte_mbuf *m;

	OPEN(.tx_offloads = TSO);
	assert_refused(large_send(false, 3000, 0), EINVAL, "tx_bad_offload_errors");
	assert_refused(large_send(false, 3000, 1469), EINVAL, "tx_bad_length_errors");
	m = large_send(false, 3000, 1000);
	m->l4_len = 0;
	assert_refused(m, EINVAL, "tx_bad_offload_errors");
	m = large_send(false, 3000, 1000);
	m->l3_len = 200;
	assert_refused(m, EINVAL, "tx_bad_offload_errors");
	m = large_send(false, 10, 1000);
	m->l4_len = 60;
	assert_refused(m, EINVAL, "tx_bad_offload_errors");
	/* This chain would fit a WQE, but not beside so long a header. */
	m = large_send(false, 45 * RTE_MBUF_DEFAULT_DATAROOM, 1000);
	m->l3_len = 150;
	assert_refused(m, EINVAL, "tx_bad_chain_errors");
}

TEST(an_offload_that_is_off_or_absent_is_refused)
{
	model_set(SENDER, "tso", 0);
	assert_ok(probe(SENDER, NULL));
	assert_int_equal(configure(SENDER, (struct setup){.tx_offloads = TSO}), -EINVAL);
	/* DPDK 22.11 gives the offload's bit, and later releases its name. */
	assert_logged("Tx offload");
	close_ports();
	OPEN(.tx_offloads = CHECKSUMS);
	assert_refused(large_send(false, 3000, 1000), ENOTSUP, "tx_bad_length_errors");
}

/* The outer UDP checksum is 0. The three others are spoilt, for the adapter to fill in. */
static struct rte_mbuf *
tunnelled(const struct frame *frame, const struct frame *inner, bool tcp, uint64_t tunnel)
{
	const uint32_t start = frame->l4 + VXLAN_HEADERS;
	struct rte_mbuf *m = to_mbuf(frame, 0);
	uint8_t *bytes = rte_pktmbuf_mtod(m, uint8_t *);

	m->tx_offload = rte_mbuf_tx_offload(VXLAN_HEADERS + inner->l3, inner->l4 - inner->l3, 0, 0,
					    frame->l4 - frame->l3, frame->l3, 0);
	m->ol_flags = tunnel | (tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
	bytes[start + inner->l4 + (tcp ? 16 : 6)]++;
	if (m->outer_l3_len == sizeof(struct rte_ipv4_hdr)) {
		m->ol_flags |= RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IP_CKSUM;
		bytes[frame->l3 + 10]++;
	} else {
		m->ol_flags |= RTE_MBUF_F_TX_OUTER_IPV6;
	}
	if (m->l3_len == sizeof(struct rte_ipv4_hdr)) {
		m->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
		bytes[start + inner->l3 + 10]++;
	} else {
		m->ol_flags |= RTE_MBUF_F_TX_IPV6;
	}
	return m;
}

/* The adapter does not know VXLAN on another port, so it has to be told where the headers are. */
static struct frame *
vxlan_around(const struct frame *inner, bool ipv6, uint16_t vlan, bool known_port)
{
	struct frame *frame = FRAME(.inner = inner, .vni = 5, .ipv6 = ipv6, .vlan = vlan);

	frame->bytes[frame->l4 + 3] += !known_port;
	return frame;
}

TEST(checksums_are_filled_in_inside_tunnels)
{
	struct frame *expected[32];
	struct rte_mbuf *mbufs[RTE_DIM(expected)];

	OPEN(.tx_offloads = CHECKSUMS | VLAN);
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++) {
		const bool tcp = i & 1, outer_ipv6 = i & 2, known = i & 4, tagged = i & 8;
		const struct frame *inner =
			FRAME(.seed = i, .ipv6 = i & 16, .protocol = tcp ? IPPROTO_TCP : 0);

		mbufs[i] = tunnelled(vxlan_around(inner, outer_ipv6, 0, known), inner, tcp,
				     known ? RTE_MBUF_F_TX_TUNNEL_VXLAN : RTE_MBUF_F_TX_TUNNEL_UDP);
		if (tagged)
			with_tag(mbufs[i]);
		expected[i] = vxlan_around(inner, outer_ipv6, tagged ? TCI : 0, known);
	}
	assert_int_equal(rte_eth_tx_prepare(SENDER, 0, mbufs, RTE_DIM(mbufs)), RTE_DIM(mbufs));
	pass_mbufs(mbufs, expected, RTE_DIM(mbufs));
}

TEST(a_tunnel_that_the_adapter_cannot_parse_is_refused)
{
	const struct frame *inner;

	model_set(SENDER, "sw_parser", 0);
	OPEN(.tx_offloads = CHECKSUMS);
	inner = FRAME();
	assert_refused(tunnelled(vxlan_around(inner, false, 0, false), inner, false,
				 RTE_MBUF_F_TX_TUNNEL_UDP),
		       ENOTSUP, "tx_bad_offload_errors");
}

static void
check_tags(struct setup setup)
{
	open_ports(setup);
	for (unsigned int round = 0; round < 200; round++) {
		const unsigned int count = 1 + round % 11;
		struct frame *expected[11];
		struct rte_mbuf *mbufs[RTE_DIM(expected)];

		for (unsigned int i = 0; i < count; i++) {
			const uint32_t len = 60 + (round + i) * 53 % 400;

			mbufs[i] = to_mbuf(FRAME(.len = len, .seed = i), round % 7 == 0 ? 11 : 0);
			if ((round + i) % 4 != 0)
				expected[i] = FRAME(.len = len + RTE_VLAN_HLEN, .seed = i,
						    .vlan = with_tag(mbufs[i])->vlan_tci);
			else
				expected[i] = FRAME(.len = len, .seed = i);
		}
		pass_mbufs(mbufs, expected, count);
	}
	assert_counts_agree();
	close_ports();
}

TEST(a_tag_is_inserted_in_every_form_of_wqe)
{
	check_tags((struct setup){.tx_offloads = VLAN, .descriptors = 64});
	check_tags(
		(struct setup){.tx_offloads = VLAN, .descriptors = 64, .devargs = "tx_inline=256"});
	model_set(SENDER, "min_inline", 1);
	check_tags((struct setup){.tx_offloads = VLAN, .descriptors = 64});
}
