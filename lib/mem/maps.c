/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds mappings in /proc/thread-self/maps: by a query from Linux 6.11 on, and else in its text. */

#include "mem/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Linux's struct procmap_query, which older headers lack. */
struct query {
	uint64_t size, flags, addr;
	uint64_t start, end, rights, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define QUERY _IOWR('f', 17, struct query)
#define QUERY_COVERING_OR_NEXT 0x10
#define QUERY_RIGHTS 0x07 /* with the values of PROT_READ, PROT_WRITE and PROT_EXEC */
#define QUERY_SHARED 0x08

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static void
classify(struct rv_vma *vma, bool shared, const char *name)
{
	if (shared)
		vma->kind = starts_with(name, "/SYSV") ? RV_VMA_SEGMENT : RV_VMA_SHARED;
	else if (name[0] == '\0' || starts_with(name, "[anon:"))
		vma->kind = RV_VMA_ANONYMOUS;
	else
		vma->kind = RV_VMA_OTHER_PRIVATE;
}

static bool
query(struct rv_maps *maps, uintptr_t addr, struct rv_vma *vma)
{
	struct query request = {sizeof(request), QUERY_COVERING_OR_NEXT, addr,
				.name_size = sizeof(maps->text), .name = (uintptr_t)maps->text};

	if (syscall(SYS_ioctl, maps->fd, QUERY, &request) != 0)
		return false;
	vma->pages = (struct rv_pages){request.start, request.end};
	vma->rights = (int)(request.rights & QUERY_RIGHTS);
	classify(vma, request.rights & QUERY_SHARED, request.name_size > 0 ? maps->text : "");
	return true;
}

/* Cuts a line that is too long. */
static bool
read_line(struct rv_maps *maps, char *line, size_t size)
{
	for (size_t column = 0;; maps->taken++) {
		if (maps->taken == maps->len) {
			long len = syscall(SYS_read, maps->fd, maps->text, sizeof(maps->text));

			if (len <= 0)
				return false;
			maps->taken = 0;
			maps->len = len;
		}
		if (maps->text[maps->taken] == '\n') {
			maps->taken++;
			line[column] = '\0';
			return true;
		}
		if (column < size - 1)
			line[column++] = maps->text[maps->taken];
	}
}

/* A line is "START-END RIGHTS OFFSET DEVICE INODE NAME", and only a name has a '/' or a '['. */
static bool
scan(struct rv_maps *maps, uintptr_t addr, struct rv_vma *vma)
{
	char line[128], *rest;

	do {
		if (!read_line(maps, line, sizeof(line)))
			return false;
		vma->pages.start = strtoul(line, &rest, 16);
		vma->pages.end = strtoul(rest + 1, &rest, 16);
	} while (vma->pages.end <= addr);
	vma->rights = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
		      (rest[3] == 'x' ? PROT_EXEC : 0);
	classify(vma, rest[strlen(" rwx")] == 's', rest + strcspn(rest, "/["));
	return true;
}

bool
rv_maps_open(struct rv_maps *maps)
{
	maps->fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	maps->reads_text = false;
	maps->taken = maps->len = 0;
	return maps->fd >= 0;
}

void
rv_maps_close(struct rv_maps *maps)
{
	syscall(SYS_close, maps->fd);
}

/* The text also serves a mapping whose name is too long for the query. */
bool
rv_maps_next(struct rv_maps *maps, uintptr_t addr, struct rv_vma *vma)
{
	if (!maps->reads_text && query(maps, addr, vma))
		return true;
	maps->reads_text = maps->reads_text || errno != ENOENT;
	return maps->reads_text && scan(maps, addr, vma);
}

/* Not msync() itself, at which the thread could be cancelled with a lock held. */
bool
rv_pages_are_mapped(struct rv_pages pages)
{
	return syscall(SYS_msync, pages.start, pages.end - pages.start, MS_ASYNC) == 0 ||
	       errno != ENOMEM;
}

bool
rv_page_is_resident(uintptr_t addr)
{
	unsigned char state = 0;
	int saved = errno;

	syscall(SYS_mincore, addr, 1L, &state);
	errno = saved;
	return state & 1;
}
