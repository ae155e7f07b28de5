/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An echo service with one pool of 4,095 mbufs, whose clients send 2 MiB messages, and are killed
 * and restarted. Client 0 is never killed. A client that gets a wrong echo exits.
 *
 * Usage: kills COUNT
 */

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "support/objects.h"
#include "support/system.h"

#define CLIENTS 4
#define LENGTH (2u << 20)
#define POOL_SIZE 4095
#define LONGEST_WAIT_NS 60e9
#define LONGEST_DELAY_NS 5000000
#define RUN_UNTIL(condition)                                                      \
	for (double until = now_ns() + LONGEST_WAIT_NS; !(condition); run(serve)) \
		if (now_ns() > until)                                             \
	errx(1, "gave up waiting for %s", #condition)

/* Starts each message. The rest of its words count up from `serial`. */
struct header {
	uint32_t client, pid, serial;
};

static struct rove_device *device;
static struct rove_channel_group *group;
static struct sockaddr_in address;
static pid_t pids[CLIENTS];
static uint64_t echoes[CLIENTS]; /* for the present process of each */
static unsigned int opened, closed;

/* Sleeps while there is no work, as a program that shares its CPU would. */
static void
run(void (*handle)(const struct rove_channel_event *event))
{
	struct rove_channel_event events[32];
	unsigned int work = rove_poll(device);
	int count = rove_channel_group_poll(group, events, 32), timeout;

	for (int i = 0; i < count; i++)
		handle(&events[i]);
	timeout = rove_channel_group_timeout(group);
	if (work == 0 && count == 0 && timeout != 0 && rove_device_arm(device) == 0)
		is_readable(rove_device_fd(device), timeout < 0 ? 100 : timeout);
}

static void
serve(const struct rove_channel_event *event)
{
	struct rove_channel *channel = event->channel;
	struct rte_mbuf *message;
	int length;

	if (event->context == NULL) {
		rove_channel_set_context(channel, channel);
		opened++;
	}
	while ((length = rove_channel_peek(channel)) >= 0 &&
	       rove_channel_check_send(channel, length) == 0 &&
	       rove_channel_receive_mbufs(channel, &message, 1) == 1) {
		const struct header *header = rte_pktmbuf_mtod(message, const struct header *);

		if (length != LENGTH || header->client >= CLIENTS)
			errx(1, "a request is damaged");
		echoes[header->client] += header->pid == (uint32_t)pids[header->client];
		MUST(rove_channel_send_mbufs(channel, &message, 1));
	}
	if (event->type == ROVE_CHANNEL_CLOSED) {
		MUST(rove_channel_close(channel));
		closed++;
	}
}

static struct header next_request, next_echo;

static struct iovec
compose(struct header header)
{
	static uint32_t words[LENGTH / sizeof(uint32_t)];

	for (size_t i = 0; i < RTE_DIM(words); i++)
		words[i] = header.serial + i;
	memcpy(words, &header, sizeof(header));
	return (struct iovec){words, LENGTH};
}

static void
ask(const struct rove_channel_event *event)
{
	static uint8_t echo[LENGTH];
	struct iovec message = {echo, LENGTH};

	if (event->type == ROVE_CHANNEL_RESET || event->type == ROVE_CHANNEL_CLOSED)
		errx(1, "%s", rove_channel_error(event->channel));
	for (; rove_channel_receive(event->channel, &message, 1) == 1; next_echo.serial++)
		if (message.iov_len != LENGTH ||
		    memcmp(echo, compose(next_echo).iov_base, LENGTH) != 0)
			errx(1, "echo %u is wrong", next_echo.serial);
	for (; rove_channel_check_send(event->channel, LENGTH) == 0; next_request.serial++) {
		message = compose(next_request);
		MUST(rove_channel_send(event->channel, &message, 1));
	}
}

static _Noreturn void
be_client(uint32_t number)
{
	struct rove_channel *channel;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	next_request = next_echo = (struct header){number, getpid(), 0};
	MUST(rove_device_open(ATTR(rove_device_attr, .flags = ROVE_DEVICE_NO_EAL), &device));
	MUST(rove_channel_group_create(device, NULL, &group));
	MUST(rove_channel_connect(group, (struct sockaddr *)&address, NULL, &channel));
	while (getppid() != 1)
		run(ask);
	exit(1);
}

static void
start_client(unsigned int number)
{
	char name[] = "kills", role[] = "client", text[] = {'0' + number, '\0'};

	echoes[number] = 0;
	if (posix_spawn(&pids[number], "/proc/self/exe", NULL, NULL,
			(char *[]){name, role, text, NULL}, environ) != 0)
		errx(1, "cannot start a client");
}

static void
kill_client(unsigned int number)
{
	int status;

	kill(pids[number], SIGKILL);
	if (waitpid(pids[number], &status, 0) < 0 || !WIFSIGNALED(status) ||
	    WTERMSIG(status) != SIGKILL)
		errx(1, "client %u had failed before it was killed", number);
}

static void
be_service(unsigned int kills)
{
	struct rte_mempool *pool;
	uint64_t before;

	MUST(rove_device_open(NULL, &device));
	pool = rte_pktmbuf_pool_create("all", POOL_SIZE, 32, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	if (pool == NULL)
		errx(1, "cannot create the pool");
	MUST(rove_channel_group_create(device, ATTR(rove_channel_group_attr, .pool = pool),
				       &group));
	MUST(rove_channel_listen(group, (struct sockaddr *)&address, NULL));
	for (unsigned int i = 0; i < CLIENTS; i++)
		start_client(i);
	for (unsigned int i = 0; i < kills; i++) {
		unsigned int victim = 1 + i % (CLIENTS - 1);
		double due;

		RUN_UNTIL(echoes[victim] > 0);
		due = now_ns() + random() % LONGEST_DELAY_NS;
		RUN_UNTIL(now_ns() > due);
		kill_client(victim);
		start_client(victim);
	}
	before = echoes[0];
	RUN_UNTIL(echoes[0] > before + 1);
	for (unsigned int i = 0; i < CLIENTS; i++)
		kill_client(i);
	RUN_UNTIL(closed == opened);
	printf("%u kills, %u channels, %" PRIu64 " echoes for client 0, %u mbufs in use\n", kills,
	       opened, echoes[0], rte_mempool_in_use_count(pool));
	MUST(rove_channel_group_destroy(group) ?: rove_device_close(device));
}

int
main(int argc, char **argv)
{
	address = (struct sockaddr_in){AF_INET, htons(7471), {htonl(INADDR_LOOPBACK)}, {0}};
	if (argc == 3)
		be_client(strtoul(argv[2], NULL, 10));
	if (argc != 2)
		errx(2, "usage: kills COUNT");
	be_service(strtoul(argv[1], NULL, 10));
	return 0;
}
