/* SPDX-License-Identifier: BSD-3-Clause */
/* Each rule that the model enforces is broken once, to show that it is enforced. */
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

#define OPCODE_ENHANCED_MPW 0x29

static void
assert_not_sent(const struct raw_wqe *wqe, const char *words)
{
	raw_ring(&near, wqe);
	assert_violation(words);
	assert_receives_nothing(far);
	end_move(near.qp, IBV_QPS_RESET);
	end_start(near.qp);
	near.sent = 0;
}

static void
assert_key_refused(uint32_t key, const void *address, const char *words)
{
	struct raw_wqe *wqe = raw_write(&near, DATAGRAM());

	wqe->data.lkey = htobe32(key);
	wqe->data.addr = htobe64((uintptr_t)address);
	assert_not_sent(wqe, words);
}

TEST(a_sound_wqe_is_sent)
{
	raw_ring(&near, raw_write(&near, DATAGRAM()));
	assert_receives(far, DATAGRAM());
}

TEST(a_key_must_be_registered_in_the_pd_and_cover_the_frame)
{
	struct ibv_pd *other = KEEP(ibv_alloc_pd(near.context), ibv_dealloc_pd);
	struct ibv_mr *foreign =
		KEEP(ibv_reg_mr(other, near.to_send, BUFFER_SIZE, 0), ibv_dereg_mr);
	struct ibv_mr *short_one =
		KEEP(ibv_reg_mr(near.pd, near.to_send, DATAGRAM().len - 1, 0), ibv_dereg_mr);

	assert_key_refused(near.mr->lkey ^ 1, near.to_send, "is not registered");
	assert_key_refused(far.mr->lkey, far.to_send, "is not registered");
	assert_key_refused(foreign->lkey, near.to_send, "another PD");
	assert_key_refused(short_one->lkey, near.to_send, "does not cover");
}

TEST(a_key_is_stale_once_its_pages_are_mapped_anew)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, flags, -1, 0);
	struct ibv_mr *mr = KEEP(ibv_reg_mr(near.pd, page, getpagesize(), 0), ibv_dereg_mr);

	assert_ptr_equal(mmap(page, getpagesize(), PROT_READ, flags | MAP_FIXED, -1, 0), page);
	assert_key_refused(mr->lkey, page, "before they were unmapped");
	munmap(page, getpagesize());
}

TEST(a_bad_key_gives_libmlx5_a_protection_error)
{
	end_post(&near, (struct ibv_sge){(uintptr_t)near.to_send, 64, 0}, 0);
	assert_int_equal(next_status(near.send_cq), IBV_WC_LOC_PROT_ERR);
	assert_violation("bad key");
}

TEST(a_receive_buffer_needs_the_right_to_write)
{
	struct ibv_mr *mr = KEEP(ibv_reg_mr(far.pd, &far, sizeof(far), 0), ibv_dereg_mr);

	((struct mlx5_wqe_data_seg *)far.rings.rq.buf)->lkey = htobe32(mr->lkey);
	end_send(&near, DATAGRAM(), 0);
	assert_int_equal(next_status(far.receive_cq), IBV_WC_LOC_PROT_ERR);
	assert_violation("lacks the access right");
}

TEST(malformed_wqes_are_named)
{
	static const struct {
		size_t offset;
		uint8_t flipped;
		const char *words;
	} faults[] = {
		{0, 0x01, "opcode modifier"},
		{2, 0x10, "another index"},
		{3, 0x02, "unknown opcode"},
		{4, 0x80, "another queue"},
		{7, 0x03, "size is 0"},
		{7, 0x04, "past the doorbell record"},
		{7, 0x02, "no Ethernet segment"},
		{23, 0x01, "an MSS without segmentation"},
		{3, 0x04, "a large send with no MSS"},
		{17, 0x01, "offsets do not fit the frame"},
		{29, 0x40, "inline header runs past"},
		{32, 0x80, "inline data runs past"},
		{35, 74, "2 GiB"},
		{35, 64, "shorter than an Ethernet header"},
		{34, 0x40, "longer than any MTU"},
	};

	assert_int_equal(DATAGRAM().len, 74);
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		struct raw_wqe *spoilt = raw_write(&near, DATAGRAM()), sound = *spoilt;

		((uint8_t *)spoilt)[faults[i].offset] ^= faults[i].flipped;
		assert_not_sent(&sound, faults[i].words);
	}
}

TEST(multi_packet_wqes_need_the_capability_and_no_inline_header)
{
	struct raw_wqe *wqe = raw_write(&near, DATAGRAM());

	wqe->control.opmod_idx_opcode = htobe32(OPCODE_ENHANCED_MPW);
	wqe->inline_len = htobe16(2);
	assert_not_sent(wqe, "with an inline header");
	fixture_set("empw", 0);
	wqe = raw_write(&near, DATAGRAM());
	wqe->control.opmod_idx_opcode = htobe32(OPCODE_ENHANCED_MPW);
	assert_not_sent(wqe, "no multi-packet");
}

TEST(the_minimum_inline_is_asked_for_and_enforced)
{
	fixture_reopen_with("min_inline", 1);
	assert_not_sent(raw_write(&near, DATAGRAM()), "header inline");
	end_send(&near, DATAGRAM(.vlan = 5), 0);
	assert_receives(far, DATAGRAM(.vlan = 5));
}

TEST(a_record_without_its_doorbell_sends_nothing_and_times_out)
{
	raw_write(&near, DATAGRAM());
	raw_record(&near);
	assert_receives_nothing(far);
	fixture_set("doorbell_wait_ms", 0);
	hca_model_settle();
	assert_violation("without the doorbell");
}

TEST(a_record_without_its_doorbell_is_found_when_the_queue_stops)
{
	raw_write(&near, DATAGRAM());
	raw_record(&near);
	end_move(near.qp, IBV_QPS_RESET);
	assert_violation("without the doorbell");
}

TEST(a_doorbell_may_not_come_before_its_record)
{
	raw_doorbell(&near, raw_write(&near, DATAGRAM()));
	hca_model_settle();
	assert_violation("ahead of its record");
}

TEST(a_doorbell_needs_a_running_queue)
{
	end_move(near.qp, IBV_QPS_RESET);
	assert_not_sent(raw_write(&near, DATAGRAM()), "not running");
}

TEST(a_blueflame_copy_must_equal_the_wqe)
{
	struct raw_wqe *wqe, *copy = near.rings.bf.reg;

	wqe = raw_write(&near, DATAGRAM());
	*copy = *wqe;
	raw_ring(&near, wqe);
	assert_count(near, "tx_blueflame", 1);
	wqe = raw_write(&near, DATAGRAM());
	*copy = *wqe;
	copy->data.addr ^= 1;
	raw_ring(&near, wqe);
	assert_violation("BlueFlame");
}

TEST(an_arm_record_needs_its_doorbell)
{
	struct mlx5dv_cq cq = {0};
	struct mlx5dv_obj object = {.cq = {far.receive_cq, &cq}};

	assert_int_equal(mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ), 0);
	fixture_set("doorbell_wait_ms", 0);
	cq.dbrec[1] = 0;
	hca_model_settle();
	hca_model_settle();
	assert_violation("arm record without the doorbell");
}

TEST(a_send_ring_is_free_only_after_a_completion)
{
	for (unsigned int i = 0; i < near.rings.sq.wqe_cnt; i++) {
		raw_ring(&near, raw_write(&near, DATAGRAM()));
		assert_receives(far, DATAGRAM());
	}
	assert_not_sent(raw_write(&near, DATAGRAM()), "ring overrun: SQ");
}

TEST(a_receive_ring_can_overrun)
{
	far.rings.dbrec[MLX5_RCV_DBR] = htobe32(RING_SIZE + 1);
	end_send(&near, DATAGRAM(), 0);
	assert_violation("ring overrun: RQ");
}

TEST(a_completion_ring_can_overrun)
{
	for (int i = 0; i <= near.send_cq->cqe + 1; i++) {
		struct raw_wqe *wqe = raw_write(&near, DATAGRAM());

		assert_count(near, "violations", 0);
		wqe->control.fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE;
		raw_ring(&near, wqe);
		assert_receives(far, DATAGRAM());
	}
	assert_violation("ring overrun: CQ");
}

TEST(unknown_commands_are_reported)
{
	uint8_t in[16] = {0x01, 0x0d}, out[16];

	assert_int_not_equal(ibv_resize_cq(near.send_cq, 16 * RING_SIZE), 0);
	assert_violation("unknown command");
	assert_int_not_equal(
		mlx5dv_devx_general_cmd(near.context, in, sizeof(in), out, sizeof(out)), 0);
	assert_violation("DevX opcode 0x10d");
	assert_ptr_equal(mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, near.context->cmd_fd, 0),
			 MAP_FAILED);
	assert_violation("unknown command: mmap");
}

TEST(an_object_cannot_be_destroyed_twice)
{
	struct ibv_pd *first = ibv_alloc_pd(near.context), *second = ibv_alloc_pd(near.context);
	uint32_t own = second->handle;

	second->handle = first->handle;
	assert_int_equal(ibv_dealloc_pd(first), 0);
	assert_int_equal(ibv_dealloc_pd(second), ENOENT);
	second->handle = own;
	assert_int_equal(ibv_dealloc_pd(second), 0);
	assert_violation("destroyed twice");
}

TEST(an_object_in_use_cannot_be_destroyed)
{
	assert_int_equal(ibv_dealloc_pd(near.pd), EBUSY);
	assert_int_equal(ibv_destroy_cq(near.send_cq), EBUSY);
	assert_int_equal(ibv_destroy_qp(near.qp), EBUSY);
}

TEST(a_leak_is_named_when_the_device_closes)
{
	struct ibv_context *context = ibv_open_device(near.context->device);
	struct ibv_pd *pd = ibv_alloc_pd(context);

	ibv_close_device(context);
	free(pd);
	assert_violation("leaked at ibv_close_device: 1 PD");
}
