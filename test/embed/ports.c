/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two devices of two ports each, with $WORKERS workers, whose first cable fails. $DEVICE_A and
 * $DEVICE_B are their specs, $VDEVS has their DPDK ports, and the command $CUT cuts the cable.
 */

#include <stdlib.h>

#include <rte_dev.h>

#include "pair.h"
#include "worker/remote.h"

#define SERVICE_PORT 7471
#define LENGTH 300000

static const char *
setting(const char *name)
{
	return getenv(name) ?: "";
}

static void
open_devices(void)
{
	char *vdevs = strdup(setting("VDEVS")), *rest = vdevs;
	uint32_t workers = strtoul(setting("WORKERS"), NULL, 10);

	while (rest != NULL)
		assert_int_equal(rte_dev_probe(strsep(&rest, " ")), 0);
	free(vdevs);
	assert_ok(open_own(A, setting("DEVICE_A"), workers));
	assert_ok(open_own(B, setting("DEVICE_B"), workers));
}

static bool
knows(const struct host *host, const struct host *peer)
{
	const struct rove_av ours = av_to(host, 0), theirs = av_to(peer, 0);

	return rv_remote_find(&host->device->worker, &ours.dgid, &theirs.dgid, 0) != NULL;
}

static void
write_to(struct rove_qp *qp, struct host *from, struct host *to)
{
	memcpy(from->memory, pattern, LENGTH);
	memset(to->memory, 0, LENGTH);
	POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE, .sg_list = SGE(from, 0, LENGTH), .num_sge = 1,
		  .remote_addr = (uintptr_t)to->memory, .rkey = rove_mr_rkey(to->mr));
	await_ok(from, 0);
	assert_memory_equal(to->memory, pattern, LENGTH);
}

static struct rove_cm_id *
await_event(struct rove_device *worker, enum rove_cm_event_type type)
{
	struct rove_cm_event event;

	PUMP_UNTIL(rove_cm_poll(worker, &event) == 1);
	assert_int_equal(event.type, type);
	return event.id;
}

/* From the first worker of one device to the last of the other. */
static void
connect_and_disconnect(struct host *client, struct host *server)
{
	const unsigned int last = server->worker_count - 1;
	struct sockaddr_in6 address = {AF_INET6, htons(SERVICE_PORT),
				       .sin6_addr = av_to(server, 0).dgid};
	struct rove_device *workers[2] = {client->device, server->workers[last]};
	struct rove_qp *qp = CREATE_QP(client, 0, 0);
	struct rove_cm_id *listener, *ids[2];

	assert_ok(rove_cm_create(workers[1], NULL, &listener));
	assert_ok(rove_cm_bind(listener, (struct sockaddr *)&address));
	assert_ok(rove_cm_listen(listener, 0));
	assert_ok(rove_cm_create(workers[0], NULL, &ids[0]));
	assert_ok(rove_cm_resolve(ids[0], (struct sockaddr *)&address));
	assert_ok(rove_cm_attach(ids[0], qp));
	assert_ok(rove_cm_connect(ids[0], ATTR(rove_cm_param, .path_mtu = PATH_MTU,
					       .mask = ROVE_QP_TIMEOUT, .timeout = 20)));
	ids[1] = await_event(workers[1], ROVE_CM_EVENT_CONNECT_REQUEST);
	assert_ok(rove_cm_attach(ids[1], CREATE_QP(server, last, 0)));
	assert_ok(rove_cm_accept(ids[1], NULL));
	for (int i = 0; i < 2; i++)
		await_event(workers[i], ROVE_CM_EVENT_ESTABLISHED);
	write_to(qp, client, server);
	assert_ok(rove_cm_disconnect(ids[0]));
	for (int i = 0; i < 2; i++) {
		await_event(workers[i], ROVE_CM_EVENT_DISCONNECTED);
		assert_ok(rove_cm_destroy(ids[i]));
	}
	assert_ok(rove_cm_destroy(listener));
}

PAIR_TEST(old_and_new_connections_do_without_the_first_port)
{
	struct rove_qp *busy, *idle;

	open_devices();
	busy = CREATE_QP(A, 0, 0);
	idle = CREATE_QP(B, 0, 0);
	connect_qps(A, busy, B, CREATE_QP(B, 0, 0), 0);
	connect_qps(B, idle, A, CREATE_QP(A, 0, 0), 0);
	PUMP_UNTIL(knows(A, B) && knows(B, A));
	write_to(busy, A, B);

	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_int_equal(system(setting("CUT")), 0);
	write_to(busy, A, B);
	write_to(idle, B, A);
	for (unsigned int i = 0; i < A->worker_count * B->worker_count; i++)
		exchange(A, i / B->worker_count, B, i % B->worker_count, 0, LENGTH);
	connect_and_disconnect(A, B);
	connect_and_disconnect(B, A);
	assert_in_range(counter(A, "rail_downs"), 1, UINT32_MAX);
}
