/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the tests of rdma_cm. */

#include "rdmacm_end.h"

#include <fcntl.h>
#include <stdlib.h>

#define FIRST_PORT 19400
#define MAX_IDS 4096
#define MAX_GIDS 64

union address own4, own6, any4, any6;
struct rdma_event_channel *clients, *servers;
struct rdma_conn_param usual = {
	.responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};

static struct rdma_cm_id *ids[MAX_IDS];
static unsigned int id_count;

static void
find_addresses(uint16_t port)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_gid_entry table[MAX_GIDS];

	assert_non_null(devices);
	own4 = any4 = (union address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
	own6 = any6 = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
	for (ssize_t i = ibv_query_gid_table(devices[0], table, MAX_GIDS, 0); i-- > 0;) {
		struct in6_addr gid;

		memcpy(&gid, &table[i].gid, sizeof(gid));
		if (IN6_IS_ADDR_V4MAPPED(&gid))
			own4.v4.sin_addr.s_addr = gid.s6_addr32[3];
		else if (!IN6_IS_ADDR_LINKLOCAL(&gid))
			own6.v6.sin6_addr = gid;
	}
	rdma_free_devices(devices);
}

static struct rdma_event_channel *
open_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	assert_non_null(channel);
	assert_errno(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	return channel;
}

int
rdmacm_setup(void **state __attribute__((unused)))
{
	static uint16_t port = FIRST_PORT;

	find_addresses(port++);
	clients = open_channel();
	servers = open_channel();
	return 0;
}

static void
destroy_at(unsigned int index)
{
	if (ids[index]->qp != NULL)
		rdma_destroy_qp(ids[index]);
	assert_errno(rdma_destroy_id(ids[index]), 0);
	ids[index] = ids[--id_count];
}

int
rdmacm_teardown(void **state __attribute__((unused)))
{
	while (id_count > 0)
		destroy_at(id_count - 1);
	rdma_destroy_event_channel(clients);
	rdma_destroy_event_channel(servers);
	return 0;
}

static struct rdma_cm_id *
remember(struct rdma_cm_id *id)
{
	assert_true(id_count < MAX_IDS);
	return ids[id_count++] = id;
}

struct rdma_cm_id *
create_in(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	assert_errno(rdma_create_id(channel, &id, NULL, space), 0);
	return remember(id);
}

struct rdma_cm_id *
create(struct rdma_event_channel *channel)
{
	return create_in(channel, RDMA_PS_TCP);
}

void
destroy(struct rdma_cm_id *id)
{
	for (unsigned int i = 0; i < id_count; i++)
		if (ids[i] == id)
			destroy_at(i);
}

int
set_int(struct rdma_cm_id *id, int option, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

int
set_byte(struct rdma_cm_id *id, int option, uint8_t value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

struct rdma_cm_event
expect_at(struct rdma_event_channel *channel, enum rdma_cm_event_type type, int status,
	  const char *file, int line)
{
	static char data[UINT8_MAX];
	struct rdma_cm_event *event, copy;

	if (!has_event(channel, TIMEOUT_MS) || rdma_get_cm_event(channel, &event) != 0) {
		print_error("expected %s, and got no event\n", rdma_event_str(type));
		_fail(file, line);
		abort();
	}
	copy = *event;
	if (copy.param.conn.private_data != NULL)
		copy.param.conn.private_data = memcpy(data, copy.param.conn.private_data,
						      copy.param.conn.private_data_len);
	rdma_ack_cm_event(event);
	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		remember(copy.id);
	if (copy.event != type || copy.status != status) {
		print_error("expected %s with status %d, and got %s with %d\n",
			    rdma_event_str(type), status, rdma_event_str(copy.event), copy.status);
		_fail(file, line);
	}
	return copy;
}

struct rdma_cm_id *
listen_at(struct rdma_cm_id *id, union address address)
{
	assert_errno(rdma_bind_addr(id, &address.any), 0);
	assert_errno(rdma_listen(id, 0), 0);
	return id;
}

struct rdma_cm_id *
resolve_address(struct rdma_cm_id *id, union address peer)
{
	assert_errno(rdma_resolve_addr(id, NULL, &peer.any, TIMEOUT_MS), 0);
	return expect(id->channel, ADDR_RESOLVED, 0).id;
}

struct rdma_cm_id *
resolve(struct rdma_cm_id *id, union address peer)
{
	assert_errno(rdma_resolve_route(resolve_address(id, peer), TIMEOUT_MS), 0);
	return expect(id->channel, ROUTE_RESOLVED, 0).id;
}

struct rdma_cm_id *
add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type};

	assert_errno(rdma_create_qp(id, NULL, &attr), 0);
	return id;
}

struct rdma_cm_id *
connect_to(union address peer, struct rdma_conn_param *param)
{
	struct rdma_cm_id *id = add_qp(resolve(create(clients), peer));

	assert_errno(rdma_connect(id, param), 0);
	return id;
}

struct rdma_cm_id *
take_request(void)
{
	return add_qp(expect(servers, CONNECT_REQUEST, 0).id);
}

struct rdma_cm_id *
establish(struct rdma_cm_id *server, struct rdma_conn_param *param)
{
	assert_errno(rdma_accept(server, param), 0);
	expect(clients, ESTABLISHED, 0);
	return expect(servers, ESTABLISHED, 0).id;
}

struct ibv_qp_attr
attr_for(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int mask;

	assert_errno(rdma_init_qp_attr(id, &attr, &mask), 0);
	return attr;
}
