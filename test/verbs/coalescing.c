/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * While a program polls steadily, frames wait for its next call. A test repeats until it has seen
 * that, since on a busy machine the program may not poll steadily for a while.
 */

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "end.h"

static void
repeat_until(bool (*happens)(void))
{
	for (time_t end = time(NULL) + TIMEOUT_S; !happens();)
		assert_true(time(NULL) < end);
}

/* The sender's completions show what came first. */
static bool
reply_overtakes_ack(void)
{
	struct ibv_wc first;

	assert_int_equal(end_receive(&near, 0) | end_receive(&far, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
	end_await(&far, IBV_WC_SUCCESS);
	assert_int_equal(end_post(&far, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
	first = end_await(&near, IBV_WC_SUCCESS);
	end_await(&near, IBV_WC_SUCCESS);
	end_await(&far, IBV_WC_SUCCESS);
	return first.opcode == IBV_WC_RECV;
}

PAIR_TEST(a_reply_leaves_before_the_ack)
{
	repeat_until(reply_overtakes_ack);
}

/* A request reads its memory as it leaves, so a later change shows that it has waited. */
static bool
second_post_waits(void)
{
	near.bytes[0] = 0;
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED), 0);
	near.bytes[0] = 1;
	end_await(&near, IBV_WC_SUCCESS);
	return far.bytes[0] == 1;
}

PAIR_TEST(posts_that_come_together_leave_together)
{
	repeat_until(second_post_waits);
}

static bool
second_byte_has_come(void)
{
	return __atomic_load_n(&far.bytes[1], __ATOMIC_ACQUIRE) == 1;
}

PAIR_TEST(a_post_that_waits_leaves_though_no_call_follows)
{
	repeat_until(second_post_waits);
	near.bytes[1] = 1;
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 2, 0), 0);
	repeat_until(second_byte_has_come);
}

/* One turn of an event loop, which posts two requests and then only waits in poll(). */
static bool
second_post_outlasts(void (*work)(void))
{
	struct pollfd channel = {.fd = near.channel->fd, .events = POLLIN};
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	near.bytes[0] = 0;
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED), 0);
	if (work != NULL)
		work();
	near.bytes[0] = 1;
	assert_int_equal(poll(&channel, 1, TIMEOUT_S * 1000), 1);
	assert_int_equal(ibv_get_cq_event(near.channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	end_await(&near, IBV_WC_SUCCESS);
	return far.bytes[0] == 1;
}

static bool
second_post_waits_for_poll(void)
{
	return second_post_outlasts(NULL);
}

PAIR_TEST(the_posts_of_an_event_loop_leave_when_it_waits)
{
	repeat_until(second_post_waits_for_poll);
	near.bytes[1] = 1;
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 2, 0), 0);
	repeat_until(second_byte_has_come);
}

PAIR_TEST(the_wait_of_an_event_loop_keeps_its_timeout)
{
	struct pollfd channel = {.fd = near.channel->fd, .events = POLLIN};
	struct timespec start, end;

	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	assert_int_equal(poll(&channel, 1, 0), 0);
	clock_gettime(CLOCK_MONOTONIC, &start);
	assert_int_equal(poll(&channel, 1, 20), 0);
	clock_gettime(CLOCK_MONOTONIC, &end);
	assert_true((end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1e6 >= 20);
}

/* On a busy machine the timer may expire before the wait begins, which then takes no time. */
static bool
select_takes_some_of_its_time(void)
{
	struct timeval time = {.tv_sec = TIMEOUT_S};
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	fd_set set;

	timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
	FD_ZERO(&set);
	FD_SET(timer, &set);
	assert_int_equal(select(timer + 1, &set, NULL, NULL, &time), 1);
	close(timer);
	return time.tv_sec == TIMEOUT_S - 1;
}

PAIR_TEST(the_select_of_an_event_loop_leaves_the_time_that_remains)
{
	struct timeval time = {.tv_usec = 1000};

	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	assert_int_equal(select(0, NULL, NULL, NULL, &time), 0);
	assert_int_equal(time.tv_sec | time.tv_usec, 0);
	repeat_until(select_takes_some_of_its_time);
}

static void
poll_in_handler(int number __attribute__((unused)))
{
	poll(NULL, 0, 0);
}

static void
take_a_signal(void)
{
	raise(SIGUSR1);
}

static bool
second_post_outlasts_a_handler(void)
{
	return second_post_outlasts(take_a_signal);
}

/* The handler might have interrupted malloc(), which the worker may call. */
PAIR_TEST(a_wait_in_a_signal_handler_does_not_run_the_worker)
{
	signal(SIGUSR1, poll_in_handler);
	repeat_until(second_post_outlasts_a_handler);
}

static void
poll_in_handler_with_info(int number, siginfo_t *info, void *context)
{
	if (info->si_signo == number && context != NULL)
		poll_in_handler(number);
}

/* Such a handler runs with the signal mask of the loop. */
PAIR_TEST(a_wait_in_a_handler_with_sa_nodefer_does_not_run_the_worker)
{
	struct sigaction action = {.sa_handler = poll_in_handler, .sa_flags = SA_NODEFER};

	sigaction(SIGUSR1, &action, NULL);
	repeat_until(second_post_outlasts_a_handler);
	action.sa_sigaction = poll_in_handler_with_info;
	action.sa_flags |= SA_SIGINFO;
	sigaction(SIGUSR1, &action, NULL);
	repeat_until(second_post_outlasts_a_handler);
	signal(SIGUSR1, SIG_DFL);
}

static volatile sig_atomic_t waiting, signalled_in_wait;
static int epoll_fd, signals_missed;

static void
note_signal(int number __attribute__((unused)))
{
	signalled_in_wait = waiting;
}

/* A new thread's first wait polls for 100 us before it sleeps. The signal comes in that time. */
static void *
wait_for_a_signal(void *in_epoll)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
	timer_t timer;
	int ret;

	event._sigev_un._tid = gettid();
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	ibv_req_notify_cq(near.cq, 0);
	signalled_in_wait = false;
	timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
	waiting = true;
	ret = in_epoll ? epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 20) : poll(NULL, 0, 20);
	waiting = false;
	signals_missed += signalled_in_wait && ret == 0;
	timer_delete(timer);
	return NULL;
}

/* Any program can miss a signal that comes just before the call or at its timeout, but seldom. */
PAIR_TEST(a_signal_ends_a_wait_that_is_still_polling)
{
	enum {
		ROUNDS = 40
	};
	pthread_t thread;

	signal(SIGUSR1, note_signal);
	epoll_fd = epoll_create1(0);
	for (uintptr_t in_epoll = 0; in_epoll < 2; in_epoll++) {
		signals_missed = 0;
		for (int i = 0; i < ROUNDS; i++) {
			assert_int_equal(
				pthread_create(&thread, NULL, wait_for_a_signal, (void *)in_epoll),
				0);
			pthread_join(thread, NULL);
		}
		assert_in_range(signals_missed, 0, ROUNDS / 2);
	}
	close(epoll_fd);
}

static volatile sig_atomic_t handler_result;

static void
arm_in_handler(int number __attribute__((unused)))
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	handler_result = ibv_req_notify_cq(near.cq, 0);
}

static bool
handler_has_run(void)
{
	poll(NULL, 0, 0);
	return handler_result >= 0;
}

/* A handler that found the lock held would also leave it held, if it called siglongjmp(). */
PAIR_TEST(a_signal_never_interrupts_a_wait_that_holds_a_lock)
{
	sighandler_t before = signal(SIGALRM, arm_in_handler);

	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	for (int i = 0; i < 200; i++) {
		handler_result = -1;
		ualarm(50, 0);
		repeat_until(handler_has_run);
		assert_int_equal(handler_result, 0);
	}
	signal(SIGALRM, before);
}

static bool ends_by_exec;
/* A sanitized library cannot be preloaded into a program that lacks the sanitizer's runtime. */
static char *const no_preload[] = {NULL};

/* An empty message ends it. */
static void
echo_and_exit(struct end *own)
{
	assert_int_equal(end_receive(own, 0) | end_receive(own, 0), 0);
	for (;;) {
		struct ibv_wc wc = end_await(own, IBV_WC_SUCCESS);

		if (wc.opcode != IBV_WC_RECV)
			continue;
		if (wc.byte_len == 0)
			_exit(ends_by_exec ? execle("/bin/sh", "sh", "-c", ":", NULL, no_preload) :
					     0);
		assert_int_equal(end_receive(own, 0), 0);
		assert_int_equal(end_post(own, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
	}
}

/* Two processes that spin may share one CPU, and then this never sees the ACK wait. */
static void
send_a_last_message(void)
{
	time_t end = time(NULL) + 2;
	bool waited = false;
	pid_t child;

	end_open(&near);
	child = child_connect(&near, SPEC, echo_and_exit);
	while (!waited && time(NULL) < end) {
		assert_int_equal(end_receive(&near, 0), 0);
		assert_int_equal(end_post(&near, IBV_WR_SEND, 1, IBV_SEND_SIGNALED), 0);
		waited = end_await(&near, IBV_WC_SUCCESS).opcode == IBV_WC_RECV;
		end_await(&near, IBV_WC_SUCCESS);
	}
	assert_int_equal(end_post(&near, IBV_WR_SEND, 0, IBV_SEND_SIGNALED), 0);
	end_await(&near, IBV_WC_SUCCESS);
	child_finish(child);
	end_close(&near);
}

TEST(a_program_that_ends_at_once_has_acknowledged_its_last_message)
{
	ends_by_exec = false;
	send_a_last_message();
}

TEST(a_program_that_calls_exec_at_once_has_acknowledged_its_last_message)
{
	ends_by_exec = true;
	send_a_last_message();
}
