/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives each process its own EAL runtime directory, checked beforehand. The EAL fails if it cannot
 * make its telemetry socket, and processes that start together in one directory can remove each
 * other's. The usual /tmp/dpdk is closed to all but the first user, so others get /tmp/rove-UID.
 */

#include "os/runtime_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_eal.h>

#define TOP_VARIABLE "RUNTIME_DIRECTORY"
#define PREFIX "rove-"
#define SOCKET "dpdk_telemetry.v2"
#define LEGACY_SOCKET "telemetry"

static char directory[sizeof(((struct sockaddr_un *)NULL)->sun_path) - sizeof("/" SOCKET ":99")];
static char fallback[sizeof("/tmp/" PREFIX "4294967295")]; /* empty unless it is in use */

/* The directory that the EAL would choose. */
static const char *
top_directory(void)
{
	const char *usual = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");

	return getenv(TOP_VARIABLE) ?: (usual ?: "/tmp");
}

/* A process holds a lock on its directory, so one that can be locked is a killed process's. */
static void
remove_if_abandoned(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return;
	/* A directory without a socket may be so new that it is not yet locked. */
	if (faccessat(fd, SOCKET, F_OK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
		unlinkat(fd, SOCKET, 0);
		unlinkat(fd, LEGACY_SOCKET, 0);
		unlinkat(parent, name, AT_REMOVEDIR);
	}
	close(fd);
}

/* Makes a directory if need be, and opens it if it is the user's own. */
static int
open_own(const char *path)
{
	struct stat status;
	int fd;

	mkdir(path, S_IRWXU);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_uid != geteuid())) {
		close(fd);
		return -1;
	}
	return fd;
}

static bool
prepare_parent(const char *path)
{
	int fd = open_own(path);
	DIR *parent = fd >= 0 ? fdopendir(fd) : NULL;
	const struct dirent *entry;

	if (parent == NULL)
		return false;
	while ((entry = readdir(parent)) != NULL)
		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0)
			remove_if_abandoned(fd, entry->d_name);
	closedir(parent);
	return true;
}

/* The EAL removes its sockets at exit too, and does so first. */
static void
remove_directory(void)
{
	rmdir(directory);
}

static bool
create_under(const char *top)
{
	char parent[PATH_MAX];
	int fd;

	snprintf(parent, sizeof(parent), "%s/dpdk", top);
	if (snprintf(directory, sizeof(directory), "%s/" PREFIX "%d", parent, getpid()) >=
		    (int)sizeof(directory) ||
	    !prepare_parent(parent) || (fd = open_own(directory)) < 0)
		return false;
	/* `fd` stays open. A process with our PID in another PID namespace may share the lock. */
	flock(fd, LOCK_SH);
	atexit(remove_directory);
	return true;
}

static bool
use_fallback(void)
{
	int fd;

	snprintf(fallback, sizeof(fallback), "/tmp/" PREFIX "%u", geteuid());
	fd = open_own(fallback);
	if (fd >= 0 && close(fd) == 0 && create_under(fallback))
		return true;
	fallback[0] = '\0';
	return false;
}

const char *
rv_runtime_prepare(void)
{
	static pid_t owner; /* the child of a fork needs its own */

	if (owner != getpid() && !create_under(top_directory()) && !use_fallback())
		return NULL;
	owner = getpid();
	return strrchr(directory, '/') + 1;
}

void
rv_runtime_socket(char *path, size_t size)
{
	snprintf(path, size, "%s/" SOCKET, directory);
}

int
rv_runtime_init_eal(int argc, char **argv)
{
	const char *theirs = getenv(TOP_VARIABLE);
	int ret;

	if (fallback[0] == '\0')
		return rte_eal_init(argc, argv);
	/* The environment is the only way to tell the EAL. */
	theirs = theirs != NULL ? strdupa(theirs) : NULL;
	setenv(TOP_VARIABLE, fallback, true);
	ret = rte_eal_init(argc, argv);
	if (theirs != NULL)
		setenv(TOP_VARIABLE, theirs, true);
	else
		unsetenv(TOP_VARIABLE);
	return ret;
}
