/* SPDX-License-Identifier: BSD-3-Clause */
/* The library leaves the program's children, threads, signals and CPU affinity alone. */

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "end.h"

#define THREADS 4
#define ADDITIONS 2000
#define MAX_FD 256
#define IDLE_US 500000
#define MOST_WAKE_UPS 25

static void
exchange(void)
{
	assert_int_equal(end_receive(&far, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, 0), 0);
	end_await(&far, IBV_WC_SUCCESS);
}

/* This test comes first, so that it is the one that opens the device. */
TEST(opening_leaves_the_cpus_the_signals_and_exec_alone)
{
	struct sigaction actions[NSIG] = {0}, action;
	bool inherited[MAX_FD];
	cpu_set_t before, after;

	sched_getaffinity(0, sizeof(before), &before);
	for (int number = 1; number < SIGRTMIN; number++)
		sigaction(number, NULL, &actions[number]);
	for (int fd = 0; fd < MAX_FD; fd++)
		inherited[fd] = fcntl(fd, F_GETFD) == 0;
	pair_open(NULL);
	exchange();

	sched_getaffinity(0, sizeof(after), &after);
	assert_true(CPU_EQUAL(&before, &after));
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigaction(number, NULL, &action) == 0)
			assert_ptr_equal(action.sa_handler, actions[number].sa_handler);
	for (int fd = 0; fd < MAX_FD; fd++)
		assert_int_equal(fcntl(fd, F_GETFD) == 0, inherited[fd]);
	pair_close(NULL);
}

static void
try_parents_objects(void)
{
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, 0), EACCES);
	assert_int_equal(end_receive(&far, 0), EACCES);
	assert_true(ibv_poll_cq(far.cq, 1, &(struct ibv_wc){0}) < 0);
	assert_null(ibv_reg_mr(near.pd, near.bytes, 1, 0));
	pair_close(NULL);
}

PAIR_TEST(a_child_can_only_free_its_parents_objects)
{
	child_finish(child_start(try_parents_objects));
	exchange();
}

static void
send_one(struct end *own)
{
	assert_int_equal(end_post(own, IBV_WR_SEND, 7, IBV_SEND_SIGNALED), 0);
	end_await(own, IBV_WC_SUCCESS);
}

PAIR_TEST(a_child_opens_the_device_and_reaches_its_parent)
{
	pid_t child = child_connect(&near, SPEC, send_one);

	assert_int_equal(end_receive(&near, 0), 0);
	assert_int_equal(end_await(&near, IBV_WC_SUCCESS).byte_len, 7);
	child_finish(child);
}

static void
start_again(void)
{
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	execl("/proc/self/exe", "program", "opening_*", NULL);
	fail();
}

PAIR_TEST(a_program_that_a_child_becomes_has_the_device_too)
{
	child_finish(child_start(start_again));
	exchange();
}

/* Any thread may take any completion, so the queue is never more than THREADS deep. */
static void *
add(void *failures)
{
	for (int i = 0; i < ADDITIONS; i++) {
		struct ibv_mr *mr = ibv_reg_mr(near.pd, near.bytes, 1, 0);
		struct ibv_wc wc;

		*(int *)failures +=
			mr == NULL || ibv_dereg_mr(mr) != 0 ||
			end_post(&near, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_SEND_SIGNALED);
		while (ibv_poll_cq(near.cq, 1, &wc) == 0)
			;
		*(int *)failures += wc.status != IBV_WC_SUCCESS;
	}
	return NULL;
}

PAIR_TEST(threads_share_a_qp_and_one_may_fork_meanwhile)
{
	pthread_t threads[THREADS];
	int failures[THREADS] = {0};

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add, &failures[i]), 0);
	child_finish(child_start(try_parents_objects));
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		assert_int_equal(failures[i], 0);
	}
	assert_int_equal(*(uint64_t *)far.bytes, THREADS * ADDITIONS);
}

PAIR_TEST(a_signal_that_the_program_blocks_waits_for_it)
{
	sigset_t set, before;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &set, &before);
	kill(getpid(), SIGUSR1);
	exchange();
	assert_int_equal(sigwaitinfo(&set, NULL), SIGUSR1);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void
ignore(int number __attribute__((unused)))
{
}

static void *
wait_for_event(void *error)
{
	struct ibv_cq *cq;
	void *context;

	*(int *)error = ibv_get_cq_event(far.channel, &cq, &context) == 0 ? 0 : errno;
	return NULL;
}

PAIR_TEST(a_wait_ends_with_a_signal_or_a_cancellation)
{
	pthread_t thread;
	int error = 0;

	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ignore}, NULL);
	assert_int_equal(pthread_create(&thread, NULL, wait_for_event, &error), 0);
	while (pthread_tryjoin_np(thread, NULL) != 0) {
		pthread_kill(thread, SIGUSR2);
		usleep(1000);
	}
	assert_int_equal(error, EINTR);

	assert_int_equal(pthread_create(&thread, NULL, wait_for_event, &error), 0);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	exchange();
}

static long
wake_ups(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

static double
cpu_share_while_idle(void)
{
	clock_t before = clock();

	usleep(IDLE_US);
	return (double)(clock() - before) / CLOCKS_PER_SEC / (IDLE_US / 1e6);
}

PAIR_TEST(an_idle_program_sleeps)
{
	long before;

	exchange();
	before = wake_ups();
	assert_true(cpu_share_while_idle() < 0.01);
	assert_in_range(wake_ups() - before, 0, MOST_WAKE_UPS);
}
