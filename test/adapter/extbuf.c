/* SPDX-License-Identifier: BSD-3-Clause */
/* Zero-copy transmit and device memory, with the modelled adapter stopped at will. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "hca_model.h"
#include "support/unit.h"

#define SIZE 1024
#define TIMEOUT_SECONDS 60
#define HOLD_US 50000
#define ACCESS (ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_READ)

static struct end {
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_qp *qp;
	struct rove_mr *mr;
	uint8_t memory[SIZE];
} ends[2], *const near = &ends[0], *const far = &ends[1];

static pthread_t releaser;
static atomic_bool released;

static uint64_t
counter(const struct end *end, const char *name)
{
	struct rove_counter all[256];
	unsigned int count = rove_device_counters(end->device, all, 256);

	for (unsigned int i = 0; i < count; i++)
		if (strcmp(all[i].name, name) == 0)
			return all[i].value;
	fail_msg("there is no counter %s", name);
	return 0;
}

static void
poll_both(time_t start)
{
	assert_true(time(NULL) - start < TIMEOUT_SECONDS);
	rove_poll(near->device);
	rove_poll(far->device);
	hca_model_settle();
}

static void
expect(struct end *end, enum rove_wc_status status)
{
	struct rove_wc wc;

	for (time_t start = time(NULL); rove_cq_poll(end->cq, &wc, 1) == 0;)
		poll_both(start);
	assert_int_equal(wc.status, status);
}

static struct rove_sge
all_of(const struct end *end)
{
	return (struct rove_sge){(uintptr_t)end->memory, SIZE, rove_mr_lkey(end->mr)};
}

static void
post(struct end *end, uint16_t opcode, struct rove_sge sge, uint64_t addr, struct rove_mr *mr)
{
	struct rove_send_wr wr = {.sg_list = &sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .flags = ROVE_SEND_SIGNALED,
				  .remote_addr = addr,
				  .rkey = rove_mr_rkey(mr)};

	assert_ok(rove_post_send(end->qp, &wr, 1));
}

static void
write_far(struct rove_sge sge)
{
	post(near, ROVE_WR_RDMA_WRITE, sge, (uintptr_t)far->memory, far->mr);
}

static void
open_end(struct end *end, const char *spec)
{
	struct rove_qp_init_attr qp = {.size = sizeof(qp),
				       .max_send_wr = 4,
				       .max_recv_wr = 4,
				       .max_send_sge = 1,
				       .max_recv_sge = 1};
	struct rove_mr_attr mr = {
		.size = sizeof(mr), .addr = end->memory, .length = SIZE, .access = ACCESS};

	assert_ok(rove_device_open(
		&(struct rove_device_attr){.size = sizeof(struct rove_device_attr), .spec = spec},
		&end->device));
	assert_ok(rove_pd_create(end->device, &end->pd));
	assert_ok(rove_cq_create(
		end->device, &(struct rove_cq_attr){.size = sizeof(struct rove_cq_attr), .cqe = 8},
		&end->cq));
	qp.send_cq = qp.recv_cq = end->cq;
	assert_ok(rove_qp_create(end->pd, &qp, &end->qp));
	assert_ok(rove_mr_register(end->pd, &mr, &end->mr));
}

static void
connect_to(struct end *end, const struct end *peer)
{
	struct rove_qp_attr attr = {
		.size = sizeof(attr),
		.state = ROVE_QPS_INIT,
		.access_flags = ACCESS,
		.path_mtu = SIZE,
		.av.dgid.s6_addr = {[10] = 0xff, 0xff, 198, 18, 0, 1 + (peer == far)},
		.dest_qp_num = rove_qp_num(peer->qp),
		.timeout = 15,
		.retry_cnt = 7,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};

	assert_ok(rove_qp_modify(end->qp, &attr, ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS));
	attr.state = ROVE_QPS_RTR;
	assert_ok(rove_qp_modify(end->qp, &attr,
				 ROVE_QP_STATE | ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN |
					 ROVE_QP_RQ_PSN | ROVE_QP_MIN_RNR_TIMER |
					 ROVE_QP_MAX_DEST_RD_ATOMIC));
	attr.state = ROVE_QPS_RTS;
	assert_ok(rove_qp_modify(end->qp, &attr,
				 ROVE_QP_STATE | ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT |
					 ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY |
					 ROVE_QP_MAX_QP_RD_ATOMIC));
}

/* The ends know each other's MAC addresses, and the adapters run only in poll_both(). */
static int
set_up(void **state __attribute__((unused)))
{
	memset(ends, 0, sizeof(ends));
	open_end(near, "mlx5dv:mlx5_0,ip=198.18.0.1/24");
	open_end(far, "mlx5dv:mlx5_1,ip=198.18.0.2/24");
	connect_to(near, far);
	connect_to(far, near);
	hca_model_set(HCA_MODEL_BOTH, "hold", 1);
	write_far(all_of(near));
	expect(near, ROVE_WC_SUCCESS);
	return 0;
}

static int
tear_down(void **state __attribute__((unused)))
{
	hca_model_set(HCA_MODEL_BOTH, "hold", 0);
	for (struct end *end = near; end <= far; end++) {
		assert_ok(end->qp != NULL ? rove_qp_destroy(end->qp) : 0);
		assert_ok(end->mr != NULL ? rove_mr_deregister(end->mr) : 0);
		assert_ok(rove_cq_destroy(end->cq));
		assert_ok(rove_pd_destroy(end->pd));
		assert_ok(rove_device_close(end->device));
	}
	assert_int_equal(hca_model_get(HCA_MODEL_BOTH, "objects"), 0);
	return 0;
}

#define ADAPTER_TEST(name) TEST_WITH(name, set_up, tear_down)

static void *
release_later(void *unused)
{
	usleep(HOLD_US);
	released = true;
	hca_model_set(HCA_MODEL_BOTH, "hold", 0);
	return unused;
}

static void
write_while_held(struct rove_sge sge)
{
	write_far(sge);
	released = false;
	assert_int_equal(pthread_create(&releaser, NULL, release_later, NULL), 0);
}

static void
assert_it_waited(void)
{
	bool waited = released;

	pthread_join(releaser, NULL);
	assert_true(waited);
}

ADAPTER_TEST(short_frames_are_built_in_wqes_and_overtake_no_long_one)
{
	const uint64_t inlined = hca_model_get(0, "tx_inline_packets");
	struct rove_sge sges[3] = {all_of(near), all_of(near), all_of(near)};
	struct rove_send_wr wrs[3];

	sges[0].length = sges[2].length = 64;
	for (int i = 0; i < 3; i++)
		wrs[i] = (struct rove_send_wr){.sg_list = &sges[i],
					       .num_sge = 1,
					       .opcode = ROVE_WR_RDMA_WRITE,
					       .flags = i == 2 ? ROVE_SEND_SIGNALED : 0,
					       .remote_addr = (uintptr_t)far->memory,
					       .rkey = rove_mr_rkey(far->mr)};
	assert_int_equal(rove_post_send(near->qp, wrs, 3), 3);
	hca_model_settle();
	assert_true(hca_model_get(0, "tx_inline_packets") > inlined);
	rove_poll(far->device);
	assert_int_equal(counter(far, "drop_out_of_order") + counter(far, "rx_early"), 0);
	expect(near, ROVE_WC_SUCCESS);
}

ADAPTER_TEST(the_adapter_reads_the_programs_own_memory)
{
	write_far(all_of(near));
	/* Changing a posted buffer is illegal. A copy would hide it; zero copy fails the ICRC. */
	memset(near->memory, 7, SIZE);
	expect(near, ROVE_WC_SUCCESS);
	assert_int_equal(counter(far, "drop_bad_icrc"), 1);
	assert_memory_equal(far->memory, near->memory, SIZE);
}

ADAPTER_TEST(a_read_response_is_always_copied)
{
	post(near, ROVE_WR_RDMA_READ, all_of(near), (uintptr_t)far->memory, far->mr);
	expect(near, ROVE_WC_SUCCESS);
	assert_int_equal(counter(far, "tx_zero_copy_packets"), 0);
}

/* An adapter would send the old region's pinned pages. The model reads by address, so count. */
ADAPTER_TEST(a_region_where_an_older_one_was_unmapped_is_copied_while_that_one_lasts)
{
	int rights = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
	struct rove_mr_attr attr = {sizeof(attr), mmap(NULL, SIZE, rights, flags, -1, 0),
				    .length = SIZE};
	uint64_t before = counter(near, "tx_zero_copy_packets");
	struct rove_mr *old, *new;

	assert_ok(rove_mr_register(near->pd, &attr, &old));
	/* Not mmap(), which ASan would take past the hook. */
	syscall(SYS_mmap, attr.addr, attr.length, rights, flags | MAP_FIXED, -1, 0L);
	for (uint64_t round = 0; round < 2; round++) {
		assert_ok(rove_mr_register(near->pd, &attr, &new));
		write_far((struct rove_sge){(uintptr_t)attr.addr, SIZE, rove_mr_lkey(new)});
		expect(near, ROVE_WC_SUCCESS);
		assert_int_equal(counter(near, "tx_zero_copy_packets"), before + round);
		assert_ok(rove_mr_deregister(new));
		assert_ok(round == 0 ? rove_mr_deregister(old) : munmap(attr.addr, SIZE));
	}
}

ADAPTER_TEST(a_completion_waits_for_the_port)
{
	struct rove_qp_attr error = {.size = sizeof(error), .state = ROVE_QPS_ERR};

	write_while_held(all_of(near));
	assert_ok(rove_qp_modify(near->qp, &error, ROVE_QP_STATE));
	assert_it_waited();
	expect(near, ROVE_WC_WR_FLUSH_ERR);
}

ADAPTER_TEST(deregistration_waits_for_the_port)
{
	write_while_held(all_of(near));
	assert_ok(rove_mr_deregister(near->mr));
	near->mr = NULL;
	assert_it_waited();
}

ADAPTER_TEST(destroying_a_qp_waits_for_the_port)
{
	write_while_held(all_of(near));
	assert_ok(rove_qp_destroy(near->qp));
	near->qp = NULL;
	assert_it_waited();
}

ADAPTER_TEST(a_stuck_port_is_emptied_and_its_frames_are_sent_again)
{
	struct rove_mr_attr attr = {.size = sizeof(attr), .addr = near->memory, .length = SIZE};
	struct rove_mr *overlapping;

	assert_ok(rove_mr_register(near->pd, &attr, &overlapping));
	memset(near->memory, 9, SIZE);
	write_far(all_of(near));
	assert_ok(rove_mr_deregister(overlapping));
	assert_int_equal(counter(near, "tx_queue_resets"), 1);
	expect(near, ROVE_WC_SUCCESS);
	assert_memory_equal(far->memory, near->memory, SIZE);
}

ADAPTER_TEST(what_a_peer_writes_to_device_memory_is_sent_from_there)
{
	static const char text[] = "eleven long";
	uint64_t sent_before = counter(near, "tx_zero_copy_packets");
	struct rove_sge source = all_of(far);
	char copy[sizeof(text)];
	struct rove_dm *dm;
	struct rove_mr *mr;

	assert_ok(rove_dm_alloc(near->device, 100, &dm));
	assert_ok(rove_dm_register(near->pd, dm, 8, 50, ACCESS, &mr));
	source.length = sizeof(text);
	memcpy(far->memory, text, sizeof(text));
	post(far, ROVE_WR_RDMA_WRITE, source, 3, mr);
	expect(far, ROVE_WC_SUCCESS);
	assert_ok(rove_dm_read(dm, 8 + 3, copy, sizeof(copy)));
	assert_string_equal(copy, text);

	write_while_held((struct rove_sge){0, 3 + sizeof(text), rove_mr_lkey(mr)});
	assert_true(counter(near, "tx_zero_copy_packets") > sent_before);
	assert_refused(rove_dm_free(dm), EBUSY, "1 regions");
	assert_ok(rove_mr_deregister(mr));
	assert_ok(rove_dm_free(dm));
	assert_it_waited();
	for (time_t start = time(NULL); far->memory[0] != 0;)
		poll_both(start);
	assert_string_equal((char *)far->memory + 3, text);
}

ADAPTER_TEST(device_memory_has_bounds_and_one_owner)
{
	struct rove_device_info info = {.size = sizeof(info)};
	struct rove_dm *dm, *more;
	struct rove_mr *mr;

	assert_ok(rove_device_query(near->device, &info));
	assert_refused(rove_dm_alloc(near->device, 0, &dm), EINVAL, "1 to 131072 bytes");
	assert_ok(rove_dm_alloc(near->device, info.max_dm_size, &dm));
	assert_refused(rove_dm_alloc(near->device, 64, &more), ENOMEM, "cannot allocate 64");
	assert_refused(rove_dm_write(dm, info.max_dm_size, "x", 1), EFAULT, "not within");
	assert_refused(rove_dm_read(dm, SIZE_MAX, near->memory, 2), EFAULT, "not within");
	assert_refused(rove_dm_register(near->pd, dm, 1, SIZE_MAX, 0, &mr), EFAULT, "not within");
	assert_refused(rove_dm_register(far->pd, dm, 0, 1, 0, &mr), EINVAL, "another device");
	assert_refused(rove_dm_register(near->pd, dm, 0, 1, ROVE_ACCESS_MW_BIND, &mr), EINVAL,
		       "access flags");
	assert_ok(rove_dm_free(dm));
}

ADAPTER_TEST(a_payload_whose_page_cannot_be_read_fails_its_request)
{
	void *page = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rove_mr_attr attr = {.size = sizeof(attr), .addr = page, .length = SIZE};
	struct rove_mr *mr;

	assert_ok(rove_mr_register(near->pd, &attr, &mr));
	hca_model_set(HCA_MODEL_BOTH, "hold", 1);
	mprotect(page, SIZE, PROT_NONE);
	write_far((struct rove_sge){(uintptr_t)page, SIZE, rove_mr_lkey(mr)});
	rove_poll(near->device);
	/* The model reads through the program's mapping, where an adapter has the page pinned. */
	mprotect(page, SIZE, PROT_READ);
	hca_model_set(HCA_MODEL_BOTH, "hold", 0);
	expect(near, ROVE_WC_LOC_PROT_ERR);
	assert_ok(rove_mr_deregister(mr));
	munmap(page, SIZE);
}
