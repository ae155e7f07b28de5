/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps shared pages a second time, which mremap() does when the old length is 0. */

#include "mem/alias.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "mem/maps.h"

#define PAGEMAP_FILE_OR_SHARED (UINT64_C(1) << 61)

static struct rv_ranges exempt_ranges;

void
rv_alias_exempt(uintptr_t addr, size_t len, bool exempt)
{
	if (!rv_ranges_lock())
		return;
	(exempt ? rv_ranges_add : rv_ranges_remove)(&exempt_ranges, rv_pages_of(addr, len));
	rv_ranges_unlock();
}

bool
rv_alias_is_exempt(uintptr_t addr, size_t len)
{
	bool exempt;

	if (!rv_ranges_lock())
		return false;
	exempt = rv_ranges_find(&exempt_ranges, rv_pages_of(addr, len), NULL);
	rv_ranges_unlock();
	return exempt;
}

/* This spares anonymous memory the search for its mapping. The page has been faulted in. */
static bool
may_be_shared(uintptr_t addr)
{
	int fd = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry = PAGEMAP_FILE_OR_SHARED;

	if (fd >= 0) {
		(void)!pread(fd, &entry, sizeof(entry), addr / getpagesize() * sizeof(entry));
		close(fd);
	}
	return entry & PAGEMAP_FILE_OR_SHARED;
}

/*
 * The first mapping's alias gets the whole length, and each further one replaces the rest of it.
 * Returns as rv_alias_create(), and may leave a part in `*alias` if it does not succeed.
 */
static int
map_again(struct rv_maps *maps, struct rv_pages pages, uintptr_t *alias)
{
	struct rv_vma vma;

	for (uintptr_t at = pages.start; at < pages.end; at = vma.pages.end) {
		long flags = MREMAP_MAYMOVE | (at == pages.start ? 0 : MREMAP_FIXED), result;

		if (!rv_maps_next(maps, at, &vma) ||
		    (vma.kind != RV_VMA_SHARED && vma.kind != RV_VMA_SEGMENT))
			return 0;
		result = syscall(SYS_mremap, at, 0L, pages.end - at, flags,
				 *alias + (at - pages.start));
		/* The kernel refuses hugepages and the memory of devices. */
		if (result == -1)
			return errno == ENOMEM || errno == EAGAIN ? -ENOMEM : 0;
		*alias = *alias ?: (uintptr_t)result;
	}
	return 1;
}

int
rv_alias_create(uintptr_t *addr, size_t len)
{
	struct rv_pages pages = rv_pages_of(*addr, len);
	struct rv_maps maps;
	uintptr_t alias = 0;
	int ret;

	if (rv_alias_is_exempt(*addr, len) || !may_be_shared(*addr) || !rv_maps_open(&maps))
		return 0;
	ret = map_again(&maps, pages, &alias);
	rv_maps_close(&maps);
	if (ret > 0) {
		/* A child could never release the pages, since it cannot deregister the region. */
		madvise((void *)alias, pages.end - pages.start, MADV_DONTFORK);
		madvise((void *)alias, pages.end - pages.start, MADV_POPULATE_READ);
		*addr += alias - pages.start;
	} else if (alias != 0) {
		rv_alias_destroy(alias, pages.end - pages.start);
	}
	return ret;
}

void
rv_alias_destroy(uintptr_t addr, size_t len)
{
	struct rv_pages pages = rv_pages_of(addr, len);

	munmap((void *)pages.start, pages.end - pages.start);
}
