/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's signal handlers work as they do without Rove. */

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>

#include "stale_key.h"

static __typeof__(mtx_unlock) *real_unlock;
static _Thread_local bool is_mutator;
static sem_t stopped, collected;
static atomic_bool ending, stuck;
static atomic_int collections;

/* The hooks' locks are C11's, so this sends a signal while each of them is held. */
__attribute__((visibility("default"))) int
mtx_unlock(mtx_t *lock) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	if (is_mutator)
		raise(SIGUSR1);
	if (real_unlock == NULL)
		real_unlock = dlsym(RTLD_NEXT, "mtx_unlock");
	return real_unlock(lock);
}

/* Through syscall(), since ASan would take the other functions past the hooks. */
static void
change_mappings(void)
{
	long memory = syscall(SYS_mmap, NULL, PAGE, (long)READ_WRITE, (long)ANONYMOUS, -1L, 0L);

	syscall(SYS_mprotect, memory, PAGE, (long)PROT_READ);
	syscall(SYS_munmap, memory, PAGE);
}

static void
stop_for_collector(int number __attribute__((unused)))
{
	struct timespec deadline = {.tv_sec = time(NULL) + TIMEOUT_S};

	sem_post(&stopped);
	/* NOLINTNEXTLINE(bugprone-signal-handler): only this handler waits for that semaphore */
	stuck = stuck || sem_timedwait(&collected, &deadline) != 0;
}

static void *
collect(void *unused)
{
	while (sem_wait(&stopped) == 0 && !ending) {
		change_mappings();
		collections++;
		sem_post(&collected);
	}
	return unused;
}

/* Boehm's garbage collector stops the world in this way. */
UNMAP_TEST(a_collector_can_change_mappings_while_a_handler_stops_another_thread)
{
	uint8_t *memory = map(SIZE);
	pthread_t collector;
	struct ibv_mr *mr;

	sem_init(&stopped, 0, 0);
	sem_init(&collected, 0, 0);
	signal(SIGUSR1, stop_for_collector);
	assert_int_equal(pthread_create(&collector, NULL, collect, NULL), 0);
	is_mutator = true;
	mr = ibv_reg_mr(far.pd, memory, SIZE, RIGHTS);
	change_mappings();
	munmap(memory, SIZE);
	ibv_dereg_mr(mr);
	is_mutator = false;
	ending = true;
	sem_post(&stopped);
	pthread_join(collector, NULL);
	assert_false(stuck);
	assert_true(collections > 0);
}

static volatile sig_atomic_t last_handler;

static void
first_handler(int number)
{
	last_handler = number == SIGUSR2 ? 1 : -1;
}

static void
second_handler(int number, siginfo_t *info, void *context)
{
	last_handler = number == SIGUSR2 && info->si_pid == getpid() && context != NULL ? 2 : -1;
}

static void
expect_handler(int which)
{
	last_handler = 0;
	raise(SIGUSR2);
	assert_int_equal(last_handler, which);
}

/* Rove wraps these. */
TEST(handlers_with_sa_nodefer_can_be_saved_and_restored)
{
	struct sigaction first = {.sa_handler = first_handler, .sa_flags = SA_NODEFER};
	struct sigaction second = {.sa_sigaction = second_handler,
				   .sa_flags = SA_NODEFER | SA_SIGINFO};
	struct sigaction saved, replaced;

	assert_int_equal(sigaction(SIGUSR2, &first, NULL), 0);
	expect_handler(1);
	assert_int_equal(sigaction(SIGUSR2, &second, &saved), 0);
	assert_ptr_equal(saved.sa_handler, first_handler);
	expect_handler(2);
	assert_int_equal(sigaction(SIGUSR2, &saved, &replaced), 0);
	assert_ptr_equal(replaced.sa_sigaction, second_handler);
	expect_handler(1);
	assert_ptr_equal(sysv_signal(SIGUSR2, first_handler), first_handler);
	expect_handler(1);
	assert_ptr_equal(sysv_signal(SIGUSR2, first_handler), SIG_DFL);
	assert_ptr_equal(signal(SIGUSR2, SIG_DFL), first_handler);
	assert_int_equal(sigaction(SIGKILL, &first, NULL), -1);
	assert_int_equal(sigaction(NSIG, &first, NULL), -1);
}
