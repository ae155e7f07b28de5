/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for address handles and multicast groups. */

#include "api/sized.h"
#include "device/device.h"
#include "diag/error.h"
#include "host/multicast.h"
#include "net/membership.h"
#include "wire/entropy.h"
#include "worker/control_call.h"

/* A datagram waits this long for a new next hop to be resolved. */
#define NEIGHBOUR_WAIT_NS UINT64_C(3000000000)

struct routed_ah {
	struct rove_ah ah;
	struct rv_worker *worker;
	struct rv_route route;
	struct in6_addr next_hop; /* that `ah.give_up` was set for */
};

static void
follow_route(struct rv_route *route)
{
	struct routed_ah *routed = container_of(route, struct routed_ah, route);
	const struct rv_ctx *ctx = route->host->ctx;

	routed->ah.mtu = rv_host_path_mtu(route->host, route->path->ipv6);
	if (!IN6_ARE_ADDR_EQUAL(&routed->next_hop, &route->hop.address))
		routed->ah.give_up = ctx->now + rv_ticks(ctx, NEIGHBOUR_WAIT_NS);
	routed->next_hop = route->hop.address;
}

static const struct rv_route_ops route_ops = {.changed = follow_route};

int
rove_ah_create(struct rove_pd *pd, const struct rove_av *av, struct rove_ah **result)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE(av, "the address vector");
	RV_REQUIRE_RESULT(result);
	struct rv_worker *worker;
	int ret = RV_CHECK_RESERVED(av, "rove_av") ?:
			  rv_device_worker(rv_device_of(pd), av->worker, &worker);

	if (ret != 0)
		return ret;
	RV_CONTROL_CALL(worker, rove_ah_create, pd, av, result);
	uint32_t salt = rv_unpredictable();
	struct routed_ah *routed;
	struct rove_ah *ah;

	if (worker->ctx.handles.used == RV_MAX_AH)
		return rv_fail(ENOSPC, "the device has its limit of %u address handles", RV_MAX_AH);
	routed = rv_alloc(pd->heap, sizeof(*routed), "an address handle");
	if (routed == NULL)
		return -ENOMEM;
	ah = &routed->ah;
	routed->worker = worker;
	routed->route = (struct rv_route){.path = &ah->path, .ops = &route_ops};
	rv_worker_read_clock(worker);
	ret = rv_route_set(&routed->route, &worker->host, av,
			   rv_entropy_of_label(av->flow_label ?: salt));
	if (ret < 0) {
		rv_free(routed);
		return ret;
	}
	ah->key = rv_table_add(&worker->ctx.handles, ah) | (salt & ~(RV_MAX_AH - 1));
	ah->multicast = rv_is_multicast(&av->dgid);
	ah->copy_to_self = ah->multicast && !worker->link->shared;
	ah->pd = pd;
	pd->users++;
	*result = ah;
	return 0;
}

int
rove_ah_mac(const struct rove_ah *ah, uint8_t mac[6])
{
	const struct routed_ah *routed = container_of(ah, const struct routed_ah, ah);

	RV_CONTROL_CALL(routed->worker, rove_ah_mac, ah, mac);
	if (rv_route_explain(&routed->route))
		return -EAGAIN;
	memcpy(mac, ah->path.headers, RTE_ETHER_ADDR_LEN);
	return 0;
}

int
rove_ah_destroy(struct rove_ah *ah)
{
	RV_REQUIRE(ah, "the address handle");
	struct routed_ah *routed = container_of(ah, struct routed_ah, ah);

	RV_CONTROL_CALL(routed->worker, rove_ah_destroy, ah);
	rv_route_clear(&routed->route);
	rv_table_remove(&routed->worker->ctx.handles, ah->key % RV_MAX_AH);
	ah->pd->users--;
	rv_free(routed);
	return 0;
}

int
rove_av_from_grh(const struct rove_device *device, const void *grh, struct rove_av *av)
{
	RV_CONTROL_CALL(&device->worker, rove_av_from_grh, device, grh, av);
	const struct rv_interface *interface = &device->worker.host.interface;
	const uint8_t *ip = grh;
	bool ipv6 = ip[0] >> 4 == 6;
	struct in6_addr ours;

	*av = (struct rove_av){.worker = device->worker.index};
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
	rv_read_addresses(ip, ipv6, &av->dgid, &ours);
	av->sgid_index = rv_interface_select(interface, &av->dgid);
	for (unsigned int i = 0; i < interface->address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&interface->addresses[i].address, &ours))
			av->sgid_index = i;
	return 0;
}

int
rove_qp_attach(struct rove_qp *qp, const struct in6_addr *address)
{
	RV_CONTROL_CALL(qp->worker, rove_qp_attach, qp, address);
	int ret;

	if (qp->base.type != ROVE_QPT_UD)
		return rv_fail(EINVAL, "only a UD QP can be attached to a multicast group");
	rv_worker_read_clock(qp->worker);
	ret = rv_group_attach(&qp->worker->host, address, qp);
	qp->groups += ret > 0;
	return RTE_MIN(ret, 0);
}

int
rove_qp_detach(struct rove_qp *qp, const struct in6_addr *address)
{
	RV_CONTROL_CALL(qp->worker, rove_qp_detach, qp, address);
	int ret = rv_group_detach(&qp->worker->host, address, qp);

	qp->groups -= ret == 0;
	return ret;
}
