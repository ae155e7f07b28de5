/* SPDX-License-Identifier: BSD-3-Clause */
/* The descriptors that programs poll, and the calls that rove0 refuses. */

#include <fcntl.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "end.h"

#define TIMEOUT_MS (TIMEOUT_S * 1000)
#define TIMER_655_MS 0

static void
assert_nothing_waits(int fd)
{
	assert_false(is_readable(fd, 0));
	fcntl(fd, F_SETFL, O_NONBLOCK);
}

PAIR_TEST(a_completion_wakes_a_program_that_makes_no_call)
{
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	assert_nothing_waits(near.channel->fd);
	assert_int_equal(ibv_get_cq_event(near.channel, &cq, &context), -1);
	assert_int_equal(errno, EAGAIN);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_READ, REGION, IBV_SEND_SIGNALED), 0);
	assert_true(is_readable(near.channel->fd, TIMEOUT_MS));
}

PAIR_TEST(an_error_wakes_only_the_context_that_it_concerns)
{
	struct ibv_async_event event;

	assert_nothing_waits(far.context->async_fd);
	assert_int_equal(ibv_get_async_event(far.context, &event), -1);
	assert_int_equal(errno, EAGAIN);
	near.peer.rkey++;
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, 0), 0);
	assert_true(is_readable(far.context->async_fd, TIMEOUT_MS));
	assert_int_equal(ibv_get_async_event(far.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	assert_ptr_equal(event.element.qp, far.qp);
	ibv_ack_async_event(&event);
	end_await(&near, IBV_WC_REM_ACCESS_ERR);
	assert_false(is_readable(near.context->async_fd, 0));
}

static struct rdma_cm_event *
next_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	assert_true(is_readable(channel->fd, TIMEOUT_MS));
	assert_int_equal(rdma_get_cm_event(channel, &event), 0);
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	return event;
}

static int port_pipe[2];

static void
reject_and_vanish(void)
{
	struct sockaddr_in any = {.sin_family = AF_INET};
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	struct rdma_cm_id *listener, *request;
	in_port_t port;
	int mask;

	assert_int_equal(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(listener, (struct sockaddr *)&any), 0);
	assert_int_equal(rdma_listen(listener, 1), 0);
	port = rdma_get_src_port(listener);
	assert_int_equal(write(port_pipe[1], &port, sizeof(port)), sizeof(port));
	request = next_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id;
	assert_int_equal(rdma_init_qp_attr(request, &attr, &mask), 0);
	assert_int_equal(attr.min_rnr_timer, TIMER_655_MS);
	assert_int_equal(rdma_reject(request, "busy", sizeof("busy")), 0);
}

PAIR_TEST(a_rejection_arrives_though_its_sender_ends_at_once)
{
	struct sockaddr_in server = {AF_INET, .sin_addr = {htobe32(INADDR_LOOPBACK)}};
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	pid_t child;

	assert_int_equal(pipe(port_pipe), 0);
	child = child_start(reject_and_vanish);
	assert_int_equal(read(port_pipe[0], &server.sin_port, sizeof(in_port_t)),
			 sizeof(in_port_t));
	assert_int_equal(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	assert_nothing_waits(channel->fd);
	assert_int_equal(rdma_get_cm_event(channel, &event), -1);
	assert_int_equal(errno, EAGAIN);

	assert_int_equal(rdma_resolve_addr(id, NULL, (struct sockaddr *)&server, TIMEOUT_MS), 0);
	rdma_ack_cm_event(next_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED));
	assert_int_equal(rdma_resolve_route(id, TIMEOUT_MS), 0);
	rdma_ack_cm_event(next_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED));
	assert_int_equal(rdma_connect(id, &(struct rdma_conn_param){.qp_num = near.qp->qp_num}), 0);
	event = next_event(channel, RDMA_CM_EVENT_REJECTED);
	assert_string_equal(event->param.conn.private_data, "busy");
	rdma_ack_cm_event(event);
	rdma_destroy_id(id);
	rdma_destroy_event_channel(channel);
	child_finish(child);
}

#define assert_unsupported(call)                     \
	do {                                         \
		errno = 0;                           \
		assert_null(call);                   \
		assert_int_equal(errno, EOPNOTSUPP); \
	} while (0)

PAIR_TEST(what_rove0_lacks_is_not_supported)
{
	struct ibv_qp_init_attr raw = {
		.send_cq = near.cq, .recv_cq = near.cq, .qp_type = IBV_QPT_RAW_PACKET};
	struct ibv_context *context = near.context;

	assert_unsupported(ibv_create_qp(near.pd, &raw));
	assert_unsupported(ibv_create_wq(context, &(struct ibv_wq_init_attr){0}));
	assert_unsupported(ibv_create_flow(near.qp, &(struct ibv_flow_attr){0}));
	assert_unsupported(ibv_create_counters(context, &(struct ibv_counters_init_attr){0}));
	assert_unsupported(ibv_alloc_null_mr(near.pd));
	assert_unsupported(ibv_reg_dmabuf_mr(near.pd, 0, 1, 0, -1, 0));
	assert_unsupported(ibv_import_device(context->cmd_fd));
	assert_unsupported(ibv_import_pd(context, 0));
	assert_unsupported(ibv_import_mr(near.pd, 0));
	assert_unsupported(ibv_import_dm(context, 0));
	assert_int_equal(ibv_query_ece(near.qp, &(struct ibv_ece){0}), EOPNOTSUPP);
	assert_int_equal(ibv_modify_cq(near.cq, &(struct ibv_modify_cq_attr){0}), EOPNOTSUPP);
}
