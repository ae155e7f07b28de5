/* SPDX-License-Identifier: BSD-3-Clause */
/* A native program's regions lose the pages that it unmaps, on every worker and thread. */

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pair.h"

#define SIZE (1 << 16)
#define ROUNDS 20
/* Beyond the most that malloc() takes from the heap. */
#define LARGE (40u << 20)

static uint8_t *memory;

/* Not mmap(), which ASan would take past the hook. */
static uint8_t *
map(void *addr, int flags)
{
	return (uint8_t *)syscall(SYS_mmap, addr, (size_t)SIZE, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0L);
}

static void *
replace(void *unused __rte_unused)
{
	usleep(200);
	map(memory, MAP_FIXED);
	return NULL;
}

/* WRITEs stream in while another thread takes the region's memory away. */
static void
write_until_refused(unsigned int worker, void *(*take_away)(void *), const char *cause)
{
	struct rove_qp *ours = CREATE_QP(A, 0, 0), *theirs = CREATE_QP(B, worker, 0);
	struct rove_mr_attr attr = {sizeof(attr), memory, SIZE, .access = ALL_ACCESS};
	uint64_t until = timeout_tsc();
	struct rove_mr *mr;
	pthread_t thread;
	struct rove_wc wc;

	assert_ok(rove_mr_register(B->pd, &attr, &mr));
	connect_qps(A, ours, B, theirs, 0);
	assert_int_equal(pthread_create(&thread, NULL, take_away, NULL), 0);
	do {
		POST_SEND(ours, .opcode = ROVE_WR_RDMA_WRITE, .sg_list = SGE(A, 0, SIZE),
			  .num_sge = 1, .remote_addr = (uintptr_t)memory, .rkey = rove_mr_rkey(mr));
		wc = await(A, 0);
	} while (wc.status == ROVE_WC_SUCCESS && rte_rdtsc() < until);
	pthread_join(thread, NULL);
	assert_ok(rove_mr_deregister(mr));
	assert_int_equal(wc.status, ROVE_WC_REM_ACCESS_ERR);
	assert_says(rove_qp_error(theirs), cause);
}

PAIR_TEST(no_byte_lands_in_a_mapping_that_replaces_a_region_under_load)
{
	OPEN(A, 0);
	OPEN(B, .workers = 2);
	memset(A->memory, 1, SIZE);
	memory = map(NULL, 0);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		write_until_refused(round % 2, replace, "unmapped or freed");
		assert_null(memchr(memory, 1, SIZE));
	}
	munmap(memory, SIZE);
}

/* ASan has its own free(), and its signal() calls glibc's directly. */
#ifndef __SANITIZE_ADDRESS__
static void *
free_memory(void *unused)
{
	free(memory);
	return unused;
}

PAIR_TEST(a_block_that_glibc_unmaps_is_revoked)
{
	OPEN_BOTH(0);
	memory = malloc(LARGE);
	write_until_refused(0, free_memory, "unmapped or freed");
}

static void *
protect_with_default_action(void *unused)
{
	signal(SIGSEGV, SIG_DFL);
	mprotect(memory, SIZE, PROT_NONE);
	return unused;
}

PAIR_TEST(a_signal_action_that_is_set_later_does_not_end_the_program)
{
	OPEN_BOTH(0);
	memory = map(NULL, 0);
	write_until_refused(0, protect_with_default_action, "not with that right");
	munmap(memory, SIZE);
}
#endif
