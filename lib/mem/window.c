/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows: allocating, binding and invalidating them. */

#include <errno.h>

#include <rte_common.h>

#include "diag/error.h"
#include "mem/access.h"

#define WRITING (ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_REMOTE_ATOMIC)

int
rove_mw_create(struct rove_pd *pd, enum rove_mw_type type, struct rove_mw **result)
{
	RV_REQUIRE(pd, "the protection domain");
	RV_REQUIRE_RESULT(result);
	struct rove_mw *mw;
	int ret;

	if (type != ROVE_MW_TYPE_1 && type != ROVE_MW_TYPE_2)
		return rv_fail(EINVAL, "a window's type is 1 or 2, not %d", type);
	mw = rv_alloc(pd->heap, sizeof(*mw), "a window");
	if (mw == NULL)
		return -ENOMEM;
	mw->mkey = (struct rv_mkey){.pd = pd, .window_type = type};
	pthread_spin_init(&mw->lock, PTHREAD_PROCESS_PRIVATE);
	ret = rv_mkey_publish(&mw->mkey, &pd->keys->windows, RV_MAX_MW, "windows");
	if (ret == 0)
		*result = mw;
	else
		rv_free(mw);
	return ret;
}

/* This and the other static functions here need the lock of the keys. */
static void
unbind(struct rove_mw *mw)
{
	pthread_spin_lock(&mw->lock);
	if (mw->mr != NULL)
		mw->mr->windows--;
	if (mw->owner != NULL)
		LIST_REMOVE(mw, link);
	mw->mr = NULL;
	mw->owner = NULL;
	mw->mkey.access = 0;
	pthread_spin_unlock(&mw->lock);
}

int
rove_mw_destroy(struct rove_mw *mw)
{
	RV_REQUIRE(mw, "the window");
	struct rv_keys *keys = mw->mkey.pd->keys;
	int ret;

	rv_mkey_show(&mw->mkey, false);
	ret = keys->await_workers(keys, false);
	if (ret < 0) {
		rv_mkey_show(&mw->mkey, true);
		return ret;
	}
	pthread_mutex_lock(&keys->lock);
	unbind(mw);
	pthread_mutex_unlock(&keys->lock);
	rv_mkey_withdraw(&mw->mkey, &keys->windows);
	rv_free(mw);
	return 0;
}

uint32_t
rove_mw_rkey(const struct rove_mw *mw)
{
	return rv_mkey_key(&mw->mkey);
}

/* Finds a window by its key, ignoring the low byte. */
static struct rove_mw *
find_window(const struct rove_pd *pd, uint32_t key)
{
	struct rv_mkey *mkey = rv_mkey_at(pd, key);

	if (mkey == NULL || mkey->window_type == 0 || mkey->pd != pd ||
	    (mkey->key ^ key) >> RV_KEY_INDEX_SHIFT != 0)
		return NULL;
	return container_of(mkey, struct rove_mw, mkey);
}

static const char *
check_region(const struct rove_pd *pd, const struct rv_mkey *region, const struct rv_bind *bind)
{
	if (region == NULL || region->key != bind->lkey || region->window_type != 0 ||
	    region->pd != pd)
		return "a bind names no region of the QP's protection domain";
	if (!(region->access & ROVE_ACCESS_MW_BIND) || (region->access & ROVE_ACCESS_ZERO_BASED))
		return "a bind needs a region with ROVE_ACCESS_MW_BIND that is not zero-based";
	if ((bind->access & WRITING) && !(region->access & ROVE_ACCESS_LOCAL_WRITE))
		return "a writable window needs a region with ROVE_ACCESS_LOCAL_WRITE";
	if (!rv_mkey_covers(region, bind->addr, bind->length))
		return "a bind reaches beyond its region";
	return NULL;
}

static const char *
try_bind(const struct rove_pd *pd, struct rv_windows *owner, const struct rv_bind *bind)
{
	struct rv_mkey *region = rv_mkey_at(pd, bind->lkey);
	struct rove_mw *mw = find_window(pd, bind->rkey);
	bool type_1 = mw != NULL && mw->mkey.window_type == ROVE_MW_TYPE_1;
	const char *refusal;

	if (mw == NULL)
		return "a bind names no window of the QP's protection domain";
	if (bind->access & ~(RV_ACCESS_REMOTE | (type_1 ? 0 : ROVE_ACCESS_ZERO_BASED)))
		return "a window takes only remote access flags, and only type 2 may be zero-based";
	if (!type_1 && (mw->mr != NULL || bind->length == 0))
		return "a type 2 window must be invalid before a bind, and cannot be empty";
	refusal = bind->length > 0 ? check_region(pd, region, bind) : NULL;
	if (refusal != NULL)
		return refusal;

	unbind(mw);
	pthread_spin_lock(&mw->lock);
	__atomic_store_n(&mw->mkey.key, bind->rkey, __ATOMIC_RELAXED);
	if (bind->length > 0) {
		mw->mr = container_of(region, struct rove_mr, mkey);
		mw->mr->windows++;
		mw->mkey.iova = bind->access & ROVE_ACCESS_ZERO_BASED ? 0 : bind->addr;
		mw->mkey.length = bind->length;
		mw->mkey.base = region->base + (bind->addr - region->iova);
		mw->mkey.access = bind->access;
	}
	if (!type_1) {
		mw->owner = owner;
		LIST_INSERT_HEAD(owner, mw, link);
	}
	pthread_spin_unlock(&mw->lock);
	return NULL;
}

const char *
rv_window_bind(const struct rove_pd *pd, struct rv_windows *owner, const struct rv_bind *bind)
{
	const char *refusal;

	pthread_mutex_lock(&pd->keys->lock);
	refusal = try_bind(pd, owner, bind);
	pthread_mutex_unlock(&pd->keys->lock);
	return refusal;
}

const char *
rv_window_invalidate(const struct rove_pd *pd, const struct rv_windows *owner, uint32_t key)
{
	const char *refusal = NULL;
	struct rove_mw *mw;

	pthread_mutex_lock(&pd->keys->lock);
	mw = find_window(pd, key);
	if (mw == NULL || mw->mkey.key != key || mw->mkey.window_type != ROVE_MW_TYPE_2)
		refusal =
			"the key to invalidate is not that of a type 2 window in the QP's protection domain";
	else if (owner != NULL && mw->owner != NULL && mw->owner != owner)
		refusal = "the peer tried to invalidate a window that is bound through another QP";
	else
		unbind(mw);
	pthread_mutex_unlock(&pd->keys->lock);
	return refusal;
}

void
rv_windows_release(const struct rove_pd *pd, struct rv_windows *owner)
{
	pthread_mutex_lock(&pd->keys->lock);
	while (!LIST_EMPTY(owner))
		unbind(LIST_FIRST(owner));
	pthread_mutex_unlock(&pd->keys->lock);
}
