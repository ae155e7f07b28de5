/* SPDX-License-Identifier: BSD-3-Clause */
/* A fault in registered memory is survivable, whatever the program does with its signals. */

#include <pthread.h>
#include <signal.h>

#include "stale_key.h"

static void *doomed;
static volatile sig_atomic_t own_faults;

static void
restore_access(int number __attribute__((unused)))
{
	own_faults++;
	mprotect(doomed, SIZE, READ_WRITE);
}

UNMAP_TEST(a_handler_that_is_set_later_gets_only_the_programs_own_faults)
{
	struct sigaction action = {.sa_handler = restore_access}, before;
	uint32_t key = key_for(doomed = map(SIZE), SIZE);

	sigaction(SIGSEGV, &action, &before);
	mprotect(doomed, SIZE, PROT_NONE);
	expect_refused(key, (uintptr_t)doomed);
	assert_int_equal(own_faults, 0);
	*(volatile uint8_t *)doomed = 1;
	assert_int_equal(own_faults, 1);
	assert_ptr_equal(signal(SIGSEGV, before.sa_handler), restore_access);
}

UNMAP_TEST(a_thread_that_blocks_all_signals_survives_a_fault)
{
	uint32_t key = key_for(doomed = map(SIZE), SIZE);
	struct ibv_sge sge = {(uintptr_t)doomed, 64, key};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND};
	sigset_t all, before;

	expect_reachable(key, doomed);
	sigfillset(&all);
	sigdelset(&all, SIGALRM);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	mprotect(doomed, SIZE, PROT_NONE);
	assert_int_equal(ibv_post_send(far.qp, &wr, &bad), 0);
	end_await(&far, IBV_WC_LOC_PROT_ERR);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
