/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes lines to standard error. */

#include "notice.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include <rove.h>
#include <rte_common.h>

#include "include/rove_run.h"
#include "preload/real.h"

#define PREFIX "rove run: "
#define MAX_NOTICES 10
#define MAX_UNSUPPORTED 64
/* A peer can cause a message, and must not hang a program whose standard error nobody reads. */
#define ROOM_WAIT_MS 20

NEXT_AT_LOAD(poll)

static bool
is_verbose(void)
{
	return secure_getenv(VB_VERBOSE_VARIABLE) != NULL;
}

/* A pipe whose reader has gone raises SIGPIPE, which would end the program. */
static void
write_without_signal(const char *line)
{
	const struct iovec parts[] = {
		{(char *)PREFIX, strlen(PREFIX)}, {(char *)line, strlen(line)}, {(char *)"\n", 1}};
	sigset_t broken_pipe, mask, pending;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
	sigpending(&pending);
	if (writev(STDERR_FILENO, parts, RTE_DIM(parts)) < 0 && errno == EPIPE &&
	    !sigismember(&pending, SIGPIPE))
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* The caller may hold a lock, so it must not be cancelled here. */
void
vb_print(const char *line)
{
	struct pollfd room = {STDERR_FILENO, POLLOUT, 0};
	int saved = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (is_verbose() || next_poll()(&room, 1, ROOM_WAIT_MS) == 1)
		write_without_signal(line);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved;
}

void
vb_notice(const char *format, ...)
{
	static atomic_ulong shown;
	unsigned long number = is_verbose() ? 0 : ++shown;
	char line[1024];
	va_list list;

	va_start(list, format);
	vsnprintf(line, sizeof(line), format, list);
	va_end(list);
	if (number <= MAX_NOTICES)
		vb_print(line);
	if (number == MAX_NOTICES)
		vb_print("further messages are shown only with -v");
}

static bool
is_new(const char *cause)
{
	static atomic_uint hashes[MAX_UNSUPPORTED];
	unsigned int hash = 1;

	for (; *cause != '\0'; cause++)
		hash = 31 * hash + 2 * *cause; /* stays odd, and so is never 0 */
	for (int i = 0; i < MAX_UNSUPPORTED; i++) {
		unsigned int seen = 0;

		if (atomic_compare_exchange_strong(&hashes[i], &seen, hash) || seen == hash)
			return seen == 0;
	}
	return false;
}

void
vb_explain(int error, const char *cause)
{
	if (is_verbose() || ((error == EOPNOTSUPP || error == ENOSYS) && is_new(cause)))
		vb_print(cause);
}

int
vb_check(int result)
{
	return result >= 0 ? 0 : vb_refuse(-result, rove_last_error());
}

int
vb_check_and_report(int result)
{
	if (result >= 0)
		return 0;
	vb_notice("%s", rove_last_error());
	return errno = -result;
}
