/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the table of registered memory in step with the application and with DPDK's heap.
 *
 * A key must outlive every WQE that carries it, and the table cannot see WQEs. So:
 * - When the heap gives pages back, only those addresses lose their key. The rest keep it.
 * - A buffer gets the key of the oldest range that holds it. A range's key can thus be borrowed
 *   only by newer ranges that overlap it, and is kept until these have gone too.
 *
 * Memory events arrive with DPDK's hotplug lock held, so that lock is taken before ours, and
 * nothing here allocates from DPDK's heap.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal_memconfig.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "log.h"
#include "mr.h"

#define EVENT_CALLBACK_NAME "net_mlx5dv"

struct key {
	struct ibv_mr *mr;
	unsigned int ranges;
};

enum range_kind {
	RANGE_HEAP,
	RANGE_APPLICATION,
	RANGE_RETIRED, /* Serves no lookup, and only keeps its key alive. */
};

struct mdv_range {
	TAILQ_ENTRY(mdv_range) link;
	struct mdv_window window;
	struct key *key;
	enum range_kind kind;
};

static bool
overlaps(const struct mdv_range *range, uintptr_t start, uintptr_t end)
{
	return range->window.start < end && start < range->window.end;
}

static struct mdv_range *
range_new(struct key *key, enum range_kind kind, uintptr_t start, uintptr_t end)
{
	struct mdv_range *range = malloc(sizeof(*range));

	if (range == NULL)
		return NULL;
	*range = (struct mdv_range){
		.window = {.start = start, .end = end, .lkey = rte_cpu_to_be_32(key->mr->lkey)},
		.key = key,
		.kind = kind,
	};
	key->ranges++;
	return range;
}

static void
range_remove(struct mdv_mr_table *mrs, struct mdv_range *range)
{
	TAILQ_REMOVE(&mrs->ranges, range, link);
	if (--range->key->ranges == 0) {
		ibv_dereg_mr(range->key->mr);
		free(range->key);
	}
	free(range);
}

/* Takes ownership of "mr", even on failure. */
static struct mdv_range *
range_add(struct mdv_mr_table *mrs, struct ibv_mr *mr, enum range_kind kind, const void *addr)
{
	struct key *key = malloc(sizeof(*key));
	struct mdv_range *range = NULL;

	if (key != NULL) {
		*key = (struct key){.mr = mr};
		range = range_new(key, kind, (uintptr_t)addr, (uintptr_t)addr + mr->length);
	}
	if (range == NULL) {
		free(key);
		ibv_dereg_mr(mr);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&mrs->ranges, range, link);
	return range;
}

static bool
is_mapped(void *addr, size_t len)
{
	void *page = RTE_PTR_ALIGN_FLOOR(addr, sysconf(_SC_PAGESIZE));

	return msync(page, RTE_PTR_DIFF(addr, page) + len, MS_ASYNC) == 0;
}

static int
pin(struct mdv_mr_table *mrs, enum range_kind kind, const void *addr, size_t len)
{
	void *start = (void *)(uintptr_t)addr;
	/* A frame's bytes may cross the bus in any order: its CQE does not overtake them. */
	struct ibv_mr *mr = ibv_reg_mr(mrs->pd, start, len,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);

	/* Read-only memory can still be sent. */
	if (mr == NULL && errno == EFAULT)
		mr = ibv_reg_mr(mrs->pd, start, len, IBV_ACCESS_RELAXED_ORDERING);
	if (mr == NULL) {
		int ret = mdv_verbs_error();

		/* Once anyone has called ibv_fork_init(), a hole is reported as ENOMEM too. */
		if (ret == -ENOMEM && !is_mapped(start, len))
			ret = -EFAULT;
		MDV_LOG(ERR, "cannot register %zu bytes at %p: %s%s", len, addr, strerror(-ret),
			ret == -ENOMEM ? "; raise the memlock limit (ulimit -l)" : "");
		return ret;
	}
	return range_add(mrs, mr, kind, addr) != NULL ? 0 : -ENOMEM;
}

/*
 * Returns the memseg list of DPDK heap memory, or NULL for memory that can be unmapped without a
 * memory event, such as that of rte_extmem_register().
 */
static struct rte_memseg_list *
heap_list(const struct mdv_mr_table *mrs, const void *addr)
{
	struct rte_memseg_list *list = rte_mem_virt2memseg_list(addr);

	return list != NULL && (!list->external || (list->heap && mrs->has_events)) ? list : NULL;
}

/* Registers the whole run of allocated pages around a buffer, so that a mempool takes one key. */
static int
pin_heap(struct mdv_mr_table *mrs, uintptr_t addr, size_t len)
{
	struct rte_memseg_list *list = heap_list(mrs, (void *)addr);
	int page, before, after;

	if (list == NULL)
		return -EFAULT;
	page = (addr - (uintptr_t)list->base_va) / list->page_sz;
	before = rte_fbarray_find_rev_contig_used(&list->memseg_arr, page) - 1;
	after = rte_fbarray_find_contig_used(&list->memseg_arr, page);
	if (after <= 0 || addr + len > (uintptr_t)list->base_va + (page + after) * list->page_sz)
		return -EFAULT;
	return pin(mrs, RANGE_HEAP, RTE_PTR_ADD(list->base_va, (page - before) * list->page_sz),
		   (before + after) * list->page_sz);
}

static struct mdv_range *
oldest_holder(const struct mdv_mr_table *mrs, uintptr_t addr, size_t len)
{
	struct mdv_range *range;

	TAILQ_FOREACH(range, &mrs->ranges, link)
		if (range->kind != RANGE_RETIRED && mdv_window_holds(&range->window, addr, len))
			break;
	return range;
}

/*
 * Narrows a window around a buffer until it holds nothing that belongs to an older range.
 * False if there is no such window, because the buffer itself reaches into one.
 */
static bool
exclude_older(const struct mdv_mr_table *mrs, const struct mdv_range *holder, uintptr_t addr,
	      size_t len, struct mdv_window *window)
{
	for (const struct mdv_range *range = TAILQ_FIRST(&mrs->ranges); range != holder;
	     range = TAILQ_NEXT(range, link)) {
		if (range->kind == RANGE_RETIRED || range->key == holder->key)
			continue;
		if (range->window.end <= addr)
			window->start = RTE_MAX(window->start, range->window.end);
		else if (range->window.start >= addr + len)
			window->end = RTE_MIN(window->end, range->window.start);
		else
			return false;
	}
	return true;
}

__rte_cold const struct mdv_window *
mdv_mr_cache_miss(struct mdv_mr_cache *cache, uintptr_t addr, size_t len)
{
	struct mdv_mr_table *mrs = cache->mrs;
	struct mdv_window *result = NULL;
	const struct mdv_range *range;

	rte_mcfg_mem_read_lock();
	pthread_mutex_lock(&mrs->lock);
	range = oldest_holder(mrs, addr, len);
	if (range == NULL && pin_heap(mrs, addr, len) == 0)
		range = oldest_holder(mrs, addr, len);
	if (range != NULL) {
		struct mdv_window window = range->window;

		if (exclude_older(mrs, range, addr, len, &window)) {
			result = &cache->windows[cache->victim++ % MDV_MR_CACHE_WINDOWS];
			*result = window;
		} else {
			result = &cache->uncached;
			*result = range->window;
			result->start = addr;
			result->end = addr + len;
		}
	}
	pthread_mutex_unlock(&mrs->lock);
	rte_mcfg_mem_read_unlock();
	return result;
}

void
mdv_mr_cache_init(struct mdv_mr_cache *cache, struct mdv_mr_table *mrs)
{
	*cache = (struct mdv_mr_cache){.mrs = mrs, .generation = atomic_load(&mrs->generation)};
}

static bool
has_newer_overlap(const struct mdv_range *retired)
{
	for (const struct mdv_range *newer = TAILQ_NEXT(retired, link); newer != NULL;
	     newer = TAILQ_NEXT(newer, link))
		if (newer->kind != RANGE_RETIRED &&
		    overlaps(newer, retired->window.start, retired->window.end))
			return true;
	return false;
}

/* Invalidates the caches, and deregisters the MRs whose keys no WQE can carry any more. */
static void
sweep(struct mdv_mr_table *mrs)
{
	struct mdv_range *range, *next;

	atomic_fetch_add(&mrs->generation, 1);
	for (range = TAILQ_FIRST(&mrs->ranges); range != NULL; range = next) {
		next = TAILQ_NEXT(range, link);
		if (range->kind == RANGE_RETIRED && !has_newer_overlap(range))
			range_remove(mrs, range);
	}
}

static void
cut_out(struct mdv_mr_table *mrs, struct mdv_range *range, uintptr_t start, uintptr_t end)
{
	struct mdv_window *window = &range->window;

	if (window->start < start && end < window->end) {
		struct mdv_range *rest = range_new(range->key, RANGE_HEAP, end, window->end);

		/* Without this record, those pages are registered anew on their next use. */
		if (rest != NULL)
			TAILQ_INSERT_AFTER(&mrs->ranges, range, rest, link);
	}
	if (window->start < start) {
		window->end = start;
	} else if (end < window->end) {
		window->start = end;
	} else {
		window->end = window->start;
		range->kind = RANGE_RETIRED;
	}
}

static void
on_memory_event(enum rte_mem_event event, const void *addr, size_t len, void *arg)
{
	uintptr_t start = (uintptr_t)addr;
	struct mdv_mr_table *mrs = arg;
	struct mdv_range *range;

	if (event != RTE_MEM_EVENT_FREE)
		return;
	pthread_mutex_lock(&mrs->lock);
	TAILQ_FOREACH(range, &mrs->ranges, link)
		if (range->kind == RANGE_HEAP && overlaps(range, start, start + len))
			cut_out(mrs, range, start, start + len);
	sweep(mrs);
	pthread_mutex_unlock(&mrs->lock);
}

static int
add_application_range(struct mdv_mr_table *mrs, const void *addr, size_t len)
{
	const struct mdv_range *holder = oldest_holder(mrs, (uintptr_t)addr, len);
	struct mdv_range *range;

	if (heap_list(mrs, addr) != NULL)
		return holder != NULL ? 0 : pin_heap(mrs, (uintptr_t)addr, len);
	if (holder == NULL)
		return pin(mrs, RANGE_APPLICATION, addr, len);
	if (holder->window.origin != 0)
		return -EFAULT;
	range = range_new(holder->key, RANGE_APPLICATION, (uintptr_t)addr, (uintptr_t)addr + len);
	if (range == NULL)
		return -ENOMEM;
	TAILQ_INSERT_TAIL(&mrs->ranges, range, link);
	return 0;
}

int
mdv_mr_table_register(struct mdv_mr_table *mrs, const void *addr, size_t len)
{
	int ret;

	if (len == 0 || (uintptr_t)addr + len < len)
		return -EINVAL;
	rte_mcfg_mem_read_lock();
	pthread_mutex_lock(&mrs->lock);
	ret = add_application_range(mrs, addr, len);
	pthread_mutex_unlock(&mrs->lock);
	rte_mcfg_mem_read_unlock();
	return ret;
}

int
mdv_mr_table_unregister(struct mdv_mr_table *mrs, const void *addr, size_t len)
{
	struct mdv_range *range, *newest = NULL;

	/* The heap stays registered until DPDK gives its pages back. */
	if (heap_list(mrs, addr) != NULL)
		return 0;
	pthread_mutex_lock(&mrs->lock);
	TAILQ_FOREACH(range, &mrs->ranges, link)
		if (range->kind == RANGE_APPLICATION && range->window.start == (uintptr_t)addr &&
		    range->window.end == (uintptr_t)addr + len)
			newest = range;
	if (newest != NULL) {
		newest->kind = RANGE_RETIRED;
		sweep(mrs);
	}
	pthread_mutex_unlock(&mrs->lock);
	return newest != NULL ? 0 : -ENOENT;
}

int
mdv_mr_table_adopt(struct mdv_mr_table *mrs, const void *addr, struct ibv_mr *mr)
{
	struct mdv_range *range;

	pthread_mutex_lock(&mrs->lock);
	range = range_add(mrs, mr, RANGE_APPLICATION, addr);
	if (range != NULL)
		range->window.origin = (uintptr_t)addr;
	pthread_mutex_unlock(&mrs->lock);
	return range != NULL ? 0 : -ENOMEM;
}

int
mdv_mr_table_init(struct mdv_mr_table *mrs, struct ibv_pd *pd)
{
	mrs->pd = pd;
	pthread_mutex_init(&mrs->lock, NULL);
	TAILQ_INIT(&mrs->ranges);
	/* With --no-huge or --legacy-mem there are no events, and DPDK's own heap is fixed. */
	mrs->has_events =
		rte_mem_event_callback_register(EVENT_CALLBACK_NAME, on_memory_event, mrs) == 0;
	return mrs->has_events || rte_errno == ENOTSUP ? 0 : -rte_errno;
}

void
mdv_mr_table_fini(struct mdv_mr_table *mrs)
{
	struct mdv_range *range;

	rte_mem_event_callback_unregister(EVENT_CALLBACK_NAME, mrs);
	TAILQ_FOREACH(range, &mrs->ranges, link)
		range->kind = RANGE_RETIRED;
	sweep(mrs);
	pthread_mutex_destroy(&mrs->lock);
}
