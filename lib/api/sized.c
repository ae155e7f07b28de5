/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies public structs whose size differs between the program's release and the library's. */

#include "api/sized.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include <rte_common.h>

#include "diag/error.h"

#define MAX_SIZE 4096

static int
size_of(const void *theirs, const char *name)
{
	size_t size = theirs != NULL ? *(const size_t *)theirs : 0;

	if (size <= sizeof(size) || size > MAX_SIZE)
		return rv_fail(EINVAL, "the size member must be set to sizeof(struct %s)", name);
	return size;
}

int
rv_sized_read(void *ours, size_t our_size, const void *theirs, const char *name)
{
	int size = size_of(theirs, name);

	if (size < 0)
		return size;
	for (int i = our_size; i < size; i++)
		if (((const uint8_t *)theirs)[i] != 0)
			return rv_fail(ENOTSUP, "struct %s has members set that need a later Rove",
				       name);
	memset(ours, 0, our_size);
	memcpy(ours, theirs, RTE_MIN((size_t)size, our_size));
	return 0;
}

int
rv_sized_write(void *theirs, const void *ours, size_t our_size, const char *name)
{
	int size = size_of(theirs, name);

	if (size < 0)
		return size;
	memset(theirs, 0, size);
	memcpy(theirs, ours, RTE_MIN((size_t)size, our_size));
	*(size_t *)theirs = size;
	return 0;
}

int
rv_reserved_check(const void *reserved, size_t len, const char *name)
{
	for (size_t i = 0; i < len; i++)
		if (((const uint8_t *)reserved)[i] != 0)
			return rv_fail(EINVAL, "the reserved member of struct %s must be zero",
				       name);
	return 0;
}
