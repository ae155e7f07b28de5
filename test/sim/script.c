/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes up operations, and executes them on the model's memory. */

#include "script.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "rng.h"

#define LONGEST_PACKETS 150 /* more than a window */
#define GAP 8		    /* the most between two pieces, and beyond a message */

static void
create_arena(struct arena *arena, size_t size)
{
	*arena = (struct arena){malloc(size), malloc(size), .size = size};
	if (arena->real == NULL || arena->model == NULL)
		test_fail("out of memory");
	rng_fill(arena->real, size);
	memcpy(arena->model, arena->real, size);
}

void
script_create(struct script *script, uint32_t mtu, bool only_reads)
{
	size_t size = only_reads || rng_chance(0.05) ? 2 * LONGEST_PACKETS * mtu : 40 * mtu;
	create_arena(&script->local, size);
	create_arena(&script->remote, size);
	memset(script->remote.real + TARGET_SIZE(script), 0, sizeof(uint64_t));
	memset(script->remote.model + TARGET_SIZE(script), 0, sizeof(uint64_t));
	script->remote.used = TARGET_SIZE(script) + sizeof(uint64_t);
	script->clock_read = 0;
	script->only_reads = only_reads;
}

void
script_destroy(struct script *script)
{
	free(script->local.real);
	free(script->local.model);
	free(script->remote.real);
	free(script->remote.model);
}

/* Lengths favour the edge cases: zero, a few bytes, and whole packets. */
static uint32_t
some_length(uint32_t mtu)
{
	switch (rng_between(0, 5)) {
	case 0:
		return rng_between(0, 4);
	case 1:
		return rng_between(1, 3) * mtu + rng_between(0, 2) - 1;
	case 2:
		return rng_between(0, rng_chance(0.5) ? LONGEST_PACKETS * mtu : 6 * mtu);
	default:
		return rng_between(0, 2 * MAX_INLINE);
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
	unsigned int count = rng_between(length > 0, MAX_PIECES);

	for (unsigned int i = 0; i < count; i++) {
		uint32_t len = i == count - 1 ? length : rng_between(0, length);

		arena->used += rng_between(0, GAP);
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
		.num_sge = take_pieces(&script->remote, room_for + rng_between(0, GAP),
				       operation->remote),
	};
	operation->recv_wc = (struct rove_wc){.opcode = opcode, .byte_len = operation->length};
}

static void
add_immediate(struct operation *operation, uint16_t opcode)
{
	operation->send.opcode = opcode;
	operation->send.imm_data = operation->recv_wc.imm_data = rng_next();
	operation->recv_wc.flags = ROVE_WC_WITH_IMM;
}

static void
take_source(struct script *script, struct operation *operation, uint32_t length)
{
	operation->length = length;
	operation->send.num_sge = take_pieces(&script->local, length, operation->local);
	if (length <= MAX_INLINE && rng_chance(0.3))
		operation->send.flags |= ROVE_SEND_INLINE;
}

/* Most operations target the first few bytes, so that they overlap. */
static struct rove_sge
choose_target(const struct script *script, struct operation *operation, uint32_t length,
	      uint32_t alignment)
{
	uint32_t most = TARGET_SIZE(script) - length,
		 offset = rng_between(0, rng_chance(0.7) ? RTE_MIN(most, 40u) : most);
	bool by_window = script->window_valid && rng_chance(0.5);

	offset -= offset % alignment;
	operation->send.rkey = by_window ? script->window_key : script->remote.key;
	operation->send.remote_addr = (by_window ? 0 : script->remote.iova) + offset;
	return (struct rove_sge){script->remote.iova + offset, length, 0};
}

static void
fence(struct script *script, struct operation *operation)
{
	operation->send.flags |= ROVE_SEND_FENCE;
	script->read_from = script->read_to = 0;
}

static void
order_store(struct script *script, struct operation *operation, struct rove_sge target)
{
	if (target.addr < script->read_to && target.addr + target.length > script->read_from)
		fence(script, operation);
}

static void
name(struct operation *operation, uint16_t opcode, uint8_t wc_opcode)
{
	operation->send.opcode = opcode;
	operation->send_wc.opcode = wc_opcode;
}

static void
write_send(struct script *script, struct operation *operation, uint32_t length)
{
	take_source(script, operation, length);
	name(operation, ROVE_WR_SEND, ROVE_WC_SEND);
	add_receive(script, operation, length, ROVE_WC_RECV);
	if (rng_chance(0.3)) {
		add_immediate(operation, ROVE_WR_SEND_WITH_IMM);
	} else if (script->window_valid && rng_chance(0.1)) {
		operation->send.opcode = ROVE_WR_SEND_WITH_INV;
		operation->send.invalidate_rkey = operation->recv_wc.invalidated_rkey =
			script->window_key;
		operation->recv_wc.flags = ROVE_WC_WITH_INV;
		script->window_valid = false;
		fence(script, operation);
	}
	model_copy(&script->remote, operation->remote, &script->local, operation->local, length);
}

static void
write_rdma_write(struct script *script, struct operation *operation, uint32_t length)
{
	struct rove_sge target = choose_target(script, operation, length, 1);

	take_source(script, operation, length);
	name(operation, ROVE_WR_RDMA_WRITE, ROVE_WC_RDMA_WRITE);
	order_store(script, operation, target);
	if (rng_chance(0.3)) {
		add_receive(script, operation, 0, ROVE_WC_RECV_RDMA_WITH_IMM);
		add_immediate(operation, ROVE_WR_RDMA_WRITE_WITH_IMM);
	}
	model_copy(&script->remote, &target, &script->local, operation->local, length);
}

static void
write_read(struct script *script, struct operation *operation, uint32_t length)
{
	struct rove_sge source = choose_target(script, operation, length, 1);

	operation->send.num_sge = take_pieces(&script->local, length, operation->local);
	name(operation, ROVE_WR_RDMA_READ, ROVE_WC_RDMA_READ);
	script->read_from =
		script->read_to > 0 ? RTE_MIN(script->read_from, source.addr) : source.addr;
	script->read_to = RTE_MAX(script->read_to, source.addr + length);
	model_copy(&script->local, operation->local, &script->remote, &source, length);
}

/* What follows the clock is for receives, so it may be read only if the script has none. */
static void
read_from_clock(struct script *script, struct operation *operation, uint32_t length)
{
	struct arena *local = &script->local;

	name(operation, ROVE_WR_RDMA_READ, ROVE_WC_RDMA_READ);
	operation->reads_clock = true;
	operation->send.rkey = script->remote.key;
	operation->send.remote_addr = script->remote.iova + TARGET_SIZE(script);
	operation->send.num_sge = 1;
	operation->local[0] = (struct rove_sge){local->iova + local->used, length, local->key};
	memcpy(local->model + local->used, script->remote.model + TARGET_SIZE(script), length);
	local->used += length;
}

static void
write_clock_read(struct script *script, struct operation *operation, uint32_t length __rte_unused)
{
	read_from_clock(script, operation, sizeof(uint64_t));
}

static void
write_atomic(struct script *script, struct operation *operation, uint32_t length __rte_unused)
{
	struct rove_sge target =
		choose_target(script, operation, sizeof(uint64_t), sizeof(uint64_t));
	struct rove_send_wr *wr = &operation->send;
	uint64_t word;

	memcpy(&word, model_at(&script->remote, target.addr), sizeof(word));
	order_store(script, operation, target);
	wr->atomic.swap = rng_next();
	wr->atomic.compare_add = rng_chance(0.5) ? word : rng_next();
	if (rng_chance(0.2)) {
		name(operation, ROVE_WR_ATOMIC_WRITE, ROVE_WC_ATOMIC_WRITE);
		memcpy(model_at(&script->remote, target.addr), &wr->atomic.swap, sizeof(word));
		return;
	}
	wr->num_sge = take_pieces(&script->local, sizeof(word), operation->local);
	model_copy(&script->local, operation->local, &script->remote, &target, sizeof(word));
	if (rng_chance(0.5)) {
		name(operation, ROVE_WR_ATOMIC_FETCH_AND_ADD, ROVE_WC_FETCH_ADD);
		word += wr->atomic.compare_add;
	} else {
		name(operation, ROVE_WR_ATOMIC_CMP_AND_SWP, ROVE_WC_COMP_SWAP);
		word = word == wr->atomic.compare_add ? wr->atomic.swap : word;
	}
	memcpy(model_at(&script->remote, target.addr), &word, sizeof(word));
}

/* These change no memory. A bind that ran twice or out of order would fail. */
static void
write_other(struct script *script, struct operation *operation, uint32_t length)
{
	struct rove_send_wr *wr = &operation->send;

	if (rng_chance(0.4)) {
		name(operation, ROVE_WR_FLUSH, ROVE_WC_FLUSH);
		wr->rkey = script->remote.key;
		wr->remote_addr = script->remote.iova;
		wr->flush.length = length;
		wr->flush.type = ROVE_FLUSH_GLOBAL;
		wr->flush.level = rng_between(ROVE_FLUSH_RANGE, ROVE_FLUSH_MR);
	} else if ((script->own_window_bound ^= true)) {
		name(operation, ROVE_WR_BIND_MW, ROVE_WC_BIND_MW);
		wr->rkey = script->own_window_key ^= rng_between(0, UINT8_MAX);
		wr->remote_addr = (uintptr_t)script->local.real;
		wr->bind.length = 1;
		wr->bind.lkey = script->own_region_key;
	} else {
		name(operation, ROVE_WR_LOCAL_INV, ROVE_WC_LOCAL_INV);
		wr->invalidate_rkey = script->own_window_key;
	}
}

void
script_write(struct script *script, uint32_t mtu)
{
	static void (*const writers[])(struct script *, struct operation *, uint32_t) = {
		write_send,  write_send,       write_rdma_write, write_rdma_write,
		write_read,  write_read,       write_atomic,	 write_atomic,
		write_other, write_clock_read, write_clock_read,
	};
	unsigned int wanted = script->only_reads ? MAX_OPERATIONS : rng_between(1, MAX_OPERATIONS);
	unsigned int place = 0;

	for (script->count = 0; script->count < wanted; script->count++) {
		struct operation *operation = &script->operations[script->count];
		uint32_t most = RTE_MIN(room(&script->local), room(&script->remote));
		uint32_t length = some_length(mtu);

		if (most == 0)
			break;
		if (length > most)
			length %= RTE_MIN(most, 4 * mtu);
		if (rng_chance(0.5))
			place = rng_next() % script->place_count;
		script->remote.key = script->remote_keys[place];
		*operation = (struct operation){
			.place = place,
			.send = {.sg_list = operation->local,
				 .remote_srqn = script->srq_numbers[place],
				 .wr_id = script->count,
				 .flags = rng_chance(0.6) ? ROVE_SEND_SIGNALED : 0},
		};
		if (rng_chance(0.03))
			fence(script, operation);
		if (script->only_reads)
			read_from_clock(script, operation,
					rng_chance(0.2) ? 6 * mtu : sizeof(uint64_t));
		else
			writers[rng_next() % RTE_DIM(writers)](script, operation, length);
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
	test_fail("byte %zu of an arena is %#x, and the model's is %#x", offset,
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
script_tick(struct script *script)
{
	size_t at = TARGET_SIZE(script);
	uint64_t clock;

	memcpy(&clock, script->remote.model + at, sizeof(clock));
	clock++;
	memcpy(script->remote.model + at, &clock, sizeof(clock));
	memcpy(script->remote.real + at, &clock, sizeof(clock));
}

bool
script_take_clock(struct script *script, const struct operation *operation)
{
	size_t at = operation->local[0].addr - script->local.iova;
	uint64_t before = script->clock_read, now;

	memcpy(&now, script->remote.model + TARGET_SIZE(script), sizeof(now));
	memcpy(&script->clock_read, script->local.real + at, sizeof(now));
	memcpy(script->local.model + at, &script->clock_read, sizeof(now));
	if (script->clock_read > now)
		test_fail("a READ of the clock got a time that has not come");
	return script->clock_read >= before;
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
