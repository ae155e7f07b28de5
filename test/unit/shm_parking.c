/* SPDX-License-Identifier: BSD-3-Clause */
/* The reader on shm stops polling idle rings, and still misses no frame. */

#include <stdlib.h>
#include <unistd.h>

#include "link/shm/inbound.h"
#include "link/shm/shm.h"
#include "support/unit.h"

#define WRITERS 70 /* their bits fill more than one word */
#define LEN 64

static char directory[32];
static struct rv_link *reader, *writers[WRITERS];

static struct rv_link *
join(void)
{
	static const struct rv_heap heap = {RV_ANY_NODE, false};
	static uint64_t counters[RV_COUNTER_COUNT];
	struct rv_link *link;

	assert_ok(rv_shm_open(&(struct rv_link_attr){.heap = &heap, .counters = counters}, "test",
			      &link));
	return link;
}

static _Atomic uint64_t *
word_of(const struct rv_link *writer)
{
	return &rv_shm_registry(reader)->slots[reader->slot].parked[writer->slot / 64];
}

static bool
has_bit(const struct rv_link *writer)
{
	return *word_of(writer) >> writer->slot % 64 & 1;
}

static void
send_from(struct rv_link *writer)
{
	uint8_t *frame =
		writer->tx_ops.reserve(&writer->tx_ops, reader->slot << RV_SLOT_SHIFT, LEN);

	assert_non_null(frame);
	memset(frame, writer->slot, LEN);
	writer->flush(writer);
}

/* As if the writer had read its bit just before the reader set it. */
static void
send_unannounced(struct rv_link *writer)
{
	const uint64_t before = *word_of(writer);

	send_from(writer);
	*word_of(writer) = before;
}

/* Returns the slot that the first frame within so many polls came from, or 0. */
static uint32_t
poll_for(unsigned int polls)
{
	struct rv_frame frames[RV_BURST];

	for (unsigned int i = 0; i < polls; i++) {
		unsigned int count = reader->receive(reader, frames);

		assert_true(count <= 1);
		if (count > 0)
			return frames[0].data[LEN - 1];
	}
	return 0;
}

static void
stay_idle(void)
{
	assert_int_equal(poll_for(3 * RV_SHM_REVIEW_POLLS), 0);
}

static unsigned int
mapped_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int count = 0;
	char line[512];

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, "rove-ring") != NULL;
	fclose(maps);
	return count;
}

/* Each writer has sent a frame, and all but the first are parked. */
static int
set_up(void **state __rte_unused)
{
	assert_non_null(mkdtemp(strcpy(directory, "/tmp/rove-parking-XXXXXX")));
	setenv("ROVE_SHM_DIR", directory, true);
	reader = join();
	for (int i = 0; i < WRITERS; i++) {
		writers[i] = join();
		send_from(writers[i]);
		assert_int_equal(poll_for(1), writers[i]->slot);
	}
	stay_idle();
	return 0;
}

static int
tear_down(void **state __rte_unused)
{
	unlink(rv_shm_registry(reader)->path);
	for (int i = 0; i < WRITERS; i++)
		if (writers[i] != NULL)
			writers[i]->close(writers[i]);
	reader->close(reader);
	assert_int_equal(mapped_rings(), 0);
	return rmdir(directory);
}

#define PARKING_TEST(name) TEST_WITH(name, set_up, tear_down)

PARKING_TEST(a_parked_rings_frame_comes_in_the_next_poll)
{
	for (int i = WRITERS - 1; i >= 0; i--) {
		assert_true(has_bit(writers[i]));
		send_from(writers[i]);
		assert_int_equal(poll_for(1), writers[i]->slot);
	}
}

PARKING_TEST(a_busy_writer_never_has_to_clear_its_bit_again)
{
	send_from(writers[5]);
	assert_int_equal(poll_for(1), writers[5]->slot);
	for (int i = 0; i < 8; i++) {
		assert_int_equal(poll_for(RV_SHM_REVIEW_POLLS / 2), 0);
		assert_false(has_bit(writers[5]));
		send_from(writers[5]);
		assert_int_equal(poll_for(1), writers[5]->slot);
	}
}

PARKING_TEST(a_ring_is_polled_until_the_review_after_its_bit_was_set)
{
	for (int i = 5; i <= 6; i++) {
		send_from(writers[i]);
		assert_int_equal(poll_for(1), writers[i]->slot);
	}
	for (unsigned int i = 0; i < 3 * RV_SHM_REVIEW_POLLS && !has_bit(writers[6]); i++)
		poll_for(1);
	assert_true(has_bit(writers[6]));
	send_unannounced(writers[6]);
	assert_int_equal(poll_for(1), writers[6]->slot);
}

PARKING_TEST(a_parked_ring_is_not_polled_but_a_review_finds_its_frame)
{
	send_unannounced(writers[9]);
	assert_int_equal(poll_for(100), 0);
	assert_int_equal(poll_for(WRITERS * RV_SHM_REVIEW_POLLS), writers[9]->slot);
}

PARKING_TEST(a_reader_finds_an_unannounced_frame_before_it_sleeps)
{
	send_unannounced(writers[9]);
	reader->arm(reader);
	assert_int_equal(poll_for(1), writers[9]->slot);
}

PARKING_TEST(a_parked_ring_is_unmapped_when_its_writer_leaves)
{
	const unsigned int before = mapped_rings();
	const uint32_t slot = writers[9]->slot;

	send_unannounced(writers[9]);
	writers[9]->close(writers[9]);
	writers[9] = NULL;
	assert_int_equal(poll_for(1), slot);
	assert_int_equal(poll_for(1), 0);
	assert_int_equal(mapped_rings(), before - 2);
	send_from(writers[WRITERS - 1]);
	assert_int_equal(poll_for(1), writers[WRITERS - 1]->slot);
}

/* It hands over a ring that has no flag, and writes to it with no look at the bitmap. */
PARKING_TEST(the_ring_of_a_writer_of_the_first_release_is_always_polled)
{
	struct rv_link *old = join();
	struct rv_shm_record *record;
	struct rv_shm_ring *ring;

	assert_ok(rv_shm_registry_offer(rv_shm_registry(old), reader->slot, &ring));
	ring->announced = false;
	stay_idle();
	record = rv_shm_record_at(ring, 0);
	memset(record->data, old->slot, LEN);
	rv_shm_publish(record, LEN);
	assert_int_equal(poll_for(1), old->slot);
	rv_shm_ring_unmap(ring);
	old->close(old);
}
