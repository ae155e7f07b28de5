/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client of rdma_cm that connects, checks that it has gained no child, and ends in a chosen way.
 *
 *     victim ADDRESS pause|abort|_exit|exec|fork
 */

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define STATUS 7

static void
connect_to(const char *host)
{
	struct ibv_qp_init_attr qp = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
	struct addrinfo *found;
	struct rdma_cm_id *id;

	if (getaddrinfo(host, "7174", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
		errx(2, "%s is no address", host);
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0 ||
	    rdma_resolve_addr(id, NULL, found->ai_addr, 20000) != 0 ||
	    rdma_resolve_route(id, 20000) != 0 || rdma_create_qp(id, NULL, &qp) != 0 ||
	    rdma_connect(id, NULL) != 0)
		err(1, "cannot connect");
	freeaddrinfo(found);
}

int
main(int argc, char **argv)
{
	int ends[2], subreaper = 0;
	sigset_t signals;

	if (argc != 3)
		errx(2, "usage: victim ADDRESS pause|abort|_exit|exec|fork");
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	if (pipe(ends) < 0)
		err(1, "pipe");
	connect_to(argv[1]);

	sigpending(&signals);
	if (waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD ||
	    sigismember(&signals, SIGCHLD))
		errx(1, "it has a child that it never made");
	if (prctl(PR_GET_CHILD_SUBREAPER, &subreaper) < 0 || !subreaper)
		errx(1, "it is no subreaper any more");
	/* This would hang if another process had the writing end. */
	if (close(ends[1]) < 0 || read(ends[0], &(char){0}, 1) != 0)
		err(1, "the pipe");
	warnx("connected");

	if (strcmp(argv[2], "abort") == 0)
		abort();
	if (strcmp(argv[2], "_exit") == 0 || (strcmp(argv[2], "fork") == 0 && fork() > 0))
		_exit(STATUS);
	if (strcmp(argv[2], "exec") == 0)
		execlp("sleep", "sleep", "600", NULL);
	pause();
	return 1;
}
