/* SPDX-License-Identifier: BSD-3-Clause */
/* What a test can make happen to an adapter, and what its profiles and settings refuse. */
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

#define EVENT_SPEED_CHANGE 20

/* Returns -1 if there is none. */
static int
next_event(const struct end *end)
{
	struct ibv_async_event event;

	if (ibv_get_async_event(end->context, &event) != 0)
		return -1;
	ibv_ack_async_event(&event);
	return event.event_type;
}

static bool
take_completion_event(void)
{
	struct ibv_cq *cq;
	void *context;

	hca_model_settle();
	if (ibv_get_cq_event(far.channel, &cq, &context) != 0)
		return false;
	ibv_ack_cq_events(cq, 1);
	return true;
}

static struct ibv_port_attr
port_of(const struct end *end)
{
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(end->context, 1, &port), 0);
	return port;
}

static int
set_mtu(int mtu)
{
	struct ifreq request = {.ifr_name = "hca0", .ifr_mtu = mtu};
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	int error = ioctl(fd, SIOCSIFMTU, &request) == 0 ? 0 : errno;

	close(fd);
	return error;
}

TEST(a_link_goes_down_and_up_at_both_ends)
{
	hca_model_set(near.index, "link", 0);
	assert_int_equal(next_event(&near), IBV_EVENT_PORT_ERR);
	assert_int_equal(next_event(&far), IBV_EVENT_PORT_ERR);
	assert_int_equal(port_of(&far).state, IBV_PORT_DOWN);
	end_send(&near, DATAGRAM(), 0);
	assert_receives_nothing(far);

	hca_model_set(near.index, "link", 1);
	assert_int_equal(next_event(&far), EVENT_SPEED_CHANGE);
	assert_int_equal(next_event(&far), IBV_EVENT_PORT_ACTIVE);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, DATAGRAM());
}

TEST(a_new_speed_raises_one_event)
{
	assert_int_equal(port_of(&near).active_width, 2);
	fixture_set("speed", 25000);
	assert_int_equal(next_event(&near), EVENT_SPEED_CHANGE);
	assert_int_equal(next_event(&near), -1);
	assert_int_equal(port_of(&near).active_width, 1);
}

TEST(a_removed_adapter_fails_every_command)
{
	fixture_set("removed", 1);
	assert_int_equal(next_event(&near), IBV_EVENT_DEVICE_FATAL);
	assert_refused(ibv_alloc_pd(near.context), EIO);
	assert_null(ibv_open_device(near.context->device));
	assert_int_equal(set_mtu(1400), ENODEV);
}

TEST(a_send_error_flushes_the_queue_until_it_is_reset)
{
	struct ibv_sge piece = {(uintptr_t)near.to_send, 64, near.mr->lkey};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RESET};

	hca_model_set(near.index, "tx_error", MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
	end_post(&near, piece, 0);
	end_post(&near, piece, 0);
	assert_int_equal(next_status(near.send_cq), IBV_WC_LOC_QP_OP_ERR);
	assert_int_equal(next_status(near.send_cq), IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_modify_qp(near.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS},
				       IBV_QP_STATE),
			 EINVAL);
	/* Until a query, the kernel believes that the queue is ready, and tells the firmware so. */
	assert_int_equal(ibv_modify_qp(near.qp, &attr, IBV_QP_STATE), EINVAL);
	end_move(near.qp, IBV_QPS_RESET);
	end_start(near.qp);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, DATAGRAM());
}

TEST(a_receive_error_flushes_every_buffer)
{
	hca_model_set(far.index, "rx_error", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
	end_send(&near, DATAGRAM(), 0);
	assert_int_equal(next_status(far.receive_cq), IBV_WC_LOC_PROT_ERR);
	for (int i = 1; i < RING_SIZE; i++)
		assert_int_equal(next_status(far.receive_cq), IBV_WC_WR_FLUSH_ERR);
	end_send(&near, DATAGRAM(), 0);
	assert_count(far, "rx_queue_down", 1);
}

TEST(an_armed_cq_raises_one_event)
{
	ibv_req_notify_cq(far.receive_cq, 0);
	assert_false(take_completion_event());
	end_send(&near, DATAGRAM(), 0);
	end_send(&near, DATAGRAM(), 0);
	assert_true(take_completion_event());
	assert_false(take_completion_event());
}

TEST(arming_with_unread_completions_raises_the_event_at_once)
{
	end_send(&near, DATAGRAM(), 0);
	ibv_req_notify_cq(far.receive_cq, 0);
	assert_true(take_completion_event());
	/* Destroying the CQ must not wait for this one, which nobody reads. */
	ibv_req_notify_cq(far.receive_cq, 0);
	hca_model_settle();
	assert_count(far, "cq_events", 2);
}

TEST(the_chosen_creation_fails)
{
	hca_model_set(near.index, "fail_create", 2);
	KEEP(ibv_alloc_pd(near.context), ibv_dealloc_pd);
	assert_refused(ibv_alloc_pd(near.context), ENOMEM);
	KEEP(ibv_alloc_pd(near.context), ibv_dealloc_pd);
}

TEST(raw_queues_and_the_mtu_need_their_capabilities)
{
	fixture_set("mtu", 1500);
	assert_int_equal(set_mtu(10000), EINVAL);
	assert_int_equal(set_mtu(9000), 0);
	assert_int_equal(port_of(&near).active_mtu, IBV_MTU_4096);
	fixture_set("cap_net_admin", 0);
	assert_int_equal(set_mtu(1500), EPERM);
	fixture_set("cap_net_raw", 0);
	assert_refused(end_create_qp(&near, near.send_cq, near.send_cq), EPERM);
}

TEST(with_roce_off_there_are_only_raw_queues_and_pinned_memory)
{
	struct ibv_qp_init_attr reliable = {.qp_type = IBV_QPT_RC,
					    .send_cq = near.send_cq,
					    .recv_cq = near.send_cq,
					    .cap = {1, 1, 1, 1}};

	assert_refused(ibv_create_qp(near.pd, &reliable), EOPNOTSUPP);
	assert_refused(ibv_reg_mr(near.pd, near.to_send, 64, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	end_send(&near, DATAGRAM(.dst_port = ROCE_PORT), 0);
	assert_receives(far, DATAGRAM(.dst_port = ROCE_PORT));
}

TEST(with_roce_on_the_adapter_takes_its_port)
{
	fixture_reopen_with("roce", 1);
	end_send(&near, DATAGRAM(.dst_port = ROCE_PORT), 0);
	assert_receives_nothing(far);
	assert_count(far, "rx_roce", 1);
}

TEST(an_imported_context_shares_the_objects_and_the_events)
{
	struct end twin = {.context = ibv_import_device(dup(far.context->cmd_fd))};

	assert_string_equal(ibv_get_device_name(twin.context->device), "mlx5_1");
	fixture_set("speed", 25000);
	assert_int_equal(next_event(&twin), EVENT_SPEED_CHANGE);
	ibv_close_device(twin.context);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, DATAGRAM());
}

TEST(a_forked_child_leaves_the_parent_its_adapters)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(close(near.context->cmd_fd));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	end_send(&near, DATAGRAM(), 0);
	assert_receives(far, DATAGRAM());
}
