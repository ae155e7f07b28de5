/* SPDX-License-Identifier: BSD-3-Clause */
/* An interval tree of the process's regions, with a bit for each page of each. */

#include "mem/mapping.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "diag/error.h"
#include "mem/accessor.h"
#include "mem/hooks/lock.h"
#include "mem/maps.h"
#include "mem/region.h"

#define WORD_BITS 64

/* A node of a treap, ordered by `start` and prioritized by a hash of `serial`. Units are pages. */
struct rv_mapping {
	struct rv_mapping *left, *right;
	uintptr_t start, end;
	uintptr_t subtree_end;
	uint64_t serial;
	struct rv_mkey *mkey;
	atomic_bool has_holes;
	_Atomic uint64_t revoked[];
};

struct search {
	uintptr_t start, end;
	enum {
		REVOKE,
		REVOKE_UNMAPPED,
		FIND_REVOKED
	} action;
	bool found;
};

_Atomic uint64_t rv_mapping_serial;
static mtx_t lock;
static struct rv_mapping *root;

/* What a child unmaps is its own, while its parent's regions may lie in shared hugepages. */
static void
forget_all(void)
{
	mtx_init(&lock, mtx_plain);
	root = NULL;
}

static __attribute__((constructor)) void
follow_forks(void)
{
	pthread_atfork(NULL, NULL, forget_all);
}

static uintptr_t
page_of(uintptr_t addr)
{
	return addr / getpagesize();
}

static uint64_t
priority(const struct rv_mapping *node)
{
	uint64_t hash = node->serial * UINT64_C(0x9e3779b97f4a7c15);

	return (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static bool
precedes(const struct rv_mapping *one, const struct rv_mapping *other)
{
	return one->start != other->start ? one->start < other->start : one->serial < other->serial;
}

static struct rv_mapping *
update(struct rv_mapping *node)
{
	node->subtree_end = node->end;
	if (node->left != NULL)
		node->subtree_end = RTE_MAX(node->subtree_end, node->left->subtree_end);
	if (node->right != NULL)
		node->subtree_end = RTE_MAX(node->subtree_end, node->right->subtree_end);
	return node;
}

/* The depth is logarithmic. NOLINTBEGIN(misc-no-recursion) */

/* Splits a tree into the nodes before `pivot` and those after it. The pivot itself is left out. */
static void
split(struct rv_mapping *tree, const struct rv_mapping *pivot, struct rv_mapping **before,
      struct rv_mapping **after)
{
	if (tree == NULL) {
		*before = *after = NULL;
	} else if (tree == pivot) {
		*before = tree->left;
		*after = tree->right;
	} else if (precedes(tree, pivot)) {
		split(tree->right, pivot, &tree->right, after);
		*before = update(tree);
	} else {
		split(tree->left, pivot, before, &tree->left);
		*after = update(tree);
	}
}

static struct rv_mapping *
join(struct rv_mapping *before, struct rv_mapping *after)
{
	if (before == NULL || after == NULL)
		return before ?: after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return update(before);
	}
	after->left = join(before, after->left);
	return update(after);
}

static bool
is_mapped(uintptr_t start, uintptr_t end)
{
	return rv_pages_are_mapped((struct rv_pages){start * getpagesize(), end * getpagesize()});
}

static bool
is_revoked(const struct rv_mapping *mapping, uintptr_t page)
{
	size_t bit = page - mapping->start;

	return mapping->revoked[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

static void
search_in(struct rv_mapping *mapping, struct search *search)
{
	uintptr_t page = RTE_MAX(mapping->start, search->start);
	uintptr_t end = RTE_MIN(mapping->end, search->end);

	if (search->action == FIND_REVOKED) {
		for (; mapping->has_holes && page < end; page++)
			search->found |= is_revoked(mapping, page);
		return;
	}
	if (page >= end || (search->action == REVOKE_UNMAPPED && is_mapped(page, end)))
		return;
	for (; page < end; page++) {
		size_t bit = page - mapping->start;

		if (is_revoked(mapping, page) ||
		    (search->action == REVOKE_UNMAPPED && is_mapped(page, page + 1)))
			continue;
		mapping->revoked[bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
		if (!mapping->has_holes) {
			mapping->has_holes = true;
			rv_mkey_leave_fast_path(mapping->mkey);
		}
		search->found = true;
	}
}

static void
search_below(struct rv_mapping *tree, struct search *search)
{
	for (; tree != NULL && tree->subtree_end > search->start; tree = tree->right) {
		search_below(tree->left, search);
		if (tree->start >= search->end)
			return;
		search_in(tree, search);
	}
}

/* NOLINTEND(misc-no-recursion) */

/* A fault's handler that interrupts a holder of the locks must not wait for them. */
static _Thread_local volatile bool busy __attribute__((tls_model("initial-exec")));

static void
lock_tree(void)
{
	rv_hook_block_signals();
	busy = true;
	rv_hook_lock(&lock);
}

static void
unlock_tree(bool await_accesses)
{
	rv_hook_unlock(&lock);
	if (await_accesses)
		rv_accessors_wait();
	busy = false;
	rv_hook_restore_signals();
}

static bool
search_all(struct search search)
{
	int saved = errno;

	if (busy)
		return false;
	lock_tree();
	search_below(root, &search);
	unlock_tree(search.found && search.action != FIND_REVOKED);
	errno = saved;
	return search.found;
}

void
rv_mappings_revoke(uintptr_t addr, size_t len)
{
	if (len > 0 && len <= UINTPTR_MAX - addr)
		search_all((struct search){.start = page_of(addr),
					   .end = page_of(addr + len - 1) + 1});
}

void
rv_mappings_revoke_unmapped(uintptr_t addr)
{
	search_all((struct search){page_of(addr), UINTPTR_MAX, .action = REVOKE_UNMAPPED});
}

bool
rv_mapping_overlaps_revoked(const struct rv_mapping *mapping)
{
	return search_all((struct search){mapping->start, mapping->end, .action = FIND_REVOKED});
}

int
rv_mapping_create(const struct rv_mkey *mkey, struct rv_mapping **result)
{
	uintptr_t start = page_of(mkey->base), end = page_of(mkey->base + mkey->length - 1) + 1;
	struct rv_mapping *mapping;

	*result = NULL;
	if (mkey->length == 0 || (mkey->access & ROVE_ACCESS_ON_DEMAND))
		return 0;
	mapping = calloc(1, sizeof(*mapping) + ((end - start) / WORD_BITS + 1) * sizeof(uint64_t));
	if (mapping == NULL)
		return rv_fail(ENOMEM,
			       "too little memory for a region: free some, or raise ulimit -v");
	mapping->start = start;
	mapping->end = mapping->subtree_end = end;
	*result = mapping;
	return 0;
}

void
rv_mapping_track(struct rv_mapping *mapping, struct rv_mkey *mkey)
{
	struct rv_mapping *before, *after;

	if (mapping == NULL)
		return;
	lock_tree();
	mapping->mkey = mkey;
	mapping->serial = ++rv_mapping_serial;
	split(root, mapping, &before, &after);
	root = join(join(before, mapping), after);
	unlock_tree(false);
}

void
rv_mapping_destroy(struct rv_mapping *mapping)
{
	struct rv_mapping *before, *after;

	if (mapping == NULL)
		return;
	lock_tree();
	split(root, mapping, &before, &after);
	root = join(before, after);
	unlock_tree(false);
	free(mapping);
}

bool
rv_mapping_is_intact(const struct rv_mapping *mapping, uintptr_t addr, size_t len)
{
	if (mapping == NULL || !mapping->has_holes || len == 0)
		return true;
	for (uintptr_t page = page_of(addr), last = page_of(addr + len - 1); page <= last; page++)
		if (is_revoked(mapping, page))
			return false;
	return true;
}
