/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes the public structs that start with their size, whichever release made them. */
#ifndef RV_ENGINE_SIZED_H
#define RV_ENGINE_SIZED_H

#include <stddef.h>

/* What the caller's struct lacks becomes zero. What ours lacks must be zero. */
int rv_sized_read(void *ours, size_t our_size, const void *theirs, const char *name);
int rv_sized_write(void *theirs, const void *ours, size_t our_size, const char *name);

#endif
