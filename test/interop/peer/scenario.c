/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The scenarios. Each has two halves, which meet at the same barriers. All the messages of a
 * round are posted at once, so that they share the window.
 */

#include <err.h>
#include <string.h>

#include "control.h"
#include "slots.h"

static void
expect(const char *what, uint64_t actual, uint64_t wanted)
{
	if (actual != wanted)
		errx(1, "%s is %#jx and not %#jx", what, (uintmax_t)actual, (uintmax_t)wanted);
}

#define EXPECT(actual, wanted) expect(#actual, actual, wanted)

static struct ibv_wc
expect_completion(uint32_t index, enum ibv_wc_opcode opcode)
{
	struct ibv_wc wc = control_next_completion();

	EXPECT(wc.status, IBV_WC_SUCCESS);
	EXPECT(wc.wr_id, index);
	EXPECT(wc.opcode, opcode);
	return wc;
}

static void
expect_no_completion(void)
{
	struct ibv_wc wc;

	EXPECT(endpoint_poll(&wc), false);
}

static uint32_t
immediate_of(const struct session *session, uint32_t index)
{
	return htonl(0xc0de0000 | session->round << 8 | index);
}

/* The last request is signalled, and every other one before it. */
static bool
is_signalled(const struct session *session, uint32_t index)
{
	return (session->count - index) % 2 == 1;
}

static void
post_message(const struct session *session, const struct scenario *scenario, uint32_t index)
{
	struct ibv_sge sges[MAX_SGE];
	struct ibv_send_wr wr = {
		.wr_id = index,
		.sg_list = sges,
		.num_sge = slot_sges(session, index, session->size, sges),
		.opcode = scenario->opcode,
		.imm_data = immediate_of(session, index),
		.wr.rdma.remote_addr = session->remote.memory + slot_offset(session, index),
		.wr.rdma.rkey = session->remote.rkey,
	};

	if (is_signalled(session, index))
		wr.send_flags |= IBV_SEND_SIGNALED;
	if (session->size <= MAX_INLINE && index % 3 == 0)
		wr.send_flags |= IBV_SEND_INLINE;
	endpoint_post_send(&wr);
}

static void
post_receive(const struct session *session, uint32_t index)
{
	struct ibv_sge sges[MAX_SGE];

	endpoint_post_recv(&(struct ibv_recv_wr){
		.wr_id = index,
		.sg_list = sges,
		.num_sge = slot_sges(session, index, session->size + SLOT_GUARD, sges),
	});
}

static void
push(const struct session *session, const struct scenario *scenario)
{
	slots_fill(session);
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++)
		post_message(session, scenario, i);
	for (uint32_t i = 0; i < session->count; i++)
		if (is_signalled(session, i))
			expect_completion(i, scenario->sent);
	control_barrier();
	expect_no_completion();
}

static void
take(const struct session *session, const struct scenario *scenario)
{
	uint32_t receives = scenario->received != 0 ? session->count : 0;

	slots_clear(session);
	for (uint32_t i = 0; i < receives; i++)
		post_receive(session, i);
	control_barrier();
	for (uint32_t i = 0; i < receives; i++) {
		struct ibv_wc wc = expect_completion(i, scenario->received);

		EXPECT(wc.byte_len, session->size);
		EXPECT((wc.wc_flags & IBV_WC_WITH_IMM) != 0, scenario->immediate);
		if (scenario->immediate)
			EXPECT(wc.imm_data, immediate_of(session, i));
	}
	control_barrier();
	expect_no_completion();
	slots_verify(session);
}

static const struct scenario scenarios[] = {
	{"send", push, take, IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false},
	{"send-imm", push, take, IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true},
	{"write", push, take, IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0, false},
	{"write-imm", push, take, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
	 IBV_WC_RECV_RDMA_WITH_IMM, true},
};

const struct scenario *
scenario_find(const char *name)
{
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++)
		if (strcmp(scenarios[i].name, name) == 0)
			return &scenarios[i];
	return NULL;
}
