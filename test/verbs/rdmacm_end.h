/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ends of connections within one process, made with nothing but librdmacm on the first device. The
 * tests that use them run on Soft-RoCE too, so every value that they expect is Linux's.
 */
#ifndef RV_TEST_VERBS_RDMACM_END_H
#define RV_TEST_VERBS_RDMACM_END_H

#include <stdbool.h>

#include <rdma/rdma_cma.h>

#include "support/system.h"
#include "support/unit.h"

#define TIMEOUT_MS 30000

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* All of these have the port of the test that is running. */
extern union address own4, own6, any4, any6;
/* Clients and servers each have their own channel. Neither blocks. */
extern struct rdma_event_channel *clients, *servers;
extern struct rdma_conn_param usual;

int rdmacm_setup(void **state);
int rdmacm_teardown(void **state);
#define RDMACM_TEST(name) TEST_WITH(name, rdmacm_setup, rdmacm_teardown)

/* The call succeeds if `error` is 0, and else fails with it. */
#define assert_errno(call, error) assert_string_equal(strerror((call) ? errno : 0), strerror(error))

/* The teardown destroys every ID that destroy() has not. */
struct rdma_cm_id *create_in(struct rdma_event_channel *channel, enum rdma_port_space space);
struct rdma_cm_id *create(struct rdma_event_channel *channel);
void destroy(struct rdma_cm_id *id);
int set_int(struct rdma_cm_id *id, int option, int value);
int set_byte(struct rdma_cm_id *id, int option, uint8_t value);

#define has_event(channel, timeout_ms) is_readable((channel)->fd, timeout_ms)
/* Returns a copy, whose private data lasts until the next call. */
#define expect(channel, type, status) \
	expect_at(channel, RDMA_CM_EVENT_##type, status, __FILE__, __LINE__)
struct rdma_cm_event expect_at(struct rdma_event_channel *channel, enum rdma_cm_event_type type,
			       int status, const char *file, int line);

/* The steps of a connection. Each returns the ID that it is about. */
struct rdma_cm_id *listen_at(struct rdma_cm_id *id, union address address);
struct rdma_cm_id *resolve_address(struct rdma_cm_id *id, union address peer);
struct rdma_cm_id *resolve(struct rdma_cm_id *id, union address peer);
struct rdma_cm_id *add_qp(struct rdma_cm_id *id);
/* A new client with a QP, which has asked for a connection. */
struct rdma_cm_id *connect_to(union address peer, struct rdma_conn_param *param);
/* The server's end of the next request, with a QP. */
struct rdma_cm_id *take_request(void);
struct rdma_cm_id *establish(struct rdma_cm_id *server, struct rdma_conn_param *param);

struct ibv_qp_attr attr_for(struct rdma_cm_id *id, enum ibv_qp_state state);

#endif
