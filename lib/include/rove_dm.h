/* SPDX-License-Identifier: BSD-3-Clause */
/** Device memory: memory on the adapter, which sends from it. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_DM_H
#define ROVE_DM_H

struct rove_dm;
struct rove_mr;
struct rove_pd;

/**
 * Allocates zeroed device memory, of which the device has `max_dm_size` bytes in all.
 *
 * Threads: any.
 * @return 0; -EOPNOTSUPP if it has none; -ENOMEM if too little is left.
 */
int rove_dm_alloc(struct rove_device *device, size_t length, struct rove_dm **dm);

/** @return 0; -EBUSY while the memory has regions. Threads: any. */
int rove_dm_free(struct rove_dm *dm);

/**
 * Copy to and from device memory, at any alignment. @return 0; -EFAULT if out of bounds.
 * Threads: any.
 */
int rove_dm_write(struct rove_dm *dm, size_t offset, const void *from, size_t length);
/** Threads: any. */
int rove_dm_read(const struct rove_dm *dm, size_t offset, void *to, size_t length);

/**
 * Makes a zero-based region of part of `dm`, which rove_mr_deregister() ends. `access` may allow
 * local and remote writes, remote reads and atomics.
 *
 * Threads: any.
 */
int rove_dm_register(struct rove_pd *pd, struct rove_dm *dm, size_t offset, size_t length,
		     uint32_t access, struct rove_mr **mr);

#endif
