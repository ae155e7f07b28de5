/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Three devices on $ROVE_DEVICE, in one thread. One that is not polled is as a stopped process.
 * The QPs give up after 34 ms, so a pause of some tenths of a second is a long one.
 */

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/objects.h"
#include "support/system.h"
#include "support/unit.h"

#define ACCESS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE)
/* More than an shm ring holds, at a path MTU of 4096. */
#define LONG_WRITE (512 * 1024)
#define MTU 4096
#define TIMEOUT_4_MS 10
#define TIMEOUT_134_MS 15
#define PAUSE_MS 600
#define TIMEOUT_MS 20000
#define QKEY 7
#define DATAGRAMS 256
#define MAX_FDS 256

static struct end {
	struct rove_device *device;
	struct resources own;
	struct rove_qp *qps[2];
	unsigned int qp_count;
	bool paused;
	uint8_t bytes[LONG_WRITE];
} ends[3], *const sender = &ends[0], *const peer = &ends[1], *const third = &ends[2];

static int
open_ends(void **state __attribute__((unused)))
{
	memset(ends, 0, sizeof(ends));
	for (struct end *end = sender; end <= third; end++) {
		assert_ok(rove_device_open(ATTR(rove_device_attr, .flags = ROVE_DEVICE_NO_EAL),
					   &end->device));
		end->own = resources_create(end->device, 2 * DATAGRAMS, end->bytes, LONG_WRITE,
					    ACCESS);
	}
	memset(sender->bytes, 0x5a, LONG_WRITE);
	return 0;
}

static void
close_end(struct end *end)
{
	if (end->device == NULL)
		return;
	while (end->qp_count > 0)
		assert_ok(rove_qp_destroy(end->qps[--end->qp_count]));
	resources_destroy(&end->own);
	assert_ok(rove_device_close(end->device));
	end->device = NULL;
}

static int
close_ends(void **state __attribute__((unused)))
{
	for (struct end *end = sender; end <= third; end++)
		close_end(end);
	return 0;
}

#define ENDS_TEST(name) TEST_WITH(name, open_ends, close_ends)

static struct rove_av
own_address(void)
{
	struct rove_av av = {0};

	assert_ok(rove_device_gid(sender->device, 0, &av.dgid));
	return av;
}

static struct rove_qp *
create_qp(struct end *end, enum rove_qp_type type)
{
	return end->qps[end->qp_count++] = QP_CREATE(end->own.pd, end->own.cq, .type = type,
						     .max_send_wr = 2 * DATAGRAMS, .max_recv_wr = 1,
						     .max_send_sge = 1, .max_recv_sge = 1);
}

/* Without a peer's QP it is for datagrams. */
static void
start_qp(struct rove_qp *qp, uint32_t peer_qpn, uint8_t timeout)
{
	struct rove_qp_attr attr = {
		.access_flags = ROVE_ACCESS_REMOTE_WRITE,
		.av = own_address(),
		.path_mtu = MTU,
		.dest_qp_num = peer_qpn,
		.qkey = QKEY,
		.timeout = timeout,
		.retry_cnt = 7,
	};

	assert_ok(qp_start(qp, peer_qpn != 0 ? ROVE_QPT_RC : ROVE_QPT_UD, attr, 0));
}

/* Returns the sender's QP. */
static struct rove_qp *
connect_to(struct end *end)
{
	struct rove_qp *ours = create_qp(sender, ROVE_QPT_RC),
		       *theirs = create_qp(end, ROVE_QPT_RC);

	start_qp(ours, rove_qp_num(theirs), TIMEOUT_4_MS);
	start_qp(theirs, rove_qp_num(ours), TIMEOUT_4_MS);
	return ours;
}

static void
post(struct rove_qp *qp, struct rove_send_wr wr, uint32_t length)
{
	wr.sg_list =
		&(struct rove_sge){(uintptr_t)sender->bytes, length, rove_mr_lkey(sender->own.mr)};
	wr.num_sge = 1;
	assert_int_equal(rove_post_send(qp, &wr, 1), 1);
}

static void
write_to(struct rove_qp *qp, const struct end *end, uint32_t length)
{
	post(qp,
	     (struct rove_send_wr){.wr_id = end - ends,
				   .opcode = ROVE_WR_RDMA_WRITE,
				   .flags = ROVE_SEND_SIGNALED,
				   .remote_addr = (uintptr_t)end->bytes,
				   .rkey = rove_mr_rkey(end->own.mr)},
	     length);
}

/* Polls the devices until `end` has a completion, and returns false if it has none in time. */
static bool
run(const struct end *end, uint64_t ms, struct rove_wc *wc)
{
	for (double deadline = now_ns() + 1e6 * ms; now_ns() < deadline; usleep(100)) {
		for (const struct end *each = sender; each <= third; each++)
			if (each->device != NULL && !each->paused)
				rove_poll(each->device);
		if (rove_cq_poll(end->own.cq, wc, 1) == 1)
			return true;
	}
	return false;
}

static void
expect_completion(const struct end *end, enum rove_wc_status status)
{
	struct rove_wc wc = {0};

	assert_true(run(end, TIMEOUT_MS, &wc));
	assert_int_equal(wc.status, status);
}

static void
expect_the_write_to_arrive(void)
{
	expect_completion(sender, ROVE_WC_SUCCESS);
	assert_memory_equal(peer->bytes, sender->bytes, LONG_WRITE);
}

ENDS_TEST(a_paused_peer_keeps_its_connection_and_holds_up_no_other)
{
	struct rove_qp *qp = connect_to(peer);

	peer->paused = true;
	write_to(qp, peer, LONG_WRITE);
	assert_false(run(sender, PAUSE_MS, &(struct rove_wc){0}));
	write_to(connect_to(third), third, LONG_WRITE);
	expect_completion(sender, ROVE_WC_SUCCESS);
	peer->paused = false;
	expect_the_write_to_arrive();
}

ENDS_TEST(a_peer_that_polls_but_has_lost_its_qp_is_not_waited_for)
{
	struct rove_qp *qp = connect_to(peer);

	assert_ok(rove_qp_destroy(peer->qps[--peer->qp_count]));
	write_to(qp, peer, 1);
	expect_completion(sender, ROVE_WC_RETRY_EXC_ERR);
}

/* A child that dies without closing its device leaves its slot as a killed process does. */
static uint32_t
start_doomed_peer(int *lifeline)
{
	int up[2], down[2];
	uint32_t qpn;

	assert_int_equal(pipe(up) | pipe(down), 0);
	if (fork() == 0) {
		open_ends(NULL);
		qpn = rove_qp_num(create_qp(peer, ROVE_QPT_RC));
		close(down[1]);
		_exit(write(up[1], &qpn, sizeof(qpn)) < 0 || read(down[0], &qpn, 1) < 0);
	}
	assert_int_equal(read(up[0], &qpn, sizeof(qpn)), sizeof(qpn));
	assert_int_equal(close(up[0]) | close(up[1]) | close(down[0]), 0);
	*lifeline = down[1];
	return qpn;
}

ENDS_TEST(a_long_write_to_a_dead_peer_fails_while_another_qp_sends)
{
	struct rove_qp *doomed = create_qp(sender, ROVE_QPT_RC), *other = connect_to(third);
	double deadline = now_ns() + 1e6 * TIMEOUT_MS;
	struct rove_wc wc = {0};
	int lifeline;

	/* On a busy machine too, the other QP must send within each timeout. */
	start_qp(doomed, start_doomed_peer(&lifeline), TIMEOUT_134_MS);
	write_to(doomed, peer, LONG_WRITE);
	assert_int_equal(close(lifeline), 0);
	assert_true(wait(NULL) > 0);
	do {
		write_to(other, third, 1);
		assert_true(run(sender, TIMEOUT_MS, &wc) && now_ns() < deadline);
	} while (wc.status == ROVE_WC_SUCCESS);
	assert_int_equal(wc.wr_id, peer - ends);
	assert_int_equal(wc.status, ROVE_WC_RETRY_EXC_ERR);
}

ENDS_TEST(datagrams_for_a_paused_peer_do_not_block_those_for_another)
{
	struct rove_sge room = {(uintptr_t)third->bytes, LONG_WRITE, rove_mr_lkey(third->own.mr)};
	struct rove_send_wr wr = {.opcode = ROVE_WR_SEND, .ud.remote_qkey = QKEY};
	struct rove_av av = own_address();

	for (struct end *end = sender; end <= third; end++)
		start_qp(create_qp(end, ROVE_QPT_UD), 0, 0);
	assert_ok(rove_post_recv(third->qps[0],
				 &(struct rove_recv_wr){.sg_list = &room, .num_sge = 1}, 1));
	assert_ok(rove_ah_create(sender->own.pd, &av, &wr.ud.ah));
	peer->paused = true;
	for (int i = 0; i <= DATAGRAMS; i++) {
		wr.ud.remote_qpn = rove_qp_num((i < DATAGRAMS ? peer : third)->qps[0]);
		post(sender->qps[0], wr, MTU);
	}
	expect_completion(third, ROVE_WC_SUCCESS);
	assert_ok(rove_ah_destroy(wr.ud.ah));
}

static struct rlimit
limit_descriptors(rlim_t count)
{
	struct rlimit usual;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, usual.rlim_max}), 0);
	return usual;
}

/* Returns the new number of `fds`. */
static unsigned int
use_up_descriptors(int *fds, unsigned int count)
{
	while (count < MAX_FDS && (fds[count] = dup(STDERR_FILENO)) >= 0)
		count++;
	return count;
}

ENDS_TEST(first_contact_works_at_the_limit_on_descriptors)
{
	struct rove_qp *qps[] = {connect_to(peer), connect_to(third)};
	struct rlimit usual = limit_descriptors(MAX_FDS);
	unsigned int count = 0, completed = 0;
	int fds[MAX_FDS];

	for (int i = 0; i < 2; i++) {
		struct rove_wc wc;

		count = use_up_descriptors(fds, count);
		write_to(qps[i], peer + i, LONG_WRITE);
		completed += run(sender, TIMEOUT_MS, &wc) && wc.status == ROVE_WC_SUCCESS;
	}
	while (count > 0)
		close(fds[--count]);
	limit_descriptors(usual.rlim_cur);
	assert_int_equal(completed, 2);
}

/* With a limit of 0, not even the spare descriptor can be used. */
ENDS_TEST(a_receiver_without_a_free_descriptor_recovers)
{
	struct rlimit usual;
	struct rove_wc wc = {0};
	bool completed;

	write_to(connect_to(peer), peer, LONG_WRITE);
	usual = limit_descriptors(0);
	completed = run(sender, PAUSE_MS, &wc);
	limit_descriptors(usual.rlim_cur);
	/* An interface needs no descriptor for a new peer. */
	if (completed)
		assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	else
		expect_the_write_to_arrive();
}
