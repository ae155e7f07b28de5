/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool that needs no EAL. Each mbuf is a heap block, so ASan sees a use after it is freed. */
#ifndef RV_TEST_FUZZ_POOL_H
#define RV_TEST_FUZZ_POOL_H

#include <rte_mbuf.h>

#define POOL_SIZE 256

/* There is only one. */
struct rte_mempool *pool_get(void);
/* Lets no more than `count` of its mbufs be in use, as if the program held the others. */
void pool_limit(unsigned int count);
unsigned int pool_in_use(void);

#endif
