/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives objects unpredictable indexes, in constant time, for QP numbers and keys. */
#ifndef RV_MEM_TABLE_H
#define RV_MEM_TABLE_H

#include <stdint.h>

/* Unpredictable numbers, fetched many at a time: a system call for each would slow connecting. */
struct rv_entropy {
	uint32_t left;
	uint32_t words[63];
};

struct rv_table {
	void **objects;
	/*
	 * From `used` on, the free indexes. Each is stored XORed with its position, so that
	 * untouched zero pages are a full list, and an empty table takes no memory.
	 */
	uint32_t *free;
	uint32_t used;
	uint32_t size;
	struct rv_entropy *entropy;
};

int rv_table_init(struct rv_table *table, uint32_t size);
void rv_table_fini(struct rv_table *table);

/* Returns the object's index. The table must not be full. */
uint32_t rv_table_add(struct rv_table *table, void *object);
void rv_table_remove(struct rv_table *table, uint32_t index);

/* Other threads may read the objects meanwhile, and then see each of them whole. */
static inline void
rv_table_set(struct rv_table *table, uint32_t index, void *object)
{
	__atomic_store_n(&table->objects[index], object, __ATOMIC_RELEASE);
}

/* A number from the kernel's generator. */
uint32_t rv_unpredictable(void);
/* As rv_unpredictable(), through a cache that must start zeroed. */
uint32_t rv_entropy_draw(struct rv_entropy *entropy);

#endif
