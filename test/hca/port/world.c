/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and maps the file that the processes of a run share, and lets them wake each other. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "port/port.h"

static struct world *world;

void
world_path(char *path, const char *format, ...)
{
	const char *directory = getenv(PORT_DIRECTORY_VARIABLE);
	va_list args;
	int len;

	if (!directory || strlen(directory) > PATH_MAX / 2)
		model_fail("this must be started by test/hca/run");
	len = sprintf(path, "%s/", directory);
	va_start(args, format);
	vsnprintf(path + len, PATH_MAX - len, format, args);
	va_end(args);
}

static int
map_state(int flags)
{
	void *mapping = MAP_FAILED;
	char path[PATH_MAX];
	int fd, error;

	world_path(path, "state");
	fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
	if (fd < 0)
		return -errno;
	if (ftruncate(fd, sizeof(*world)) == 0)
		mapping = mmap(NULL, sizeof(*world), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	error = errno;
	close(fd);
	if (mapping == MAP_FAILED)
		return -error;
	world = mapping;
	return 0;
}

int
world_create(void)
{
	pthread_mutexattr_t attr;
	int ret = map_state(O_CREAT | O_EXCL);

	if (ret)
		return ret;
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	return -pthread_mutex_init(&world->lock, &attr);
}

static void
attach(void)
{
	int ret = world ? 0 : map_state(0);

	if (ret)
		model_fail("cannot map the run's state: %s", strerror(-ret));
}

struct world *
world_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, attach);
	return world;
}

void
world_lock(void)
{
	/* Holders publish with their last store, so a killed one leaves nothing half done. */
	if (pthread_mutex_lock(&world_get()->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&world->lock);
}

void
world_unlock(void)
{
	pthread_mutex_unlock(&world->lock);
}

uint64_t
world_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void
world_sleep(unsigned int activity, uint64_t ns)
{
	struct timespec timeout = {.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};

	world_get()->sleepers++;
	syscall(SYS_futex, &world->activity, FUTEX_WAIT, activity, &timeout, NULL, 0);
	world->sleepers--;
}

void
world_wake(void)
{
	world_get()->activity++;
	if (world->sleepers)
		syscall(SYS_futex, &world->activity, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
