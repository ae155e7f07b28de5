/* SPDX-License-Identifier: BSD-3-Clause */
/* An end's memory: a slot for each message, with guard bytes all around. */
#ifndef PEER_SLOTS_H
#define PEER_SLOTS_H

#include "scenario.h"

/* The bytes between slots. A receive offers them too, and a message must leave them alone. */
#define SLOT_GUARD 37

/* The slots, and after them room for the GRH of each message. */
size_t region_length(const struct session *session);
size_t slots_length(const struct session *session);
size_t slot_offset(const struct session *session, uint32_t index);

/* Describes `length` bytes from a slot's start, and returns the number of entries used. */
int slot_sges(const struct session *session, uint32_t index, uint32_t length,
	      struct ibv_sge sges[MAX_SGE]);

/* Makes every byte a guard byte. */
void slots_clear(const struct session *session);
/* Puts this round's messages in the slots. */
void slots_fill(const struct session *session);
/* Ends the program unless every byte is as slots_fill() would leave it. */
void slots_verify(const struct session *session);
/* The same for slots_clear(). */
void slots_verify_clear(const struct session *session);

/* Words lie over the guard bytes at any offset. Taking one puts those back. */
void slots_put_word(const struct session *session, size_t offset, uint64_t word);
uint64_t slots_take_word(const struct session *session, size_t offset);

#endif
