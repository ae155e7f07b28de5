/* SPDX-License-Identifier: BSD-3-Clause */
/* Closes marked descriptors in the child of a fork, since Linux has no close-on-fork. */

#include "os/close_on_fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

/* The kernel's default ceiling, fs.nr_open. */
#define MAX_FD (1u << 20)
#define WORD_BITS 64

/* No lock: a fork would have to take it in the right order with those of our callers. */
static _Atomic uint64_t marks[MAX_FD / WORD_BITS];
static atomic_uint words_used;

int
rv_close_on_fork(int fd)
{
	unsigned int word = (unsigned int)fd / WORD_BITS, used = words_used;

	if (word >= RTE_DIM(marks))
		return fd;
	while (used <= word && !atomic_compare_exchange_weak(&words_used, &used, word + 1))
		;
	marks[word] |= UINT64_C(1) << fd % WORD_BITS;
	return fd;
}

void
rv_close_on_fork_forget(int fd)
{
	if ((unsigned int)fd < MAX_FD)
		marks[fd / WORD_BITS] &= ~(UINT64_C(1) << fd % WORD_BITS);
}

void
rv_close_on_fork_close(int fd)
{
	rv_close_on_fork_forget(fd);
	if (fd >= 0)
		close(fd);
}

void
rv_unmap_on_fork(void *start, size_t len)
{
	size_t offset = (uintptr_t)start % getpagesize();

	madvise(RTE_PTR_SUB(start, offset), offset + len, MADV_DONTFORK);
}

static void
close_in_child(void)
{
	for (unsigned int word = 0; word < words_used; word++)
		for (uint64_t bits = atomic_exchange(&marks[word], 0); bits != 0; bits &= bits - 1)
			close(word * WORD_BITS + __builtin_ctzll(bits));
}

static __attribute__((constructor)) void
watch_forks(void)
{
	pthread_atfork(NULL, NULL, close_in_child);
}
