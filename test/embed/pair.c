/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens, connects and closes the two guests. */

#include "pair.h"

#include <stdio.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_string_fns.h>

#define TIMEOUT_SECONDS 60
#define MAX_QPS 1024

struct host hosts[2];
uint8_t pattern[MEMORY_SIZE];

static struct rove_qp *qps[2][MAX_QPS];
static unsigned int qp_count[2];
static struct rte_mbuf *drained[POOL_SIZE];
static unsigned int drained_count;

static void
start_eal(void)
{
	static char line[128];
	cpu_set_t allowed;
	char *args[16];

	snprintf(
		line, sizeof(line),
		"embed --no-huge -m512 --no-shconf --no-pci --no-telemetry --log-level=*:error --lcores=0@%d",
		sched_getcpu());
	/* The EAL pins the thread, and the tests' own threads would inherit that. */
	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	rte_openlog_stream(stderr);
	assert_true(rte_eal_init(rte_strsplit(line, sizeof(line), args, RTE_DIM(args), ' '),
				 args) >= 0);
	assert_int_equal(sched_setaffinity(0, sizeof(allowed), &allowed), 0);
}

int
pair_setup(void **state __rte_unused)
{
	if (A->pool != NULL)
		return 0;
	start_eal();
	for (int i = 0; i < 2; i++) {
		hosts[i].pool = rte_pktmbuf_pool_create(i ? "b" : "a", POOL_SIZE, 32, 0,
							RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
		assert_non_null(hosts[i].pool);
	}
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (i * 2654435761u) >> 13;
	return 0;
}

int
pair_teardown(void **state __rte_unused)
{
	refill_pool();
	close_host(A);
	close_host(B);
	assert_int_equal(rte_mempool_in_use_count(A->pool), 0);
	assert_int_equal(rte_mempool_in_use_count(B->pool), 0);
	return 0;
}

void
furnish(struct host *host, uint32_t workers)
{
	host->worker_count = workers ?: 1;
	for (unsigned int i = 0; i < host->worker_count; i++) {
		assert_ok(rove_device_worker(host->device, i, &host->workers[i]));
		host->cqs[i] = cq_create(host->workers[i], 16 * DEPTH);
	}
	assert_ok(rove_pd_create(host->device, &host->pd));
	host->mr = mr_register(host->pd, host->memory, MEMORY_SIZE, ALL_ACCESS);
	host->key = rove_mr_lkey(host->mr);
	host->port = -1;
	host->mute = false;
	host->returned = 0;
	memset(host->memory, 0, MEMORY_SIZE);
}

void
open_host(struct host *host, struct options options)
{
	int number = host - hosts + 1;
	struct rove_guest_attr guest = {.size = sizeof(guest),
					.pool = host->pool,
					.mac = {2, 0, 0, 0, 0, number},
					.flags = ROVE_GUEST_NO_PORT | options.flags};
	char spec[256];
	struct rove_device_attr attr = {
		.size = sizeof(attr), .spec = spec, .guest = &guest, .workers = options.workers};

	snprintf(spec, sizeof(spec), "guest,ip=198.18.0.%d/24,ip=2001:db8::%d/64,%s", number,
		 number, options.spec ?: "");
	assert_ok(rove_device_open(&attr, &host->device));
	furnish(host, options.workers);
}

int
open_own(struct host *host, const char *spec, uint32_t workers)
{
	int ret = rove_device_open(ATTR(rove_device_attr, spec, .workers = workers), &host->device);

	if (ret == 0)
		furnish(host, workers);
	return ret;
}

void
close_host(struct host *host)
{
	unsigned int *count = &qp_count[host - hosts];

	if (host->device == NULL)
		return;
	while (*count > 0)
		assert_ok(rove_qp_destroy(qps[host - hosts][--*count]));
	for (unsigned int i = 0; i < host->worker_count; i++)
		assert_ok(rove_cq_destroy(host->cqs[i]));
	assert_ok(rove_mr_deregister(host->mr));
	assert_ok(rove_pd_destroy(host->pd));
	assert_ok(rove_device_close(host->device));
	host->device = NULL;
}

uint64_t
counter(const struct host *host, const char *name)
{
	struct rove_counter counters[256];
	uint64_t sum = 0;
	bool found = false;

	for (unsigned int worker = 0; worker < host->worker_count; worker++) {
		unsigned int count =
			rove_device_counters(host->workers[worker], counters, RTE_DIM(counters));

		for (unsigned int i = 0; i < count; i++) {
			found |= strcmp(counters[i].name, name) == 0;
			sum += strcmp(counters[i].name, name) == 0 ? counters[i].value : 0;
		}
	}
	assert_true(found);
	return sum;
}

struct rove_qp *
create_loose_qp(struct host *host, unsigned int worker, struct rove_qp_init_attr attr)
{
	attr.max_send_wr = attr.max_recv_wr = attr.max_send_wr ?: DEPTH;
	attr.max_send_sge = attr.max_recv_sge = 1;
	attr.flags |= ROVE_QP_SIGNAL_ALL;
	return qp_create(host->pd, attr.send_cq ?: host->cqs[worker], attr);
}

struct rove_qp *
create_qp(struct host *host, unsigned int worker, struct rove_qp_init_attr attr)
{
	unsigned int *count = &qp_count[host - hosts];

	assert_true(*count < MAX_QPS);
	qps[host - hosts][*count] = create_loose_qp(host, worker, attr);
	return qps[host - hosts][(*count)++];
}

struct rove_av
av_to(const struct host *host, uint32_t gid_index)
{
	struct rove_av av = {.sgid_index = gid_index};

	assert_ok(rove_device_gid(host->device, gid_index, &av.dgid));
	return av;
}

/* The timeout is 0.27 s, since a thread may be kept from its CPU for long. */
int
connect_qp(struct rove_qp *qp, struct rove_av av, uint32_t peer_qpn)
{
	struct rove_qp_attr attr = {.access_flags = ALL_ACCESS,
				    .av = av,
				    .path_mtu = PATH_MTU,
				    .dest_qp_num = peer_qpn,
				    .timeout = 16,
				    .retry_cnt = 7,
				    .rnr_retry = 7,
				    .min_rnr_timer = 12,
				    .max_rd_atomic = 16,
				    .max_dest_rd_atomic = 16};

	return qp_start(qp, ROVE_QPT_RC, attr, 0);
}

void
connect_qps(struct host *one, struct rove_qp *ours, struct host *other, struct rove_qp *theirs,
	    uint32_t gid_index)
{
	assert_ok(connect_qp(ours, av_to(other, gid_index), rove_qp_num(theirs)));
	assert_ok(connect_qp(theirs, av_to(one, gid_index), rove_qp_num(ours)));
}

void
start_ud(struct rove_qp *qp)
{
	assert_ok(qp_start(qp, ROVE_QPT_UD, (struct rove_qp_attr){.qkey = QKEY}, 0));
}

/* As on a real cable, the frames arrive in the receiver's own mbufs while it has any. */
static void
carry(struct rove_device *from, struct host *to)
{
	struct rte_mbuf **frames, *burst[32];
	int count = rove_guest_output(from, &frames), left;

	count = RTE_MIN(count, (int)RTE_DIM(burst));
	for (int i = 0; i < count; i++) {
		burst[i] = rte_pktmbuf_copy(frames[i], to->pool, 0, UINT32_MAX);
		if (burst[i] != NULL)
			rte_pktmbuf_free(frames[i]);
		else
			burst[i] = frames[i];
	}
	assert_ok(rove_guest_sent(from, count));
	left = to->device != NULL ? rove_guest_input(to->device, burst, count) : count;
	to->returned += left;
	rte_pktmbuf_free_bulk(burst, left);
}

static void
run_queue(struct host *host, uint16_t queue)
{
	struct rove_device *worker = host->workers[queue];
	struct rte_mbuf **frames, *burst[32];
	int count = rte_eth_rx_burst(host->port, queue, burst, RTE_DIM(burst));

	rte_pktmbuf_free_bulk(burst, rove_guest_input(worker, burst, count));
	count = rove_guest_output(worker, &frames);
	assert_ok(rove_guest_sent(worker, rte_eth_tx_burst(host->port, queue, frames, count)));
}

void
pump(void)
{
	for (struct host *host = hosts; host < hosts + 2; host++) {
		for (unsigned int i = 0; host->device != NULL && i < host->worker_count; i++) {
			rove_poll(host->workers[i]);
			if (host->port >= 0)
				run_queue(host, i);
			else if (!host->mute && rove_guest_output(host->workers[i],
								  &(struct rte_mbuf **){NULL}) > 0)
				carry(host->workers[i], host == A ? B : A);
		}
	}
}

uint64_t
timeout_tsc(void)
{
	return rte_rdtsc() + TIMEOUT_SECONDS * rte_get_tsc_hz();
}

struct rove_wc
await(struct host *host, unsigned int worker)
{
	struct rove_wc wc;

	PUMP_UNTIL(rove_cq_poll(host->cqs[worker], &wc, 1) == 1);
	return wc;
}

void
exchange(struct host *from, unsigned int sender, struct host *to, unsigned int receiver,
	 uint32_t gid_index, uint32_t length)
{
	struct rove_qp *ours = CREATE_QP(from, sender, 0), *theirs = CREATE_QP(to, receiver, 0);

	connect_qps(from, ours, to, theirs, gid_index);
	memcpy(from->memory, pattern, length);
	memset(to->memory + length, 0, length);
	POST_RECV(theirs, SGE(to, length, length));
	POST_SEND(ours, .opcode = ROVE_WR_SEND, .sg_list = SGE(from, 0, length), .num_sge = 1);
	await_ok(to, receiver);
	await_ok(from, sender);
	assert_memory_equal(to->memory + length, pattern, length);
}

void
exchange_among_all(struct host *from, struct host *to)
{
	for (unsigned int i = 0; i < from->worker_count * to->worker_count; i++)
		exchange(from, i / to->worker_count, to, i % to->worker_count, i % 2, 3000);
}

void
drain_pool(struct rte_mempool *pool)
{
	while ((drained[drained_count] = rte_pktmbuf_alloc(pool)) != NULL &&
	       ++drained_count < POOL_SIZE)
		;
}

void
refill_pool(void)
{
	rte_pktmbuf_free_bulk(drained, drained_count);
	drained_count = 0;
}
