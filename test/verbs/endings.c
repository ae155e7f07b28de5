/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads and processes that are cancelled or exit in the middle of a call. */

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "end.h"

#define ROUNDS 20
#define SETTLE_US 1000
#define OUTLIVE_US 100000
#define CMD_GET_EVENT 12 /* of rdma_user_cm.h, which clashes with rdma_cma.h */

/*
 * LeakSanitizer may skip a buffer of librdmacm's, which a cancellation leaks, and cmocka's own,
 * which main leaves. With only two frames recorded, that names the very caller of malloc().
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *
__lsan_default_suppressions(void)
{
	return "leak:librdmacm.so\nleak:libcmocka.so\n";
}

/* A cancellation leaves poison on the stack, where GCC 12's ASan then ends its signal stack. */
const char *
__asan_default_options(void)
{
	return "malloc_context_size=2:use_sigaltstack=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void
assert_cancelled(pthread_t thread)
{
	void *result;

	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void
cause_event(void)
{
	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED), 0);
	end_await(&near, IBV_WC_SUCCESS);
}

static void *
take_cq_event(void *taken)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(near.channel, &cq, &context) != 0)
		return NULL;
	ibv_ack_cq_events(cq, 1);
	return taken;
}

static void *
take_async_event(void *unused)
{
	ibv_get_async_event(near.context, &(struct ibv_async_event){0});
	return unused;
}

static void *
take_cm_event(void *channel)
{
	rdma_get_cm_event(channel, &(struct rdma_cm_event *){NULL});
	return NULL;
}

/* A cancellation that is pending from the start acts at the very first chance. */
static void *
cause_event_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	cause_event();
	pthread_testcancel();
	return unused;
}

PAIR_TEST(a_cancelled_thread_finishes_its_call)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, cause_event_while_cancelled, NULL), 0);
	assert_cancelled(thread);
	assert_non_null(take_cq_event(&near));
}

static void *
poll_for_ever(void *unused)
{
	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-*): programs do, to stop such a loop. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		ibv_poll_cq(far.cq, 1, &(struct ibv_wc){0});
	return unused;
}

static void
start_and_cancel(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
	usleep(SETTLE_US);
	pthread_cancel(thread);
	assert_cancelled(thread);
}

PAIR_TEST(an_asynchronous_cancellation_waits_for_the_call)
{
	for (int round = 0; round < ROUNDS; round++)
		start_and_cancel(poll_for_ever, NULL);
}

PAIR_TEST(each_wait_for_an_event_can_be_cancelled)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	start_and_cancel(take_cq_event, NULL);
	start_and_cancel(take_async_event, NULL);
	start_and_cancel(take_cm_event, channel);
	rdma_destroy_event_channel(channel);
}

static struct rdma_event_channel *doomed;
static uint32_t *command;

/* NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): it stands for a thread. */
static void
destroy_doomed(int number __attribute__((unused)))
{
	rdma_destroy_event_channel(doomed);
	mprotect(command, 1, PROT_READ);
}
/* NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */

static void *
write_command(void *unused)
{
	return write(doomed->fd, command, sizeof(uint32_t[2])) < 0 ? unused : command;
}

/* The command cannot be read at first, so the channel goes just after the call has begun. */
TEST(a_wait_for_an_event_outlasts_its_channel)
{
	sighandler_t before = signal(SIGSEGV, destroy_doomed);
	pthread_t thread;

	doomed = rdma_create_event_channel();
	command = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*command = CMD_GET_EVENT;
	mprotect(command, 1, PROT_NONE);
	assert_int_equal(pthread_create(&thread, NULL, write_command, NULL), 0);
	usleep(OUTLIVE_US);
	pthread_cancel(thread);
	assert_cancelled(thread);
	signal(SIGSEGV, before);
	munmap(command, 1);
}

static struct rdma_cm_id *doomed_id;
static atomic_int watched_fd = -1;

/* Rove's waits call this. The override acts as another thread that overtakes the woken one. */
__attribute__((visibility("default"))) int
eventfd_read(int fd, eventfd_t *value)
{
	if (read(fd, value, sizeof(*value)) < 0)
		return -1;
	if (fd == watched_fd) {
		rdma_destroy_id(doomed_id);
		rdma_destroy_event_channel(doomed);
		watched_fd = -1;
	}
	return 0;
}

static void
doom_an_event(int flags)
{
	struct sockaddr_in peer = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

	doomed = rdma_create_event_channel();
	assert_int_equal(fcntl(doomed->fd, F_SETFL, flags), 0);
	assert_int_equal(rdma_create_id(doomed, &doomed_id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_resolve_addr(doomed_id, NULL, (struct sockaddr *)&peer, 1000), 0);
	assert_true(is_readable(doomed->fd, TIMEOUT_S * 1000));
	watched_fd = doomed->fd;
}

TEST(a_wait_outlasts_the_event_that_woke_it_and_its_channel)
{
	pthread_t thread;

	doom_an_event(0);
	assert_int_equal(pthread_create(&thread, NULL, take_cm_event, doomed), 0);
	for (int waited = 0; watched_fd >= 0; waited += SETTLE_US) {
		assert_true(waited < TIMEOUT_S * 1000000);
		usleep(SETTLE_US);
	}
	usleep(OUTLIVE_US);
	pthread_cancel(thread);
	assert_cancelled(thread);
}

TEST(a_call_that_must_not_block_fails_when_its_channel_goes)
{
	doom_an_event(O_NONBLOCK);
	assert_int_equal(rdma_get_cm_event(doomed, &(struct rdma_cm_event *){NULL}), -1);
	assert_int_equal(errno, EBADF);
}

PAIR_TEST(an_event_outlives_a_reader_that_is_cancelled_as_it_comes)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_t thread;
		void *result;

		assert_int_equal(pthread_create(&thread, NULL, take_cq_event, NULL), 0);
		usleep(SETTLE_US);
		cause_event();
		pthread_cancel(thread);
		assert_int_equal(pthread_join(thread, &result), 0);
		if (result == PTHREAD_CANCELED) {
			assert_true(is_readable(near.channel->fd, 0));
			assert_non_null(take_cq_event(&near));
		}
		assert_false(is_readable(near.channel->fd, 0));
	}
}

static void
make_refused_calls(void)
{
	assert_int_equal(end_post(&near, IBV_WR_SEND, 1, 0), EDEADLK);
	assert_int_equal(end_receive(&near, 0), EDEADLK);
	assert_int_equal(ibv_poll_cq(near.cq, 1, &(struct ibv_wc){0}), -EDEADLK);
	assert_int_equal(ibv_query_port(near.context, 1, &(struct ibv_port_attr){0}), EDEADLK);
	assert_null(ibv_alloc_pd(near.context));
	assert_null(ibv_create_comp_channel(near.context));
	assert_null(ibv_open_device(near.context->device));
	assert_int_equal(ibv_destroy_qp(near.qp), EDEADLK);
	assert_int_equal(ibv_destroy_comp_channel(near.channel), EDEADLK);
	assert_int_equal(ibv_close_device(near.context), -1);
	assert_int_equal(errno, EDEADLK);
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): programs do. */
static void
exit_at_once(int number __attribute__((unused)))
{
	exit(0);
}
/* NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */

/* A request that cannot be read raises a signal in the very middle of its call. */
static void
fault_in_a_call(void)
{
	struct ibv_send_wr *bad, *wr = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	pair_open(NULL);
	atexit(make_refused_calls);
	signal(SIGSEGV, exit_at_once);
	ibv_post_send(near.qp, wr, &bad);
	fail();
}

TEST(a_handler_that_interrupts_a_call_is_refused_others_and_can_exit)
{
	alarm(TIMEOUT_S);
	fflush(NULL);
	child_finish(child_start(fault_in_a_call));
}

static bool outlived;

static void *
outlive_main(void *unused)
{
	usleep(OUTLIVE_US);
	outlived = true;
	return unused;
}

static void
await_event_at_exit(void)
{
	assert_true(outlived);
	assert_int_equal(ibv_req_notify_cq(near.cq, 0), 0);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_READ, REGION, IBV_SEND_SIGNALED), 0);
	assert_non_null(take_cq_event(&near));
}

static void *
open_and_outlive_main(void *unused)
{
	outlive_main(NULL);
	pair_open(NULL);
	return unused;
}

static void
leave_to(void *(*function)(void *))
{
	pthread_t thread;

	atexit(await_event_at_exit);
	assert_int_equal(pthread_create(&thread, NULL, function, NULL), 0);
	pthread_detach(thread);
	pthread_exit(NULL);
}

static void
open_and_leave(void)
{
	pair_open(NULL);
	leave_to(outlive_main);
}

/* The EAL starts threads too. This is what `rove run --eal=` sets. */
static void
start_eal_and_leave(void)
{
	setenv("ROVE_RUN_EAL", "", 1);
	open_and_leave();
}

static void
leave_before_opening(void)
{
	leave_to(open_and_outlive_main);
}

TEST(a_process_ends_with_the_last_of_its_own_threads)
{
	alarm(TIMEOUT_S);
	fflush(NULL);
	child_finish(child_start(open_and_leave));
	child_finish(child_start(start_eal_and_leave));
	child_finish(child_start(leave_before_opening));
}

static int report[2];
static bool exits_twice;

static void *
exit_too(void *unused __attribute__((unused)))
{
	exit(0);
}

/* This runs before the libraries' destructors, and lets a second exit() overtake them. */
static __attribute__((destructor)) void
start_second_exit(void)
{
	if (exits_twice && pthread_create(&(pthread_t){0}, NULL, exit_too, NULL) == 0)
		usleep(OUTLIVE_US);
}

static void
exit_from_two_threads(void)
{
	pair_open(NULL);
	setenv("ROVE_RUN_COUNTERS", "1", 1);
	dup2(report[1], STDERR_FILENO);
	exits_twice = true;
	exit(0);
}

TEST(the_library_finishes_though_two_threads_exit_together)
{
	char text[4096] = "";

	assert_int_equal(pipe2(report, O_NONBLOCK), 0);
	fflush(NULL);
	child_finish(child_start(exit_from_two_threads));
	assert_true(read(report[0], text, sizeof(text) - 1) > 0);
	assert_non_null(strstr(text, "counters of process"));
	close(report[0]);
	close(report[1]);
}

static atomic_int waiter;

static void
do_nothing(int number __attribute__((unused)))
{
}

static void *
await_signal(void *channel)
{
	waiter = gettid();
	assert_int_equal(ibv_get_cq_event(channel, &(struct ibv_cq *){NULL}, &(void *){NULL}), -1);
	assert_int_equal(errno, EINTR);
	return NULL;
}

static bool
waiter_is_reading(void)
{
	char path[64], text[64] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", waiter);
	fd = open(path, O_RDONLY);
	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return text[0] != 'r' && strtol(text, NULL, 10) == SYS_read;
}

/* The waiter frees the channel, and ASan sees whether it is touched after that. */
PAIR_TEST(a_wait_may_outlive_its_channel)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(near.context);
	pthread_t thread;

	alarm(TIMEOUT_S);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing}, NULL);
	assert_int_equal(pthread_create(&thread, NULL, await_signal, channel), 0);
	while (waiter == 0 || !waiter_is_reading())
		usleep(SETTLE_US);
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
	pthread_kill(thread, SIGUSR2);
	assert_int_equal(pthread_join(thread, NULL), 0);
}
