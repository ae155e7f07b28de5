/* SPDX-License-Identifier: BSD-3-Clause */
/** Protection domains and memory regions. Include <rove.h>. */
#ifndef ROVE_MR_H
#define ROVE_MR_H

struct rove_pd;
struct rove_mr;

/** Creates a protection domain. A QP can use only the regions of its own domain. */
int rove_pd_create(struct rove_device *device, struct rove_pd **pd);

/** @return 0; -EBUSY while the domain has regions or QPs. */
int rove_pd_destroy(struct rove_pd *pd);

/** The values are those of verbs. Local reading is always allowed. */
enum rove_access {
	ROVE_ACCESS_LOCAL_WRITE = 1 << 0,
	ROVE_ACCESS_REMOTE_WRITE = 1 << 1, /**< Needs ROVE_ACCESS_LOCAL_WRITE too. */
	ROVE_ACCESS_ZERO_BASED = 1 << 5,   /**< Work requests address the first byte as 0. */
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
 * Registers memory, and faults it in. It must stay mapped until it is deregistered.
 *
 * @return 0; -EFAULT if it is not mapped with the rights asked for; -ENOSPC beyond max_mr.
 */
int rove_mr_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr);

/** Ends a region. Its key stops working at once, even in the middle of a message. */
int rove_mr_deregister(struct rove_mr *mr);

/** The key for scatter/gather entries. */
uint32_t rove_mr_lkey(const struct rove_mr *mr);

/** The key to give to a peer. */
uint32_t rove_mr_rkey(const struct rove_mr *mr);

/**
 * Allocates zeroed memory on the device's NUMA node, from hugepages while there are any.
 * Regions may be made of any memory; this kind is the fastest.
 */
int rove_buffer_alloc(struct rove_device *device, size_t length, void **buffer);

/** Frees what rove_buffer_alloc() gave. NULL is allowed. */
void rove_buffer_free(void *buffer);

#endif
