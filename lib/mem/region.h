/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory keys, of regions and of windows. */
#ifndef RV_MEM_REGION_H
#define RV_MEM_REGION_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <rove.h>

#include "mem/dma.h"
#include "mem/heap.h"
#include "mem/table.h"

/*
 * A key is an index into the device's table, in the low bits of its top three bytes. All its
 * other bits are random too. The low byte of a window's key changes with each bind.
 */
#define RV_KEY_INDEX_SHIFT 8
#define RV_KEY_INDEX_MASK 0x1fffffu
#define RV_MAX_MR (1u << 20)
#define RV_MAX_MW (1u << 19)

/* Every region grants this and no window does, so a window's key is never an lkey. */
#define RV_ACCESS_LOCAL_READ (1u << 15)
#define RV_ACCESS_REMOTE \
	(ROVE_ACCESS_REMOTE_READ | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC)

/* The keys that a device's workers share. Looking one up takes no lock. */
struct rv_keys {
	pthread_mutex_t lock; /* for changes to the table, and for binding windows */
	struct rv_table table;
	uint32_t regions, windows;
	const struct rv_dma *dma; /* NULL if the port has none */
	/*
	 * Waits until each worker has been between two poll iterations. Afterwards none uses a key
	 * that was hidden before. With `reclaim`, neither does the port. It fails if a worker has
	 * stopped polling.
	 */
	int (*await_workers)(struct rv_keys *keys, bool reclaim);
};

struct rove_pd {
	void *const *mkeys; /* the table of `keys`, cached to save a load */
	struct rv_keys *keys;
	const struct rv_heap *heap;
	atomic_uint users;
};

struct rv_mkey {
	uint32_t key;
	uint16_t access;
	/* As `access`, or 0 for the slow path: a window, or a region with missing pages. */
	uint16_t direct;
	struct rove_pd *pd;
	uint64_t iova;
	uint64_t length;
	uintptr_t base;
	uint8_t window_type; /* 0 for a region */
	bool aliased;	     /* a region whose `base` is in a mapping of its own: see mem/alias.h */
};

struct rove_mr {
	struct rv_mkey mkey;
	uint32_t windows;	    /* bound to it */
	uintptr_t dma_base;	    /* its first byte as the port knows it, or 0 */
	struct rove_dm *dm;	    /* the device memory that holds it, or NULL */
	struct rv_mapping *mapping; /* or NULL if none of its pages can be revoked */
};

/* The type 2 windows that are bound through one QP. */
LIST_HEAD(rv_windows, rove_mw);

struct rove_mw {
	struct rv_mkey mkey;
	/* Held during each access, so that none is under way when a bind or an invalidation
	 * completes. */
	pthread_spinlock_t lock;
	struct rove_mr *mr; /* NULL while it is not bound */
	struct rv_windows *owner;
	LIST_ENTRY(rove_mw) link;
};

static inline uint32_t
rv_key_index(uint32_t key)
{
	return key >> RV_KEY_INDEX_SHIFT & RV_KEY_INDEX_MASK;
}

/* Another thread may add a key at any time. A removed key stays valid until the next poll. */
static inline struct rv_mkey *
rv_mkey_at(const struct rove_pd *pd, uint32_t key)
{
	return __atomic_load_n(&pd->mkeys[rv_key_index(key)], __ATOMIC_ACQUIRE);
}

/* Another worker may change the low byte of a window's key at any time. */
static inline uint32_t
rv_mkey_key(const struct rv_mkey *mkey)
{
	return __atomic_load_n(&mkey->key, __ATOMIC_RELAXED);
}

/* Any thread may call this. The effect lasts until the region is registered again. */
static inline void
rv_mkey_leave_fast_path(struct rv_mkey *mkey)
{
	__atomic_store_n(&mkey->direct, 0, __ATOMIC_RELAXED);
}

/* Adds a memory key to the device's table, unless `count` of its kind have reached `limit`. */
int rv_mkey_publish(struct rv_mkey *mkey, uint32_t *count, uint32_t limit, const char *kind);
/* Frees the key's index. The caller has hidden the key, and waited for the workers. */
void rv_mkey_withdraw(struct rv_mkey *mkey, uint32_t *count);

static inline void
rv_mkey_show(struct rv_mkey *mkey, bool visible)
{
	rv_table_set(&mkey->pd->keys->table, rv_key_index(mkey->key), visible ? mkey : NULL);
}

/* The first is for Rove's own memory. The others guard the program's, and map it for DMA. */
int rv_region_create(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr);
int rv_region_register(struct rove_pd *pd, const struct rove_mr_attr *attr, struct rove_mr **mr);
int rv_region_reregister(struct rove_mr *mr, struct rove_pd *pd, const struct rove_mr_attr *attr);

/* What a bind request holds. */
struct rv_bind {
	uint32_t rkey, lkey, access;
	uint64_t addr, length;
};

/* Each returns NULL, or why it refuses. */
const char *rv_window_bind(const struct rove_pd *pd, struct rv_windows *owner,
			   const struct rv_bind *bind);
/* An `owner` of NULL stands for the program itself, which may use any QP of the domain. */
const char *rv_window_invalidate(const struct rove_pd *pd, const struct rv_windows *owner,
				 uint32_t key);

void rv_windows_release(const struct rove_pd *pd, struct rv_windows *owner);

#endif
