/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys follow DPDK's heap as it grows and shrinks, which it does only on hugepages. */

#include <sys/mman.h>

#include <rte_malloc.h>

#include "extbuf.h"

#define HUGE_PAGE RTE_PGSIZE_2M

bool fixture_hugepages = true;

/* An old key would still send, but from the pages that the address used to have. */
TEST(pages_that_come_back_at_the_same_address_get_a_new_key)
{
	const size_t len = 32 * HUGE_PAGE;
	uint64_t registrations;
	uint8_t *first, *second;

	OPEN();
	first = rte_malloc(NULL, len, 0);
	assert_non_null(first);
	pass_from(first + len / 2);
	registrations = on_model() ? model_get(SENDER, "mr_registrations") : 0;
	pass_from(first + len / 2 + HUGE_PAGE);
	assert_model(SENDER, "mr_registrations", registrations);
	rte_free(first);
	pass_many(100, 60, 1514);
	assert_model(SENDER, "mr_registrations", registrations);
	second = rte_malloc(NULL, len, 0);
	assert_ptr_equal(first, second);
	pass_from(second + len / 2);
	assert_model(SENDER, "mr_registrations", registrations + 1);
	rte_free(second);
}

TEST(an_external_heap_needs_no_mapping_and_loses_its_key_when_it_goes)
{
	uint8_t *memory =
		mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	OPEN();
	assert_ok(rte_malloc_heap_create("external"));
	assert_ok(
		rte_malloc_heap_memory_add("external", memory, HUGE_PAGE, NULL, 0, RTE_PGSIZE_4K));
	pass_from(memory + HUGE_PAGE / 2);
	assert_ok(rte_malloc_heap_memory_remove("external", memory, HUGE_PAGE));
	assert_unsendable(memory + HUGE_PAGE / 2);
	assert_ok(rte_malloc_heap_destroy("external"));
	munmap(memory, HUGE_PAGE);
}
