/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects that grow in number are packed into chunks, which go with their last object. */

#include <string.h>

#include <rte_common.h>

#include "mem/slab.h"
#include "support/unit.h"

#define SIZE 1024
#define COUNT (4 * RV_CHUNK_OBJECTS)

static const struct rv_heap heap = {RV_ANY_NODE, false};
static struct rv_slab slab;
static struct object {
	uint8_t *memory;
	uint16_t place;
	size_t size;
} objects[2 * COUNT];

static void
assert_filled(const struct object *object, uint8_t byte)
{
	assert_int_equal(object->memory[0], byte);
	assert_true(memcmp(object->memory, object->memory + 1, object->size - 1) == 0);
}

static void
take(size_t index, size_t size)
{
	struct object *object = &objects[index];

	object->size = size;
	object->memory = rv_slab_alloc(&slab, &heap, size, "a test", &object->place);
	assert_non_null(object->memory);
	assert_int_equal((uintptr_t)object->memory % RTE_CACHE_LINE_SIZE, 0);
	assert_filled(object, 0);
	memset(object->memory, index % 255 + 1, size);
}

static void
give(size_t index)
{
	assert_filled(&objects[index], index % 255 + 1);
	rv_slab_free(&slab, objects[index].memory, objects[index].place);
	objects[index].memory = NULL;
}

static int
give_all(void **state __rte_unused)
{
	for (size_t i = 0; i < RTE_DIM(objects); i++)
		if (objects[i].memory != NULL)
			give(i);
	assert_true(LIST_EMPTY(&slab.with_room));
	return 0;
}

#define SLAB_TEST(name) TEST_WITH(name, NULL, give_all)

SLAB_TEST(only_objects_beyond_a_chunks_worth_are_packed)
{
	for (size_t i = 0; i < COUNT; i++) {
		take(i, SIZE);
		assert_int_equal(objects[i].place != 0, i >= RV_CHUNK_OBJECTS);
	}
	assert_ptr_equal(objects[COUNT - 1].memory, objects[COUNT - 2].memory + SIZE);
}

SLAB_TEST(a_freed_object_of_a_full_chunk_is_used_again_and_zeroed)
{
	const uint8_t *before;

	for (size_t i = 0; i < COUNT; i++)
		take(i, SIZE);
	before = objects[COUNT / 2].memory;
	give(COUNT / 2);
	take(COUNT / 2, SIZE);
	assert_ptr_equal(objects[COUNT / 2].memory, before);
}

SLAB_TEST(a_chunk_holds_only_its_own_size)
{
	for (size_t i = 0; i < COUNT - 9; i++)
		take(i, SIZE);
	for (size_t i = COUNT; i < 2 * COUNT; i++)
		take(i, i % 2 ? SIZE + 1 : 9 * SIZE);
	assert_int_equal(objects[2 * COUNT - 1].place, 0);
}

SLAB_TEST(an_object_that_comes_and_goes_takes_no_chunk_each_time)
{
	unsigned int packed = 0;

	for (size_t i = 0; i < RV_CHUNK_OBJECTS; i++)
		take(i, SIZE);
	for (size_t i = 0; i < COUNT; i++) {
		take(COUNT, SIZE);
		packed += objects[COUNT].place != 0;
		give(COUNT);
	}
	assert_int_equal(packed, 1);
}

SLAB_TEST(large_objects_share_a_hugepage_or_stay_apart)
{
	for (size_t i = 0; i < 80; i++)
		take(i, i < 40 ? RV_LARGEST_IN_CHUNK : RV_LARGEST_IN_CHUNK + 1);
	assert_int_not_equal(objects[39].place, 0);
	assert_int_equal(objects[79].place, 0);
}
