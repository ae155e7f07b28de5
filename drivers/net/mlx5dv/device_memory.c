/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Allocates and copies device memory. An mbuf can only point at an address, so each block reserves
 * an inaccessible address range, which the MR table translates.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_atomic.h>

#include "device_memory.h"

/* The adapter takes only aligned accesses of this size. */
#define WORD_BYTES sizeof(uint32_t)
#define BOUNCE_WORDS 64U

struct mdv_dm_block {
	LIST_ENTRY(mdv_dm_block) link;
	struct ibv_dm *memory;
	void *addr;
	size_t len;
};

static void
block_destroy(struct mdv_device_memory *dm, struct mdv_dm_block *block)
{
	if (block->addr != MAP_FAILED) {
		mdv_mr_table_unregister(dm->mrs, block->addr, block->len);
		munmap(block->addr, block->len);
	}
	if (block->memory != NULL)
		ibv_free_dm(block->memory);
	free(block);
}

static int
block_fill(struct mdv_device_memory *dm, struct mdv_dm_block *block)
{
	struct ibv_alloc_dm_attr attr = {.length = RTE_ALIGN_CEIL(block->len, WORD_BYTES)};
	struct ibv_mr *mr;

	block->addr = mmap(NULL, block->len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (block->addr == MAP_FAILED)
		return -ENOMEM;
	block->memory = ibv_alloc_dm(dm->adapter->context, &attr);
	if (block->memory == NULL)
		return mdv_verbs_error();
	mr = ibv_reg_dm_mr(dm->adapter->pd, block->memory, 0, block->len, IBV_ACCESS_ZERO_BASED);
	return mr != NULL ? mdv_mr_table_adopt(dm->mrs, block->addr, mr) : mdv_verbs_error();
}

int
mdv_dm_alloc(struct mdv_device_memory *dm, size_t len, void **addr)
{
	struct mdv_dm_block *block;
	int ret;

	if (dm->adapter->attr.max_dm_size == 0)
		return -ENOTSUP;
	if (len == 0 || addr == NULL)
		return -EINVAL;
	block = len <= dm->adapter->attr.max_dm_size ? calloc(1, sizeof(*block)) : NULL;
	if (block == NULL)
		return -ENOMEM;
	block->len = len;
	ret = block_fill(dm, block);
	if (ret != 0) {
		block_destroy(dm, block);
		return ret;
	}
	*addr = block->addr;
	pthread_mutex_lock(&dm->lock);
	LIST_INSERT_HEAD(&dm->blocks, block, link);
	pthread_mutex_unlock(&dm->lock);
	return 0;
}

int
mdv_dm_free(struct mdv_device_memory *dm, void *addr)
{
	struct mdv_dm_block *block;

	pthread_mutex_lock(&dm->lock);
	LIST_FOREACH(block, &dm->blocks, link)
		if (block->addr == addr)
			break;
	if (block != NULL)
		LIST_REMOVE(block, link);
	pthread_mutex_unlock(&dm->lock);
	if (block == NULL)
		return -ENOENT;
	block_destroy(dm, block);
	return 0;
}

/* Copies in whole words, through a bounce buffer. One of "in" and "out" is NULL. */
static int
block_copy(struct ibv_dm *memory, size_t offset, const uint8_t *in, uint8_t *out, size_t len)
{
	uint32_t words[BOUNCE_WORDS];
	int ret = 0;

	for (size_t done = 0, part; done < len && ret == 0; done += part) {
		size_t skip = (offset + done) % WORD_BYTES;
		size_t start = offset + done - skip;
		size_t span;

		part = RTE_MIN(len - done, sizeof(words) - skip);
		span = RTE_ALIGN_CEIL(skip + part, WORD_BYTES);
		if (out != NULL || span != part)
			ret = ibv_memcpy_from_dm(words, memory, start, span);
		if (out != NULL) {
			memcpy(out + done, RTE_PTR_ADD(words, skip), part);
		} else if (ret == 0) {
			memcpy(RTE_PTR_ADD(words, skip), in + done, part);
			ret = ibv_memcpy_to_dm(memory, start, words, span);
		}
	}
	/* The mapping is write-combining, and another core may ring the doorbell that sends it. */
	rte_wmb();
	return -ret;
}

static int
copy(struct mdv_device_memory *dm, const void *addr, const void *in, void *out, size_t len)
{
	const struct mdv_dm_block *block;
	int ret = -EFAULT;

	pthread_mutex_lock(&dm->lock);
	LIST_FOREACH(block, &dm->blocks, link) {
		size_t offset = (uintptr_t)addr - (uintptr_t)block->addr;

		if (offset < block->len && len <= block->len - offset) {
			ret = block_copy(block->memory, offset, in, out, len);
			break;
		}
	}
	pthread_mutex_unlock(&dm->lock);
	return ret;
}

int
mdv_dm_write(struct mdv_device_memory *dm, void *dst, const void *src, size_t len)
{
	return src != NULL ? copy(dm, dst, src, NULL, len) : -EINVAL;
}

int
mdv_dm_read(struct mdv_device_memory *dm, void *dst, const void *src, size_t len)
{
	return dst != NULL ? copy(dm, src, NULL, dst, len) : -EINVAL;
}

void
mdv_dm_init(struct mdv_device_memory *dm, const struct mdv_adapter *adapter,
	    struct mdv_mr_table *mrs)
{
	dm->adapter = adapter;
	dm->mrs = mrs;
	pthread_mutex_init(&dm->lock, NULL);
	LIST_INIT(&dm->blocks);
}

void
mdv_dm_fini(struct mdv_device_memory *dm)
{
	struct mdv_dm_block *block, *next;

	for (block = LIST_FIRST(&dm->blocks); block != NULL; block = next) {
		next = LIST_NEXT(block, link);
		block_destroy(dm, block);
	}
	pthread_mutex_destroy(&dm->lock);
}
