/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's connect() and accept() on loopback, each on its own CPU, with every connection held
 * open. Two processes, so that each stays under the usual limit on descriptors.
 *
 * Usage: tcp_connect CONNECTIONS CLIENT_CPU SERVER_CPU
 */

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/system.h"

#define MUST(call) must(call, #call)

static int
must(int result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

/* It polls, as Rove does. Its sockets end with a reset, so that no time-wait slows a later run. */
static void
serve(int listener, int control, long count)
{
	char byte = 0;

	MUST(setsockopt(listener, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
			sizeof(struct linger)));
	MUST(write(control, &byte, 1));
	while (count > 0) {
		int fd = accept(listener, NULL, NULL);

		if (fd < 0 && (errno != EAGAIN || getppid() == 1))
			err(1, "accept");
		count -= fd >= 0;
	}
	MUST(write(control, &byte, 1));
	MUST(read(control, &byte, 1));
}

int
main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = MUST(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)), control[2];
	struct rlimit limit;
	double start;
	long count;
	char byte;

	if (argc != 4)
		errx(2, "give the number of connections, and two CPUs");
	count = strtol(argv[1], NULL, 10);
	MUST(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &limit));
	MUST(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}));
	MUST(listen(listener, SOMAXCONN));
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, control));
	if (MUST(fork()) == 0) {
		close(control[0]);
		pin_to_cpu(argv[3]);
		serve(listener, control[1], count);
		return 0;
	}
	close(control[1]);
	close(listener);
	pin_to_cpu(argv[2]);
	MUST(read(control[0], &byte, 1));

	start = now_ns();
	for (long i = 0; i < count; i++)
		MUST(connect(MUST(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&address,
			     sizeof(address)));
	if (read(control[0], &byte, 1) != 1)
		errx(1, "the server has ended");
	printf("{\"conn_per_s\": %f}\n", 1e9 * count / (now_ns() - start));
	close(control[0]);
	return MUST(wait(NULL)) < 0;
}
