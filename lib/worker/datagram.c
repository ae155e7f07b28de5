/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the receivers of a datagram, and sends the worker's own probes and answers. */

#include "worker/datagram.h"

#include "host/multicast.h"
#include "worker/cm/manager.h"
#include "worker/migration.h"
#include "worker/path_probe.h"
#include "worker/ports.h"

#define ANSWER_ENTROPY 1

static enum rv_counter
deliver_to(struct rove_qp *qp, const struct rv_packet *packet)
{
	if (unlikely(qp->base.type != ROVE_QPT_UD))
		return RV_DROP_BAD_OPCODE;
	return rv_ud_take_datagram(&qp->ud, packet);
}

/* The packet counts as received, and each QP that misses it counts its own reason. */
static enum rv_counter
deliver_to_group(struct rv_worker *worker, const struct rv_packet *packet,
		 const struct in6_addr *source, const struct in6_addr *address)
{
	const struct rv_group *group = rv_group_find(&worker->host, address);
	bool ours = rv_interface_owns(&worker->host.interface, source);

	if (group == NULL)
		return RV_DROP_UNKNOWN_GROUP;
	for (unsigned int i = 0; i < group->count; i++) {
		struct rove_qp *qp = group->qps[i];
		enum rv_counter verdict;

		if (ours && (qp->base.flags & ROVE_QP_NO_OWN_MULTICAST) &&
		    qp->base.num == rv_ud_source_qpn(packet))
			continue;
		verdict = deliver_to(qp, packet);
		worker->ctx.counters[verdict] += verdict != RV_RX_PACKETS;
	}
	return RV_RX_PACKETS;
}

enum rv_counter
rv_datagram_deliver(struct rv_worker *worker, const uint8_t *frame, const struct rv_packet *packet)
{
	struct rove_qp *qp = rv_worker_find(worker, packet->qpn);
	struct in6_addr source, destination;

	rv_read_addresses(packet->ip, packet->ipv6, &source, &destination);
	if (packet->qpn == ROVE_MULTICAST_QPN)
		return deliver_to_group(worker, packet, &source, &destination);
	if (unlikely(packet->qpn % RV_MAX_QP == RV_MAD_QPN)) {
		if (rv_is_path_probe(packet))
			return rv_path_probe_input(worker, frame, packet);
		if (rv_load32(packet->extension) == RTE_BE32(RV_RAIL_QKEY))
			return rv_migration_input(worker, frame, packet);
		if (packet->qpn == RV_MAD_QPN || rv_liveness_is_probe(packet))
			return rv_manager_input(worker, frame, packet, &source, &destination);
	}
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	if (unlikely(!rv_interface_owns(&worker->host.interface, &destination)))
		return RV_DROP_WRONG_ADDRESS;
	return deliver_to(qp, packet);
}

bool
rv_datagram_reverse_path(struct rv_worker *worker, const uint8_t *frame,
			 const struct rv_packet *packet, struct rv_path *path)
{
	struct rv_path_attr attr = {0};

	rv_read_addresses(packet->ip, packet->ipv6, &attr.dst, &attr.src);
	for (unsigned int port = 0; port < rv_worker_port_count(worker); port++) {
		const struct rv_host *host = rv_worker_host(worker, port);

		if (!rv_host_may_answer(host, &attr.dst, &attr.src, packet->ipv6))
			continue;
		attr.src_port = rv_interface_source_port(&host->interface, ANSWER_ENTROPY);
		rv_host_reverse_path(host, frame, attr, path);
		path->port = port;
		return true;
	}
	return false;
}

/* RoCE leaves the UDP checksum zero, but Linux sends no ICMPv6 error for such a packet. */
static void
fill_udp_checksum(uint8_t *frame, const struct rv_path *path)
{
	const struct rte_ipv6_hdr *ip = (const void *)(frame + path->ip_offset);
	uint8_t *udp = frame + path->ip_offset + sizeof(*ip);

	rv_store16(udp + offsetof(struct rte_udp_hdr, dgram_cksum), rte_ipv6_udptcp_cksum(ip, udp));
}

void
rv_datagram_probe(struct rv_worker *worker, const struct rv_path *path, uint32_t slot,
		  uint32_t qkey, const void *payload, uint32_t len)
{
	struct rv_head head = {
		.opcode = RV_UD_SEND_ONLY,
		.qpn = slot << RV_SLOT_SHIFT | RV_MAD_QPN,
		.extension_len = RV_DETH_LEN,
		.payload_len = len,
	};
	uint8_t *frame = path->resolved ? rv_ctx_reserve(&worker->ctx, path, &head) : NULL;
	struct rv_staging staging;

	if (frame == NULL)
		return;
	rv_put32(rv_put32(staging.extension, qkey),
		 worker->link->slot << RV_SLOT_SHIFT | RV_MAD_QPN);
	rv_build(frame, path, &head, &staging, payload);
	if (path->ipv6)
		fill_udp_checksum(frame, path);
	worker->ctx.must_flush = true;
}
