/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows or moves a range of several mappings that would have been one without the watch. */

#include "mem/hooks/remap.h"

#include <errno.h>
#include <sys/syscall.h>

#include "mem/maps.h"
#include "mem/watch.h"

/* Returns where the range's last mapping starts, or NULL if it has holes or its mappings differ. */
static char *
find_last_mapping(const char *start, size_t len)
{
	uintptr_t at = (uintptr_t)start, end = at + len;
	struct rv_vma first, vma;
	struct rv_maps maps;
	bool alike;

	if (!rv_maps_open(&maps))
		return NULL;
	alike = rv_maps_next(&maps, at, &first) && first.pages.start <= at && first.pages.end < end;
	for (vma = first; alike && vma.pages.end < end;) {
		at = vma.pages.end;
		alike = rv_maps_next(&maps, at, &vma) && vma.pages.start == at &&
			vma.kind == first.kind && vma.rights == first.rights;
	}
	rv_maps_close(&maps);
	return alike ? (char *)at : NULL;
}

/* Only a process that is at its limit of mappings can fail here, with a part moved. */
static bool
move_each(__typeof__(mremap) *next, char *from, const char *end, int flags, char *to)
{
	struct rv_maps maps;
	struct rv_vma vma;

	if (!rv_maps_open(&maps))
		return false;
	while (from < end && rv_maps_next(&maps, (uintptr_t)from, &vma)) {
		size_t len = (vma.pages.end < (uintptr_t)end ? (char *)vma.pages.end : end) - from;

		if (next(from, len, len, flags, to) == MAP_FAILED)
			break;
		from += len;
		to += len;
	}
	rv_maps_close(&maps);
	return from == end;
}

static char *
reserve(size_t len)
{
	long place = syscall(SYS_mmap, NULL, len, (long)PROT_NONE,
			     (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);

	if (place != -1)
		rv_watch_release(place, len);
	return (char *)place;
}

/* The last mapping goes first, since it is the one that grows, which the kernel may refuse. */
static void *
move(__typeof__(mremap) *next, char *old, size_t head, size_t old_len, size_t len, int flags,
     char *to)
{
	char *place = flags & MREMAP_FIXED ? to : reserve(len);

	if (place == MAP_FAILED)
		return MAP_FAILED;
	if (next(old + head, old_len - head, len - head, flags | MREMAP_FIXED, place + head) ==
	    MAP_FAILED) {
		if (!(flags & MREMAP_FIXED))
			syscall(SYS_munmap, place, len);
		return MAP_FAILED;
	}
	return move_each(next, old, old + head, flags | MREMAP_FIXED, place) ? place : MAP_FAILED;
}

void *
rv_remap(__typeof__(mremap) *next, char *old, size_t old_len, size_t len, int flags, char *to)
{
	void *result = next(old, old_len, len, flags, to);
	size_t kept = old_len < len ? old_len : len, head;
	char *last;

	if (result != MAP_FAILED || errno != EFAULT || !rv_watch_is_running())
		return result;
	last = find_last_mapping(old, kept);
	if (last == NULL) {
		errno = EFAULT;
		return MAP_FAILED;
	}
	head = last - old;
	if (flags & MREMAP_MAYMOVE) {
		/* Some kernels have cut off the end by now, and others have not. */
		if (kept < old_len && rv_pages_are_mapped(rv_pages_of((uintptr_t)old, old_len)))
			syscall(SYS_munmap, old + kept, old_len - kept);
		return move(next, old, head, kept, len, flags, to);
	}
	return next(last, old_len - head, len - head, 0, NULL) == MAP_FAILED ? MAP_FAILED : old;
}
