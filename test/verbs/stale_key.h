/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers memory at the far end, and checks from the near end what its key reaches. */
#ifndef RV_TEST_VERBS_STALE_KEY_H
#define RV_TEST_VERBS_STALE_KEY_H

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "end.h"

#define PAGE ((size_t)getpagesize())
#define SIZE (4 * PAGE)
#define RIGHTS                                                                       \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define SECRET 0x5a

/* glibc's own function. No hook sees a call to it, as none sees an inline system call. */
#define UNHOOKED(function) \
	((__typeof__(&(function)))dlsym(dlopen("libc.so.6", RTLD_LAZY), #function))

/* Closing the context deregisters the regions. */
int close_pair(void **state);
#define UNMAP_TEST(name) TEST_WITH(name, pair_open, close_pair)

uint8_t *map(size_t size);
/* Maps the page of this address, past the hooks. */
void map_again(uintptr_t addr);
uint32_t key_for(void *memory, size_t size);
/* Skips the test where the system forbids userfaultfd, or cannot write-protect with it. */
int open_userfaultfd(void);
/* Gives this seccomp verdict to a system call of this thread, and of those that it starts. */
void filter_system_call(int number, uint32_t verdict);

/* Sends a request for 8 bytes on a new connection. */
void request(enum ibv_wr_opcode opcode, uint32_t key, uintptr_t addr, enum ibv_wc_status status);
void expect_reachable(uint32_t key, void *addr);
void expect_refused(uint32_t key, uintptr_t addr);
/* For an address where something else is now mapped. */
void expect_out_of_reach(uint32_t key, uintptr_t addr);
/* For an address where nothing is. */
void expect_revoked(uint32_t key, uintptr_t addr);

#endif
