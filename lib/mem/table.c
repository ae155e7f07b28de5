/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws table indexes at random: one step of a Fisher-Yates shuffle for each. */

#include "mem/table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "diag/error.h"

/*
 * For up to 256 bytes, getrandom() fails only if a signal comes while the system is still booting.
 */
static void
fill(void *to, size_t len)
{
	while (getrandom(to, len, 0) != (ssize_t)len)
		if (errno != EINTR)
			abort();
}

uint32_t
rv_unpredictable(void)
{
	uint32_t value;

	fill(&value, sizeof(value));
	return value;
}

uint32_t
rv_entropy_draw(struct rv_entropy *entropy)
{
	if (entropy->left == 0) {
		fill(entropy->words, sizeof(entropy->words));
		entropy->left = sizeof(entropy->words) / sizeof(entropy->words[0]);
	}
	return entropy->words[--entropy->left];
}

static size_t
bytes_of(const struct rv_table *table)
{
	return table->size * (sizeof(table->objects[0]) + sizeof(table->free[0])) +
	       sizeof(*table->entropy);
}

/* Not calloc(), which may clear the memory, and so use all of it. */
int
rv_table_init(struct rv_table *table, uint32_t size)
{
	void *memory;

	*table = (struct rv_table){.size = size};
	memory = mmap(NULL, bytes_of(table), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	if (memory == MAP_FAILED)
		return rv_fail(ENOMEM,
			       "too little memory for a device: free some, or raise ulimit -v");
	madvise(memory, bytes_of(table), MADV_NOHUGEPAGE);
	table->objects = memory;
	table->free = (uint32_t *)(table->objects + size);
	table->entropy = (struct rv_entropy *)(table->free + size);
	return 0;
}

void
rv_table_fini(struct rv_table *table)
{
	if (table->objects != NULL)
		munmap(table->objects, bytes_of(table));
}

uint32_t
rv_table_add(struct rv_table *table, void *object)
{
	uint32_t first = table->used++;
	uint32_t drawn = first + rv_entropy_draw(table->entropy) % (table->size - first);
	uint32_t index = table->free[drawn] ^ drawn;

	table->free[drawn] = table->free[first] ^ first ^ drawn;
	rv_table_set(table, index, object);
	return index;
}

void
rv_table_remove(struct rv_table *table, uint32_t index)
{
	uint32_t first = --table->used;

	table->free[first] = index ^ first;
	rv_table_set(table, index, NULL);
}
