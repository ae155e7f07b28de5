/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes the public structs that start with their size, whichever release made them. */
#ifndef RV_API_SIZED_H
#define RV_API_SIZED_H

#include <stddef.h>

/* Members that the caller's struct lacks become zero. Members that ours lacks must be zero. */
int rv_sized_read(void *ours, size_t our_size, const void *theirs, const char *name);
int rv_sized_write(void *theirs, const void *ours, size_t our_size, const char *name);

/* Reserved bytes must be zero, since a later release may give them a meaning. */
int rv_reserved_check(const void *reserved, size_t len, const char *name);
#define RV_CHECK_RESERVED(ours, name) \
	rv_reserved_check(&(ours)->reserved, sizeof((ours)->reserved), name)

/* Reads a struct that has a member named `reserved`. */
#define RV_READ_ATTR(ours, theirs, name) \
	(rv_sized_read(ours, sizeof(*(ours)), theirs, name) ?: RV_CHECK_RESERVED(ours, name))

#endif
