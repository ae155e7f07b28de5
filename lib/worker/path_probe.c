/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the sender of a path probe how it arrived. A reply is never longer than its request. */

#include "worker/path_probe.h"

#define REPLY_ENTROPY 1
#define PLAIN_LEN (sizeof(struct rv_bth) + RV_DETH_LEN + sizeof(struct rove_probe))

static const struct rte_udp_hdr *
udp_header_of(const struct rv_packet *packet)
{
	return RTE_PTR_ADD(packet->ip, packet->ipv6 ? sizeof(struct rte_ipv6_hdr) :
						      sizeof(struct rte_ipv4_hdr));
}

static void
describe_arrival(const struct rv_worker *worker, const struct rv_packet *packet,
		 struct rove_probe *probe)
{
	const struct rte_ipv4_hdr *ipv4 = (const void *)packet->ip;
	const struct rte_ipv6_hdr *ipv6 = (const void *)packet->ip;

	probe->type = RTE_BE32(ROVE_PROBE_REPLY);
	probe->version = RTE_BE32(ROVE_VERSION);
	probe->max_path_mtu = htobe32(rv_host_path_mtu(&worker->host, packet->ipv6));
	probe->source_port = udp_header_of(packet)->src_port;
	probe->traffic_class = packet->ipv6 ? be32toh(ipv6->vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT :
					      ipv4->type_of_service;
	probe->hop_limit = packet->ipv6 ? ipv6->hop_limits : ipv4->time_to_live;
	rv_read_addresses(packet->ip, packet->ipv6, &probe->source, &probe->destination);
}

/*
 * Changes a built frame's destination port. NAT lets a reply through only from the request's port
 * to its source port.
 */
static void
redirect(uint8_t *frame, const struct rv_path *path, const struct rv_head *head, rte_be16_t port)
{
	uint32_t covered = rv_frame_len(path, head) - path->ip_offset - RV_ICRC_LEN;
	uint8_t *ip = frame + path->ip_offset;

	rv_store16(frame + path->head_offset - sizeof(port), port);
	rv_store32(ip + covered, ~rv_icrc.packet(ip, covered, path->ipv6));
}

static enum rv_counter
answer(struct rv_worker *worker, const uint8_t *frame, const struct rv_packet *packet, bool plain)
{
	union {
		struct rove_probe probe;
		uint8_t bytes[RV_MAX_MTU];
	} reply = {0};
	struct rove_probe *probe = &reply.probe;
	struct rv_head head = {.opcode = RV_UD_SEND_ONLY, .extension_len = RV_DETH_LEN};
	struct rv_path_attr back = {
		.src_port =
			plain ? RV_ROCE_UDP_PORT :
				rv_interface_source_port(&worker->host.interface, REPLY_ENTROPY)};
	struct rv_staging staging;
	struct rv_path path;
	uint8_t *to;

	memcpy(probe, packet->payload, sizeof(*probe));
	back.traffic_class = probe->traffic_class;
	describe_arrival(worker, packet, probe);
	back.src = probe->destination;
	back.dst = probe->source;
	if (!rv_host_may_answer(&worker->host, &probe->source, &probe->destination, packet->ipv6))
		return RV_DROP_WRONG_ADDRESS;
	rv_host_reverse_path(&worker->host, frame, back, &path);

	head.qpn = rv_ud_source_qpn(packet);
	head.payload_len = RTE_MIN(packet->payload_len, be32toh(probe->max_path_mtu));
	/* Every worker answers a request for all slots, so those replies stay short. */
	if (probe->long_reply == 0 || packet->qpn == RV_MAD_QPN)
		head.payload_len = sizeof(*probe);
	to = rv_ctx_reserve(&worker->ctx, &path, &head);
	if (to != NULL) {
		rv_put32(rv_put32(staging.extension, ROVE_PROBE_QKEY),
			 worker->link->slot << RV_SLOT_SHIFT | RV_MAD_QPN);
		rv_build(to, &path, &head, &staging, reply.bytes);
		if (plain)
			redirect(to, &path, &head, probe->source_port);
		worker->ctx.must_flush = true;
	}
	return RV_PATH_PROBE_PACKETS;
}

static bool
is_request(const struct rv_packet *packet, enum rove_probe_type type)
{
	return packet->opcode == RV_UD_SEND_ONLY &&
	       packet->payload_len >= sizeof(struct rove_probe) &&
	       be32toh(rv_load32(packet->payload)) == type;
}

enum rv_counter
rv_path_probe_input(struct rv_worker *worker, const uint8_t *frame, const struct rv_packet *packet)
{
	if (!is_request(packet, ROVE_PROBE_REQUEST))
		return RV_DROP_BAD_MAD;
	return answer(worker, frame, packet, false);
}

enum rv_counter
rv_path_probe_input_unchecked(struct rv_worker *worker, const struct rv_frame *frame)
{
	uint32_t header_len, ip_len;
	struct rv_packet packet;
	const uint8_t *bth;

	if (rv_parse_ethernet(frame->data, frame->len, &packet) != RV_PARSED ||
	    packet.vlan != worker->host.interface.vlan ||
	    rv_parse_ip(&packet, frame->data + frame->len - packet.ip, &header_len, &ip_len) !=
		    RV_PARSED)
		return RV_DROP_BAD_ICRC;
	bth = (const uint8_t *)(udp_header_of(&packet) + 1);
	if (frame->data + frame->len - bth != PLAIN_LEN + RV_ICRC_LEN ||
	    rv_parse_transport((const void *)bth, PLAIN_LEN, &packet) != RV_PARSED ||
	    !is_request(&packet, ROVE_PROBE_PLAIN_REQUEST) || !rv_is_path_probe(&packet))
		return RV_DROP_BAD_ICRC;
	return answer(worker, frame->data, &packet, true);
}
