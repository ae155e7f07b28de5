/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages that a peer can cause do no harm, whatever has become of standard error. */

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "end.h"

/* Closes `fd`. */
static void
cause_message(int fd)
{
	int usual = dup(STDERR_FILENO);

	assert_int_equal(dup2(fd, STDERR_FILENO), STDERR_FILENO);
	close(fd);
	near.peer.addr += REGION;
	alarm(TIMEOUT_S);
	assert_int_equal(end_post(&near, IBV_WR_RDMA_WRITE, 1, IBV_SEND_SIGNALED), 0);
	end_await(&near, IBV_WC_REM_ACCESS_ERR);
	alarm(0);
	assert_int_equal(dup2(usual, STDERR_FILENO), STDERR_FILENO);
	close(usual);
}

PAIR_TEST(a_pipe_with_room_gets_the_message)
{
	char text[4096] = "";
	int fds[2];

	assert_int_equal(pipe(fds), 0);
	cause_message(fds[1]);
	assert_true(read(fds[0], text, sizeof(text) - 1) > 0);
	assert_non_null(strstr(text, "rove run: QP "));
	close(fds[0]);
}

PAIR_TEST(a_pipe_with_no_reader_does_not_end_the_program)
{
	int fds[2];

	signal(SIGPIPE, SIG_DFL);
	assert_int_equal(pipe(fds), 0);
	close(fds[0]);
	cause_message(fds[1]);
}

PAIR_TEST(a_full_pipe_does_not_hang_the_program)
{
	static const char filling[65536];
	int fds[2], size;

	assert_int_equal(pipe(fds), 0);
	size = fcntl(fds[1], F_SETPIPE_SZ, 1);
	assert_in_range(size, 1, sizeof(filling));
	assert_int_equal(write(fds[1], filling, size), size);
	cause_message(fds[1]);
	close(fds[0]);
}
