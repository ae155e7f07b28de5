/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes up operations, and executes them on the model's memory. */

#include "script.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "dice.h"

#define LONGEST_PACKETS 150 /* more than a window */
#define GAP 8		    /* the most between two pieces, and beyond a message */
/* One-sided operations all aim at the start of the remote arena, so that their order matters. */
#define TARGET_PACKETS 8

static void
create_arena(struct arena *arena, size_t size)
{
	*arena = (struct arena){malloc(size), malloc(size), .size = size};
	if (arena->real == NULL || arena->model == NULL)
		dice_fail("out of memory");
	dice_fill(arena->real, size);
	memcpy(arena->model, arena->real, size);
}

void
script_create(struct script *script, uint32_t mtu)
{
	size_t size = dice_chance(0.05) ? (2 * TARGET_PACKETS + LONGEST_PACKETS) * mtu : 40 * mtu;

	create_arena(&script->local, size);
	create_arena(&script->remote, size);
	script->remote.used = TARGET_PACKETS * mtu;
}

void
script_destroy(struct script *script)
{
	free(script->local.real);
	free(script->local.model);
	free(script->remote.real);
	free(script->remote.model);
}

/* Lengths crowd round the edges: nothing, a few bytes, and whole packets. */
static uint32_t
some_length(uint32_t mtu)
{
	switch (dice_between(0, 5)) {
	case 0:
		return dice_between(0, 4);
	case 1:
		return dice_between(1, 3) * mtu + dice_between(0, 2) - 1;
	case 2:
		return dice_between(0, dice_chance(0.5) ? LONGEST_PACKETS * mtu : 6 * mtu);
	default:
		return dice_between(0, 2 * MAX_INLINE);
	}
}

static uint32_t
room(const struct arena *arena)
{
	size_t left = arena->size - arena->used, reserve = (MAX_PIECES + 2) * GAP;

	return left > reserve ? left - reserve : 0;
}

static unsigned int
take_pieces(struct arena *arena, uint32_t length, struct rove_sge *pieces)
{
	unsigned int count = dice_between(length > 0, MAX_PIECES);

	for (unsigned int i = 0; i < count; i++) {
		uint32_t len = i == count - 1 ? length : dice_between(0, length);

		arena->used += dice_between(0, GAP);
		pieces[i] = (struct rove_sge){arena->iova + arena->used, len, arena->key};
		arena->used += len;
		length -= len;
	}
	return count;
}

static uint8_t *
model_at(const struct arena *arena, uint64_t addr)
{
	return arena->model + (addr - arena->iova);
}

static void
model_copy(const struct arena *to_arena, const struct rove_sge *to, const struct arena *from_arena,
	   const struct rove_sge *from, uint32_t length)
{
	uint32_t read = 0, written = 0;

	while (length > 0) {
		uint32_t len = RTE_MIN(from->length - read, to->length - written);

		len = RTE_MIN(len, length);
		memcpy(model_at(to_arena, to->addr + written),
		       model_at(from_arena, from->addr + read), len);
		length -= len;
		if ((read += len) == from->length)
			from++, read = 0;
		if ((written += len) == to->length)
			to++, written = 0;
	}
}

static void
add_receive(struct script *script, struct operation *operation, uint32_t room_for, uint8_t opcode)
{
	operation->takes_receive = true;
	operation->recv = (struct rove_recv_wr){
		.wr_id = operation->send.wr_id,
		.sg_list = operation->remote,
		.num_sge = take_pieces(&script->remote, room_for + dice_between(0, GAP),
				       operation->remote),
	};
	operation->recv_wc = (struct rove_wc){.opcode = opcode, .byte_len = operation->length};
}

static void
add_immediate(struct operation *operation, uint16_t opcode)
{
	operation->send.opcode = opcode;
	operation->send.imm_data = operation->recv_wc.imm_data = dice();
	operation->recv_wc.flags = ROVE_WC_WITH_IMM;
}

static void
take_source(struct script *script, struct operation *operation, uint32_t length)
{
	operation->length = length;
	operation->send.num_sge = take_pieces(&script->local, length, operation->local);
	if (length <= MAX_INLINE && dice_chance(0.3))
		operation->send.flags |= ROVE_SEND_INLINE;
}

static struct rove_sge
aim(const struct script *script, struct operation *operation, uint32_t mtu)
{
	operation->send.rkey = script->remote.key;
	operation->send.remote_addr =
		script->remote.iova + dice_between(0, TARGET_PACKETS * mtu - operation->length);
	return (struct rove_sge){operation->send.remote_addr, operation->length, 0};
}

static void
write_send(struct script *script, struct operation *operation, uint32_t length)
{
	take_source(script, operation, length);
	operation->send.opcode = ROVE_WR_SEND;
	operation->send_wc.opcode = ROVE_WC_SEND;
	add_receive(script, operation, length, ROVE_WC_RECV);
	if (dice_chance(0.3))
		add_immediate(operation, ROVE_WR_SEND_WITH_IMM);
	model_copy(&script->remote, operation->remote, &script->local, operation->local, length);
}

static void
write_rdma_write(struct script *script, struct operation *operation, uint32_t length, uint32_t mtu)
{
	struct rove_sge target;

	take_source(script, operation, RTE_MIN(length, TARGET_PACKETS * mtu));
	operation->send.opcode = ROVE_WR_RDMA_WRITE;
	operation->send_wc.opcode = ROVE_WC_RDMA_WRITE;
	target = aim(script, operation, mtu);
	if (dice_chance(0.3)) {
		add_receive(script, operation, 0, ROVE_WC_RECV_RDMA_WITH_IMM);
		add_immediate(operation, ROVE_WR_RDMA_WRITE_WITH_IMM);
	}
	model_copy(&script->remote, &target, &script->local, operation->local, operation->length);
}

void
script_write(struct script *script, uint32_t mtu)
{
	unsigned int wanted = dice_between(1, MAX_OPERATIONS);

	for (script->count = 0; script->count < wanted; script->count++) {
		struct operation *operation = &script->operations[script->count];
		uint32_t most = RTE_MIN(room(&script->local), room(&script->remote));
		uint32_t length = some_length(mtu);

		if (most == 0)
			break;
		if (length > most)
			length %= RTE_MIN(most, 4 * mtu);
		*operation = (struct operation){
			.send = {.sg_list = operation->local,
				 .wr_id = script->count,
				 .flags = dice_chance(0.6) ? ROVE_SEND_SIGNALED : 0},
		};
		if (dice_chance(0.5))
			write_send(script, operation, length);
		else
			write_rdma_write(script, operation, length, mtu);
	}
	script->operations[script->count - 1].send.flags |= ROVE_SEND_SIGNALED;
}

static void
check(const struct arena *arena, size_t offset, size_t len)
{
	if (memcmp(arena->real + offset, arena->model + offset, len) == 0)
		return;
	while (arena->real[offset] == arena->model[offset])
		offset++;
	dice_fail("byte %zu of an arena is %#x, and the model's is %#x", offset,
		  arena->real[offset], arena->model[offset]);
}

void
script_check_pieces(const struct arena *arena, const struct rove_sge *pieces, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		check(arena, pieces[i].addr - arena->iova, pieces[i].length);
}

void
script_check_all(const struct script *script)
{
	check(&script->local, 0, script->local.size);
	check(&script->remote, 0, script->remote.size);
}

void
script_reuse(struct script *script, const struct operation *operation)
{
	for (unsigned int i = 0; i < operation->send.num_sge; i++) {
		size_t offset = operation->local[i].addr - script->local.iova;

		memset(script->local.real + offset, 0, operation->local[i].length);
		memset(script->local.model + offset, 0, operation->local[i].length);
	}
}
