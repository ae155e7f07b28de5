/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and the delivery of datagrams to one QP or to a multicast group. */

#include "worker/datagram.h"

#include "diag/error.h"
#include "net/membership.h"
#include "wire/entropy.h"
#include "worker/cm.h"
#include "worker/control_call.h"

int
rove_ah_create(struct rove_pd *pd, const struct rove_av *av, struct rove_ah **result)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE(av, "the address vector");
	RV_REQUIRE_RESULT(result);
	struct rove_device *device;
	int ret = rove_device_worker(pd->device, av->worker, &device);

	if (ret < 0)
		return ret;
	RV_CONTROL_CALL(device, rove_ah_create, pd, av, result);
	struct rv_worker *worker = &device->worker;
	uint32_t salt = rv_unpredictable();
	struct rove_ah *handle;
	struct rv_ah *ah;

	if (device->handles.used == RV_MAX_AH)
		return rv_fail(ENOSPC, "the device has its limit of %u address handles", RV_MAX_AH);
	handle = rv_alloc(pd->heap, sizeof(*handle), "an address handle");
	if (handle == NULL)
		return -ENOMEM;
	ah = &handle->ah;
	handle->device = device;
	handle->route = (struct rv_route){.path = &ah->path, .ah = ah};
	worker->ctx.now = rv_worker_clock(worker);
	ret = rv_route_set(&handle->route, device, av, rv_entropy_of_label(av->flow_label ?: salt));
	if (ret < 0) {
		rv_free(handle);
		return ret;
	}
	ah->key = rv_table_add(&device->handles, ah) | (salt & ~(RV_MAX_AH - 1));
	ah->multicast = rv_is_multicast(&av->dgid);
	ah->copy_to_self = ah->multicast && !worker->link->shared;
	ah->pd = handle->pd = pd;
	pd->users++;
	*result = handle;
	return 0;
}

int
rove_ah_mac(const struct rove_ah *handle, uint8_t mac[6])
{
	RV_CONTROL_CALL(handle->device, rove_ah_mac, handle, mac);
	if (!handle->ah.path.resolved) {
		rv_route_explain(&handle->route);
		return -EAGAIN;
	}
	memcpy(mac, handle->ah.path.headers, RTE_ETHER_ADDR_LEN);
	return 0;
}

int
rove_ah_destroy(struct rove_ah *handle)
{
	RV_REQUIRE(handle, "the address handle");
	RV_CONTROL_CALL(handle->device, rove_ah_destroy, handle);
	rv_route_clear(&handle->route);
	rv_table_remove(&handle->device->handles, handle->ah.key % RV_MAX_AH);
	handle->pd->users--;
	rv_free(handle);
	return 0;
}

static void
read_addresses(const uint8_t *ip, bool ipv6, struct in6_addr *source, struct in6_addr *destination)
{
	if (ipv6) {
		memcpy(source, ip + offsetof(struct rte_ipv6_hdr, src_addr), sizeof(*source));
		memcpy(destination, ip + offsetof(struct rte_ipv6_hdr, dst_addr),
		       sizeof(*destination));
	} else {
		*source = rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, src_addr));
		*destination = rv_map_ipv4(ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	}
}

int
rove_av_from_grh(const struct rove_device *device, const void *grh, struct rove_av *av)
{
	RV_CONTROL_CALL(device, rove_av_from_grh, device, grh, av);
	const uint8_t *ip = grh;
	bool ipv6 = ip[0] >> 4 == 6;
	struct in6_addr ours;

	*av = (struct rove_av){.worker = device->owner.index};
	if (ipv6) {
		av->flow_label = be32toh(rv_load32(ip)) & RTE_IPV6_HDR_FL_MASK;
		av->traffic_class = be32toh(rv_load32(ip)) >> RTE_IPV6_HDR_TC_SHIFT;
	} else {
		ip += ROVE_GRH_SIZE - sizeof(struct rte_ipv4_hdr);
		av->traffic_class = ip[offsetof(struct rte_ipv4_hdr, type_of_service)];
		if (ip[0] != RTE_IPV4_VHL_DEF)
			return rv_fail(EINVAL,
				       "these are not the 40 bytes before a received datagram");
	}
	read_addresses(ip, ipv6, &av->dgid, &ours);
	av->sgid_index = rv_interface_select(&device->interface, &av->dgid);
	for (unsigned int i = 0; i < device->interface.address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&device->interface.addresses[i].address, &ours))
			av->sgid_index = i;
	return 0;
}

static enum rv_counter
deliver_to(struct rove_qp *qp, const struct rv_packet *packet)
{
	if (unlikely(qp->base.type != ROVE_QPT_UD))
		return RV_DROP_BAD_OPCODE;
	if (unlikely(qp->base.state < ROVE_QPS_RTR || qp->base.state == ROVE_QPS_ERR))
		return RV_DROP_QP_STATE;
	return rv_ud_receive(&qp->ud, packet);
}

/* The packet counts as received, and each QP that misses it counts its own reason. */
static enum rv_counter
deliver_to_group(struct rv_worker *worker, const struct rv_packet *packet,
		 const struct in6_addr *source, const struct in6_addr *address)
{
	const struct rv_group *group = rv_group_find(worker->device, address);
	bool ours = rv_interface_owns(&worker->device->interface, source);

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

	read_addresses(packet->ip, packet->ipv6, &source, &destination);
	if (packet->qpn == ROVE_MULTICAST_QPN)
		return deliver_to_group(worker, packet, &source, &destination);
	if (unlikely(packet->qpn == RV_MAD_QPN || rv_liveness_is_probe(packet)))
		return rv_manager_input(worker->device, frame, packet, &source, &destination);
	if (unlikely(qp == NULL))
		return RV_DROP_UNKNOWN_QP;
	if (unlikely(!rv_interface_owns(&worker->device->interface, &destination)))
		return RV_DROP_WRONG_ADDRESS;
	return deliver_to(qp, packet);
}
