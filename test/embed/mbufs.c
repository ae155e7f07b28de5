/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are sent from mbuf chains, and received as them. */

#include "pair.h"

#define LONGEST MEMORY_SIZE
#define SEND_MBUF(qp, chain, ...) \
	POST_SEND(qp, .flags = ROVE_SEND_MBUF, .mbuf = (chain), __VA_ARGS__)
/* A receive that names no memory. */
#define POST_MBUF_RECV(qp, length) POST_RECV(qp, (&(struct rove_sge){0, length, 0}))

static struct rove_qp *sender, *receiver;

/* The pattern, in segments of one size. */
static struct rte_mbuf *
chain_of(uint32_t length, uint32_t segment)
{
	struct rte_mbuf *first = NULL;
	uint32_t done = 0;

	do {
		struct rte_mbuf *next = rte_pktmbuf_alloc(A->pool);
		uint32_t len = RTE_MIN(length - done, segment);

		memcpy(rte_pktmbuf_append(next, len), pattern + done, len);
		done += len;
		assert_true(first == NULL || rte_pktmbuf_chain(first, next) == 0);
		first = first ?: next;
	} while (done < length);
	return first;
}

static void
expect_chain(struct rte_mbuf *message, uint32_t length)
{
	static uint8_t flat[LONGEST];
	const char *reason = NULL;

	assert_non_null(message);
	assert_int_equal(rte_mbuf_check(message, true, &reason), 0);
	assert_int_equal(message->pkt_len, length);
	assert_memory_equal(rte_pktmbuf_read(message, 0, length, flat), pattern, length);
	rte_pktmbuf_free(message);
}

static void
connect_with(struct rte_mempool *pool)
{
	sender = CREATE_QP(A, 0, 0);
	receiver = CREATE_QP(B, 0, .mbuf_pool = pool);
	connect_qps(A, sender, B, receiver, 0);
}

static void
transfer(uint32_t length, uint32_t segment)
{
	struct rove_wc wc;

	POST_MBUF_RECV(receiver, length);
	SEND_MBUF(sender, chain_of(length, segment), .opcode = ROVE_WR_SEND_WITH_IMM,
		  .imm_data = length);
	wc = await(B, 0);
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	assert_int_equal(wc.byte_len, length);
	assert_int_equal(wc.imm_data, length);
	expect_chain(wc.mbuf, length);
	await_ok(A, 0);
}

static void
transfer_every_size(void)
{
	static const uint32_t lengths[] = {0, 1, 61, 1023, 1024, 1025, 2049, 70001};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		transfer(lengths[i], 2048);
		transfer(lengths[i], 1500);
		transfer(lengths[i], 100);
	}
}

PAIR_TEST(chains_arrive_whole_in_the_mbufs_that_brought_them)
{
	OPEN_BOTH(0);
	connect_with(B->pool);
	transfer_every_size();
	assert_true(counter(B, "rx_zero_copy_packets") > 3 * 70);
	assert_int_equal(counter(A, "tx_zero_copy_packets"), 0);
}

PAIR_TEST(frames_of_another_pool_are_copied)
{
	OPEN_BOTH(0);
	connect_with(A->pool);
	transfer_every_size();
	assert_int_equal(counter(B, "rx_zero_copy_packets"), 0);
}

PAIR_TEST(chains_survive_loss_and_reordering)
{
	OPEN_BOTH(.spec = "loss=0.01,reorder=0.02,dup=0.02,seed=3");
	connect_with(B->pool);
	transfer(300000, 1500);
	assert_true(counter(A, "retransmits") > 0);
}

PAIR_TEST(a_large_payload_is_sent_from_where_it_lies)
{
	struct rte_mbuf *chain = chain_of(PATH_MTU, 2048), **frames;
	const void *data = rte_pktmbuf_mtod(chain, void *);

	OPEN_BOTH(.flags = ROVE_GUEST_CHAINS);
	connect_with(B->pool);
	transfer_every_size();
	SEND_MBUF(sender, chain, .opcode = ROVE_WR_RDMA_WRITE, .rkey = B->key,
		  .remote_addr = (uintptr_t)B->memory);
	assert_int_equal(rove_guest_output(A->device, &frames), 1);
	assert_ptr_equal(rte_pktmbuf_mtod(frames[0]->next, void *), data);
	await_ok(A, 0);
	assert_memory_equal(B->memory, pattern, PATH_MTU);
}

PAIR_TEST(a_chain_may_go_to_memory_and_memory_to_a_chain)
{
	OPEN_BOTH(0);
	connect_with(B->pool);
	POST_RECV(sender, SGE(A, 0, 5000));
	SEND_MBUF(receiver, chain_of(5000, 700), .opcode = ROVE_WR_SEND);
	assert_null(await(A, 0).mbuf);
	await_ok(B, 0);
	POST_MBUF_RECV(receiver, 64);
	POST_SEND(sender, .opcode = ROVE_WR_SEND, .sg_list = SGE(A, 0, 64), .num_sge = 1);
	expect_chain(await(B, 0).mbuf, 64);
	assert_memory_equal(A->memory, pattern, 5000);
}

PAIR_TEST(a_device_may_send_a_chain_to_itself)
{
	OPEN(A, .flags = ROVE_GUEST_CHAINS);
	sender = CREATE_QP(A, 0, 0);
	receiver = CREATE_QP(A, 0, .mbuf_pool = A->pool);
	connect_qps(A, sender, A, receiver, 0);
	POST_MBUF_RECV(receiver, 4096);
	SEND_MBUF(sender, chain_of(4096, 2048), .opcode = ROVE_WR_SEND);
	expect_chain(await(A, 0).mbuf, 4096);
}

PAIR_TEST(an_empty_pool_holds_the_peer_back_even_within_a_message)
{
	struct rte_mempool *few = rte_pktmbuf_pool_create("few", 7, 0, 0, 600, SOCKET_ID_ANY);
	struct rte_mbuf *held[2];

	OPEN_BOTH(0);
	connect_with(few);
	assert_int_equal(rte_pktmbuf_alloc_bulk(few, held, RTE_DIM(held)), 0);
	POST_MBUF_RECV(receiver, 2 * PATH_MTU);
	SEND_MBUF(sender, chain_of(2 * PATH_MTU, 2048), .opcode = ROVE_WR_SEND);
	PUMP_UNTIL(counter(A, "rx_rnr_naks") > 10);
	assert_true(counter(B, "no_mbufs") > 10);
	rte_pktmbuf_free_bulk(held, RTE_DIM(held));
	expect_chain(await(B, 0).mbuf, 2 * PATH_MTU);
	await_ok(A, 0);
	assert_int_equal(rte_mempool_in_use_count(few), 0);
	close_host(B);
	rte_mempool_free(few);
}

PAIR_TEST(a_stalled_consumer_holds_the_peer_back)
{
	OPEN_BOTH(0);
	connect_with(B->pool);
	POST_MBUF_RECV(receiver, LONGEST);
	for (int i = 0; i < 3; i++)
		SEND_MBUF(sender, chain_of(100 + i, 2048), .opcode = ROVE_WR_SEND);
	PUMP_UNTIL(counter(B, "tx_rnr_naks") > 10);
	for (int i = 0; i < 3; i++) {
		expect_chain(await(B, 0).mbuf, 100 + i);
		POST_MBUF_RECV(receiver, LONGEST);
	}
}

/* The fixture's teardown fails if an mbuf has leaked. */
PAIR_TEST(mbufs_are_freed_however_a_message_ends)
{
	struct rove_qp_attr failed = {.size = sizeof(failed), .state = ROVE_QPS_ERR};

	OPEN_BOTH(.flags = ROVE_GUEST_CHAINS);
	connect_with(B->pool);
	POST_MBUF_RECV(receiver, 3000);
	SEND_MBUF(sender, chain_of(3001, 2048), .opcode = ROVE_WR_SEND);
	SEND_MBUF(sender, chain_of(1, 2048), .opcode = ROVE_WR_SEND);
	assert_int_equal(await(B, 0).status, ROVE_WC_LOC_LEN_ERR);
	assert_says(rove_qp_error(receiver), "even with an mbuf_pool");
	assert_int_equal(await(A, 0).status, ROVE_WC_REM_INV_REQ_ERR);
	SEND_MBUF(sender, chain_of(1, 2048), .opcode = ROVE_WR_SEND);

	/* A completion that is never taken, and a message that is half there. */
	for (int failing = 0; failing < 2; failing++) {
		uint64_t before = counter(B, "rx_zero_copy_packets");

		connect_with(B->pool);
		POST_MBUF_RECV(receiver, LONGEST);
		POST_MBUF_RECV(receiver, LONGEST);
		SEND_MBUF(sender, chain_of(10, 2048), .opcode = ROVE_WR_SEND);
		SEND_MBUF(sender, chain_of(LONGEST, 2048), .opcode = ROVE_WR_SEND);
		PUMP_UNTIL(counter(B, "rx_zero_copy_packets") > before + 10);
		if (failing)
			assert_ok(rove_qp_modify(receiver, &failed, ROVE_QP_STATE));
	}
}

PAIR_TEST(a_message_whose_completion_is_lost_is_freed)
{
	struct rove_cq *cq;

	OPEN_BOTH(0);
	cq = cq_create(B->device, 1);
	receiver = create_loose_qp(B, 0,
				   (struct rove_qp_init_attr){.send_cq = cq, .mbuf_pool = B->pool});
	connect_qps(A, sender = CREATE_QP(A, 0, 0), B, receiver, 0);
	for (int i = 0; i < 2; i++) {
		POST_MBUF_RECV(receiver, 10);
		SEND_MBUF(sender, chain_of(10, 2048), .opcode = ROVE_WR_SEND);
	}
	PUMP_UNTIL(rove_qp_error(receiver) != NULL);
	rove_cq_discard(cq, rove_qp_num(receiver));
	assert_ok(rove_qp_destroy(receiver));
	assert_ok(rove_cq_destroy(cq));
}

static void
send_datagram(struct rove_av av, uint32_t qpn, unsigned int copies)
{
	struct rove_ah *ah;

	assert_ok(rove_ah_create(A->pd, &av, &ah));
	SEND_MBUF(sender, chain_of(1000, 300), .opcode = ROVE_WR_SEND_WITH_IMM, .imm_data = 7,
		  .ud = {ah, qpn, QKEY});
	for (unsigned int i = 0; i < copies; i++) {
		struct rove_wc wc = await(B, 0);
		struct rove_av back;

		assert_int_equal(wc.byte_len, ROVE_GRH_SIZE + 1000);
		assert_int_equal(wc.src_qp, rove_qp_num(sender));
		assert_int_equal(wc.imm_data, 7);
		assert_ok(rove_av_from_grh(
			B->device, rte_pktmbuf_mtod(wc.mbuf, char *) - ROVE_GRH_SIZE, &back));
		av = av_to(A, av.sgid_index);
		assert_memory_equal(&back.dgid, &av.dgid, sizeof(av.dgid));
		expect_chain(wc.mbuf, 1000);
	}
	await_ok(A, 0);
	assert_ok(rove_ah_destroy(ah));
}

PAIR_TEST(datagrams_arrive_as_mbufs_with_their_grh_in_the_headroom)
{
	struct rove_av group = {.dgid = parse_gid("239.1.1.1")};
	struct rove_qp *members[2];

	OPEN_BOTH(0);
	start_ud(sender = CREATE_QP(A, 0, .type = ROVE_QPT_UD));
	for (uint32_t i = 0; i < 2; i++) {
		start_ud(members[i] = CREATE_QP(B, 0, .type = ROVE_QPT_UD, .mbuf_pool = B->pool));
		assert_ok(rove_qp_attach(members[i], &group.dgid));
		POST_MBUF_RECV(members[i], 2000);
		POST_MBUF_RECV(members[i], 2000);
		send_datagram(av_to(B, i), rove_qp_num(members[i]), 1);
	}
	assert_int_equal(counter(B, "rx_zero_copy_packets"), 2);
	send_datagram(group, ROVE_MULTICAST_QPN, 2);
	for (int i = 0; i < 2; i++)
		assert_ok(rove_qp_detach(members[i], &group.dgid));
}

#define TRY_MBUF(chain, operation, more) \
	TRY_SEND(sender, .opcode = (operation), .flags = ROVE_SEND_MBUF | (more), .mbuf = (chain))

PAIR_TEST(a_chain_that_is_refused_stays_the_programs)
{
	struct rte_mempool *bare = rte_pktmbuf_pool_create("bare", 1, 0, 0, 0, SOCKET_ID_ANY);
	struct rte_mbuf *chain = chain_of(100, 30);

	OPEN_BOTH(0);
	connect_with(B->pool);
	assert_refused(TRY_MBUF(NULL, ROVE_WR_SEND, 0), EINVAL, "needs an mbuf");
	assert_refused(TRY_MBUF(chain, ROVE_WR_RDMA_READ, 0), EINVAL,
		       "only a SEND or an RDMA WRITE");
	assert_refused(TRY_MBUF(chain, ROVE_WR_SEND, ROVE_SEND_INLINE), EINVAL, "not inline");
	chain->pkt_len++;
	assert_refused(TRY_MBUF(chain, ROVE_WR_SEND, 0), EINVAL, "sum of its segments");
	chain->pkt_len--;
	for (int i = 0; i < DEPTH; i++)
		POST_SEND(sender, .opcode = ROVE_WR_SEND);
	assert_refused(TRY_MBUF(chain, ROVE_WR_SEND, 0), ENOMEM, "full");
	close_host(A);
	expect_chain(chain, 100);

	assert_refused(
		rove_qp_create(B->pd,
			       ATTR(rove_qp_init_attr, B->cqs[0], B->cqs[0], .mbuf_pool = bare),
			       &receiver),
		EINVAL, "room for data");
	rte_mempool_free(bare);
}
