/* SPDX-License-Identifier: BSD-3-Clause */
/** Protection domains, memory regions and memory windows. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_MR_H
#define ROVE_MR_H

struct rove_pd;
struct rove_mr;
struct rove_mw;

/** Creates a protection domain. A QP can use only the regions of its own domain. Threads: any. */
int rove_pd_create(struct rove_device *device, struct rove_pd **pd);

/** @return 0; -EBUSY while anything made from the domain is left. Threads: any. */
int rove_pd_destroy(struct rove_pd *pd);

/** The values are those of verbs. Local reading is always allowed. */
enum rove_access {
	ROVE_ACCESS_LOCAL_WRITE = 1 << 0,
	ROVE_ACCESS_REMOTE_WRITE = 1 << 1, /**< Needs ROVE_ACCESS_LOCAL_WRITE too. */
	ROVE_ACCESS_REMOTE_READ = 1 << 2,
	ROVE_ACCESS_REMOTE_ATOMIC = 1 << 3, /**< Needs ROVE_ACCESS_LOCAL_WRITE too. */
	ROVE_ACCESS_MW_BIND = 1 << 4,
	ROVE_ACCESS_ZERO_BASED = 1 << 5, /**< Work requests address the first byte as 0. */
	/**
	 * The memory is neither touched nor checked until it is used, and may be unmapped at any
	 * time. With `addr` NULL and `length` SIZE_MAX, the region is the whole address space.
	 * Its key reaches whatever is mapped at the time of an access.
	 */
	ROVE_ACCESS_ON_DEMAND = 1 << 6,
	ROVE_ACCESS_FLUSH_GLOBAL = 1 << 8,
	ROVE_ACCESS_FLUSH_PERSISTENT = 1 << 9, /**< Refused, with -EOPNOTSUPP. */
};

struct rove_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

struct rove_mr_attr {
	size_t size;
	void *addr;
	size_t length;
	/** The address by which work requests name the first byte. 0 means `addr`. */
	uint64_t iova;
	uint32_t access; /**< A set of enum rove_access. */
	uint32_t reserved;
};

/**
 * Registers memory. Unless it is on demand, it is faulted in, and a page that is unmapped later
 * is lost to its key for good. An access to a page that is lost, or lacks the right, fails the
 * QP, and rove_qp_error() names the key and the address. For that, this installs a handler for
 * SIGSEGV and SIGBUS, which passes all other faults to the program's own.
 *
 * Threads: control.
 * @return 0; -EFAULT if it is not mapped with the rights asked for; -ENOSPC beyond max_mr.
 */
int rove_mr_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr);

/**
 * Gives a region a new domain, memory and rights. It keeps its keys. -EBUSY as below.
 * Threads: control.
 */
int rove_mr_reregister(struct rove_mr *mr, struct rove_pd *pd, const struct rove_mr_attr *attr);

/**
 * Gives a region a new domain and rights. It keeps its keys and its memory, and the pages that it
 * has lost stay lost.
 *
 * Threads: control.
 * @return 0; -EBUSY as below; -EFAULT if it gains write access to memory that is not writable;
 * -EINVAL for a change of ROVE_ACCESS_ON_DEMAND or ROVE_ACCESS_ZERO_BASED; -EOPNOTSUPP for device
 * memory.
 */
int rove_mr_modify(struct rove_mr *mr, struct rove_pd *pd, uint32_t access);

/**
 * Ends a region. Its key stops working at once, even in the middle of a message.
 *
 * Threads: control.
 * @return 0; -EBUSY while windows are bound to it.
 */
int rove_mr_deregister(struct rove_mr *mr);

/** The key for scatter/gather entries. Threads: any. */
uint32_t rove_mr_lkey(const struct rove_mr *mr);

/** The key to give to a peer. Threads: any. */
uint32_t rove_mr_rkey(const struct rove_mr *mr);

/**
 * Faults parts of on-demand regions in, so that the poll loop need not. `access` is 0 for reading,
 * or ROVE_ACCESS_LOCAL_WRITE.
 *
 * Threads: any.
 * @return 0; -EFAULT if a part is not mapped with that right.
 */
int rove_prefetch(struct rove_pd *pd, const struct rove_sge *list, unsigned int count,
		  uint32_t access);

enum rove_mw_type {
	ROVE_MW_TYPE_1 = 1, /**< Serves its whole domain. A new bind replaces the last. */
	/** Serves the QP that bound it, until it is invalidated or that QP is reset. */
	ROVE_MW_TYPE_2 = 2,
};

/**
 * Creates a window, which grants nothing until a ROVE_WR_BIND_MW request binds it.
 * Threads: control.
 */
int rove_mw_create(struct rove_pd *pd, enum rove_mw_type type, struct rove_mw **mw);

/** Threads: control. */
int rove_mw_destroy(struct rove_mw *mw);

/** The key of the last bind. The next may change its low byte. Threads: worker. */
uint32_t rove_mw_rkey(const struct rove_mw *mw);

/**
 * Allocates zeroed memory on the device's NUMA node, from hugepages while there are any.
 * It starts on a cache line. Regions may be made of any memory; this kind is the fastest.
 *
 * Threads: any.
 */
int rove_buffer_alloc(struct rove_device *device, size_t length, void **buffer);

/** Frees what rove_buffer_alloc() gave. NULL is allowed. Threads: any. */
void rove_buffer_free(void *buffer);

#endif
