/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the receivers of a datagram. */

#include "worker/datagram.h"

#include "host/multicast.h"
#include "worker/cm/manager.h"
#include "worker/path_probe.h"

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
	if (unlikely(rv_is_path_probe(packet)))
		return rv_path_probe_input(worker, frame, packet);
	if (unlikely(packet->qpn == RV_MAD_QPN || rv_liveness_is_probe(packet)))
		return rv_manager_input(worker, frame, packet, &source, &destination);
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	if (unlikely(!rv_interface_owns(&worker->host.interface, &destination)))
		return RV_DROP_WRONG_ADDRESS;
	return deliver_to(qp, packet);
}
