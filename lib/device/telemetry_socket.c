/* SPDX-License-Identifier: BSD-3-Clause */
/* Serves telemetry in a process that has no EAL, at the EAL's place and in its protocol. */

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "device/telemetry.h"
#include "os/close_on_fork.h"
#include "os/runtime_dir.h"
#include "os/thread.h"

/* As DPDK's. */
#define MAX_CLIENTS 10
#define REQUEST_SIZE 1024

static pid_t owner; /* the child of a fork has no server until it asks for its own */
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct pollfd fds[1 + MAX_CLIENTS]; /* the listener, and then the clients or -1 */

static void
hang_up(struct pollfd *client)
{
	rv_close_on_fork_close(client->fd);
	client->fd = -1;
}

static void
reply_or_hang_up(struct pollfd *client, const char *text, size_t len)
{
	if (send(client->fd, text, len, MSG_NOSIGNAL) < 0)
		hang_up(client);
}

/* Returns false if the listener is broken, as when the program has closed every descriptor. */
static bool
greet(void)
{
	struct pollfd *client = fds + 1;
	int fd = accept4(fds[0].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	char text[128];

	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		return sleep(1) == 0;
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	while (client < fds + RTE_DIM(fds) && client->fd >= 0)
		client++;
	if (client == fds + RTE_DIM(fds))
		return close(fd) == 0;
	*client = (struct pollfd){rv_close_on_fork(fd), POLLIN, 0};
	reply_or_hang_up(
		client, text,
		snprintf(text, sizeof(text),
			 "{\"version\":\"Rove %d.%d.%d\",\"pid\":%d,\"max_output_len\":%d}",
			 ROVE_VERSION_MAJOR, ROVE_VERSION_MINOR, ROVE_VERSION_PATCH, owner,
			 RV_TELEMETRY_REPLY_SIZE));
	return true;
}

static void
answer(struct pollfd *client)
{
	char request[REQUEST_SIZE], text[RV_TELEMETRY_REPLY_SIZE], *parameters = request;
	struct rv_telemetry_reply reply = {.text = text};
	ssize_t len = recv(client->fd, request, sizeof(request) - 1, 0);

	if (len <= 0) {
		hang_up(client);
		return;
	}
	request[len] = '\0';
	strsep(&parameters, ",");
	rv_reply_begin_text(&reply, request);
	rv_reply_end_text(&reply, rv_telemetry_run(request, parameters, &reply) < 0);
	reply_or_hang_up(client, text, reply.len);
}

static void *
serve(void *unused __rte_unused)
{
	while (poll(fds, RTE_DIM(fds), -1) >= 0 || errno == EINTR) {
		for (size_t i = 1; i < RTE_DIM(fds); i++)
			if (fds[i].revents != 0)
				answer(&fds[i]);
		if (fds[0].revents != 0 && !greet())
			break;
	}
	return NULL;
}

/* It runs before the directory is removed, which was arranged for earlier. */
static void
remove_socket(void)
{
	if (owner == getpid())
		unlink(address.sun_path);
}

void
rv_telemetry_serve(void)
{
	int fd;

	if (owner == getpid() || rv_runtime_prepare() == NULL)
		return;
	rv_runtime_socket(address.sun_path, sizeof(address.sun_path));
	fd = rv_close_on_fork(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		rv_close_on_fork_close(fd);
		return;
	}
	owner = getpid();
	atexit(remove_socket);
	for (size_t i = 0; i < RTE_DIM(fds); i++)
		fds[i] = (struct pollfd){i == 0 ? fd : -1, POLLIN, 0};
	if (listen(fd, MAX_CLIENTS) < 0 || !rv_thread_start("rove-telemetry", serve))
		rv_close_on_fork_close(fd);
}
