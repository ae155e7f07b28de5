/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Revokes the pages that the program unmaps: before the call, where its arguments identify them,
 * and otherwise right after it. A new mapping revokes its pages too, in case the old one went
 * unseen. No lock is held across a call, since other libraries hook these too, with locks of
 * theirs.
 *
 * userfaultfd would need a thread, is forbidden in most containers, and allows each mapping one
 * watcher, which libfabric wants to be.
 */

/* Each function must keep its own name here, and not become its 64-bit variant. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <errno.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mem/hooks/hook.h"
#include "mem/mapping.h"

/* Flags in a glibc block's size word: the block is its own mapping, or in a thread's heap. */
#define IS_MMAPPED 2
#define NON_MAIN_ARENA 4
/* The size and alignment of a thread's heaps. Freeing a large block may unmap a whole heap. */
#define THREAD_HEAP_SIZE ((uintptr_t)64 << 20)
#define LARGE_BLOCK 65536
/* glibc caches 40 MiB of stacks, which is five of the usual size. */
#define RECENT_STACKS 64

/* The end of the heap, which sbrk(0) would return. */
extern char *heap_end __asm__("__curbrk");

static bool allocator_is_glibc;

RV_HOOK(mmap);
RV_HOOK(mmap64);
RV_HOOK(munmap);
RV_HOOK(mremap);
RV_HOOK(shmat);
RV_HOOK(shmdt);
RV_HOOK(brk);
RV_HOOK(sbrk);
RV_HOOK(syscall);
RV_HOOK(free);
RV_HOOK(realloc);
RV_HOOK(malloc_trim);
RV_HOOK(dlclose);
RV_HOOK_AT(dlclose, "GLIBC_2.34");
RV_HOOK(pthread_join);
RV_HOOK_AT(pthread_join, "GLIBC_2.34");

/* Any other allocator unmaps through the hooks, where glibc's calls its own functions directly. */
static __attribute__((constructor)) void
identify_allocator(void)
{
	void *glibc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

	allocator_is_glibc = glibc != NULL && dlsym(glibc, "free") == (void *)next_free();
	dlerror();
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
	if (rv_mapping_serial != 0 && (uintptr_t)addr % getpagesize() == 0)
		rv_mappings_revoke((uintptr_t)addr, len, RV_ALL_MAPPINGS);
}

static void
revoke_unmapped(const void *from, uint64_t serial)
{
	if (serial != 0)
		rv_mappings_revoke_unmapped((uintptr_t)from, SIZE_MAX, serial);
}

static void
before_mmap(void *addr, size_t len, int flags)
{
	if ((flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE))
		revoke_pages(addr, len);
}

static void *
after_mmap(void *mapping, size_t len)
{
	if (mapping != MAP_FAILED)
		revoke_pages(mapping, len);
	return mapping;
}

void *
hook_mmap(void *addr, size_t len, int rights, int flags, int fd, off_t offset)
{
	before_mmap(addr, len, flags);
	return after_mmap(next_mmap()(addr, len, rights, flags, fd, offset), len);
}

void *
hook_mmap64(void *addr, size_t len, int rights, int flags, int fd, off64_t offset)
{
	before_mmap(addr, len, flags);
	return after_mmap(next_mmap64()(addr, len, rights, flags, fd, offset), len);
}

int
hook_munmap(void *addr, size_t len)
{
	revoke_pages(addr, len);
	return next_munmap()(addr, len);
}

static void *
remap_by_libc(void *old, size_t old_len, size_t len, int flags, void *to)
{
	return next_mremap()(old, old_len, len, flags, to);
}

static void *
remap_by_syscall(void *old, size_t old_len, size_t len, int flags, void *to)
{
	return (void *)next_syscall()(SYS_mremap, old, old_len, len, (long)flags, to);
}

/* Pages that stay in place keep their keys, so try to resize in place before moving. */
static void *
remap(__typeof__(remap_by_libc) *next, char *old, size_t old_len, size_t len, int flags, void *to)
{
	size_t had = page_up(old_len), wanted = page_up(len);

	if (rv_mapping_serial == 0 || len == 0)
		return next(old, old_len, len, flags, to);
	if (!(flags & ~MREMAP_MAYMOVE) && old_len > 0) {
		if (wanted < had)
			revoke_pages(old + wanted, had - wanted);
		if (next(old, old_len, len, 0, NULL) != MAP_FAILED) {
			if (wanted > had)
				revoke_pages(old + had, wanted - had);
			return old;
		}
		if (flags == 0 || errno != ENOMEM)
			return MAP_FAILED;
	}
	if (flags & MREMAP_MAYMOVE) {
		revoke_pages(old, old_len);
		if (flags & MREMAP_FIXED)
			revoke_pages(to, len);
	}
	return after_mmap(next(old, old_len, len, flags, to), len);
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
	return remap(remap_by_libc, old, old_len, len, flags, to);
}

static size_t
segment_size(int id)
{
	struct shmid_ds segment;
	int saved = errno;

	if (rv_mapping_serial != 0 && shmctl(id, IPC_STAT, &segment) == 0)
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
	return after_mmap(next_shmat()(id, addr, flags), size);
}

int
hook_shmdt(const void *addr)
{
	uint64_t serial = rv_mapping_serial;
	int ret = next_shmdt()(addr);

	revoke_unmapped(addr, serial);
	return ret;
}

int
hook_dlclose(void *library)
{
	uint64_t serial = rv_mapping_serial;
	int ret = next_dlclose()(library);

	revoke_unmapped(NULL, serial);
	return ret;
}

/* A join may unmap the thread's stack, or that of an earlier thread from glibc's cache. */
int
hook_pthread_join(pthread_t thread, void **result)
{
	static struct {
		void *_Atomic start;
		atomic_size_t size;
	} stacks[RECENT_STACKS];
	static atomic_uint joins;
	pthread_attr_t attr;
	uint64_t serial;
	size_t size = 0;
	void *start = NULL;
	int ret;

	if (pthread_getattr_np(thread, &attr) == 0) {
		pthread_attr_getstack(&attr, &start, &size);
		pthread_attr_destroy(&attr);
	}
	ret = next_pthread_join()(thread, result);
	serial = rv_mapping_serial;
	if (ret == 0 && serial != 0) {
		unsigned int newest = joins++ % RECENT_STACKS;

		stacks[newest].start = start;
		stacks[newest].size = size;
		for (int i = 0; i < RECENT_STACKS && stacks[i].size != 0; i++)
			rv_mappings_revoke_unmapped((uintptr_t)stacks[i].start, stacks[i].size,
						    serial);
	}
	return ret;
}

/* `serial` exempts regions that other threads register once the heap has grown again. */
struct heap_mark {
	char *end;
	uint64_t serial;
};

static inline struct heap_mark
mark_heap(void)
{
	return (struct heap_mark){heap_end, rv_mapping_serial};
}

static inline void
revoke_trimmed(struct heap_mark before)
{
	char *end = heap_end;

	if (__builtin_expect(end < before.end, 0) && before.serial != 0) {
		uintptr_t from = page_up((uintptr_t)end);

		rv_mappings_revoke(from, page_up((uintptr_t)before.end) - from, before.serial);
	}
}

int
hook_brk(void *end)
{
	struct heap_mark before = mark_heap();
	int ret = next_brk()(end);

	revoke_trimmed(before);
	return ret;
}

void *
hook_sbrk(intptr_t increment)
{
	struct heap_mark before = mark_heap();
	void *ret = next_sbrk()(increment);

	revoke_trimmed(before);
	return ret;
}

int
hook_malloc_trim(size_t pad)
{
	struct heap_mark before = mark_heap();
	int ret = next_malloc_trim()(pad);

	revoke_trimmed(before);
	return ret;
}

static inline size_t
header_of(const void *block)
{
	return rv_mapping_serial != 0 && allocator_is_glibc && block != NULL ?
		       ((const size_t *)block)[-1] :
		       0;
}

/*
 * Any other block stays mapped, and keeps its keys as it does on an adapter: registration caches
 * use them again when malloc() hands the block out again.
 */
static inline bool
revoke_if_mmapped(void *block, size_t header)
{
	return (header & IS_MMAPPED) &&
	       rv_mappings_revoke((uintptr_t)block, malloc_usable_size(block), RV_ALL_MAPPINGS);
}

static inline void
revoke_released(uintptr_t block, size_t header, struct heap_mark before)
{
	if ((header & NON_MAIN_ARENA) && header >= LARGE_BLOCK)
		rv_mappings_revoke_unmapped(block & -THREAD_HEAP_SIZE, THREAD_HEAP_SIZE,
					    before.serial);
	revoke_trimmed(before);
}

/* dlsym() may free an earlier error's text, and so re-enter the hook. That block is leaked. */
static __attribute__((cold, noinline)) bool
find_free(void)
{
	static _Thread_local volatile bool searching __attribute__((tls_model("initial-exec")));

	if (searching)
		return false;
	searching = true;
	next_free();
	searching = false;
	return true;
}

void
hook_free(void *block)
{
	struct heap_mark before = mark_heap();
	size_t header = header_of(block);

	if (found_free == NULL && !find_free())
		return;
	revoke_if_mmapped(block, header);
	next_free()(block);
	revoke_released((uintptr_t)block, header, before);
}

/* A block with revoked keys is always unmapped, so that registration caches drop them too. */
void *
hook_realloc(void *block, size_t size)
{
	struct heap_mark before = mark_heap();
	size_t header = header_of(block);
	void *result;

	if (revoke_if_mmapped(block, header) && size > 0 && (result = malloc(size)) != NULL) {
		size_t had = malloc_usable_size(block);

		memcpy(result, block, size < had ? size : had);
		next_free()(block);
	} else {
		result = next_realloc()(block, size);
	}
	revoke_released((uintptr_t)block, header, before);
	return result;
}

/* Allocators and memory hooks call the kernel this way, to keep out of each other's hooks. */
long
hook_syscall(long number, ...)
{
	uint64_t serial = rv_mapping_serial;
	long arg[6], ret;
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		arg[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_mremap)
		return (long)remap(remap_by_syscall, (char *)arg[0], arg[1], arg[2], (int)arg[3],
				   (void *)arg[4]);
	if (number == SYS_munmap)
		revoke_pages((void *)arg[0], arg[1]);
	else if (number == SYS_mmap)
		before_mmap((void *)arg[0], arg[1], (int)arg[3]);
	ret = next_syscall()(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
	if (number == SYS_mmap)
		after_mmap((void *)ret, arg[1]);
	else if (number == SYS_shmat)
		after_mmap((void *)ret, segment_size((int)arg[0]));
	else if (number == SYS_shmdt)
		revoke_unmapped((void *)arg[0], serial);
	return ret;
}
