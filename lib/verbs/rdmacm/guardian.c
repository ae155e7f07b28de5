/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starts the guardian, a process that disconnects the program's peers if it is killed. It is not a
 * child of the program, has its own session, shares no memory but the journal, and holds none of
 * the program's descriptors. It learns of the program's death, or exec, when a pipe closes.
 */

#include "rdmacm/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "include/rove_run.h"
#include "objects/objects.h"

#define STACK_SIZE ((size_t)256 * 1024)

struct launch {
	const char *command;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	int error;
};

static bool tried;
static int pipe_writer = -1; /* the pipe's writing end */

static int
spawn_and_exit(void *argument)
{
	struct launch *launch = argument;
	char *argv[] = {(char *)"rove", (char *)"run", (char *)VB_GUARDIAN_OPTION, NULL};
	pid_t pid;

	launch->error =
		posix_spawn(&pid, launch->command, &launch->actions, &launch->attr, argv, environ);
	return 0;
}

/*
 * A child that sends no signal at its end is invisible to wait() and SIGCHLD, and its own child
 * becomes an orphan. The guardian keeps all signals blocked, so it outlives a SIGTERM to everyone.
 */
static int
spawn_orphan(struct launch *launch)
{
	static char stack[STACK_SIZE] __rte_cache_aligned;
	sigset_t all, before;
	int subreaper = 0;
	pid_t child;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	child = clone(spawn_and_exit, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
	if (child < 0)
		launch->error = errno;
	else
		waitpid(child, NULL, __WCLONE);
	prctl(PR_SET_CHILD_SUBREAPER, subreaper);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return launch->error;
}

static int
spawn(const char *command, int pipe_end, int journal)
{
	struct launch launch = {.command = command};
	posix_spawn_file_actions_t *actions = &launch.actions;
	int ret;

	posix_spawnattr_init(&launch.attr);
	posix_spawn_file_actions_init(actions);
	ret = posix_spawnattr_setflags(&launch.attr, POSIX_SPAWN_SETSID);
	ret = ret ?: posix_spawn_file_actions_adddup2(actions, pipe_end, STDIN_FILENO);
	ret = ret ?: posix_spawn_file_actions_adddup2(actions, journal, VB_GUARDIAN_JOURNAL_FD);
	for (int fd = STDOUT_FILENO; ret == 0 && fd <= STDERR_FILENO; fd++)
		ret = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_WRONLY, 0);
	ret = ret ?: posix_spawn_file_actions_addclosefrom_np(actions, VB_GUARDIAN_JOURNAL_FD + 1);
	ret = ret ?: spawn_orphan(&launch);
	posix_spawn_file_actions_destroy(actions);
	posix_spawnattr_destroy(&launch.attr);
	return ret;
}

/* Returns an errno, which is ENOTSUP if the device has only Rove peers. */
static int
start(const char *command)
{
	int ends[2], journal, ret;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	journal = memfd_create("rove-journal", MFD_CLOEXEC);
	ret = journal < 0 ? errno : -rove_cm_journal_start(vb_process.device, journal);
	ret = ret ?: spawn(command, ends[0], journal);
	if (journal >= 0)
		close(journal);
	close(ends[0]);
	pipe_writer = ends[1];
	if (ret != 0)
		vb_guardian_release();
	return ret;
}

/* Process 1 would adopt the guardian, and its death ends every other process anyway. */
void
vb_guardian_start(void)
{
	const char *command = secure_getenv(VB_COMMAND_VARIABLE);
	int ret;

	if (tried || command == NULL || getpid() == 1)
		return;
	ret = start(command);
	tried = ret != EMFILE;
	if (tried && ret != 0 && ret != ENOTSUP)
		vb_notice("cannot start %s to disconnect for this process if it is killed: %s",
			  command, strerror(ret));
}

void
vb_guardian_release(void)
{
	if (pipe_writer >= 0)
		close(pipe_writer);
	pipe_writer = -1;
	tried = false;
}
