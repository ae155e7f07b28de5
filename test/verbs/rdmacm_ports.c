/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_cm's addresses, ports and options. */

#include <arpa/inet.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <infiniband/sa.h>

#include "rdmacm_end.h"

#define AFONLY RDMA_OPTION_ID_AFONLY
#define REUSEADDR RDMA_OPTION_ID_REUSEADDR
#define UNSET (-1)

struct binding {
	union address *address;
	int afonly, reuseaddr;
};

static struct rdma_cm_id *
create_for(const struct binding *binding)
{
	struct rdma_cm_id *id = create(servers);

	if (binding->afonly != UNSET)
		assert_errno(set_int(id, AFONLY, binding->afonly), 0);
	assert_errno(set_int(id, REUSEADDR, binding->reuseaddr), 0);
	return id;
}

RDMACM_TEST(two_bindings_conflict_by_address_family_and_reuse)
{
	const struct {
		struct binding pair[2];
		int error;
	} cases[] = {
		{{{&own4, UNSET, 0}, {&own4, UNSET, 0}}, EADDRINUSE},
		{{{&own6, UNSET, 0}, {&own6, 1, 0}}, EADDRINUSE},
		{{{&own4, UNSET, 0}, {&own6, UNSET, 0}}, 0},
		{{{&any4, UNSET, 0}, {&any4, UNSET, 0}}, EADDRNOTAVAIL},
		{{{&any4, UNSET, 0}, {&own4, UNSET, 0}}, EADDRNOTAVAIL},
		{{{&any4, UNSET, 0}, {&any6, UNSET, 0}}, EADDRNOTAVAIL},
		{{{&any4, UNSET, 0}, {&own6, UNSET, 0}}, EADDRNOTAVAIL},
		{{{&any4, UNSET, 0}, {&own6, 1, 0}}, 0},
		{{{&any4, UNSET, 0}, {&any6, 1, 0}}, 0},
		{{{&any4, 0, 0}, {&any6, 1, 0}}, EADDRNOTAVAIL},
		{{{&own4, UNSET, 0}, {&any6, 1, 0}}, 0},
		{{{&own4, UNSET, 1}, {&own4, UNSET, 1}}, 0},
		{{{&own4, UNSET, 1}, {&own4, UNSET, 0}}, EADDRINUSE},
		{{{&any6, UNSET, 1}, {&own4, UNSET, 1}}, 0},
		{{{&any6, UNSET, 1}, {&own4, UNSET, 0}}, EADDRNOTAVAIL},
	};

	for (size_t i = 0; i < 2 * sizeof(cases) / sizeof(cases[0]); i++) {
		const struct binding *one = &cases[i / 2].pair[i % 2];
		const struct binding *other = &cases[i / 2].pair[1 - i % 2];
		struct rdma_cm_id *first = create_for(one), *second = create_for(other);

		assert_errno(rdma_bind_addr(first, &one->address->any), 0);
		assert_errno(rdma_bind_addr(second, &other->address->any), cases[i / 2].error);
		destroy(first);
		if (cases[i / 2].error != 0)
			assert_errno(rdma_bind_addr(second, &other->address->any), 0);
		destroy(second);
	}
}

RDMACM_TEST(a_listener_shares_its_port_with_no_id_that_would_reuse_it)
{
	const struct binding reusing = {&own4, UNSET, 1};
	struct rdma_cm_id *one = create_for(&reusing), *other = create_for(&reusing);

	assert_errno(rdma_bind_addr(one, &own4.any), 0);
	assert_errno(rdma_bind_addr(other, &own4.any), 0);
	assert_errno(rdma_listen(one, 0), EADDRINUSE);
	destroy(other);
	assert_errno(rdma_listen(one, 0), 0);
	assert_errno(rdma_bind_addr(create_for(&reusing), &own4.any), EADDRINUSE);
	assert_errno(rdma_bind_addr(create_in(servers, RDMA_PS_UDP), &own4.any), 0);
}

RDMACM_TEST(both_wildcards_share_a_port_and_each_gets_its_family)
{
	struct rdma_cm_id *ipv4 = listen_at(create_for(&(struct binding){&any4, 1, 0}), any4);
	struct rdma_cm_id *ipv6 = listen_at(create_for(&(struct binding){&any6, 1, 0}), any6);

	connect_to(own4, &usual);
	assert_ptr_equal(expect(servers, CONNECT_REQUEST, 0).listen_id, ipv4);
	connect_to(own6, &usual);
	assert_ptr_equal(expect(servers, CONNECT_REQUEST, 0).listen_id, ipv6);
}

RDMACM_TEST(a_wildcard_hears_the_other_family_unless_it_is_afonly)
{
	const struct {
		struct binding listener;
		union address *peer;
		bool heard;
	} cases[] = {
		{{&any6, UNSET, 0}, &own4, true},
		{{&any6, 1, 0}, &own4, false},
		{{&any4, UNSET, 0}, &own6, false},
		{{&any4, 0, 0}, &own6, true},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		const struct binding *binding = &cases[i].listener;
		struct rdma_cm_id *listener = listen_at(create_for(binding), *binding->address);

		connect_to(*cases[i].peer, &usual);
		if (cases[i].heard)
			assert_int_equal(rdma_get_local_addr(take_request())->sa_family,
					 cases[i].peer->any.sa_family);
		else
			expect(clients, REJECTED, 28);
		destroy(listener);
	}
}

RDMACM_TEST(an_unbound_listener_takes_the_ipv4_wildcard)
{
	struct rdma_cm_id *id = create(servers);

	assert_errno(rdma_listen(id, 0), 0);
	assert_int_equal(rdma_get_local_addr(id)->sa_family, AF_INET);
	assert_true(rdma_get_src_port(id) != 0 && id->verbs == NULL);
	assert_errno(rdma_listen(id, 0), EINVAL);
}

RDMACM_TEST(a_client_holds_its_ephemeral_port_and_a_server_end_holds_none)
{
	struct rdma_cm_id *listener = listen_at(create(servers), own4);
	union address taken = own4;

	taken.v4.sin_port = rdma_get_src_port(connect_to(own4, &usual));
	assert_errno(rdma_bind_addr(create(servers), &taken.any), EADDRINUSE);
	take_request();
	destroy(listener);
	listen_at(create(servers), own4);
}

RDMACM_TEST(bound_ids_take_no_descriptors)
{
	union address from = own4;
	struct rlimit limit;

	resolve_address(create(clients), own4);
	from.v4.sin_port = 0;
	assert_errno(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, limit.rlim_max}), 0);
	for (int i = 0; i < 200; i++) {
		assert_errno(rdma_resolve_addr(create(clients), &from.any, &own4.any, TIMEOUT_MS),
			     0);
		expect(clients, ADDR_RESOLVED, 0);
		listen_at(create(servers), from);
	}
	assert_errno(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

/* Linux refuses a channel that was opened with other credentials, so this comes first. */
static int
setup_without_capability(void **state)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];

	assert_errno(syscall(SYS_capget, &header, held), 0);
	held[0].effective &= ~(1u << CAP_NET_BIND_SERVICE);
	assert_errno(syscall(SYS_capset, &header, held), 0);
	return rdmacm_setup(state);
}

TEST_WITH(a_port_below_1024_needs_a_capability, setup_without_capability, rdmacm_teardown)
{
	own4.v4.sin_port = htons(1023);
	assert_errno(rdma_bind_addr(create(servers), &own4.any), EACCES);
}

RDMACM_TEST(an_empty_place_in_the_gid_table_has_no_data)
{
	struct rdma_cm_id *id = resolve_address(create(clients), own4);
	struct ibv_ah_attr attr = {.grh.sgid_index = 15, .is_global = 1, .port_num = 1};
	struct ibv_port_attr port;

	assert_errno(ibv_query_port(id->verbs, 1, &port), 0);
	assert_errno(ibv_create_ah(id->pd, &attr) == NULL,
		     port.gid_tbl_len > 15 ? ENODATA : EINVAL);
}

RDMACM_TEST(wrong_addresses_are_refused)
{
	union address nobodys = own4, link_local = own6;
	struct rdma_cm_id *id = create(clients);

	inet_pton(AF_INET, "198.19.255.254", &nobodys.v4.sin_addr);
	inet_pton(AF_INET6, "fe80::1", &link_local.v6.sin6_addr);
	assert_errno(rdma_bind_addr(id, &nobodys.any), EADDRNOTAVAIL);
	assert_errno(rdma_bind_addr(id, &link_local.any), EINVAL);
	assert_errno(rdma_bind_addr(id, &any6.any), 0);
	assert_errno(rdma_bind_addr(id, &own6.any), EINVAL);
	assert_errno(rdma_resolve_addr(id, NULL, &own4.any, TIMEOUT_MS), EINVAL);
	assert_errno(rdma_resolve_route(resolve_address(id, own6), 0), EINVAL);
	assert_errno(rdma_resolve_addr(id, NULL, &own6.any, TIMEOUT_MS), EINVAL);
	assert_errno(rdma_listen(id, 0), EINVAL);
}

/* This test needs a host with a subnet and no default route, where nobody has 198.18.0.99. */
RDMACM_TEST(an_absent_peer_times_out_and_one_without_a_route_fails_at_once)
{
	struct rdma_cm_id *id = create(clients);
	union address peer = own4;

	inet_pton(AF_INET, "198.19.255.254", &peer.v4.sin_addr);
	assert_errno(rdma_resolve_addr(id, NULL, &peer.any, 200), ENETUNREACH);
	inet_pton(AF_INET, "198.18.0.99", &peer.v4.sin_addr);
	assert_errno(rdma_resolve_addr(id, NULL, &peer.any, 200), 0);
	expect(clients, ADDR_ERROR, -ETIMEDOUT);
	resolve(id, own4);
}

RDMACM_TEST(each_option_has_its_states_and_its_size)
{
	struct rdma_cm_id *id = create(servers);
	int value = 1;

	assert_errno(set_byte(id, AFONLY, 1), EINVAL);
	assert_errno(set_int(id, RDMA_OPTION_ID_TOS, 1), EINVAL);
	assert_errno(set_int(id, 99, 1), ENOSYS);
	assert_errno(rdma_set_option(id, 99, 0, &value, sizeof(value)), ENOSYS);
	assert_errno(rdma_set_option(id, RDMA_OPTION_ID, AFONLY, NULL, sizeof(int)), EFAULT);
	assert_errno(set_byte(create_in(servers, RDMA_PS_UDP), RDMA_OPTION_ID_ACK_TIMEOUT, 9),
		     EINVAL);
	assert_errno(rdma_bind_addr(id, &any6.any), 0);
	assert_errno(set_int(id, REUSEADDR, 0), EINVAL);
	assert_errno(set_int(id, REUSEADDR, 1), 0);
	assert_errno(set_int(id, AFONLY, 1), 0);
	assert_errno(rdma_bind_addr(create(servers), &any4.any), 0);
	assert_errno(rdma_listen(id, 0), 0);
	assert_errno(set_int(id, REUSEADDR, 1), EINVAL);
	assert_errno(set_int(id, AFONLY, 1), EINVAL);
}

RDMACM_TEST(the_clients_route_fixes_the_traffic_class_and_flow_label_of_both_ends)
{
	struct rdma_cm_id *listener = create(servers), *client = create(clients), *server;
	uint32_t label;

	assert_errno(set_byte(listener, RDMA_OPTION_ID_TOS, 0x40), 0);
	listen_at(listener, own4);
	assert_errno(set_byte(client, RDMA_OPTION_ID_TOS, 0x20), 0);
	add_qp(resolve(client, own4));
	assert_errno(set_byte(client, RDMA_OPTION_ID_TOS, 0x60), 0);
	assert_errno(rdma_connect(client, &usual), 0);
	server = establish(take_request(), &usual);
	label = (ntohs(rdma_get_src_port(client)) * 31 + ntohs(own4.v4.sin_port)) & 0xfffff;
	assert_int_equal(ntohl(client->route.path_rec->flow_label), label);
	for (int i = 0; i < 2; i++) {
		struct ibv_qp_attr attr = attr_for(i ? client : server, IBV_QPS_RTR);

		assert_int_equal(attr.ah_attr.grh.traffic_class, 0x20);
		assert_int_equal(attr.ah_attr.grh.flow_label, label);
	}
}

RDMACM_TEST(the_ack_timeout_is_the_clients_own_and_its_server_adds_a_delay)
{
	const int timeouts[][3] = {{UNSET, 17, 17}, {10, 10, 15}, {15, 15, 16}, {20, 20, 20}};

	listen_at(create(servers), own4);
	for (size_t i = 0; i < sizeof(timeouts) / sizeof(timeouts[0]); i++) {
		struct rdma_cm_id *client = create(clients), *server;

		if (timeouts[i][0] != UNSET)
			assert_errno(set_byte(client, RDMA_OPTION_ID_ACK_TIMEOUT, timeouts[i][0]),
				     0);
		assert_errno(rdma_connect(add_qp(resolve(client, own4)), &usual), 0);
		server = establish(take_request(), &usual);
		assert_int_equal(attr_for(client, IBV_QPS_RTS).timeout, timeouts[i][1]);
		assert_int_equal(attr_for(server, IBV_QPS_RTS).timeout, timeouts[i][2]);
	}
}

RDMACM_TEST(a_programs_own_path_takes_the_place_of_a_route)
{
	struct ibv_path_data data = {.path = {.tclass = 0x28, .mtu = IBV_MTU_512}};
	struct rdma_cm_id *id = resolve_address(create(clients), own4);

	assert_errno(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)),
		     EINVAL);
	data.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
	assert_errno(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)),
		     0);
	expect(clients, ROUTE_RESOLVED, 0);
	assert_int_equal(id->route.path_rec->mtu, IBV_MTU_512);
	assert_int_equal(id->route.path_rec->traffic_class, 0x28);
	assert_errno(rdma_resolve_route(id, TIMEOUT_MS), EINVAL);
}
