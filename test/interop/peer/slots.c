/* SPDX-License-Identifier: BSD-3-Clause */
/* Lays messages out, and checks them byte by byte. */

#include "slots.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define GUARD_BYTE 0xa5

size_t
slot_offset(const struct session *session, uint32_t index)
{
	return SLOT_GUARD + (size_t)index * (session->size + SLOT_GUARD);
}

size_t
slots_length(const struct session *session)
{
	return slot_offset(session, session->count);
}

size_t
region_length(const struct session *session)
{
	return slots_length(session) + session->count * GRH_SIZE;
}

int
slot_sges(const struct session *session, uint32_t index, uint32_t length,
	  struct ibv_sge sges[MAX_SGE])
{
	uintptr_t start = (uintptr_t)session->memory + slot_offset(session, index);
	/* Every other message is in two pieces. */
	uint32_t first = index % 2 == 1 && length >= 3 ? length / 3 : length;

	sges[0] = (struct ibv_sge){start, first, session->lkey};
	sges[1] = (struct ibv_sge){start + first, length - first, session->lkey};
	return first < length ? 2 : length > 0;
}

void
slots_clear(const struct session *session)
{
	memset(session->memory, GUARD_BYTE, slots_length(session));
}

/* Knuth's MMIX generator: no shifted, repeated or stale piece of a message can pass for it. */
static uint64_t
next_word(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return *state ^ *state >> 32;
}

void
slots_fill(const struct session *session)
{
	uint64_t state = session->round;

	slots_clear(session);
	for (uint32_t index = 0; index < session->count; index++) {
		uint8_t *slot = session->memory + slot_offset(session, index);
		uint32_t at = 0;

		for (; session->size - at >= sizeof(state); at += sizeof(state))
			memcpy(slot + at, &(uint64_t){next_word(&state)}, sizeof(state));
		/* Without the top bit, so that even one byte differs from a guard. */
		for (; at < session->size; at++)
			slot[at] = next_word(&state) & 0x7f;
	}
}

static void
compare(const struct session *session, void (*make)(const struct session *))
{
	size_t length = slots_length(session), at = 0;
	struct session model = *session;

	model.memory = malloc(length);
	if (model.memory == NULL)
		err(1, "malloc");
	make(&model);
	if (memcmp(session->memory, model.memory, length) != 0) {
		while (session->memory[at] == model.memory[at])
			at++;
		errx(1, "round %u: byte %zu of the region is %#x and not %#x", session->round, at,
		     session->memory[at], model.memory[at]);
	}
	free(model.memory);
}

void
slots_verify(const struct session *session)
{
	compare(session, slots_fill);
}

void
slots_verify_clear(const struct session *session)
{
	compare(session, slots_clear);
}

void
slots_put_word(const struct session *session, size_t offset, uint64_t word)
{
	memcpy(session->memory + offset, &word, sizeof(word));
}

uint64_t
slots_take_word(const struct session *session, size_t offset)
{
	uint64_t word;

	memcpy(&word, session->memory + offset, sizeof(word));
	memset(session->memory + offset, GUARD_BYTE, sizeof(word));
	return word;
}
