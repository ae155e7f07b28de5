/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the direct calls in a library's code, and rewrites their operands. */

#include "mem/hooks/redirect.h"

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * A call or a tail call has a 32-bit word, whose low OFFSET_BITS count STEPs from its ORIGIN. The
 * two words of FAR_JUMP jump to the address that follows them.
 */
#if defined(__x86_64__)
#define IS_CALL(word) ((word)[-1] == 0xe8 || (word)[-1] == 0xe9)
#define ORIGIN(word) ((intptr_t)(word) + 4)
#define OFFSET_BITS 32
#define STEP 1
#define FAR_JUMP 0x000225ff, 0xcccc0000 /* jmp *2(%rip); int3; int3 */
#else
#ifdef __aarch64__
#define IS_CALL(word) (((word)[3] & 0x7c) == 0x14)
#else
#define IS_CALL(word) false
#endif
#define ORIGIN(word) ((intptr_t)(word))
#define OFFSET_BITS 26
#define STEP 4
#define FAR_JUMP 0x58000050, 0xd61f0200 /* ldr x16, .+8; br x16 */
#endif
#define OFFSET_MASK (UINT32_MAX >> (32 - OFFSET_BITS))

struct trampoline {
	uint32_t jump[2];
	const void *to;
};

struct job {
	const struct rv_redirect *list;
	struct trampoline *trampolines; /* one for each entry, or NULL until one is needed */
	unsigned int redirected, left;
};

static intptr_t
target_of(const uint8_t *word, uint32_t value)
{
	int32_t offset = (int32_t)(value << (32 - OFFSET_BITS)) >> (32 - OFFSET_BITS);

	return ORIGIN(word) + (intptr_t)offset * STEP;
}

/*
 * systemd's MemoryDenyWriteExecute refuses writable code, but lets it be written as a debugger
 * does. That cannot be the only way: a program with file capabilities cannot open its own memory.
 */
static bool
write_code(uint8_t *to, const void *code, size_t len)
{
	uint8_t *page = to - (uintptr_t)to % getpagesize();
	size_t span = to + len - page;
	int fd;

	if (mprotect(page, span, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
		memcpy(to, code, len);
		__builtin___clear_cache((char *)to, (char *)to + len);
		mprotect(page, span, PROT_READ | PROT_EXEC);
	} else if ((fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC)) >= 0) {
		(void)!pwrite(fd, code, len, (off_t)to);
		close(fd);
	}
	return memcmp(to, code, len) == 0;
}

/* Returns false if `to` is beyond the call's reach, or the code cannot be changed. */
static bool
point_call(uint8_t *word, uint32_t value, const void *to)
{
	value = (value & ~OFFSET_MASK) | (((intptr_t)to - ORIGIN(word)) / STEP & OFFSET_MASK);
	return target_of(word, value) == (intptr_t)to && write_code(word, &value, sizeof(value));
}

/* A program's own code lies far from the libraries, and a new mapping goes among them. */
static const void *
trampoline_for(struct job *job, const struct rv_redirect *entry)
{
	struct trampoline code = {{FAR_JUMP}, entry->to}, *place;

	if (job->trampolines == NULL)
		job->trampolines = mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (job->trampolines == MAP_FAILED)
		return NULL;
	place = &job->trampolines[entry - job->list];
	return place->to != NULL || write_code((uint8_t *)place, &code, sizeof(code)) ? place :
											NULL;
}

/* Bytes of other instructions may look like a call, but hardly like one to just this address. */
static void
redirect_call(uint8_t *word, struct job *job)
{
	const struct rv_redirect *entry = job->list;
	const void *trampoline;
	uint32_t value;

	memcpy(&value, word, sizeof(value));
	while (entry->from != NULL && (intptr_t)entry->from != target_of(word, value))
		entry++;
	if (entry->from == NULL)
		return;
	if (point_call(word, value, entry->to) ||
	    ((trampoline = trampoline_for(job, entry)) != NULL &&
	     point_call(word, value, trampoline)))
		job->redirected++;
	else
		job->left++;
}

static int
redirect_in_library(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *data)
{
	struct job *job = data;

	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		uint8_t *code = (uint8_t *)(library->dlpi_addr + segment->p_vaddr);

		if (segment->p_type != PT_LOAD ||
		    (uintptr_t)job->list->from - (uintptr_t)code >= segment->p_filesz)
			continue;
		for (size_t at = STEP; at + sizeof(uint32_t) <= segment->p_filesz; at += STEP)
			if (IS_CALL(code + at))
				redirect_call(code + at, job);
		return 1;
	}
	return 0;
}

bool
rv_redirect_calls(const struct rv_redirect *list)
{
	struct job job = {.list = list};

	dl_iterate_phdr(redirect_in_library, &job);
	return job.redirected > 0 && job.left == 0;
}
