/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices with several workers, and calls from other threads, one step at a time. */

#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "pair.h"

#define WORKERS 3

PAIR_TEST(packets_reach_each_worker_from_the_one_that_received_them)
{
	OPEN_BOTH(.workers = WORKERS);
	exchange_among_all(A, B);
	assert_true(counter(B, "relayed_packets") >= 6 * 3);
	assert_int_equal(counter(B, "drop_unknown_qp"), 0);
}

PAIR_TEST(the_workers_of_one_device_reach_each_other_without_the_port)
{
	OPEN(A, .workers = WORKERS);
	A->mute = true;
	exchange_among_all(A, A);
	for (int i = 0; i < WORKERS; i++)
		assert_int_equal(rove_guest_output(A->workers[i], &(struct rte_mbuf **){NULL}), 0);
}

static void
expect_multicast(void)
{
	struct rove_qp *members[2 * WORKERS];
	struct rove_av av = {.worker = 1};
	struct rove_ah *ah;

	inet_pton(AF_INET6, "::ffff:239.1.1.1", &av.dgid);
	for (int i = 0; i < 2 * WORKERS; i++) {
		struct host *host = &hosts[i / WORKERS];

		start_ud(members[i] = CREATE_QP(host, i % WORKERS, .type = ROVE_QPT_UD));
		assert_ok(rove_qp_attach(members[i], &av.dgid));
		POST_RECV(members[i], SGE(host, 0, 100));
		POST_RECV(members[i], SGE(host, 0, 100));
	}
	assert_ok(rove_ah_create(A->pd, &av, &ah));
	POST_SEND(members[1], .opcode = ROVE_WR_SEND, .ud = {ah, 0, QKEY});
	assert_int_equal(await(A, 1).opcode, ROVE_WC_SEND);
	for (int i = 0; i < 2 * WORKERS; i++)
		assert_int_equal(await(&hosts[i / WORKERS], i % WORKERS).opcode, ROVE_WC_RECV);
	pump();
	for (int i = 0; i < 2 * WORKERS; i++) {
		assert_int_equal(
			rove_cq_poll(hosts[i / WORKERS].cqs[i % WORKERS], &(struct rove_wc){0}, 1),
			0);
		assert_ok(rove_qp_detach(members[i], &av.dgid));
	}
	POST_SEND(members[0], .opcode = ROVE_WR_SEND, .ud = {ah, 0, QKEY});
	assert_int_equal(await(A, 0).status, ROVE_WC_LOC_QP_OP_ERR);
	assert_says(rove_qp_error(members[0]), "or worker");
	assert_ok(rove_ah_destroy(ah));
}

PAIR_TEST(a_multicast_datagram_reaches_each_worker_of_each_device_once)
{
	OPEN_BOTH(.workers = WORKERS);
	expect_multicast();
}

static void
exchange_on_shm(const char *spec)
{
	char directory[] = "/tmp/rove-XXXXXX", command[64];

	assert_non_null(mkdtemp(directory));
	setenv("ROVE_SHM_DIR", directory, true);
	assert_ok(open_own(A, spec, WORKERS));
	assert_ok(open_own(B, spec, WORKERS));
	exchange_among_all(A, B);
	exchange_among_all(A, A);
	close_host(A);
	close_host(B);
	snprintf(command, sizeof(command), "rm -r %s", directory);
	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
}

PAIR_TEST(shm_takes_several_workers)
{
	exchange_on_shm("shm");
}

PAIR_TEST(a_tunnel_on_shm_takes_several_workers)
{
	exchange_on_shm("shm,vxlan=7@127.0.0.1");
}

static struct rte_ring *rings[2][WORKERS];

/* A frame that one port sends on queue N comes to the other's queue N, whoever it is for. */
static void
make_ring_ports(int count)
{
	for (int i = 0; i < 2 * WORKERS; i++)
		rings[i % 2][i / 2] =
			rte_ring_create((char[]){'r', '0' + i, 0}, 256, SOCKET_ID_ANY, 0);
	for (int i = 0; i < count; i++)
		assert_ok(rte_eth_from_rings((char[]){'a' + i, 0}, rings[i % 2], WORKERS,
					     rings[!(i % 2)], WORKERS, 0));
}

/* A frame that is left in a ring or an inbox is in the other port's pool. */
static void
close_ring_ports(void)
{
	for (int i = 0; i < 4; i++)
		pump();
	close_host(A);
	close_host(B);
	for (int i = 0; i < 2 * WORKERS; i++)
		rte_ring_free(rings[i % 2][i / 2]);
}

PAIR_TEST(a_port_gives_each_worker_a_pair_of_queues)
{
	make_ring_ports(3);
	assert_refused(open_own(A, "port:net_ring_c,ip=198.18.0.1/24", WORKERS + 1), EINVAL,
		       "the port has 3");
	assert_ok(open_own(A, "port:net_ring_a,ip=198.18.0.1/24,ip=2001:db8::1/64", WORKERS));
	assert_ok(open_own(B, "port:net_ring_b,ip=198.18.0.2/24,ip=2001:db8::2/64", WORKERS));
	exchange_among_all(A, B);
	exchange_among_all(B, B);
	expect_multicast();
	assert_true(counter(B, "relayed_packets") > 0);
	close_ring_ports();
}

PAIR_TEST(a_tunnel_on_a_port_delivers_by_the_inner_destination_qp)
{
	make_ring_ports(2);
	assert_ok(open_own(
		A,
		"port:net_ring_a,ip=198.19.0.1/24,vlan=5,vxlan=7@198.19.0.2,inner=198.18.0.1/24,inner=2001:db8::1/64",
		WORKERS));
	assert_ok(open_own(
		B,
		"port:net_ring_b,ip=198.19.0.2/24,vlan=5,vxlan=7@198.19.0.1,inner=198.18.0.2/24,inner=2001:db8::2/64",
		WORKERS));
	exchange_among_all(A, B);
	exchange_among_all(B, B);
	expect_multicast();
	assert_int_equal(counter(B, "drop_unknown_qp"), 0);
	close_ring_ports();
}

static struct rove_cm_event
await_event(struct rove_device *worker, enum rove_cm_event_type type)
{
	struct rove_cm_event event;

	PUMP_UNTIL(rove_cm_poll(worker, &event) == 1);
	assert_int_equal(event.type, type);
	return event;
}

PAIR_TEST(the_workers_share_the_connection_managers_ports)
{
	struct sockaddr_in address = {AF_INET, htons(7471), {inet_addr("198.18.0.2")}, {0}};
	struct rove_cm_id *listener, *rival, *client, *server;
	struct rove_qp *qp;

	OPEN_BOTH(.workers = WORKERS);
	assert_ok(rove_cm_create(B->workers[2], NULL, &listener));
	assert_ok(rove_cm_bind(listener, (struct sockaddr *)&address));
	assert_ok(rove_cm_listen(listener, 0));
	assert_ok(rove_cm_create(B->workers[0], NULL, &rival));
	assert_refused(rove_cm_bind(rival, (struct sockaddr *)&address), EADDRINUSE, "taken");

	assert_ok(rove_cm_create(A->workers[1], NULL, &client));
	assert_ok(rove_cm_resolve(client, (struct sockaddr *)&address));
	assert_ok(rove_cm_attach(client, qp = CREATE_QP(A, 1, 0)));
	assert_ok(rove_cm_connect(client, NULL));
	server = await_event(B->workers[2], ROVE_CM_EVENT_CONNECT_REQUEST).id;
	assert_ok(rove_cm_attach(server, CREATE_QP(B, 2, 0)));
	assert_ok(rove_cm_accept(server, NULL));
	await_event(A->workers[1], ROVE_CM_EVENT_ESTABLISHED);
	await_event(B->workers[2], ROVE_CM_EVENT_ESTABLISHED);
	POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE);
	await_ok(A, 1);
	assert_ok(rove_cm_destroy(client));
	await_event(B->workers[2], ROVE_CM_EVENT_DISCONNECTED);
	assert_ok(rove_cm_destroy(server) ?: rove_cm_destroy(rival) ?: rove_cm_destroy(listener));
}

PAIR_TEST(an_added_address_is_the_same_gid_on_every_worker)
{
	struct in6_addr added = parse_gid("198.18.0.9"), gid;
	struct rove_av av = {0};

	OPEN_BOTH(.workers = WORKERS);
	assert_int_equal(rove_device_add_gid(B->workers[1], &added, 24), 2);
	assert_refused(rove_device_add_gid(B->workers[2], &added, 24), EEXIST, "already");
	av.dgid = added;
	for (int i = 0; i < WORKERS; i++) {
		struct rove_qp *ours = CREATE_QP(A, 0, 0), *theirs = CREATE_QP(B, i, 0);
		struct rove_av back = av_to(A, 0);

		back.sgid_index = 2;
		assert_ok(connect_qp(ours, av, rove_qp_num(theirs)));
		assert_ok(connect_qp(theirs, back, rove_qp_num(ours)));
		POST_SEND(ours, .opcode = ROVE_WR_RDMA_WRITE);
		await_ok(A, 0);
	}
	assert_ok(rove_device_delete_gid(B->device, 2));
	for (int i = 0; i < WORKERS; i++)
		assert_refused(rove_device_gid(B->workers[i], 2, &gid), EINVAL, "no GID 2");
}

/* A thread that runs a worker. It sleeps for as long as Rove lets it. */
struct runner {
	struct rove_device *worker;
	pthread_t thread;
	atomic_bool entered, stalled;
	bool stopped;
};

static void *
run(void *argument)
{
	struct runner *runner = argument;

	runner->entered = rove_worker_enter(runner->worker) == 0;
	while (runner->stalled)
		usleep(1000);
	while (!runner->stopped)
		if (rove_device_arm(runner->worker) == 0)
			is_readable(rove_device_fd(runner->worker), -1);
	rove_worker_leave(runner->worker);
	return NULL;
}

/* Starts it on host A's worker 1. */
static void
start(struct runner *runner)
{
	runner->worker = A->workers[1];
	assert_int_equal(pthread_create(&runner->thread, NULL, run, runner), 0);
	for (uint64_t until = timeout_tsc(); !runner->entered; usleep(1000))
		assert_true(rte_rdtsc() < until);
}

static int
tell_to_stop(void *argument)
{
	struct runner *runner = argument;

	runner->stopped = true;
	return pthread_equal(pthread_self(), runner->thread) ? 42 : 0;
}

static void
stop(struct runner *runner)
{
	assert_int_equal(rove_worker_call(runner->worker, tell_to_stop, runner), 42);
	pthread_join(runner->thread, NULL);
}

PAIR_TEST(calls_wake_a_sleeping_worker_and_bring_back_its_errors)
{
	struct rove_qp_attr attr = {.size = sizeof(attr), .state = ROVE_QPS_RTS};
	struct runner runner = {0};
	struct rove_qp *qp;

	OPEN(A, .workers = 2);
	start(&runner);
	qp = CREATE_QP(A, 1, 0);
	assert_refused(rove_qp_modify(qp, &attr, ROVE_QP_STATE), EINVAL, "from RESET to RTS");
	assert_null(rove_qp_error(qp));
	attr.state = ROVE_QPS_ERR;
	assert_ok(rove_qp_modify(qp, &attr, ROVE_QP_STATE));
	assert_says(rove_qp_error(qp), "the program moved");
	stop(&runner);
}

PAIR_TEST(a_packet_from_another_worker_wakes_one_that_sleeps)
{
	struct runner runner = {0};
	struct rove_qp *qp;
	struct rove_wc wc;

	OPEN(A, .workers = 2);
	start(&runner);
	connect_qps(A, qp = CREATE_QP(A, 0, 0), A, CREATE_QP(A, 1, 0), 0);
	usleep(20000);
	POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE);
	while (rove_cq_poll(A->cqs[0], &wc, 1) == 0)
		rove_poll(A->device);
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	stop(&runner);
}

static atomic_bool deregistered;

static void *
deregister(void *mr)
{
	deregistered = rove_mr_deregister(mr) == 0;
	return NULL;
}

PAIR_TEST(deregistration_waits_for_every_worker_to_poll)
{
	struct runner runner = {.stalled = true};
	struct rove_mr *mr;
	pthread_t thread;

	OPEN(A, .workers = 2);
	start(&runner);
	assert_ok(rove_mr_register(A->pd, ATTR(rove_mr_attr, pattern, .length = 1), &mr));
	assert_int_equal(pthread_create(&thread, NULL, deregister, mr), 0);
	usleep(50000);
	assert_false(deregistered);
	runner.stalled = false;
	pthread_join(thread, NULL);
	assert_true(deregistered);
	stop(&runner);
}

PAIR_TEST(a_call_to_a_worker_that_has_stopped_polling_fails_and_changes_nothing)
{
	struct runner runner = {.stalled = true};
	int ret;

	OPEN_BOTH(.workers = 2);
	start(&runner);
	ret = rove_mr_deregister(A->mr);
	runner.stalled = false;
	assert_int_equal(ret, -ETIMEDOUT);
	assert_says(rove_last_error(), "has not polled");
	stop(&runner);
	exchange(B, 0, A, 1, 0, 64);
}

static void *
enter_and_end(void *worker)
{
	return rove_worker_enter(worker) == 0 ? worker : NULL;
}

PAIR_TEST(a_thread_that_ends_leaves_its_worker)
{
	pthread_t thread;
	void *entered;

	OPEN(A, .workers = 2);
	assert_int_equal(pthread_create(&thread, NULL, enter_and_end, A->workers[1]), 0);
	pthread_join(thread, &entered);
	assert_non_null(entered);
	assert_ok(rove_worker_enter(A->workers[1]));
	assert_ok(rove_worker_leave(A->workers[1]));
}

static int
register_and_deregister(void *unused __rte_unused)
{
	struct rove_mr_attr attr = {sizeof(attr), pattern, .length = 1};
	struct rove_mr *mr;

	return rove_mr_register(A->pd, &attr, &mr)	    ?:
		       rove_mr_reregister(mr, A->pd, &attr) ?:
							      rove_mr_deregister(mr);
}

PAIR_TEST(two_workers_may_wait_for_each_other)
{
	struct runner runner = {0};

	OPEN(A, .workers = 2);
	start(&runner);
	assert_ok(rove_worker_enter(A->device));
	assert_ok(rove_worker_call(runner.worker, register_and_deregister, NULL));
	assert_ok(rove_worker_leave(A->device));
	stop(&runner);
}

PAIR_TEST(a_shared_receive_queue_serves_the_qps_of_its_worker)
{
	struct rove_srq_attr attr = {sizeof(attr), .max_wr = 4, .max_sge = 1, .worker = 2};
	struct rove_qp_init_attr init = {.size = sizeof(init)};
	struct rove_qp *ours, *theirs;

	OPEN(A, .workers = 2);
	assert_refused(rove_srq_create(A->pd, &attr, &init.srq), EINVAL, "no worker 2");
	attr.worker = 1;
	assert_ok(rove_srq_create(A->pd, &attr, &init.srq));
	init.send_cq = init.recv_cq = A->cqs[0];
	assert_refused(rove_qp_create(A->pd, &init, &ours), EINVAL, "own device and worker");
	theirs = create_loose_qp(A, 1, (struct rove_qp_init_attr){.srq = init.srq});
	connect_qps(A, ours = CREATE_QP(A, 0, 0), A, theirs, 0);
	assert_ok(rove_post_srq_recv(init.srq, &(struct rove_recv_wr){.wr_id = 9}, 1));
	POST_SEND(ours, .opcode = ROVE_WR_SEND);
	assert_int_equal(await(A, 1).wr_id, 9);
	assert_ok(rove_qp_destroy(theirs) ?: rove_srq_destroy(init.srq));
}

static int
leave(void *worker)
{
	return rove_worker_leave(worker);
}

PAIR_TEST(misuse_is_named)
{
	struct rove_qp_init_attr init = {.size = sizeof(init)};
	struct runner runner = {0};
	struct rove_device *worker;

	assert_refused(open_own(A, "loop", 2), EINVAL, "only one worker");
	assert_refused(open_own(A, "shm", ROVE_MAX_WORKERS + 1), EINVAL, "limit of 64");
	OPEN(B, 0);
	assert_refused(rove_worker_enter(B->device), EINVAL, "without workers");

	OPEN(A, .workers = 2);
	assert_refused(rove_device_worker(A->device, 2, &worker), EINVAL, "no worker 2");
	assert_refused(rove_device_close(A->workers[1]), EINVAL, "closed with its device");
	init.send_cq = A->cqs[0];
	init.recv_cq = A->cqs[1];
	assert_refused(rove_qp_create(A->pd, &init, &(struct rove_qp *){NULL}), EINVAL,
		       "one worker");
	start(&runner);
	assert_refused(rove_worker_enter(runner.worker), EBUSY, "runs worker 1");
	assert_refused(rove_worker_leave(runner.worker), EPERM, "has not entered");
	assert_refused(rove_worker_call(runner.worker, leave, runner.worker), EBUSY, "from within");
	stop(&runner);

	assert_ok(rove_device_open(ATTR(rove_device_attr, "loop", .workers = 1), &worker));
	assert_ok(rove_worker_enter(worker));
	assert_refused(rove_device_close(worker), EBUSY, "rove_worker_leave()");
	assert_ok(rove_worker_leave(worker) ?: rove_device_close(worker));
}
