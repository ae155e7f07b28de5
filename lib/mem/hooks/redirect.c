/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the direct calls in a library's code, and rewrites their operands. */

#include "mem/hooks/redirect.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A call or a tail call has a 32-bit word, whose low OFFSET_BITS count STEPs from its ORIGIN. */
#if defined(__x86_64__)
#define IS_CALL(word) ((word)[-1] == 0xe8 || (word)[-1] == 0xe9)
#define ORIGIN(word) ((intptr_t)(word) + 4)
#define OFFSET_BITS 32
#define STEP 1
#else
#ifdef __aarch64__
#define IS_CALL(word) (((word)[3] & 0x7c) == 0x14)
#else
#define IS_CALL(word) false
#endif
#define ORIGIN(word) ((intptr_t)(word))
#define OFFSET_BITS 26
#define STEP 4
#endif
#define OFFSET_MASK (UINT32_MAX >> (32 - OFFSET_BITS))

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
static void
write_code(uint8_t *word, uint32_t value)
{
	uint8_t *page = word - (uintptr_t)word % getpagesize();
	size_t span = word + sizeof(value) - page;
	int fd;

	if (mprotect(page, span, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
		memcpy(word, &value, sizeof(value));
		__builtin___clear_cache((char *)word, (char *)word + sizeof(value));
		mprotect(page, span, PROT_READ | PROT_EXEC);
	} else if ((fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC)) >= 0) {
		(void)!pwrite(fd, &value, sizeof(value), (off_t)word);
		close(fd);
	}
}

/* Bytes of other instructions may look like a call, but hardly like one to just this address. */
static void
redirect_call(uint8_t *word, const struct rv_redirect *list)
{
	uint32_t value;

	memcpy(&value, word, sizeof(value));
	while (list->from != NULL && (intptr_t)list->from != target_of(word, value))
		list++;
	value = (value & ~OFFSET_MASK) | (((intptr_t)list->to - ORIGIN(word)) / STEP & OFFSET_MASK);
	if (list->from != NULL && target_of(word, value) == (intptr_t)list->to)
		write_code(word, value);
}

static int
redirect_in_library(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *data)
{
	const struct rv_redirect *list = data;

	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		uint8_t *code = (uint8_t *)(library->dlpi_addr + segment->p_vaddr);

		if (segment->p_type != PT_LOAD ||
		    (uintptr_t)list->from - (uintptr_t)code >= segment->p_filesz)
			continue;
		for (size_t at = STEP; at + sizeof(uint32_t) <= segment->p_filesz; at += STEP)
			if (IS_CALL(code + at))
				redirect_call(code + at, list);
		return 1;
	}
	return 0;
}

void
rv_redirect_calls(const struct rv_redirect *list)
{
	dl_iterate_phdr(redirect_in_library, (void *)list);
}
