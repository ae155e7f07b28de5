/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ranges that are registered with the userfaultfd, and the thread that reads its events. They
 * are registered for write protection, and no page is ever protected, so no access waits.
 *
 * Linux merges no watched mapping with one that is not, and once both have been written to, it
 * never will. But mremap() takes only one mapping. So mappings are watched whole, and what the
 * program maps or opens up beside a watched one is watched too, before the program can touch it.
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
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_common.h>

#include "mem/accessor.h"
#include "mem/hooks/coverage.h"
#include "mem/mapping.h"
#include "mem/maps.h"
#include "os/close_on_fork.h"
#include "os/thread.h"

/* From Linux 6.7, this allows any kind of mapping, and not only anonymous and shared memory. */
#ifndef UFFD_FEATURE_WP_ASYNC
#define UFFD_FEATURE_WP_ASYNC (1 << 15)
#endif
#define NAP_NS 20000
#define MAX_NAPS 20000
#define MAX_EVENTS_AWAITED 256

static atomic_bool wanted;
static _Atomic int uffd = -1;
static atomic_bool revoking;
static atomic_uint events_taken;
static struct rv_ranges watched;
/* Neighbours of watched mappings that cannot merge with them, and need no second look. */
static struct rv_ranges unmergeable;

/* A child's mappings are not watched. */
static void
forget_all(void)
{
	uffd = -1;
	revoking = false;
	watched.count = unmergeable.count = 0;
}

static __attribute__((constructor)) void
follow_forks(void)
{
	pthread_atfork(NULL, NULL, forget_all);
}

static void
unwatch(struct rv_pages pages)
{
	syscall(SYS_ioctl, uffd, UFFDIO_UNREGISTER,
		&(struct uffdio_range){pages.start, pages.end - pages.start});
}

static int
watch(struct rv_pages pages)
{
	struct uffdio_register request = {{pages.start, pages.end - pages.start},
					  .mode = UFFDIO_REGISTER_MODE_WP};

	if (syscall(SYS_ioctl, uffd, UFFDIO_REGISTER, &request) != 0)
		return -errno;
	return rv_ranges_add(&watched, pages) ? 0 : -ENOMEM;
}

static bool
overlap(struct rv_pages one, struct rv_pages other)
{
	return one.start < other.end && other.start < one.end;
}

/* Watches the mappings that `pages` touch, and the anonymous ones that only `reach` does. */
static int
watch_mappings(struct rv_pages pages, struct rv_pages reach)
{
	struct rv_vma vma = {.pages.end = reach.start};
	struct rv_maps maps;
	int ret = 0;

	if (!rv_maps_open(&maps))
		return watch(pages);
	while (vma.pages.end < reach.end && rv_maps_next(&maps, vma.pages.end, &vma) &&
	       vma.pages.start < reach.end) {
		/* The kernel sends no event for shmdt(). */
		if (overlap(vma.pages, pages))
			ret = (vma.kind == RV_VMA_SEGMENT ? -EINVAL : watch(vma.pages)) ?: ret;
		else if (vma.kind != RV_VMA_ANONYMOUS || watch(vma.pages) != 0)
			rv_ranges_add(&unmergeable, vma.pages);
	}
	rv_maps_close(&maps);
	return ret;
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

/* Threads that keep unmapping leave no moment without events, but events come in their order. */
static void
await_earlier_events(void)
{
	unsigned int first = events_taken;

	for (int naps = 0;
	     naps < MAX_NAPS && events_taken - first < MAX_EVENTS_AWAITED && has_events(); naps++)
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

int
rv_watch_add(uintptr_t addr, size_t len)
{
	struct rv_pages pages = rv_pages_of(addr, len);
	int ret;

	if (!wanted || rv_hooks_cover(addr, len))
		return 0;
	if (uffd < 0)
		return -ENOSYS;
	await_earlier_events();
	if (!rv_ranges_lock())
		return -EDEADLK;
	/* A listed range may have had a hole, which an unseen call has filled since. */
	ret = rv_ranges_hold(&watched, pages) ? watch(pages) : watch_mappings(pages, pages);
	rv_ranges_unlock();
	return ret;
}

static bool
is_unknown_mapping(struct rv_pages page)
{
	return !rv_ranges_hold(&watched, page) && !rv_ranges_hold(&unmergeable, page) &&
	       rv_pages_are_mapped(page);
}

void
rv_watch_follow(uintptr_t addr, size_t len)
{
	struct rv_pages pages = rv_pages_of(addr, len);
	struct rv_pages below = rv_pages_of(pages.start - 1, 1), above = rv_pages_of(pages.end, 1);
	struct rv_pages reach = {below.start, above.end};

	if (uffd < 0 || len == 0 || !rv_ranges_lock())
		return;
	if (rv_ranges_find(&watched, reach, NULL)) {
		if (is_unknown_mapping(below) || is_unknown_mapping(above))
			watch_mappings(pages, reach);
		else if (!rv_ranges_hold(&watched, pages))
			watch(pages);
	}
	rv_ranges_unlock();
}

/*
 * Linux merges a new mapping with the one below it, if it can. What replaces the end of a watched
 * mapping cannot at first, and must not merge with the one above meanwhile.
 */
static void
watch_mapping_above(struct rv_pages pages)
{
	struct rv_pages below = rv_pages_of(pages.start - 1, 1), above = rv_pages_of(pages.end, 1);

	if (rv_ranges_hold(&watched, below) && is_unknown_mapping(above))
		watch_mappings((struct rv_pages){0}, above);
}

bool
rv_watch_release(uintptr_t addr, size_t len)
{
	struct rv_pages pages = rv_pages_of(addr, len), rest = pages, part;

	if (uffd < 0 || !rv_ranges_lock())
		return false;
	if (rv_ranges_find(&watched, pages, NULL))
		watch_mapping_above(pages);
	for (; rv_ranges_find(&watched, rest, &part); rest.start = part.end)
		unwatch(part);
	rv_ranges_remove(&watched, pages);
	rv_ranges_remove(&unmergeable, pages);
	rv_ranges_unlock();
	return rest.start != pages.start;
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
		struct rv_pages gone = {event.arg.remove.start, event.arg.remove.end};

		rv_mappings_revoke(gone.start, gone.end - gone.start);
		rv_ranges_lock();
		rv_ranges_remove(&watched, gone);
		rv_ranges_unlock();
		events_taken++;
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

bool
rv_watch_is_running(void)
{
	return uffd >= 0;
}

void
rv_watch_start(void)
{
	int fd, none = -1;

	wanted = true;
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
