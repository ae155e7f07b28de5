/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Revokes the pages that the program unmaps: before the call, where its arguments identify them,
 * and otherwise right after it. A new mapping revokes its pages too, in case the old one went
 * unseen. No lock is held across a call, since other libraries hook these too, with locks of
 * theirs. What no hook sees is left to mem/watch.h.
 */

/* Each function must keep its own name here, and not become its 64-bit variant. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <errno.h>
#include <gnu/lib-names.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mem/alias.h"
#include "mem/hooks/coverage.h"
#include "mem/hooks/hook.h"
#include "mem/hooks/lock.h"
#include "mem/hooks/redirect.h"
#include "mem/hooks/remap.h"
#include "mem/mapping.h"
#include "mem/maps.h"
#include "mem/watch.h"

/* The end of the heap, which sbrk(0) would return. */
extern char *heap_end __asm__("__curbrk");

RV_HOOK(mmap);
RV_HOOK(mmap64);
RV_HOOK(munmap);
RV_HOOK(mremap);
RV_HOOK(mprotect);
RV_HOOK(shmat);
RV_HOOK(shmdt);
RV_HOOK(brk);
RV_HOOK(sbrk);
RV_HOOK(ioctl);
RV_HOOK(syscall);
RV_HOOK(dlclose);
RV_HOOK_AT(dlclose, "GLIBC_2.34");

/* This takes the hooks on signals along into a program that links the static library. */
__attribute__((visibility("default"))) __typeof__(sigaction) hook_sigaction;
static __typeof__(sigaction) *const signal_hooks __attribute__((used)) = hook_sigaction;

static atomic_bool has_shared_mappings;

/* Until there is work, the hooks call no code that needs a sanitizer to have started. */
static bool
has_work(void)
{
	return rv_mapping_serial != 0 || has_shared_mappings;
}

static uintptr_t
page_up(uintptr_t addr)
{
	return (addr + getpagesize() - 1) & -(uintptr_t)getpagesize();
}

/* The kernel refuses an address that is not that of a page. */
static void
revoke_pages(const void *addr, size_t len)
{
	if (!has_work() || (uintptr_t)addr % getpagesize() != 0)
		return;
	rv_hook_block_signals();
	rv_alias_exempt((uintptr_t)addr, len, false);
	rv_watch_release((uintptr_t)addr, len);
	rv_mappings_revoke((uintptr_t)addr, len);
	rv_hook_restore_signals();
}

/* A mapping that is written to before it is watched never merges with a watched one. */
static bool
populates_later(int flags)
{
	int telling = MAP_POPULATE | MAP_ANONYMOUS | MAP_NONBLOCK | MAP_SHARED | MAP_HUGETLB;

	return (flags & telling) == (MAP_POPULATE | MAP_ANONYMOUS) && has_work() &&
	       rv_watch_is_running();
}

/* As with MAP_POPULATE, a failure is not reported. */
static void
populate(void *mapping, size_t len, int rights)
{
	int saved = errno;

	madvise(mapping, len, rights & PROT_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
	errno = saved;
}

/* Returns the flags for the real call. */
static int
before_mmap(void *addr, size_t len, int flags)
{
	if ((flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE))
		revoke_pages(addr, len);
	return populates_later(flags) ? flags & ~MAP_POPULATE : flags;
}

static void *
after_mapping(void *mapping, size_t len, bool shared, bool may_merge)
{
	if (mapping == MAP_FAILED || !(shared || has_work()))
		return mapping;
	rv_hook_block_signals();
	revoke_pages(mapping, len);
	if (shared) {
		has_shared_mappings = true;
		rv_alias_exempt((uintptr_t)mapping, len, true);
	}
	if (may_merge)
		rv_watch_follow((uintptr_t)mapping, len);
	rv_hook_restore_signals();
	return mapping;
}

/*
 * Shared mappings merge even after they have been written to, so they can wait for mremap(). A
 * locked one, as each is after mlockall(), has been written to already. Watching it would only keep
 * the next one from merging with it.
 */
static bool
may_merge_when_watched(void *mapping, int flags)
{
	if ((flags & MAP_SHARED) || !has_work() || !rv_watch_is_running())
		return false;
	return flags & MAP_ANONYMOUS ? !rv_page_is_resident((uintptr_t)mapping) : flags & MAP_FIXED;
}

static void *
after_mmap(void *mapping, size_t len, int rights, int flags)
{
	if (mapping == MAP_FAILED)
		return mapping;
	after_mapping(mapping, len, flags & MAP_SHARED, may_merge_when_watched(mapping, flags));
	if (populates_later(flags))
		populate(mapping, len, rights);
	return mapping;
}

void *
hook_mmap(void *addr, size_t len, int rights, int flags, int fd, off_t offset)
{
	void *mapping = next_mmap()(addr, len, rights, before_mmap(addr, len, flags), fd, offset);

	return after_mmap(mapping, len, rights, flags);
}

void *
hook_mmap64(void *addr, size_t len, int rights, int flags, int fd, off64_t offset)
{
	void *mapping = next_mmap64()(addr, len, rights, before_mmap(addr, len, flags), fd, offset);

	return after_mmap(mapping, len, rights, flags);
}

static int
after_mprotect(int result, void *addr, size_t len)
{
	if (result == 0 && has_work())
		rv_watch_follow((uintptr_t)addr, len);
	return result;
}

int
hook_mprotect(void *addr, size_t len, int rights)
{
	return after_mprotect(next_mprotect()(addr, len, rights), addr, len);
}

int
hook_munmap(void *addr, size_t len)
{
	revoke_pages(addr, len);
	return next_munmap()(addr, len);
}

static void *
mremap_by_syscall(void *old, size_t old_len, size_t len, int flags, ...)
{
	va_list list;
	void *to;

	va_start(list, flags);
	to = va_arg(list, void *);
	va_end(list);
	return (void *)next_syscall()(SYS_mremap, old, old_len, len, (long)flags, to);
}

static bool
resize_in_place(__typeof__(mremap) *next, char *old, size_t had, size_t wanted, bool shared)
{
	if (wanted < had)
		revoke_pages(old + wanted, had - wanted);
	if (rv_remap(next, old, had, wanted, 0, NULL) == MAP_FAILED)
		return false;
	if (wanted > had)
		after_mapping(old + had, wanted - had, shared, true);
	return true;
}

/* Pages that stay in place keep their keys, so try to resize in place before moving. */
static void *
remap(__typeof__(mremap) *next, char *old, size_t old_len, size_t len, int flags, void *to)
{
	bool shared;

	/* The kernel refuses a length of 0, or one that overflows when it is rounded up. */
	if (!has_work() || page_up(len) == 0)
		return next(old, old_len, len, flags, to);
	shared = rv_alias_is_exempt((uintptr_t)old, 1);
	/* The kernel refuses a range of which only a part is watched, or has been released. */
	rv_watch_follow((uintptr_t)old, old_len);
	if (!(flags & ~MREMAP_MAYMOVE) && old_len > 0) {
		if (resize_in_place(next, old, page_up(old_len), page_up(len), shared))
			return old;
		if (flags == 0 || errno != ENOMEM)
			return MAP_FAILED;
	}
	if (flags & MREMAP_MAYMOVE) {
		revoke_pages(old, old_len);
		if (flags & MREMAP_FIXED)
			revoke_pages(to, len);
	}
	return after_mapping(rv_remap(next, old, page_up(old_len), page_up(len), flags, to), len,
			     shared, true);
}

void *
hook_mremap(void *old, size_t old_len, size_t len, int flags, ...)
{
	void *to = NULL;
	va_list list;

	va_start(list, flags);
	if (flags & ~MREMAP_MAYMOVE)
		to = va_arg(list, void *);
	va_end(list);
	return remap(next_mremap(), old, old_len, len, flags, to);
}

static size_t
segment_size(int id)
{
	struct shmid_ds segment;
	int saved = errno;

	if (shmctl(id, IPC_STAT, &segment) == 0)
		return segment.shm_segsz;
	errno = saved;
	return 0;
}

void *
hook_shmat(int id, const void *addr, int flags)
{
	size_t size = segment_size(id);

	if (flags & SHM_REMAP)
		revoke_pages(addr, size);
	return after_mapping(next_shmat()(id, addr, flags), size, true, false);
}

/* Only the kernel knows how much shmdt() will detach. */
static void
before_shmdt(const void *addr)
{
	struct rv_maps maps;
	struct rv_vma vma;
	int saved = errno;

	if (has_work() && rv_maps_open(&maps)) {
		if (rv_maps_next(&maps, (uintptr_t)addr, &vma) && vma.kind == RV_VMA_SEGMENT &&
		    vma.pages.start == (uintptr_t)addr)
			revoke_pages(addr, vma.pages.end - vma.pages.start);
		rv_maps_close(&maps);
	}
	errno = saved;
}

/* A segment may have been split into several mappings. */
int
hook_shmdt(const void *addr)
{
	int ret;

	before_shmdt(addr);
	ret = next_shmdt()(addr);
	rv_mappings_revoke_unmapped((uintptr_t)addr);
	return ret;
}

/* The dynamic loader has its own munmap(), which has no symbol. */
int
hook_dlclose(void *library)
{
	int ret = next_dlclose()(library);

	rv_mappings_revoke_unmapped(0);
	return ret;
}

/* Revokes the pages that the heap has lost or gained since it ended at `before`. */
static void
after_brk(const char *before)
{
	uintptr_t old = page_up((uintptr_t)before), new = page_up((uintptr_t)heap_end);

	if (before != NULL)
		revoke_pages((void *)(old < new ? old : new), old < new ? new - old : old - new);
}

int
hook_brk(void *end)
{
	char *before = heap_end;
	int ret = next_brk()(end);

	after_brk(before);
	return ret;
}

void *
hook_sbrk(intptr_t increment)
{
	char *before = heap_end;
	void *ret = next_sbrk()(increment);

	if (increment != 0)
		after_brk(before);
	return ret;
}

/* A mapping has one userfaultfd, and the program's own comes first. */
static bool
yield_range(unsigned int request, const struct uffdio_range *range)
{
	return request == (unsigned int)UFFDIO_REGISTER && errno == EBUSY &&
	       rv_watch_release(range->start, range->len);
}

int
hook_ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list list;
	int ret;

	va_start(list, request);
	argument = va_arg(list, void *);
	va_end(list);
	ret = next_ioctl()(fd, request, argument);
	return ret < 0 && yield_range(request, argument) ? next_ioctl()(fd, request, argument) :
							   ret;
}

/* Allocators and memory hooks call the kernel this way, to keep out of each other's hooks. */
long
hook_syscall(long number, ...)
{
	long arg[6], ret;
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		arg[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_mremap)
		return (long)remap(mremap_by_syscall, (char *)arg[0], arg[1], arg[2], (int)arg[3],
				   (void *)arg[4]);
	if (number == SYS_mmap) {
		long flags = before_mmap((void *)arg[0], arg[1], (int)arg[3]);

		ret = next_syscall()(number, arg[0], arg[1], arg[2], flags, arg[4], arg[5]);
		return (long)after_mmap((void *)ret, arg[1], (int)arg[2], (int)arg[3]);
	}
	if (number == SYS_munmap)
		revoke_pages((void *)arg[0], arg[1]);
	else if (number == SYS_shmdt)
		before_shmdt((void *)arg[0]);
	ret = next_syscall()(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
	if (number == SYS_mprotect)
		after_mprotect((int)ret, (void *)arg[0], arg[1]);
	else if (number == SYS_shmat)
		after_mapping((void *)ret, segment_size((int)arg[0]), true, false);
	else if (number == SYS_shmdt)
		rv_mappings_revoke_unmapped(arg[0]);
	else if (number == SYS_ioctl && ret < 0 && yield_range(arg[1], (void *)arg[2]))
		ret = next_syscall()(number, arg[0], arg[1], arg[2]);
	return ret;
}

/*
 * The hooks for glibc's calls to itself, by which it maps and unmaps large blocks, heaps and
 * threads' stacks. It may hold its locks, so these skip any other library's interposed function.
 */
static __typeof__(mmap) *glibc_mmap;
static __typeof__(munmap) *glibc_munmap;
static __typeof__(mremap) *glibc_mremap;
static __typeof__(mprotect) *glibc_mprotect;
static __typeof__(sbrk) *glibc_sbrk;
static bool redirected;

static void *
inner_mmap(void *addr, size_t len, int rights, int flags, int fd, off_t offset)
{
	void *mapping = glibc_mmap(addr, len, rights, before_mmap(addr, len, flags), fd, offset);

	return after_mmap(mapping, len, rights, flags);
}

static int
inner_munmap(void *addr, size_t len)
{
	revoke_pages(addr, len);
	return glibc_munmap(addr, len);
}

static void *
inner_mremap(void *old, size_t old_len, size_t len, int flags, void *to)
{
	return remap(glibc_mremap, old, old_len, len, flags, to);
}

static int
inner_mprotect(void *addr, size_t len, int rights)
{
	return after_mprotect(glibc_mprotect(addr, len, rights), addr, len);
}

static void *
inner_sbrk(intptr_t increment)
{
	char *before = heap_end;
	void *ret = glibc_sbrk(increment);

	after_brk(before);
	return ret;
}

static __attribute__((constructor)) void
hook_inner_calls(void)
{
	void *glibc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

	redirected = rv_redirect_calls((const struct rv_redirect[]){
		{glibc_mmap = dlsym(glibc, "mmap"), inner_mmap},
		{glibc_munmap = dlsym(glibc, "munmap"), inner_munmap},
		{glibc_mremap = dlsym(glibc, "mremap"), inner_mremap},
		{glibc_mprotect = dlsym(glibc, "mprotect"), inner_mprotect},
		{glibc_sbrk = dlsym(glibc, "sbrk"), inner_sbrk},
		{0},
	});
}

bool
rv_hooks_cover(uintptr_t addr, size_t len)
{
	return redirected && addr >= getauxval(AT_PHDR) && addr + len <= (uintptr_t)heap_end;
}
