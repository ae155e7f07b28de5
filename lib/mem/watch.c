/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ranges that are registered with the userfaultfd, and the thread that reads its events. They
 * are registered for write protection, and no page is ever protected, so no access waits.
 *
 * The kernel is called through syscall(), which is no cancellation point, and in which no sanitizer
 * takes a lock that the unmapping thread may hold.
 */

#include "mem/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_common.h>

#include "mem/accessor.h"
#include "mem/hooks/coverage.h"
#include "mem/hooks/lock.h"
#include "mem/mapping.h"
#include "os/close_on_fork.h"
#include "os/thread.h"

/* From Linux 6.7, this allows any kind of mapping, and not only anonymous and shared memory. */
#ifndef UFFD_FEATURE_WP_ASYNC
#define UFFD_FEATURE_WP_ASYNC (1 << 15)
#endif
/* A watched mapping merges with no neighbour, and a process may have 65,530 mappings by default. */
#define MAX_RANGES 16384
#define NAP_NS 20000
#define MAX_NAPS 20000

struct range {
	uintptr_t start, end;
};

static _Atomic int uffd = -1;
static atomic_bool revoking;
static mtx_t lock;
static struct range ranges[MAX_RANGES]; /* disjoint, and in no order */
static unsigned int range_count;
/* A signal handler that interrupts the holder of the lock must not wait for it. */
static _Thread_local volatile bool busy __attribute__((tls_model("initial-exec")));

/* A child's mappings are not watched. */
static void
forget_all(void)
{
	mtx_init(&lock, mtx_plain);
	uffd = -1;
	revoking = false;
	range_count = 0;
}

static __attribute__((constructor)) void
follow_forks(void)
{
	pthread_atfork(NULL, NULL, forget_all);
}

static struct range
pages_of(uintptr_t addr, size_t len)
{
	uintptr_t size = getpagesize();

	return (struct range){RTE_ALIGN_FLOOR(addr, size), RTE_ALIGN_CEIL(addr + len, size)};
}

static bool
register_range(struct range range)
{
	struct uffdio_register request = {{range.start, range.end - range.start},
					  .mode = UFFDIO_REGISTER_MODE_WP};

	return syscall(SYS_ioctl, uffd, UFFDIO_REGISTER, &request) == 0;
}

static void
unregister_range(uintptr_t start, uintptr_t end)
{
	syscall(SYS_ioctl, uffd, UFFDIO_UNREGISTER, &(struct uffdio_range){start, end - start});
}

static void
list(uintptr_t start, uintptr_t end)
{
	if (start < end && range_count < MAX_RANGES)
		ranges[range_count++] = (struct range){start, end};
	else if (start < end)
		unregister_range(start, end);
}

/* Takes a range off the list, and returns whether any of it was there. */
static bool
unlist(struct range gone, bool unregister)
{
	bool found = false;

	for (unsigned int i = range_count; i-- > 0;) {
		struct range old = ranges[i];
		uintptr_t start = RTE_MAX(old.start, gone.start), end = RTE_MIN(old.end, gone.end);

		if (start >= end)
			continue;
		found = true;
		if (unregister)
			unregister_range(start, end);
		ranges[i] = ranges[--range_count];
		list(old.start, start);
		list(end, old.end);
	}
	return found;
}

static bool
is_listed(struct range range)
{
	for (unsigned int i = range_count; i-- > 0;)
		if (ranges[i].start <= range.start && range.end <= ranges[i].end)
			return true;
	return false;
}

static void
watch(struct range range)
{
	if (range_count < MAX_RANGES && register_range(range)) {
		unlist(range, false);
		list(range.start, range.end);
	}
}

/* Takes the start of a line of the maps file, and returns false once that is beyond the range. */
static bool
watch_if_it_overlaps(char *line, struct range range)
{
	struct range mapping = {.start = strtoul(line, &line, 16)};

	mapping.end = strtoul(line + 1, NULL, 16);
	if (mapping.start < range.end && mapping.end > range.start)
		watch(mapping);
	return mapping.end < range.end;
}

/* Watching a part of a mapping would split it, and mremap() refuses a mapping that is split. */
static void
watch_whole_mappings(struct range range)
{
	long maps = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	char text[1024], line[sizeof("0123456789abcdef-0123456789abcdef ")] = "";
	bool more = true;
	size_t column = 0;
	long len;

	if (maps < 0) {
		watch(range);
		return;
	}
	while (more && (len = syscall(SYS_read, maps, text, sizeof(text))) > 0) {
		for (long i = 0; more && i < len; i++) {
			if (column < sizeof(line) - 1)
				line[column++] = text[i];
			if (text[i] == '\n') {
				more = watch_if_it_overlaps(line, range);
				column = 0;
			}
		}
	}
	syscall(SYS_close, maps);
}

/* While an unmapping waits for its event to be read, the kernel refuses even an empty request. */
static bool
has_events(void)
{
	return (syscall(SYS_ioctl, uffd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){0}) <
			0 &&
		errno == EAGAIN) ||
	       revoking;
}

static void
lock_ranges(void)
{
	busy = true;
	rv_hook_lock(&lock);
}

static void
unlock_ranges(void)
{
	rv_hook_unlock(&lock);
	busy = false;
}

void
rv_watch_add(uintptr_t addr, size_t len)
{
	struct range range = pages_of(addr, len);
	int saved = errno;

	if (uffd < 0 || busy || rv_hooks_cover(addr, len))
		return;
	for (int naps = 0; naps < MAX_NAPS && has_events(); naps++)
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
	lock_ranges();
	/* A listed range may have had a hole, which an unseen call has filled since. */
	if (is_listed(range))
		register_range(range);
	else
		watch_whole_mappings(range);
	unlock_ranges();
	errno = saved;
}

bool
rv_watch_release(uintptr_t addr, size_t len)
{
	int saved = errno;
	bool found;

	if (uffd < 0 || busy)
		return false;
	lock_ranges();
	found = unlist(pages_of(addr, len), true);
	unlock_ranges();
	errno = saved;
	return found;
}

/* Reading an event lets its call return, so no access may run from then until it is revoked. */
static void
take_event(void)
{
	struct uffd_msg event = {0};

	revoking = true;
	rv_accessors_pause();
	if (syscall(SYS_read, uffd, &event, sizeof(event)) == sizeof(event) &&
	    event.event == UFFD_EVENT_UNMAP) {
		struct range gone = {event.arg.remove.start, event.arg.remove.end};

		rv_mappings_revoke(gone.start, gone.end - gone.start);
		lock_ranges();
		unlist(gone, false);
		unlock_ranges();
	}
	rv_accessors_resume();
	revoking = false;
}

/* It allocates nothing, since the unmapping thread may hold the allocator's lock. */
static void *
run(void *unused __rte_unused)
{
	struct pollfd events = {uffd, POLLIN, 0};

	while (!(events.revents & ~POLLIN))
		if (syscall(SYS_ppoll, &events, 1L, NULL, NULL, 0L) > 0 && events.revents == POLLIN)
			take_event();
	return NULL;
}

static bool
enable(int fd, uint64_t features)
{
	struct uffdio_api api = {UFFD_API, .features = UFFD_FEATURE_EVENT_UNMAP | features};

	return ioctl(fd, UFFDIO_API, &api) == 0;
}

void
rv_watch_start(void)
{
	int fd, none = -1;

	if (uffd >= 0)
		return;
	fd = rv_close_on_fork(
		(int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
	if (fd < 0 || !(enable(fd, UFFD_FEATURE_WP_ASYNC) || enable(fd, 0)) ||
	    !atomic_compare_exchange_strong(&uffd, &none, fd)) {
		rv_close_on_fork_close(fd);
	} else if (!rv_thread_start("rove-watch", run)) {
		uffd = -1;
		rv_close_on_fork_close(fd);
	}
}
