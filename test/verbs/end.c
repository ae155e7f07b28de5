/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens, connects and drives the ends that the tests use. */

#include "end.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/verbs.h"

#define ACCESS                                                                       \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define FIRST_PSN 1000
#define TIMEOUT_1_S 18

struct end near, far;

struct ibv_context *
open_rove0(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;

	assert_non_null(devices);
	assert_string_equal(ibv_get_device_name(devices[0]), "rove0");
	context = ibv_open_device(devices[0]);
	ibv_free_device_list(devices);
	assert_non_null(context);
	return context;
}

void
end_open(struct end *end)
{
	struct ibv_cq_init_attr_ex cq = {.cqe = 2 * DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS};
	struct ibv_qp_init_attr_ex qp = {
		.cap = {DEPTH, DEPTH, 2, 1, MAX_INLINE},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
				  IBV_QP_EX_WITH_LOCAL_INV,
	};

	*end = (struct end){.context = open_rove0(), .bytes = calloc(1, REGION)};
	assert_non_null(qp.pd = end->pd = ibv_alloc_pd(end->context));
	assert_non_null(cq.channel = end->channel = ibv_create_comp_channel(end->context));
	assert_non_null(end->cq_ex = ibv_create_cq_ex(end->context, &cq));
	qp.send_cq = qp.recv_cq = end->cq = ibv_cq_ex_to_cq(end->cq_ex);
	assert_non_null(end->qp = ibv_create_qp_ex(end->context, &qp));
	assert_non_null(end->mr = ibv_reg_mr(end->pd, end->bytes, REGION, ACCESS));
}

void
end_close(struct end *end)
{
	assert_int_equal(ibv_destroy_qp(end->qp), 0);
	assert_int_equal(ibv_dereg_mr(end->mr), 0);
	assert_int_equal(ibv_destroy_cq(end->cq), 0);
	assert_int_equal(ibv_destroy_comp_channel(end->channel), 0);
	assert_int_equal(ibv_dealloc_pd(end->pd), 0);
	assert_int_equal(ibv_close_device(end->context), 0);
	free(end->bytes);
}

struct end_info
end_describe(const struct end *end)
{
	return (struct end_info){end->qp->qp_num, end->mr->rkey, (uintptr_t)end->bytes};
}

void
end_connect(struct end *end, struct end_info peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 1},
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer.qpn,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 1,
		.timeout = TIMEOUT_1_S,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	end->peer = peer;
	assert_int_equal(ibv_query_gid(end->context, 1, 0, &attr.ah_attr.grh.dgid), 0);
	assert_int_equal(verbs_start_qp(end->qp, attr), 0);
}

void
end_move(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};

	assert_int_equal(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), 0);
}

int
pair_open(void **state __attribute__((unused)))
{
	alarm(TIMEOUT_S);
	end_open(&near);
	end_open(&far);
	end_connect(&near, end_describe(&far));
	end_connect(&far, end_describe(&near));
	return 0;
}

int
pair_close(void **state __attribute__((unused)))
{
	end_close(&near);
	end_close(&far);
	return 0;
}

int
end_receive(struct end *end, uint64_t id)
{
	struct ibv_sge sge = {(uintptr_t)end->bytes, REGION, end->mr->lkey};
	struct ibv_recv_wr *bad, wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};

	return ibv_post_recv(end->qp, &wr, &bad);
}

int
end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, unsigned int flags)
{
	struct ibv_sge sge = {(uintptr_t)end->bytes, length, end->mr->lkey};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge,
				       .num_sge = 1,
				       .opcode = opcode,
				       .send_flags = flags,
				       .wr.rdma = {end->peer.addr, end->peer.rkey}};

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = 1;
		wr.wr.atomic.rkey = end->peer.rkey;
	}
	return ibv_post_send(end->qp, &wr, &bad);
}

struct ibv_wc
end_await(struct end *end, enum ibv_wc_status status)
{
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(end->cq, 1, &wc)) == 0)
		;
	assert_int_equal(count, 1);
	assert_int_equal(wc.status, status);
	return wc;
}

static pid_t
fork_child(void)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (child == 0) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return child;
}

pid_t
child_start(void (*function)(void))
{
	pid_t child = fork_child();

	if (child == 0) {
		function();
		_exit(0);
	}
	return child;
}

/* The second exchange tells each that the other is connected. */
static void
exchange_and_connect(struct end *end, int fd)
{
	struct end_info own = end_describe(end), peer;

	for (int round = 0; round < 2; round++) {
		assert_int_equal(write(fd, &own, sizeof(own)), sizeof(own));
		assert_int_equal(read(fd, &peer, sizeof(peer)), sizeof(peer));
		if (round == 0)
			end_connect(end, peer);
	}
	close(fd);
}

pid_t
child_connect(struct end *end, const char *spec, void (*function)(struct end *own))
{
	struct end own;
	int fds[2];
	pid_t child;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0);
	child = fork_child();
	close(fds[child != 0]);
	if (child != 0) {
		end_move(end, IBV_QPS_RESET);
		exchange_and_connect(end, fds[0]);
		return child;
	}
	setenv("ROVE_DEVICE", spec, 1);
	end_open(&own);
	exchange_and_connect(&own, fds[1]);
	function(&own);
	end_close(&own);
	_exit(0);
}

void
child_finish(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
