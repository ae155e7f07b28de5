/* SPDX-License-Identifier: BSD-3-Clause */
/* The parser and builder against frames from Soft-RoCE, and against malformed ones. */

#include <glob.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "rig.h"
#include "wire/icrc_patch.h"
#include "wire/prediction.h"

static void
each_captured_frame(void (*check)(const uint8_t *frame, uint32_t len))
{
	unsigned int frames = 0;
	glob_t files;

	assert_int_equal(glob(CAPTURES "/*.pcap", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		pcap_t *pcap = pcap_open_offline(files.gl_pathv[i], (char[PCAP_ERRBUF_SIZE]){0});
		struct pcap_pkthdr *header;
		const uint8_t *frame;

		assert_non_null(pcap);
		for (; pcap_next_ex(pcap, &header, &frame) == 1; frames++)
			check(frame, header->caplen);
		pcap_close(pcap);
	}
	globfree(&files);
	assert_int_equal(frames, 224);
}

static void
parses(const uint8_t *frame, uint32_t len)
{
	assert_int_equal(rv_parse_from_link(frame, len, false, &(struct rv_packet){0}), RV_PARSED);
}

TEST(every_captured_frame_parses_with_a_matching_icrc)
{
	each_captured_frame(parses);
}

/* Soft-RoCE numbers its packets, and a UDP socket would not show us those numbers. */
static void
reveals_its_identification(const uint8_t *frame, uint32_t len)
{
	uint8_t copy[RV_MAX_FRAME];
	struct rte_ipv4_hdr *ip = (void *)(copy + RTE_ETHER_HDR_LEN);
	struct rte_udp_hdr *udp = (void *)(ip + 1);
	uint32_t ip_len, udp_payload, difference;
	uint16_t id, solved;

	if (rv_frame_is_ipv6(frame))
		return;
	memcpy(copy, frame, len);
	id = be16toh(ip->packet_id);
	ip_len = be16toh(ip->total_length) - RV_ICRC_LEN;
	udp_payload = be16toh(udp->dgram_len) - sizeof(*udp);
	ip->packet_id = 0;
	udp->src_port ^= RTE_BE16(0x4321);
	difference = ~rv_icrc.packet((uint8_t *)ip, ip_len, false) ^
		     rv_load32((uint8_t *)ip + ip_len) ^ rv_icrc_patch_port(0x4321, udp_payload);
	assert_int_equal(difference, rv_icrc_patch_id(id, udp_payload));
	assert_true(rv_icrc_solve_id(difference, udp_payload, &solved));
	assert_int_equal(solved, id);
}

TEST(the_icrc_of_a_captured_frame_gives_its_identification)
{
	each_captured_frame(reveals_its_identification);
}

TEST(the_table_of_patches_agrees_with_single_patches)
{
	struct rv_id_patches patches = {0};

	for (uint32_t len = 16; len <= RV_MAX_MTU + 48; len += 4) {
		rv_id_patches_prepare(&patches, len);
		for (uint16_t id = 0; id < RV_ID_PATCHES; id++)
			assert_int_equal(patches.of[id], rv_icrc_patch_id(id, len));
	}
}

/* A bit's effect depends only on its distance from the identification, so one length covers all. */
TEST(no_flipped_bit_passes_for_an_identification)
{
	static uint8_t frame[RV_MAX_FRAME];
	uint8_t *ip = frame + RTE_ETHER_HDR_LEN;
	uint32_t udp_payload = RV_MAX_MTU + 48, len = 20 + 8 + udp_payload - RV_ICRC_LEN;
	uint32_t intact = rv_icrc.packet(ip, len, false), covered = 0;
	uint16_t id;

	for (uint32_t bit = 0; bit < 8 * len; bit++) {
		uint32_t difference;

		ip[bit / 8] ^= 1u << bit % 8;
		difference = rv_icrc.packet(ip, len, false) ^ intact;
		ip[bit / 8] = 0;
		covered += difference != 0;
		if (difference != 0)
			assert_int_equal(rv_icrc_solve_id(difference, udp_payload, &id),
					 bit / 16 == offsetof(struct rte_ipv4_hdr, packet_id) / 2);
	}
	assert_int_equal(covered, 8 * (len - 7));
	/* Those of the ICRC itself are at another distance for each length. */
	for (; udp_payload >= 16; udp_payload -= 4)
		for (int bit = 0; bit < 32; bit++)
			assert_false(rv_icrc_solve_id(1u << bit, udp_payload, &id));
}

/* The copy is exactly as long as the cut, so that a sanitizer sees a read beyond it. */
static void
no_prefix_parses(const uint8_t *frame, uint32_t len)
{
	for (uint32_t cut = 1; cut < len; cut++) {
		uint8_t *copy = memcpy(malloc(cut), frame, cut);

		assert_int_equal(rv_parse_from_link(copy, cut, false, &(struct rv_packet){0}),
				 RV_DROP_TRUNCATED);
		free(copy);
	}
}

TEST(a_frame_cut_short_anywhere_is_dropped)
{
	each_captured_frame(no_prefix_parses);
}

static void
predicts_as_it_parses(const uint8_t *frame, uint32_t len)
{
	struct rv_packet first = {0};
	struct rv_prediction prediction;
	uint8_t copy[RV_MAX_FRAME];

	assert_int_equal(rv_parse_from_link(frame, len, false, &first), RV_PARSED);
	prediction = rv_predict_from(frame, &first);
	for (size_t at = 2 * RTE_ETHER_ADDR_LEN; at <= prediction.payload && at < prediction.icrc;
	     at++) {
		size_t in_ip = first.ipv6 ? 0 : at - prediction.ip;
		bool id = in_ip == 4 || in_ip == 5, checksum = in_ip == 10 || in_ip == 11;
		bool may_differ = id || checksum || at >= prediction.psn;
		struct rv_packet parsed = {0}, predicted;

		memcpy(&predicted, &first, sizeof(first));
		memcpy(copy, frame, len);
		copy[at] ^= 0x80;
		assert_int_equal(rv_parse_predicted(&prediction, copy, &predicted), checksum);
		rv_store32(copy + prediction.icrc,
			   ~rv_icrc.packet(copy + prediction.ip, prediction.icrc - prediction.ip,
					   first.ipv6));
		assert_int_equal(rv_parse_predicted(&prediction, copy, &predicted), may_differ);
		if (!may_differ)
			continue;
		assert_int_equal(rv_parse_from_link(copy, len, false, &parsed), RV_PARSED);
		assert_memory_equal(&predicted, &parsed, sizeof(parsed));
	}
}

TEST(only_a_whole_frame_with_the_same_headers_is_predicted)
{
	each_captured_frame(predicts_as_it_parses);
}

RIG_TEST(a_run_of_predicted_requests_ends_at_the_one_that_fails)
{
	for (uint32_t psn = 0; psn < 4; psn++)
		QUEUE(RV_WRITE_ONLY, .psn = psn, .len = 8, TO(psn == 2 ? MEMORY_SIZE : 8 * psn, 8));
	settle();
	expect_answer(RV_NAK_REMOTE_ACCESS, 2);
	assert_memory_equal(rig.memory + 8, rig.pattern + MTU, 8);
	assert_true(untouched(16, 16));
	assert_int_equal(COUNTER(RX_PACKETS), 3);
	assert_int_equal(COUNTER(DROP_QP_STATE), 1);
}

static void
only_variant_bytes_may_change(const uint8_t *frame, uint32_t len)
{
	static const uint8_t variant[2][7] = {{1, 8, 10, 11, 26, 27, 32}, {1, 2, 3, 7, 46, 47, 52}};
	bool ipv6 = frame[FRAME_IP] >> 4 == 6;
	uint8_t copy[RV_MAX_FRAME];

	memcpy(copy, frame, len);
	for (uint32_t at = 0; FRAME_IP + at < len; at++) {
		bool may = at < 64 && memchr(variant[ipv6], at, sizeof(variant[0])) != NULL;

		copy[FRAME_IP + at] ^= 0x10;
		assert_int_equal(rv_parse_from_link(copy, len, false, &(struct rv_packet){0}) ==
					 RV_PARSED,
				 may);
		copy[FRAME_IP + at] ^= 0x10;
	}
}

TEST(the_icrc_covers_all_but_the_variant_fields_and_so_the_pad)
{
	each_captured_frame(only_variant_bytes_may_change);
}

/* Soft-RoCE's IPv4 ID varies and ours does not, so only its IPv6 frames can be made again. */
static void
is_built_the_same(const uint8_t *frame, uint32_t len)
{
	uint8_t built[RV_MAX_FRAME];
	struct rv_packet packet = {0};
	struct rv_path_attr attr;
	struct rv_path path;
	struct rv_staging staging;
	struct rv_head head;
	enum rv_counter verdict = rv_parse_from_link(frame, len, false, &packet);

	assert_int_equal(verdict, RV_PARSED);
	if (verdict != RV_PARSED || !packet.ipv6)
		return;
	attr = (struct rv_path_attr){
		.hop_limit = packet.ip[7],
		.flow_label = be32toh(rv_load32(packet.ip)) & RTE_IPV6_HDR_FL_MASK,
		.src_port = be16toh(rv_load16(packet.ip + 40)),
	};
	memcpy(&attr.src_mac, frame + 6, 6);
	memcpy(&attr.src, packet.ip + 8, 16);
	memcpy(&attr.dst, packet.ip + 24, 16);
	rv_path_init(&path, &attr);
	rv_path_set_mac(&path, (const void *)frame);
	head = (struct rv_head){
		.opcode = packet.opcode,
		.qpn = packet.qpn,
		.psn = packet.psn | (packet.ack_req ? RV_BTH_ACK_REQ : 0),
		.extension_len = packet.payload - packet.extension,
		.payload_len = packet.payload_len,
	};
	assert_int_equal(rv_frame_len(&path, &head), len);
	memcpy(staging.extension, packet.extension, head.extension_len);
	rv_build(built, &path, &head, &staging, packet.payload);
	assert_memory_equal(built, frame, len);
}

TEST(soft_roce_frames_are_built_again_byte_for_byte)
{
	each_captured_frame(is_built_the_same);
}

static void
expect_drop(const struct frame *frame, enum rv_counter counter)
{
	uint64_t *count = &worker_of(rig.device)->ctx.counters[counter], before = *count;

	queue_frame(frame);
	settle();
	assert_int_equal(*count, before + 1);
	expect_silence();
	expect_no_completion();
	assert_true(untouched(0, MEMORY_SIZE));
	assert_null(rove_qp_error(rig.qp));
}

static const struct packet good = {RV_SEND_ONLY, .ack_req = true, .len = 8};

RIG_TEST(each_malformed_field_is_dropped_under_its_own_counter)
{
	static const struct {
		unsigned int at, value;
		enum rv_counter counter;
	} changes[] = {
		{12, 0x09, RV_DROP_NOT_ROCE},		       /* EtherType */
		{FRAME_IP, 0x46, RV_DROP_BAD_IP},	       /* options */
		{FRAME_IP + 6, 0x20, RV_DROP_BAD_IP},	       /* a fragment */
		{FRAME_IP + 9, 6, RV_DROP_NOT_ROCE},	       /* TCP */
		{FRAME_IP + 15, 2, RV_DROP_WRONG_ADDRESS},     /* the source */
		{FRAME_IP + 19, 2, RV_DROP_WRONG_ADDRESS},     /* the destination */
		{FRAME_UDP + 3, 0, RV_DROP_NOT_ROCE},	       /* the port */
		{FRAME_BTH, 0x15, RV_DROP_BAD_OPCODE},	       /* reserved */
		{FRAME_BTH, 0x24, RV_DROP_BAD_OPCODE},	       /* Unreliable Connection */
		{FRAME_BTH, 0xff, RV_DROP_BAD_OPCODE},	       /* the table's last row */
		{FRAME_BTH, 0x64, RV_DROP_BAD_OPCODE},	       /* a datagram, to an RC QP */
		{FRAME_BTH, RV_WRITE_ONLY, RV_DROP_TRUNCATED}, /* no room for the RETH */
		{FRAME_BTH, RV_ACKNOWLEDGE, RV_DROP_BAD_LENGTH},
		{FRAME_BTH + 1, 1, RV_DROP_BAD_BTH},	   /* the version */
		{FRAME_BTH + 3, 1, RV_DROP_BAD_BTH},	   /* the partition */
		{FRAME_BTH + 5, 0xf0, RV_DROP_UNKNOWN_QP}, /* another slot */
	};
	struct frame frame;

	POST_RECV(1, SGE(0, MTU));
	for (size_t i = 0; i < RTE_DIM(changes); i++) {
		make_frame(&frame, good);
		frame.data[changes[i].at] = changes[i].value;
		frame_seal(&frame);
		expect_drop(&frame, changes[i].counter);
	}
	queue_packet(good);
	settle();
	expect_completion(1, ROVE_WC_SUCCESS);
}

RIG_TEST(a_wrong_icrc_changes_no_memory)
{
	struct frame frame;

	POST_RECV(1, SGE(0, MTU));
	make_frame(&frame, good);
	frame.data[frame.len - 1] ^= 1;
	expect_drop(&frame, RV_DROP_BAD_ICRC);
}

RIG_TEST(a_pad_longer_than_the_payload_is_dropped)
{
	struct frame frame;

	POST_RECV(1, SGE(0, MTU));
	make_frame(&frame, (struct packet){.opcode = RV_SEND_ONLY});
	frame.data[FRAME_BTH + 1] = 3 << 4;
	frame_seal(&frame);
	expect_drop(&frame, RV_DROP_TRUNCATED);
}

RIG_TEST(lengths_that_disagree_are_dropped)
{
	struct frame frame;

	make_frame(&frame, good);
	frame.data[FRAME_UDP + 5] -= 4;
	expect_drop(&frame, RV_DROP_BAD_LENGTH);
	make_frame(&frame, good);
	frame.len--;
	frame_seal(&frame);
	expect_drop(&frame, RV_DROP_BAD_LENGTH);
}

RIG_TEST(bytes_after_the_ip_packet_are_ignored)
{
	struct frame frame;

	POST_RECV(1, SGE(0, MTU));
	make_frame(&frame, good);
	frame.len += 5;
	queue_frame(&frame);
	settle();
	assert_int_equal(expect_completion(1, ROVE_WC_SUCCESS).byte_len, good.len);
}

RIG_TEST(a_frame_from_another_vlan_is_dropped)
{
	struct frame frame;

	make_frame(&frame, good);
	memmove(frame.data + 16, frame.data + 12, frame.len - 12);
	memcpy(frame.data + 12, (uint8_t[]){0x81, 0, 0, 7}, 4);
	frame.len += 4;
	expect_drop(&frame, RV_DROP_WRONG_VLAN);
}
