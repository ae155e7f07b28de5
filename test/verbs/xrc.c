/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains that processes share by a file, opened QPs, and parent domains. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "end.h"

#define ROUNDS 20
#define LENGTH 5000
/* Offsets in a region. Receives are at its start. */
#define WRITTEN 8192
#define COUNTER 16384
#define FETCHED 32768

/* What a request needs, to reach one process's SRQ. */
struct destination {
	struct end_info info;
	uint32_t srqn;
};

static int file, sockets[2];
static struct ibv_xrcd *xrcd;
static struct ibv_srq *srq;

static struct ibv_xrcd *
open_domain(const struct end *end, int oflags)
{
	return ibv_open_xrcd(
		end->context,
		&(struct ibv_xrcd_init_attr){IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					     file, oflags});
}

static struct ibv_qp *
create_target(void)
{
	struct ibv_qp *qp = ibv_create_qp_ex(
		xrcd->context, &(struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_XRC_RECV,
							     .comp_mask = IBV_QP_INIT_ATTR_XRCD,
							     .xrcd = xrcd});

	assert_non_null(qp);
	return qp;
}

static struct ibv_qp *
open_target(uint32_t number)
{
	return ibv_open_qp(xrcd->context,
			   &(struct ibv_qp_open_attr){IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
							      IBV_QP_OPEN_ATTR_TYPE,
						      number, xrcd, .qp_type = IBV_QPT_XRC_RECV});
}

static struct destination
create_srq(struct end *end)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = {ROUNDS, 1},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = end->pd,
		.xrcd = xrcd,
		.cq = end->cq,
	};
	struct destination destination = {end_describe(end), 0};
	struct ibv_sge sge = {(uintptr_t)end->bytes, LENGTH, end->mr->lkey};
	struct ibv_recv_wr *bad;

	assert_non_null(srq = ibv_create_srq_ex(end->context, &attr));
	assert_int_equal(ibv_get_srq_num(srq, &destination.srqn), 0);
	for (int i = 0; i < ROUNDS; i++)
		assert_int_equal(
			ibv_post_srq_recv(srq, &(struct ibv_recv_wr){i, NULL, &sge, 1}, &bad), 0);
	return destination;
}

static void
connect_to(struct ibv_qp *qp, uint32_t peer)
{
	struct end end = {.context = qp->context, .qp = qp};

	end_connect(&end, (struct end_info){.qpn = peer});
}

static int
share_file(void **state)
{
	pair_open(state);
	file = memfd_create("domain", 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
	assert_null(open_domain(&far, 0));
	assert_non_null(xrcd = open_domain(&far, O_CREAT | O_EXCL));
	return 0;
}

static int
close_file(void **state)
{
	assert_int_equal(ibv_close_xrcd(xrcd), 0);
	close(file);
	close(sockets[0]);
	close(sockets[1]);
	return pair_close(state);
}

#define XRC_TEST(name) TEST_WITH(name, share_file, close_file)
#define TELL(fd, value) assert_int_equal(write(fd, &(value), sizeof(value)), sizeof(value))
#define HEAR(fd, value) assert_int_equal(read(fd, &(value), sizeof(value)), sizeof(value))

static void
join_domain(struct end *own)
{
	end_open(own);
	assert_null(open_domain(own, O_CREAT | O_EXCL));
	assert_non_null(xrcd = open_domain(own, 0));
}

static void
take_receives(struct end *end, uint32_t target)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct ibv_wc wc = end_await(end, IBV_WC_SUCCESS);

		assert_true(wc.wr_id == (uint64_t)i && wc.qp_num == target &&
			    wc.byte_len == LENGTH);
	}
	assert_int_equal(end->bytes[LENGTH - 1], ROUNDS);
}

static void
serve_srq(void)
{
	struct destination destination;
	uint32_t target;
	struct end own;

	join_domain(&own);
	destination = create_srq(&own);
	TELL(sockets[1], destination);
	HEAR(sockets[1], target);
	take_receives(&own, target);
	HEAR(sockets[1], target);
}

/* The local list starts at `from`, and `to` is the offset in the destination's region. */
static void
post(struct ibv_qp *qp, const struct destination *destination, enum ibv_wr_opcode opcode,
     uint32_t from, uint32_t to)
{
	bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_sge sge = {(uintptr_t)near.bytes + from, atomic ? 8 : LENGTH, near.mr->lkey};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge,
				       .num_sge = 1,
				       .opcode = opcode,
				       .qp_type.xrc.remote_srqn = destination->srqn};

	wr.wr.rdma.remote_addr = destination->info.addr + to;
	if (atomic) {
		wr.wr.atomic.compare_add = 1;
		wr.wr.atomic.rkey = destination->info.rkey;
	} else {
		wr.wr.rdma.rkey = destination->info.rkey;
	}
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
}

XRC_TEST(one_connection_reaches_the_srqs_of_two_processes)
{
	struct ibv_qp_init_attr attr = {.send_cq = near.cq,
					.cap = {DEPTH, .max_send_sge = 1},
					.qp_type = IBV_QPT_XRC_SEND,
					.sq_sig_all = 1};
	struct ibv_qp *qp = ibv_create_qp(near.pd, &attr), *target = create_target();
	struct destination to[2] = {create_srq(&far)};
	pid_t child = child_start(serve_srq);

	connect_to(qp, target->qp_num);
	connect_to(target, qp->qp_num);
	HEAR(sockets[0], to[1]);
	TELL(sockets[0], target->qp_num);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		memset(near.bytes, round + 1, LENGTH);
		for (int i = 0; i < 2; i++) {
			post(qp, &to[i], IBV_WR_RDMA_WRITE, 0, WRITTEN);
			post(qp, &to[!i], IBV_WR_SEND, 0, 0);
			post(qp, &to[i], IBV_WR_RDMA_READ, FETCHED + i * LENGTH, WRITTEN);
			post(qp, &to[i], IBV_WR_ATOMIC_FETCH_AND_ADD, COUNTER + i * 8, COUNTER);
		}
		for (int i = 0; i < 8; i++)
			end_await(&near, IBV_WC_SUCCESS);
		for (int i = 0; i < 2; i++) {
			assert_memory_equal(near.bytes + FETCHED + i * LENGTH, near.bytes, LENGTH);
			assert_memory_equal(near.bytes + COUNTER + i * 8, &round, 8);
		}
	}
	take_receives(&far, target->qp_num);
	/* The other process checks keys too. */
	to[1].info.rkey++;
	post(qp, &to[1], IBV_WR_RDMA_WRITE, 0, WRITTEN);
	end_await(&near, IBV_WC_REM_ACCESS_ERR);
	TELL(sockets[0], target->qp_num);
	child_finish(child);
	assert_int_equal(ibv_close_xrcd(xrcd), EBUSY);
	assert_int_equal(ibv_destroy_cq(far.cq), EBUSY);
	assert_int_equal(ibv_destroy_qp(qp) | ibv_destroy_qp(target) | ibv_destroy_srq(srq), 0);
}

XRC_TEST(a_target_lasts_as_long_as_any_handle)
{
	struct ibv_qp *target = create_target(), *handle = open_target(target->qp_num);
	uint32_t number = target->qp_num;
	struct ibv_qp_attr attr;

	assert_null(open_target(far.qp->qp_num));
	assert_int_equal(handle->qp_num, number);
	connect_to(handle, near.qp->qp_num);
	assert_int_equal(ibv_query_qp(target, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}),
			 0);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(ibv_destroy_qp(target), 0);
	assert_non_null(target = open_target(number));
	assert_int_equal(ibv_destroy_qp(target) | ibv_destroy_qp(handle), 0);
	assert_null(open_target(number));
}

static void
hold_target(void)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	struct ibv_qp *handle;
	uint32_t number;
	struct end own;

	join_domain(&own);
	HEAR(sockets[1], number);
	assert_null(open_target(number ^ 1));
	assert_non_null(handle = open_target(number));
	assert_int_equal(ibv_modify_qp(handle, &attr, IBV_QP_STATE), EOPNOTSUPP);
	TELL(sockets[1], number);
	HEAR(sockets[1], number);
}

XRC_TEST(another_process_keeps_a_target_until_it_ends)
{
	struct ibv_qp *target = create_target();
	pid_t child = child_start(hold_target);
	uint32_t number = target->qp_num;

	TELL(sockets[0], number);
	HEAR(sockets[0], number);
	assert_int_equal(ibv_destroy_qp(target), 0);
	assert_non_null(target = open_target(number));
	assert_int_equal(ibv_destroy_qp(target), 0);
	TELL(sockets[0], number);
	child_finish(child);
	assert_null(open_target(number));
}

PAIR_TEST(a_parent_domain_holds_its_protection_and_thread_domains)
{
	struct ibv_parent_domain_init_attr attr = {
		ibv_alloc_pd(near.context),
		.td = ibv_alloc_td(near.context, &(struct ibv_td_init_attr){0})};
	struct ibv_pd *parent = ibv_alloc_parent_domain(near.context, &attr);

	assert_non_null(parent);
	assert_null(ibv_alloc_parent_domain(far.context, &attr));
	assert_int_equal(ibv_dealloc_pd(attr.pd), EBUSY);
	assert_int_equal(ibv_dealloc_td(attr.td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
	assert_int_equal(ibv_dealloc_pd(attr.pd) | ibv_dealloc_td(attr.td), 0);
}

static struct allocations {
	int held;
	void *answer; /* in place of memory, if `declines` */
	bool declines;
} allocations;

static void *
allocate(struct ibv_pd *pd __attribute__((unused)), void *context, size_t size, size_t alignment,
	 uint64_t type __attribute__((unused)))
{
	struct allocations *own = context;

	if (own->declines)
		return own->answer;
	own->held++;
	return aligned_alloc(alignment, size);
}

static void
release(struct ibv_pd *pd __attribute__((unused)), void *context, void *memory,
	uint64_t type __attribute__((unused)))
{
	((struct allocations *)context)->held--;
	free(memory);
}

PAIR_TEST(a_parent_domain_allocates_its_queues_and_outlives_them)
{
	struct ibv_pd *parent = ibv_alloc_parent_domain(
		near.context,
		&(struct ibv_parent_domain_init_attr){
			near.pd,
			.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
			.alloc = allocate, .free = release, .pd_context = &allocations});
	struct ibv_cq_init_attr_ex cq_attr = {1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					      .parent_domain = parent};
	struct ibv_qp_init_attr qp_attr = {NULL, near.cq, near.cq, .cap = {1, 1, 1, 1},
					   .qp_type = IBV_QPT_RC};
	struct ibv_cq *cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(near.context, &cq_attr));
	struct ibv_srq *shared =
		ibv_create_srq(parent, &(struct ibv_srq_init_attr){.attr = {1, 1}});
	struct ibv_qp *qp = ibv_create_qp(parent, &qp_attr);

	assert_int_equal(allocations.held, 3);
	assert_int_equal(ibv_destroy_srq(shared) | ibv_destroy_qp(qp), 0);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_resize_cq(cq, 100) | ibv_destroy_cq(cq), 0);

	allocations.declines = true;
	assert_null(ibv_create_qp(parent, &qp_attr));
	assert_int_equal(errno, ENOMEM);
	allocations.answer = IBV_ALLOCATOR_USE_DEFAULT;
	assert_non_null(qp = ibv_create_qp(parent, &qp_attr));
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_int_equal(allocations.held, 0);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
}
