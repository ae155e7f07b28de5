/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Four lcores keep 1,000 QPs busy, while the main thread creates and destroys QPs and regions.
 * Each lcore runs a worker of both hosts, and every packet crosses to another lcore.
 */

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "device/device.h"
#include "mem/mbuf.h"
#include "pair.h"

#define LCORES 4
#define PAIRS 500
#define WINDOW 2
#define LEAST_MESSAGES 20
#define ROUNDS 30
#define WRITES 32
#define REGION_SIZE 16384
#define SCRIBBLE 0xaa

/* The pairs alternate between sending from a region or an mbuf, and receiving into either. */
static struct pair {
	struct rove_qp *sender, *receiver;
	uint32_t posted, completed; /* the sender's lcore writes these */
	atomic_uint received;
} pairs[PAIRS];

static pthread_t threads[LCORES];
static atomic_bool pausing, stopping;
static atomic_uint in_flight;

/* cmocka's assertions are for the main thread only. */
#define REQUIRE(condition) \
	((condition) ? (void)0 : (print_error("%s: %s\n", #condition, rove_last_error()), abort()))

static uint32_t *
word_of(struct host *host, const struct pair *pair, uint32_t number)
{
	return (uint32_t *)host->memory + (pair - pairs) * WINDOW + number % WINDOW;
}

static void
post_receive(struct pair *pair, uint32_t number)
{
	struct rove_sge sge = {(uintptr_t)word_of(B, pair, number), sizeof(number), B->key};

	REQUIRE(rove_post_recv(pair->receiver,
			       &(struct rove_recv_wr){pair - pairs, &sge, .num_sge = 1}, 1) == 1);
}

static void
post_send(struct pair *pair)
{
	uint32_t *word = word_of(A, pair, pair->posted);
	struct rove_send_wr wr = {
		.wr_id = pair - pairs,
		.sg_list = &(struct rove_sge){(uintptr_t)word, sizeof(*word), A->key},
		.num_sge = 1,
		.opcode = ROVE_WR_SEND};

	if ((pair - pairs) / LCORES % 2) {
		REQUIRE((wr.mbuf = rv_mbuf_alloc(A->pool)) != NULL);
		wr.flags = ROVE_SEND_MBUF;
		word = (uint32_t *)rte_pktmbuf_append(wr.mbuf, sizeof(*word));
	}
	*word = pair->posted++;
	REQUIRE(rove_post_send(pair->sender, &wr, 1) == 1);
}

static void
take_receive(const struct rove_wc *wc)
{
	struct pair *pair = &pairs[wc->wr_id];
	uint32_t due = atomic_fetch_add_explicit(&pair->received, 1, memory_order_relaxed);

	REQUIRE(wc->byte_len == sizeof(due));
	REQUIRE(due == (wc->mbuf != NULL ? rv_load32(rte_pktmbuf_mtod(wc->mbuf, uint8_t *)) :
					   *word_of(B, pair, due)));
	if (wc->mbuf != NULL)
		rv_mbuf_free(wc->mbuf);
	post_receive(pair, due + WINDOW);
}

/* The tests' own atomics are relaxed, so that they order nothing for ThreadSanitizer. */
static void
take_send(const struct rove_wc *wc)
{
	struct pair *pair = &pairs[wc->wr_id];

	pair->completed++;
	if (!atomic_load_explicit(&pausing, memory_order_relaxed))
		post_send(pair);
	else
		atomic_fetch_sub_explicit(&in_flight, 1, memory_order_relaxed);
}

static void
run_worker(struct host *host, struct host *other, unsigned int index)
{
	struct rte_mbuf **frames, *burst[128];
	struct rove_wc wc[32];
	int count;

	rove_poll(host->workers[index]);
	count = rove_cq_poll(host->cqs[index], wc, RTE_DIM(wc));
	for (int i = 0; i < count; i++) {
		REQUIRE(wc[i].status == ROVE_WC_SUCCESS);
		(host == A ? take_send : take_receive)(&wc[i]);
	}
	count = rove_guest_output(host->workers[index], &frames);
	memcpy(burst, frames, count * sizeof(frames[0]));
	rove_guest_sent(host->workers[index], count);
	REQUIRE(rove_guest_input(other->workers[index], burst, count) == 0);
}

static void *
run_lcore(void *argument)
{
	unsigned int index = (uintptr_t)argument;

	REQUIRE(rte_thread_register() == 0);
	REQUIRE(rove_worker_enter(A->workers[index]) == 0 &&
		rove_worker_enter(B->workers[index]) == 0);
	for (unsigned int i = index; i < PAIRS; i += LCORES)
		for (int j = 0; j < WINDOW; j++)
			post_send(&pairs[i]);
	while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
		run_worker(A, B, index);
		run_worker(B, A, index);
		sched_yield();
	}
	REQUIRE(rove_worker_leave(A->workers[index]) == 0 &&
		rove_worker_leave(B->workers[index]) == 0);
	return NULL;
}

static unsigned int
other_lcore(unsigned int number)
{
	return (number + 1 + number / LCORES % (LCORES - 1)) % LCORES;
}

static void
start(void)
{
	OPEN_BOTH(.workers = LCORES);
	for (unsigned int i = 0; i < PAIRS; i++) {
		struct pair *pair = &pairs[i];

		pair->sender = CREATE_QP(A, i % LCORES, .max_send_wr = WINDOW);
		pair->receiver = CREATE_QP(B, other_lcore(i), .max_send_wr = WINDOW,
					   .mbuf_pool = i / (2 * LCORES) % 2 ? A->pool : NULL);
		connect_qps(A, pair->sender, B, pair->receiver, i % 2);
		for (int j = 0; j < WINDOW; j++)
			post_receive(pair, j);
	}
	memset(A->memory + MEMORY_SIZE / 2, 1, REGION_SIZE);
	in_flight = PAIRS * WINDOW;
	for (uintptr_t i = 0; i < LCORES; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_lcore, (void *)i), 0);
}

#define WAIT_UNTIL(condition)                                           \
	for (uint64_t until = timeout_tsc(); !(condition); usleep(100)) \
	assert_true(rte_rdtsc() < until)

struct visitor {
	struct rove_qp *qp;
	struct rove_send_wr wr;
	int count;
};

static int
post_requests(void *argument)
{
	struct visitor *visitor = argument;
	int ret = 1;

	for (int i = 0; i < visitor->count && ret == 1; i++)
		ret = rove_post_send(visitor->qp, &visitor->wr, 1);
	return ret;
}

/* Binds a type 1 window on one of B's workers, and returns its key. A `length` of 0 unbinds it. */
static uint32_t
bind_on(unsigned int worker, struct rove_mw *mw, struct rove_mr *mr, void *addr, uint64_t length)
{
	struct visitor binder = {
		.wr = {.opcode = ROVE_WR_BIND_MW,
		       .rkey = rove_mw_rkey(mw) ^ 1,
		       .remote_addr = (uintptr_t)addr,
		       .bind = {length, rove_mr_lkey(mr), ROVE_ACCESS_REMOTE_WRITE}},
		.count = 1};
	struct rove_cq *cq = cq_create(B->workers[worker], 1);

	binder.qp = create_loose_qp(B, worker, (struct rove_qp_init_attr){.send_cq = cq});
	assert_ok(connect_qp(binder.qp, av_to(A, 0), 2));
	assert_ok(rove_worker_call(B->workers[worker], post_requests, &binder));
	assert_int_equal(rove_mw_rkey(mw), binder.wr.rkey);
	assert_ok(rove_qp_destroy(binder.qp) ?: rove_cq_destroy(cq));
	return binder.wr.rkey;
}

/*
 * A region ends while it is being written to, or in every other round a window on it, which another
 * worker closes. The memory is the program's again at once.
 */
static void
visit(unsigned int round)
{
	static uint8_t scribbled[REGION_SIZE];
	unsigned int from = round % LCORES, to = other_lcore(round);
	uint8_t *region = calloc(1, REGION_SIZE), *last = region + REGION_SIZE - 1;
	struct rove_qp *target = create_loose_qp(B, to, (struct rove_qp_init_attr){0});
	struct visitor visitor = {.wr = {.sg_list = SGE(A, MEMORY_SIZE / 2, REGION_SIZE),
					 .num_sge = 1,
					 .opcode = ROVE_WR_RDMA_WRITE,
					 .remote_addr = (uintptr_t)region},
				  .count = WRITES};
	struct rove_mr *mr =
		mr_register(B->pd, region, REGION_SIZE, ALL_ACCESS | ROVE_ACCESS_MW_BIND);
	struct rove_cq *cq = cq_create(A->workers[from], WRITES);
	struct rove_mw *mw = NULL;

	if (round % 2)
		assert_ok(rove_mw_create(B->pd, ROVE_MW_TYPE_1, &mw));
	visitor.wr.rkey =
		mw != NULL ? bind_on(from, mw, mr, region, REGION_SIZE) : rove_mr_rkey(mr);
	visitor.qp = create_loose_qp(A, from, (struct rove_qp_init_attr){.send_cq = cq});
	connect_qps(A, visitor.qp, B, target, 0);
	assert_ok(rove_worker_call(A->workers[from], post_requests, &visitor));
	WAIT_UNTIL(__atomic_load_n(last, __ATOMIC_RELAXED) != 0);

	if (mw != NULL)
		bind_on(from, mw, mr, NULL, 0);
	else
		assert_ok(rove_mr_deregister(mr));
	memset(region, SCRIBBLE, REGION_SIZE);
	if (mw != NULL)
		assert_ok(rove_mw_destroy(mw) ?: rove_mr_deregister(mr));
	assert_ok(rove_qp_destroy(visitor.qp) ?: rove_cq_destroy(cq) ?: rove_qp_destroy(target));
	assert_memory_equal(region, memset(scribbled, SCRIBBLE, REGION_SIZE), REGION_SIZE);
	free(region);
}

static int
skip_workers(struct rv_keys *keys __rte_unused, bool reclaim __rte_unused)
{
	return 0;
}

static void
stress(bool planted)
{
	start();
	if (planted)
		B->pd->keys->await_workers = skip_workers;
	for (unsigned int round = 0; round < (planted ? 10 * ROUNDS : ROUNDS); round++)
		visit(round);
	for (struct pair *pair = pairs; pair < pairs + PAIRS; pair++)
		WAIT_UNTIL(atomic_load_explicit(&pair->received, memory_order_relaxed) >=
			   LEAST_MESSAGES);
	pausing = true;
	WAIT_UNTIL(in_flight == 0);
	stopping = true;
	for (int i = 0; i < LCORES; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < LCORES; i++)
		for (struct rove_wc wc; rove_cq_poll(B->cqs[i], &wc, 1) == 1;)
			take_receive(&wc);
	for (struct pair *pair = pairs; pair < pairs + PAIRS; pair++) {
		assert_int_equal(pair->received, pair->posted);
		assert_int_equal(pair->completed, pair->posted);
	}
	assert_true(counter(B, "relayed_packets") >= (uint64_t)PAIRS * LEAST_MESSAGES);
}

PAIR_TEST(nothing_is_lost)
{
	stress(false);
}

#ifdef __SANITIZE_THREAD__
/* test_races.py runs this alone, and expects a report. */
PAIR_TEST(deregistration_does_not_wait)
{
	stress(true);
}
#endif
