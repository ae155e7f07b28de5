/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the tests on unmapped memory. */

#include "stale_key.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void *
allocate(void *unused __attribute__((unused)))
{
	return malloc(1);
}

/* Without this spare heap, the progress thread might map one just where a test has unmapped. */
static __attribute__((constructor)) void
make_a_spare_heap(void)
{
	pthread_t thread;
	void *block;

	if (pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, &block) == 0)
		free(block);
}

int
close_pair(void **state __attribute__((unused)))
{
	end_close(&near);
	assert_int_equal(ibv_destroy_qp(far.qp), 0);
	assert_int_equal(ibv_destroy_cq(far.cq), 0);
	assert_int_equal(ibv_destroy_comp_channel(far.channel), 0);
	free(far.bytes);
	return ibv_close_device(far.context);
}

uint32_t
key_for(void *memory, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(far.pd, memory, size, RIGHTS);

	assert_non_null(mr);
	return mr->rkey;
}

uint8_t *
map(size_t size)
{
	void *memory = mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

void
map_again(uintptr_t addr)
{
	void *page = (void *)(addr & -PAGE);

	assert_ptr_equal(
		UNHOOKED(mmap)(page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		page);
}

void
request(enum ibv_wr_opcode opcode, uint32_t key, uintptr_t addr, enum ibv_wc_status status)
{
	end_move(&near, IBV_QPS_RESET);
	end_move(&far, IBV_QPS_RESET);
	end_connect(&far, end_describe(&near));
	end_connect(&near, (struct end_info){far.qp->qp_num, key, addr});
	assert_int_equal(end_post(&near, opcode, 8, IBV_SEND_SIGNALED), 0);
	end_await(&near, status);
}

void
expect_reachable(uint32_t key, void *addr)
{
	memset(addr, 0, 8);
	memset(near.bytes, 1, 8);
	request(IBV_WR_RDMA_WRITE, key, (uintptr_t)addr, IBV_WC_SUCCESS);
	assert_memory_equal(addr, near.bytes, 8);
}

void
expect_refused(uint32_t key, uintptr_t addr)
{
	request(IBV_WR_RDMA_WRITE, key, addr, IBV_WC_REM_ACCESS_ERR);
	request(IBV_WR_RDMA_READ, key, addr, IBV_WC_REM_ACCESS_ERR);
	request(IBV_WR_ATOMIC_FETCH_AND_ADD, key, addr, IBV_WC_REM_ACCESS_ERR);
}

void
expect_out_of_reach(uint32_t key, uintptr_t addr)
{
	uint8_t *other = (uint8_t *)addr;

	other[0] = SECRET; /* NOLINT(clang-analyzer-unix.Malloc): it is mapped again. */
	near.bytes[0] = 0;
	expect_refused(key, addr);
	assert_int_equal(other[0], SECRET);
	assert_int_equal(near.bytes[0], 0);
}

void
expect_revoked(uint32_t key, uintptr_t addr)
{
	map_again(addr);
	expect_out_of_reach(key, addr);
}

int
open_userfaultfd(void)
{
	struct uffdio_api api = {.api = UFFD_API};
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

	if (fd < 0 || ioctl(fd, UFFDIO_API, &api) != 0 ||
	    !(api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
		skip();
	return fd;
}

void
filter_system_call(int number, uint32_t verdict)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program), 0);
}
