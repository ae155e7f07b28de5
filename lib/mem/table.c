/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws table indexes at random: one step of a Fisher-Yates shuffle for each. */

#include "mem/table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "diag/error.h"

uint32_t
rv_unpredictable(void)
{
	uint32_t value;

	/* It fails only if a signal comes while the system is still booting. */
	while (getrandom(&value, sizeof(value), 0) != sizeof(value))
		if (errno != EINTR)
			abort();
	return value;
}

int
rv_table_init(struct rv_table *table, uint32_t size)
{
	*table = (struct rv_table){
		.objects = calloc(size, sizeof(table->objects[0])),
		.free = calloc(size, sizeof(table->free[0])),
		.size = size,
	};
	if (table->objects != NULL && table->free != NULL)
		return 0;
	rv_table_fini(table);
	return rv_fail(ENOMEM, "too little memory for a device: free some, or raise ulimit -v");
}

void
rv_table_fini(struct rv_table *table)
{
	free(table->objects);
	free(table->free);
	*table = (struct rv_table){0};
}

uint32_t
rv_table_add(struct rv_table *table, void *object)
{
	uint32_t first = table->used++;
	uint32_t drawn = first + rv_unpredictable() % (table->size - first);
	uint32_t index = table->free[drawn] ^ drawn;

	table->free[drawn] = table->free[first] ^ first ^ drawn;
	table->objects[index] = object;
	return index;
}

void
rv_table_remove(struct rv_table *table, uint32_t index)
{
	uint32_t first = --table->used;

	table->free[first] = index ^ first;
	table->objects[index] = NULL;
}
