/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * threads MODE ROUNDS: two threads, each of which sends to itself between two QPs, and checks every
 * message. The mode says which CQs the four QPs use, and which thread creates them.
 *
 *   own       Each thread creates its QPs, with a CQ for each.
 *   given     The main thread creates them, with a CQ for each pair.
 *   split     The main thread creates them, with a CQ for each QP.
 *   datagram  As given, with UD QPs and one address handle for all.
 *   joined    As split, with a last pair whose CQs are those of the two threads' senders. It is
 *             used once the threads have ended, and wakes the main thread by their channel.
 *   srq       As given, but all four share a receive queue, and so a lock.
 */

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/verbs.h>

#define DEPTH 16
#define QKEY 1
#define TIMEOUT_S 60

#define CHECK(condition)                                                        \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			exit(EXIT_FAILURE);                                     \
		}                                                               \
	} while (0)

struct slot {
	struct ibv_grh grh;
	uint64_t round;
};

struct pair {
	struct ibv_qp *from, *to;
	struct slot slot;
} __attribute__((aligned(128)));

static struct pair pairs[3];
static struct ibv_ah_attr self = {.dlid = 1, .port_num = 1};
static struct ibv_comp_channel *channel;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_ah *ah;
static struct ibv_srq *srq;
static const char *mode;
static uint64_t rounds;

static int
is(const char *name)
{
	return strcmp(mode, name) == 0;
}

static struct ibv_cq *
create_cq(struct ibv_comp_channel *events)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, DEPTH, NULL, events, 0);

	CHECK(cq != NULL);
	return cq;
}

static struct ibv_qp *
create_qp(struct ibv_cq *send_cq, struct ibv_cq *recv_cq)
{
	struct ibv_qp *qp =
		ibv_create_qp(pd, &(struct ibv_qp_init_attr){NULL,
							     send_cq,
							     recv_cq,
							     srq,
							     {DEPTH, DEPTH, 1, 1, 8},
							     ah != NULL ? IBV_QPT_UD : IBV_QPT_RC,
							     1});

	CHECK(qp != NULL);
	return qp;
}

static void
connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	static const int masks[][2] = {
		{IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		 IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
		{IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
		{IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			 IBV_QP_MAX_QP_RD_ATOMIC,
		 IBV_QP_SQ_PSN},
	};
	struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024,
				   .qkey = QKEY,
				   .dest_qp_num = peer->qp_num,
				   .ah_attr = self,
				   .port_num = 1,
				   .timeout = 18,
				   .retry_cnt = 7};

	for (int i = 0; i < 3; i++) {
		attr.qp_state = IBV_QPS_INIT + i;
		CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[i][ah != NULL]) == 0);
	}
}

static void
connect_pair(struct pair *pair, struct ibv_qp *from, struct ibv_qp *to)
{
	pair->from = from;
	pair->to = to;
	connect_to(from, to);
	connect_to(to, from);
}

static void
create_pair(struct pair *pair)
{
	struct ibv_cq *one = create_cq(NULL);
	struct ibv_cq *other = is("own") || is("split") || is("joined") ? create_cq(NULL) : one;
	struct ibv_qp *from = create_qp(one, one);

	connect_pair(pair, from, create_qp(other, other));
}

static void
await(struct ibv_cq *cq)
{
	time_t end = time(NULL) + TIMEOUT_S;
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(cq, 1, &wc)) == 0)
		CHECK(time(NULL) < end);
	CHECK(count == 1 && wc.status == IBV_WC_SUCCESS);
}

/* A shared queue's receives may go to either thread, so they have no room, and nothing is sent. */
static void
exchange(struct pair *pair, uint64_t round)
{
	void *start = ah != NULL ? (void *)&pair->slot : &pair->slot.round;
	struct ibv_sge room = {(uintptr_t)start, sizeof(pair->slot), mr->lkey};
	struct ibv_sge data = {(uintptr_t)&round, sizeof(round), 0};
	struct ibv_recv_wr *bad_receive, receive = {.sg_list = &room, .num_sge = srq == NULL};
	struct ibv_send_wr *bad_send, send = {.sg_list = &data,
					      .num_sge = srq == NULL,
					      .opcode = IBV_WR_SEND,
					      .send_flags = IBV_SEND_INLINE,
					      .wr.ud = {ah, pair->to->qp_num, QKEY}};

	CHECK((srq != NULL ? ibv_post_srq_recv(srq, &receive, &bad_receive) :
			     ibv_post_recv(pair->to, &receive, &bad_receive)) == 0);
	CHECK(ibv_post_send(pair->from, &send, &bad_send) == 0);
	await(pair->from->send_cq);
	await(pair->to->recv_cq);
	CHECK(srq != NULL || pair->slot.round == round);
}

static void *
run(void *pair)
{
	if (is("own"))
		create_pair(pair);
	for (uint64_t round = 1; round <= rounds; round++)
		exchange(pair, round);
	return NULL;
}

/* The new sender's receive CQ puts it on one worker, and its send CQ is on the other already. */
static void
use_joined_pair(void)
{
	struct ibv_cq *first = pairs[0].from->send_cq, *second = pairs[1].from->send_cq;
	struct ibv_cq *armed = create_cq(channel), *woken;
	void *context;

	CHECK(ibv_req_notify_cq(armed, 0) == 0);
	connect_pair(&pairs[2], create_qp(first, second), create_qp(second, armed));
	for (uint64_t round = 1; round <= DEPTH; round++) {
		exchange(&pairs[2], round);
		exchange(&pairs[0], round);
	}
	CHECK(ibv_get_cq_event(channel, &woken, &context) == 0 && woken == armed);
	CHECK(ibv_resize_cq(first, 2 * DEPTH) == 0 && ibv_destroy_cq(first) == EBUSY);
	exchange(&pairs[2], 1);
}

/* Takes the event that is waiting, if there is one. */
static int
has_event(void)
{
	struct ibv_cq *cq;
	void *context;

	return poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, 0) == 1 &&
	       ibv_get_cq_event(channel, &cq, &context) == 0;
}

static void
exchange_the_other_way(struct pair *pair)
{
	*pair = (struct pair){.from = pair->to, .to = pair->from};
	exchange(pair, 1);
}

static void
flush_a_send(struct ibv_qp *qp)
{
	struct ibv_send_wr *bad, send = {.opcode = IBV_WR_SEND};

	CHECK(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
	CHECK(ibv_post_send(qp, &send, &bad) == 0);
}

/* The QPs of the pair are on two workers, and their sends complete in one CQ. */
static void
arm_a_cq_of_two_workers(void)
{
	struct ibv_cq *cq = create_cq(channel);
	struct pair *pair = &pairs[2];
	struct ibv_wc wc;

	connect_pair(pair, create_qp(cq, pairs[0].from->send_cq),
		     create_qp(cq, pairs[1].from->send_cq));
	CHECK(ibv_req_notify_cq(cq, 0) == 0);
	exchange(pair, 1);
	exchange_the_other_way(pair);
	CHECK(has_event() && !has_event());
	/* Both completions have been polled. */
	CHECK(ibv_req_notify_cq(cq, 0) == 0 && !has_event());

	/* Nothing is left of an arming once it has had its event. */
	exchange(pair, 1);
	CHECK(has_event() && ibv_req_notify_cq(cq, 1) == 0);
	exchange_the_other_way(pair);
	CHECK(!has_event());

	/* The other worker's completion comes after the event, and waits in the CQ. */
	flush_a_send(pair->from);
	CHECK(ibv_poll_cq(cq, 1, &wc) == 1 && has_event());
	flush_a_send(pair->to);
	CHECK(ibv_req_notify_cq(cq, 1) == 0 && !has_event());
	CHECK(ibv_req_notify_cq(cq, 0) == 0 && has_event());
}

int
main(int argc, char **argv)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_port_attr port;
	pthread_t threads[2];

	CHECK(argc == 3 && context != NULL && (pd = ibv_alloc_pd(context)) != NULL);
	CHECK(ibv_query_port(context, 1, &port) == 0);
	mode = argv[1];
	rounds = strtoull(argv[2], NULL, 10);
	self.dlid = port.lid;
	channel = ibv_create_comp_channel(context);
	mr = ibv_reg_mr(pd, pairs, sizeof(pairs), IBV_ACCESS_LOCAL_WRITE);
	CHECK(channel != NULL && mr != NULL);
	CHECK(!is("datagram") || (ah = ibv_create_ah(pd, &self)) != NULL);
	CHECK(!is("srq") ||
	      (srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}})));
	for (int i = 0; i < 2 && !is("own"); i++)
		create_pair(&pairs[i]);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, run, &pairs[i]) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	if (is("joined")) {
		use_joined_pair();
		arm_a_cq_of_two_workers();
	}
	return ibv_close_device(context);
}
