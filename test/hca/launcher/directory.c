/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a directory for each run. A lock marks it as in use, so that a killed run's is removed too.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/launcher.h"

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static char parent[PATH_MAX / 4];
static int parent_fd, own_fd = -1;

static int
remove_entry(const char *path, const struct stat *status __attribute__((unused)),
	     int type __attribute__((unused)), struct FTW *where __attribute__((unused)))
{
	return remove(path);
}

static void
remove_unused(void)
{
	DIR *runs = opendir(parent);
	const struct dirent *run;
	char path[PATH_MAX];

	while (runs && (run = readdir(runs))) {
		int fd =
			run->d_name[0] == '.' ? -1 : openat(parent_fd, run->d_name, OPEN_DIRECTORY);

		if (fd < 0)
			continue;
		snprintf(path, sizeof(path), "%s/%s", parent, run->d_name);
		if (flock(fd, LOCK_EX | LOCK_NB) == 0)
			nftw(path, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS);
		close(fd);
	}
	if (runs)
		closedir(runs);
}

static void
leave(void)
{
	flock(parent_fd, LOCK_EX);
	close(own_fd);
	remove_unused();
}

static void
lock_parent(void)
{
	struct stat status;

	snprintf(parent, sizeof(parent), "%s/hca-model-%u", getenv("TMPDIR") ?: "/tmp", geteuid());
	mkdir(parent, S_IRWXU);
	parent_fd = open(parent, OPEN_DIRECTORY);
	if (parent_fd < 0 || fstat(parent_fd, &status) != 0 || status.st_uid != geteuid() ||
	    status.st_mode & (S_IRWXG | S_IRWXO) || flock(parent_fd, LOCK_EX) != 0)
		model_fail("%s is not a private directory of ours: remove it, or set TMPDIR",
			   parent);
}

bool
directory_enter(const char *name)
{
	char path[PATH_MAX];
	bool made;

	if (name && (strchr(name, '/') || strlen(name) > NAME_MAX / 2))
		model_fail("the name after --share must be short, and without a slash");
	lock_parent();
	remove_unused();
	if (name) {
		snprintf(path, sizeof(path), "%s/shared-%s", parent, name);
		made = mkdir(path, S_IRWXU) == 0;
	} else {
		snprintf(path, sizeof(path), "%s/XXXXXX", parent);
		made = mkdtemp(path);
	}
	own_fd = open(path, OPEN_DIRECTORY);
	if (own_fd < 0 || flock(own_fd, LOCK_SH) != 0)
		model_fail("cannot make %s: %s", path, strerror(errno));
	setenv(PORT_DIRECTORY_VARIABLE, path, true);
	atexit(leave);
	at_quick_exit(leave);
	return made;
}

void
directory_ready(void)
{
	flock(parent_fd, LOCK_UN);
}
