/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending from and receiving into memory of every kind. */

#include <sys/mman.h>

#include <rte_dev.h>

#include "extbuf.h"

#define PAGE ((size_t)4096)

static uint8_t *
map(size_t len)
{
	void *addr = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(addr != MAP_FAILED);
	return addr;
}

TEST(a_mempool_is_registered_once)
{
	uint64_t before;

	OPEN(.queues = 4);
	before = model_get(RECEIVER, "mr_registrations") + model_get(SENDER, "mr_registrations");
	pass_many(2000, 60, 1514);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_eth_dev_start(RECEIVER));
	pass_many(100, 60, 1514);
	assert_model(RECEIVER, "mr_registrations", before - model_get(SENDER, "mr_registrations"));
}

TEST(only_registered_memory_is_sent_from)
{
	uint8_t *memory = map(2 * PAGE);

	OPEN();
	assert_unsendable(memory + 1);
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory + 1, PAGE));
	pass_from(memory + 1);
	pass_from(memory + 1 + PAGE - EXTBUF_LEN);
	assert_unsendable(memory);
	assert_unsendable(memory + 2 + PAGE - EXTBUF_LEN);
	assert_ok(rte_pmd_mlx5dv_mem_unregister(SENDER, memory + 1, PAGE));
	assert_unsendable(memory + 1);
	munmap(memory, 2 * PAGE);
}

TEST(a_header_mbuf_can_lead_a_read_only_payload)
{
	uint8_t *memory = map(PAGE);
	struct frame *frame, *header;
	struct rte_mbuf *m;

	OPEN(.tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	frame = FRAME(.len = 1054);
	header = FRAME(.len = 1054);
	header->len = 54;
	memcpy(memory, frame->bytes + 54, 1000);
	assert_ok(mprotect(memory, PAGE, PROT_READ));
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory, 1000));
	m = to_mbuf(header, 0);
	assert_ok(rte_pktmbuf_chain(m, attach(memory, 1000)));
	send_mbuf(m);
	expect_on(0, frame);
	assert_int_equal(attached_count, 1);
	finish_sending();
	assert_int_equal(attached_count, 0);
	close_ports();
	munmap(memory, PAGE);
}

TEST(bad_registrations_are_refused)
{
	uint8_t *memory = map(PAGE);

	assert_int_equal(rte_pmd_mlx5dv_mem_register(SENDER, memory, PAGE), -ENODEV);
	OPEN();
	assert_int_equal(rte_pmd_mlx5dv_mem_register(SENDER, memory, 0), -EINVAL);
	assert_int_equal(rte_pmd_mlx5dv_mem_register(SENDER, memory, SIZE_MAX), -EINVAL);
	assert_int_equal(rte_pmd_mlx5dv_mem_unregister(SENDER, memory, PAGE), -ENOENT);
	munmap(memory, PAGE);
	assert_int_equal(rte_pmd_mlx5dv_mem_register(SENDER, memory, PAGE), -EFAULT);
	assert_logged("cannot register 4096 bytes");
}

/* The packet waits in the ring with the first registration's key, which has to stay valid. */
TEST(a_key_outlives_its_registration_while_another_overlaps)
{
	uint8_t *memory = map(3 * PAGE);
	struct frame *frame;
	struct rte_mbuf *m;
	uint64_t objects;

	OPEN();
	objects = model_get(SENDER, "objects");
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory, 2 * PAGE));
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory + PAGE, 2 * PAGE));
	frame = FRAME(.len = EXTBUF_LEN);
	m = attach(memcpy(memory + PAGE, frame->bytes, frame->len), frame->len);
	model_set(SENDER, "hold", 1);
	assert_int_equal(rte_eth_tx_burst(SENDER, 0, &m, 1), 1);
	assert_ok(rte_pmd_mlx5dv_mem_unregister(SENDER, memory, 2 * PAGE));
	settle();
	expect_on(0, frame);
	assert_unsendable(memory);
	pass_from(memory + 2 * PAGE - 100);
	assert_ok(rte_pmd_mlx5dv_mem_unregister(SENDER, memory + PAGE, 2 * PAGE));
	assert_model(SENDER, "objects", objects);
	munmap(memory, 3 * PAGE);
}

TEST(a_newer_registration_never_lends_its_key_to_an_older)
{
	uint8_t *memory = map(3 * PAGE);
	struct frame *frame;
	struct rte_mbuf *m;

	OPEN();
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory, 2 * PAGE));
	assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory + PAGE, 2 * PAGE));
	pass_from(memory + 2 * PAGE);
	model_set(SENDER, "hold", 1);
	frame = FRAME(.len = EXTBUF_LEN);
	m = attach(memcpy(memory + PAGE, frame->bytes, frame->len), frame->len);
	assert_int_equal(rte_eth_tx_burst(SENDER, 0, &m, 1), 1);
	assert_ok(rte_pmd_mlx5dv_mem_unregister(SENDER, memory + PAGE, 2 * PAGE));
	settle();
	expect_on(0, frame);
	close_ports();
	munmap(memory, 3 * PAGE);
}

TEST(a_burst_may_use_more_regions_than_the_cache_holds)
{
	enum {
		REGIONS = 20
	};
	uint8_t *memory = map(REGIONS * PAGE);
	struct rte_mbuf *mbufs[3 * REGIONS];
	struct frame *frames[REGIONS];

	OPEN();
	for (unsigned int i = 0; i < REGIONS; i++) {
		frames[i] = FRAME(.seed = i);
		memcpy(memory + i * PAGE, frames[i]->bytes, frames[i]->len);
		assert_ok(rte_pmd_mlx5dv_mem_register(SENDER, memory + i * PAGE, PAGE));
	}
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = attach(memory + i % REGIONS * PAGE, frames[0]->len);
	send_mbufs(mbufs, RTE_DIM(mbufs));
	for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
		expect_on(0, frames[i % REGIONS]);
	close_ports();
	munmap(memory, REGIONS * PAGE);
}

TEST(a_pool_of_external_buffers_works_once_it_is_mapped)
{
	struct rte_pktmbuf_extmem area = {.buf_len = 1024 * PAGE, .elt_size = PAGE};
	struct rte_eth_dev_info info;
	struct rte_mempool *external;

	area.buf_ptr = map(area.buf_len);
	area.buf_iova = (uintptr_t)area.buf_ptr;
	assert_ok(rte_extmem_register(area.buf_ptr, area.buf_len, NULL, 0, PAGE));
	external = rte_pktmbuf_pool_create_extbuf("external", 1023, 0, 0, PAGE, 0, &area, 1);
	OPEN();
	assert_int_equal(reconfigure(RECEIVER, (struct setup){.rx_pool = external}), -EFAULT);
	assert_logged("rte_dev_dma_map");
	assert_ok(rte_eth_dev_info_get(RECEIVER, &info));
	assert_ok(rte_dev_dma_map(info.device, area.buf_ptr, area.buf_iova, area.buf_len));
	assert_ok(rte_eth_dev_start(RECEIVER));
	pass_many(1000, 60, 1514);
	assert_true(pass(FRAME())->ol_flags & RTE_MBUF_F_EXTERNAL);
	assert_ok(rte_eth_dev_stop(RECEIVER));
	assert_ok(rte_dev_dma_unmap(info.device, area.buf_ptr, area.buf_iova, area.buf_len));
	close_ports();
	assert_true(rte_mempool_full(external));
	rte_mempool_free(external);
	assert_ok(rte_extmem_unregister(area.buf_ptr, area.buf_len));
	munmap(area.buf_ptr, area.buf_len);
}

TEST(frames_are_sent_from_device_memory)
{
	struct rte_mbuf *mbufs[3];
	uint8_t copy[FRAME_MAX];
	struct frame *frame;
	uint8_t *memory;

	OPEN(.devargs = "tx_inline=256");
	assert_ok(rte_pmd_mlx5dv_dm_alloc(SENDER, 2001, (void **)&memory));
	for (unsigned int offset = 0; offset < 8; offset++) {
		frame = FRAME(.len = 61 + offset * 201, .seed = offset);
		assert_ok(
			rte_pmd_mlx5dv_dm_write(SENDER, memory + offset, frame->bytes, frame->len));
		/* The neighbouring bytes share a word with the frame. */
		assert_ok(rte_pmd_mlx5dv_dm_write(SENDER, memory + offset + frame->len, "x", 1));
		assert_ok(rte_pmd_mlx5dv_dm_read(SENDER, copy, memory + offset, frame->len));
		assert_memory_equal(copy, frame->bytes, frame->len);
		for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
			mbufs[i] = attach(memory + offset, frame->len);
		send_mbufs(mbufs, RTE_DIM(mbufs));
		for (unsigned int i = 0; i < RTE_DIM(mbufs); i++)
			expect_on(0, frame);
	}
	finish_sending();
	assert_int_equal(rte_pmd_mlx5dv_dm_write(SENDER, memory + 2000, "xy", 2), -EFAULT);
	assert_ok(rte_pmd_mlx5dv_dm_free(SENDER, memory));
	assert_int_equal(rte_pmd_mlx5dv_dm_free(SENDER, memory), -ENOENT);
}

TEST(device_memory_runs_out_or_is_absent)
{
	struct rte_pmd_mlx5dv_info info;
	void *memory;

	model_set(RECEIVER, "device_memory", 0);
	OPEN();
	assert_ok(rte_pmd_mlx5dv_get_info(SENDER, &info, sizeof(info)));
	assert_ok(rte_pmd_mlx5dv_dm_alloc(SENDER, info.max_device_memory, &memory));
	assert_int_equal(rte_pmd_mlx5dv_dm_alloc(SENDER, 64, &memory), -ENOMEM);
	assert_int_equal(rte_pmd_mlx5dv_dm_alloc(RECEIVER, 64, &memory), -ENOTSUP);
}

TEST(device_memory_is_never_copied_to_meet_a_minimum_inline)
{
	void *memory;

	model_set(SENDER, "min_inline", 1);
	OPEN();
	assert_ok(rte_pmd_mlx5dv_dm_alloc(SENDER, 100, &memory));
	send_mbuf(attach(memory, 100));
	assert_int_equal(xstat(SENDER, "tx_unregistered_memory_errors"), 1);
}
