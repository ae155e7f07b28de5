/* SPDX-License-Identifier: BSD-3-Clause */
/* Mistakes that other implementations of the verbs have shipped. */

#include <unistd.h>

#include "end.h"

#define MANY 50
#define ROUNDS 30
#define FALL_ASLEEP_US 5000
#define TIMEOUT_4_MS 10
#define LONGER_THAN_ALL_RETRIES_MS 200

static void
assert_empty(struct end *end)
{
	assert_int_equal(ibv_poll_cq(end->cq, 1, &(struct ibv_wc){0}), 0);
}

/* The far end's completions, with IDs from `first`, are all in its queue afterwards. */
static void
deliver(uint64_t first, int count)
{
	for (int i = 0; i < count; i++) {
		assert_int_equal(end_receive(&far, first + i), 0);
		assert_int_equal(end_post(&near, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
		end_await(&near, IBV_WC_SUCCESS);
	}
}

PAIR_TEST(a_receive_in_reset_is_refused_at_once)
{
	struct ibv_recv_wr *bad = NULL, wr = {0};

	end_move(&far, IBV_QPS_RESET);
	assert_int_equal(ibv_post_recv(far.qp, &wr, &bad), EINVAL);
	assert_ptr_equal(bad, &wr);
	end_connect(&far, end_describe(&near));
	end_move(&far, IBV_QPS_ERR);
	assert_empty(&far);
}

static int
post_pieces(uint32_t first, uint32_t second)
{
	struct ibv_sge list[] = {{(uintptr_t)near.bytes, first, 0},
				 {(uintptr_t)near.bytes, second, 0}};
	struct ibv_send_wr *bad, wr = {.sg_list = list,
				       .num_sge = 2,
				       .opcode = IBV_WR_SEND,
				       .send_flags = IBV_SEND_INLINE};

	return ibv_post_send(near.qp, &wr, &bad);
}

static int
build_pieces(uint32_t first, uint32_t second)
{
	struct ibv_data_buf list[] = {{near.bytes, first}, {near.bytes, second}};
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(near.qp);

	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, 2, list);
	return ibv_wr_complete(qp);
}

/* A good SEND, and then a request that only the transport's rules refuse. */
static int
build_flawed(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(near.qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, near.mr->lkey, (uintptr_t)near.bytes, 1);
	ibv_wr_local_inv(qp, near.mr->rkey);
	ibv_wr_set_sge(qp, near.mr->lkey, (uintptr_t)near.bytes, 4);
	return ibv_wr_complete(qp);
}

PAIR_TEST(a_refused_batch_posts_nothing)
{
	assert_int_equal(end_receive(&far, 1), 0);
	assert_int_equal(build_flawed(), EINVAL);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 2, 0), 0);
	assert_int_equal(end_await(&far, IBV_WC_SUCCESS).byte_len, 2);
	assert_empty(&near);
}

PAIR_TEST(an_atomic_into_four_bytes_is_posted_and_then_fails)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(near.qp);

	ibv_wr_start(qp);
	ibv_wr_atomic_fetch_add(qp, near.peer.rkey, near.peer.addr, 1);
	ibv_wr_set_sge(qp, near.mr->lkey, (uintptr_t)near.bytes, 4);
	assert_int_equal(ibv_wr_complete(qp), 0);
	end_await(&near, IBV_WC_LOC_LEN_ERR);
}

PAIR_TEST(inline_pieces_must_fit_together)
{
	int (*const ways[])(uint32_t, uint32_t) = {post_pieces, build_pieces};

	for (int i = 0; i < 2; i++) {
		assert_int_equal(end_receive(&far, 0), 0);
		assert_int_not_equal(ways[i](MAX_INLINE, 1), 0);
		assert_int_not_equal(ways[i](2, UINT32_MAX), 0);
		assert_int_equal(ways[i](MAX_INLINE - 1, 1), 0);
		assert_int_equal(end_await(&far, IBV_WC_SUCCESS).byte_len, MAX_INLINE);
	}
}

/* Takes up to `most` in one pass of extended polling, and returns the next ID to expect. */
static uint64_t
take(uint64_t id, int most)
{
	int ret = ibv_start_poll(far.cq_ex, &(struct ibv_poll_cq_attr){0});

	if (ret == ENOENT)
		return id;
	do {
		assert_int_equal(ret, 0);
		assert_int_equal(far.cq_ex->wr_id, id++);
		assert_int_equal(ibv_wc_read_opcode(far.cq_ex), IBV_WC_RECV);
	} while (--most > 0 && (ret = ibv_next_poll(far.cq_ex)) != ENOENT);
	ibv_end_poll(far.cq_ex);
	return id;
}

PAIR_TEST(extended_polling_loses_and_repeats_nothing_wherever_it_ends)
{
	assert_int_equal(take(0, MANY), 0);
	deliver(0, 5);
	assert_int_equal(take(0, 2), 2);
	assert_int_equal(take(2, MANY), 5);
	assert_int_equal(take(5, MANY), 5);
	deliver(5, 2);
	assert_int_equal(take(5, 1), 6);
	assert_int_equal(end_await(&far, IBV_WC_SUCCESS).wr_id, 6);
	assert_empty(&far);
}

PAIR_TEST(many_completions_behind_one_event_can_all_be_drained)
{
	struct ibv_wc wc[MANY + 1];
	struct ibv_cq *cq;
	void *context;

	for (int round = 0; round < 2; round++) {
		assert_int_equal(ibv_req_notify_cq(far.cq, 0), 0);
		assert_false(is_readable(far.channel->fd, 0));
		deliver(0, MANY);
		assert_true(is_readable(far.channel->fd, 0));
		assert_int_equal(ibv_get_cq_event(far.channel, &cq, &context), 0);
		assert_ptr_equal(cq, far.cq);
		ibv_ack_cq_events(cq, 1);
		assert_false(is_readable(far.channel->fd, 0));
		assert_int_equal(ibv_poll_cq(cq, MANY + 1, wc), MANY);
		for (int i = 0; i < MANY; i++)
			assert_int_equal(wc[i].wr_id, i);
	}
}

static bool
arming_gives_an_event(void)
{
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(ibv_req_notify_cq(far.cq, 0), 0);
	if (!is_readable(far.channel->fd, 0))
		return false;
	assert_int_equal(ibv_get_cq_event(far.channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	return true;
}

PAIR_TEST(arming_reports_once_the_completions_that_no_event_has_covered)
{
	deliver(0, 2);
	assert_true(arming_gives_an_event());
	deliver(2, 1);
	assert_int_equal(take(0, 1), 1);
	assert_int_equal(ibv_resize_cq(far.cq, 4 * DEPTH), 0);
	assert_true(arming_gives_an_event());
	assert_int_equal(take(1, 1), 2);
	assert_int_equal(ibv_resize_cq(far.cq, 2 * DEPTH), 0);
	assert_false(arming_gives_an_event());
}

static void
spin_until(const uint8_t *byte, uint8_t value)
{
	while (__atomic_load_n(byte, __ATOMIC_ACQUIRE) != value)
		;
}

static void
write_rounds(struct end *own)
{
	for (int round = 1; round <= ROUNDS; round++) {
		memset(own->bytes, round, REGION);
		assert_int_equal(end_receive(own, 0), 0);
		assert_int_equal(end_post(own, IBV_WR_RDMA_WRITE, REGION, 0), 0);
		end_await(own, IBV_WC_SUCCESS);
	}
}

/* Between the rounds it polls hard, so that the device has come to rely on its calls. */
PAIR_TEST(a_write_arrives_without_a_call_and_its_last_byte_last)
{
	pid_t child = child_connect(&near, SPEC ",loss=2%,reorder=5%", write_rounds);

	for (int round = 1; round <= ROUNDS; round++) {
		spin_until(&near.bytes[REGION - 1], round);
		for (int i = REGION - 1; i >= 0; i--)
			if (near.bytes[i] != round)
				fail_msg("byte %d of round %d came after the last", i, round);
		assert_int_equal(end_post(&near, IBV_WR_SEND, 0, 0), 0);
		for (int i = 0; round % 2 == 0 && i < 10000; i++)
			assert_empty(&near);
	}
	child_finish(child);
}

static int cues[2];

static void
write_on_cue(struct end *own)
{
	for (int round = 1; round <= ROUNDS; round++) {
		assert_int_equal(read(cues[0], own->bytes, 1), 1);
		assert_int_equal(end_post(own, IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED), 0);
		end_await(own, IBV_WC_SUCCESS);
	}
}

/* Polling undoes the rove_device_arm() that the sleeping progress thread had called. */
PAIR_TEST(a_write_arrives_after_a_sleep_and_a_spell_of_polling)
{
	pid_t child;

	assert_int_equal(pipe(cues), 0);
	child = child_connect(&near, SPEC, write_on_cue);
	for (uint8_t round = 1; round <= ROUNDS; round++) {
		usleep(FALL_ASLEEP_US);
		for (int i = 0; i < 10000; i++)
			assert_empty(&near);
		assert_int_equal(write(cues[1], &round, 1), 1);
		spin_until(near.bytes, round);
	}
	child_finish(child);
}

/* ibv_poll_cq() learns to wait for a reply. Here no reply comes until it has returned. */
PAIR_TEST(a_write_completes_before_the_reply_that_the_program_spins_for)
{
	pid_t child;

	assert_int_equal(pipe(cues), 0);
	child = child_connect(&near, SPEC, write_on_cue);
	for (uint8_t round = 1; round <= ROUNDS; round++) {
		assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 0, IBV_SEND_SIGNALED), 0);
		end_await(&near, IBV_WC_SUCCESS);
		assert_int_equal(write(cues[1], &round, 1), 1);
		spin_until(near.bytes, round);
	}
	child_finish(child);
}

static void
reconnect(void)
{
	end_move(&near, IBV_QPS_RESET);
	end_move(&far, IBV_QPS_RESET);
	end_connect(&near, end_describe(&far));
	end_connect(&far, end_describe(&near));
}

/* The atomics share one PSN, so stale responder state would treat each as a duplicate. */
PAIR_TEST(a_reset_forgets_psns_and_saved_atomic_results)
{
	for (uint64_t round = 0; round < 3; round++) {
		assert_int_equal(end_post(&near, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_SEND_SIGNALED),
				 0);
		end_await(&near, IBV_WC_SUCCESS);
		assert_memory_equal(near.bytes, &round, sizeof(round));
		reconnect();
	}
}

PAIR_TEST(a_reset_forgets_requests_completions_and_timers)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .timeout = TIMEOUT_4_MS};

	deliver(0, 1);
	end_move(&near, IBV_QPS_SQD);
	assert_int_equal(ibv_modify_qp(near.qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT), 0);
	end_move(&near, IBV_QPS_RTS);
	assert_int_equal(end_receive(&far, 1), 0);
	end_move(&far, IBV_QPS_RESET);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
	ibv_poll_cq(near.cq, 1, &(struct ibv_wc){0});
	reconnect();

	assert_int_equal(end_receive(&far, 2), 0);
	assert_false(is_readable(near.context->async_fd, LONGER_THAN_ALL_RETRIES_MS));
	assert_empty(&near);
	assert_empty(&far);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, 0), 0);
	assert_int_equal(end_await(&far, IBV_WC_SUCCESS).wr_id, 2);
}
