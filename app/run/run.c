/* SPDX-License-Identifier: BSD-3-Clause */
/* rove run: executes the program, with the library that serves rove0 preloaded. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rte_common.h>

#include <rove.h>
#include <rove_run.h>

#include "cli/option.h"
#include "cli/report.h"
#include "commands.h"
#include "run/middleware.h"

#define MARK_PREFIX "rove-run-"

static const char usage[] =
	"Usage: rove run [OPTIONS] PROGRAM [ARGUMENT...]\n"
	"\n"
	"Runs a libibverbs or librdmacm program, and its children, with Rove as the device rove0.\n";

struct options {
	const char *device, *eal;
	bool verbose, counters;
};

static const struct option_row rows[] = {
	{'d', "device", "SPEC",
	 "shm[:NAME], [udp:|xdp:]IFNAME, mlx5dv:IBDEV or port:NAME,\n"
	 "with any options (default $ROVE_DEVICE, or else shm)",
	 TEXT(device)},
	{'v', "verbose", NULL, "say why each call fails", FLAG(verbose)},
	{0, "counters", NULL, "print each process's counters when it exits", FLAG(counters)},
	{0, "eal", "'ARGS'", "start the EAL, with these arguments too", TEXT(eal)},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows, .options_first = true};

static int
set(const char *variable, const char *value)
{
	return setenv(variable, value, 1) == 0 ? STATUS_OK : fail("too little memory");
}

static int
join(const char *variable, const char *first, const char *second)
{
	char *list;
	int status;

	if (first == NULL || first[0] == '\0')
		return set(variable, second);
	if (asprintf(&list, "%s:%s", first, second) < 0)
		return fail("too little memory");
	status = set(variable, list);
	free(list);
	return status;
}

/* Appends, since a sanitizer that is preloaded already must stay first. */
static int
append(const char *variable, const char *item)
{
	return join(variable, getenv(variable), item);
}

/*
 * Puts bin/ beside the library on the PATH. It holds a replacement for the one command that cannot
 * find rove0 through the preloaded library.
 */
static int
prepend_command_path(const char *library)
{
	const char *path = getenv("PATH");
	char directory[PATH_MAX + sizeof("/bin")];

	sprintf(directory, "%.*s/bin", (int)(strrchr(library, '/') - library), library);
	return path != NULL ? join("PATH", directory, path) : STATUS_OK;
}

/* The verbs library lies below librove's directory, both in the build and once installed. */
static int
find_library(char path[PATH_MAX])
{
	static const char *const places[] = {"verbs", "rove"};
	char directory[PATH_MAX];
	Dl_info librove;

	if (dladdr(rove_version(), &librove) == 0 || realpath(librove.dli_fname, directory) == NULL)
		return fail("cannot tell where librove is");
	dirname(directory);
	for (size_t i = 0; i < RTE_DIM(places); i++)
		if (snprintf(path, PATH_MAX, "%s/%s/" VB_LIBRARY, directory, places[i]) <
			    PATH_MAX &&
		    access(path, R_OK) == 0)
			return STATUS_OK;
	return fail("there is no rove/" VB_LIBRARY " in %s: build Rove with libibverbs' headers",
		    directory);
}

/* A space would end an item of LD_PRELOAD, but not one of the search path. */
static int
add_preload(const char *directory, const char *name)
{
	char path[2 * PATH_MAX];

	if (strchr(directory, ' ') != NULL)
		return append("LD_LIBRARY_PATH", directory) ?: append("LD_PRELOAD", name);
	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return append("LD_PRELOAD", path);
}

static int
preload(void)
{
	char path[PATH_MAX], *directory;
	int status = find_library(path);

	if (status != STATUS_OK || strstr(getenv("LD_PRELOAD") ?: "", VB_LIBRARY) != NULL)
		return status;
	if (strchr(path, ':') != NULL)
		return fail("cannot preload %s: move it to a path without a colon", path);
	/* ASan refuses to start behind a preloaded library. Rove's hooks pass every call on. */
	if (prepend_command_path(path) != STATUS_OK ||
	    append("ASAN_OPTIONS", "verify_asan_link_order=0") != STATUS_OK)
		return STATUS_FAILED;
	directory = dirname(path);
	/* Loaded as a dependency, librove would follow glibc, and its hooks would not run. */
	return add_preload(directory, VB_LIBRARY) ?:
						    add_preload(dirname(directory), "librove.so.1");
}

/* Checks the spec here, since the program would only report that some verbs call failed. */
static int
check_device(void)
{
	struct rove_device_info info = {.size = sizeof(info)};
	struct rove_device *device;
	int status = check(rove_device_inspect(NULL, &device));

	if (status != STATUS_OK)
		return status;
	rove_device_query(device, &info);
	if (strcmp(info.name, "loop") == 0)
		status = wrong_call(
			"loop joins two devices in one process, and a verbs program has only rove0: use shm");
	return check(rove_device_close(device)) ?: status;
}

/* The library runs this command again, as the guardian of each process that makes connections. */
static int
export_command_path(void)
{
	char path[PATH_MAX];

	if (realpath("/proc/self/exe", path) == NULL)
		return fail("cannot tell where the rove command is: %s", strerror(errno));
	return set(VB_COMMAND_VARIABLE, path);
}

/* Waits for the end of the process that holds our standard input, and disconnects for it. */
static int
run_guardian(void)
{
	struct rove_device_attr attr = {sizeof(attr), .eal_args = getenv(VB_EAL_VARIABLE)};
	char byte;

	prctl(PR_SET_NAME, "rove-guardian");
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return check(rove_cm_journal_replay(VB_GUARDIAN_JOURNAL_FD, &attr));
}

/* The library, in the program and in its children, finds the options in the environment. */
static int
export_options(const struct options *options)
{
	const char *const pairs[][2] = {
		{"ROVE_DEVICE", options->device},
		{VB_EAL_VARIABLE, options->eal},
		{VB_VERBOSE_VARIABLE, options->verbose ? "1" : NULL},
		{VB_COUNTERS_VARIABLE, options->counters ? "1" : NULL},
	};

	for (size_t i = 0; i < RTE_DIM(pairs); i++)
		if (pairs[i][1] != NULL && set(pairs[i][0], pairs[i][1]) != STATUS_OK)
			return STATUS_FAILED;
	return STATUS_OK;
}

/* A program that was killed before it opened rove0 has left its file behind. */
static void
remove_stale_marks(const char *directory)
{
	char pattern[PATH_MAX];
	glob_t marks;

	snprintf(pattern, sizeof(pattern), "%s/" MARK_PREFIX "[1-9]*-??????", directory);
	if (glob(pattern, GLOB_NOSORT, NULL, &marks) != 0)
		return;
	for (char **path = marks.gl_pathv; *path != NULL; path++) {
		pid_t owner = strtol(strrchr(*path, '/') + strlen("/" MARK_PREFIX), NULL, 10);

		if (kill(owner, 0) != 0 && errno == ESRCH)
			unlink(*path);
	}
	globfree(&marks);
}

/*
 * Makes the file by which the library knows that rove0 is unused, and returns its path or NULL. An
 * outer rove run reports for this one.
 */
static const char *
mark_unused(void)
{
	const char *directory = getenv("TMPDIR") ?: P_tmpdir;
	static char value[PATH_MAX];
	int start = sprintf(value, "%d:", getpid()), fd;

	if (getenv(VB_UNUSED_VARIABLE) != NULL)
		return NULL;
	remove_stale_marks(directory);
	snprintf(value + start, sizeof(value) - start, "%s/" MARK_PREFIX "%d-XXXXXX", directory,
		 getpid());
	fd = mkostemp(value + start, O_CLOEXEC);
	if (fd < 0)
		return NULL;
	close(fd);
	setenv(VB_UNUSED_VARIABLE, value, 1);
	return value + start;
}

static int
execute(char **command)
{
	const char *mark = mark_unused();
	int status;

	execvp(command[0], command);
	status = fail("cannot run %s: %s", command[0], strerror(errno));
	if (mark != NULL)
		unlink(mark);
	return status;
}

int
run_main(int argc, char **argv)
{
	struct options options = {0};
	char **command;
	int status;

	if (argc == 2 && strcmp(argv[1], VB_GUARDIAN_OPTION) == 0)
		return run_guardian();
	status = options_parse(&syntax, argc, argv, &options, &command);
	if (status == STATUS_OK && command[0] == NULL)
		return wrong_call("name a program, as in 'rove run ibv_devinfo'");
	status = status ?: export_options(&options) ?: middleware_choose_device() ?: check_device();
	status = status ?: export_command_path() ?: middleware_export() ?: preload();
	return status ?: execute(command);
}
