/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes requests, and checks their completions. */

#include "message.h"

#include <err.h>

void
expect(const char *what, uint64_t actual, uint64_t wanted)
{
	if (actual != wanted)
		errx(1, "%s is %#jx and not %#jx", what, (uintmax_t)actual, (uintmax_t)wanted);
}

struct ibv_wc
expect_completion(uint32_t index, enum ibv_wc_opcode opcode)
{
	struct ibv_wc wc = control_next_completion();

	EXPECT(wc.status, IBV_WC_SUCCESS);
	EXPECT(wc.wr_id, index);
	EXPECT(wc.opcode, opcode);
	return wc;
}

void
expect_error(uint32_t index, enum ibv_wc_status status)
{
	struct ibv_wc wc = control_next_completion();

	EXPECT(wc.status, status);
	EXPECT(wc.wr_id, index);
}

void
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

void
expect_sent(const struct session *session, enum ibv_wc_opcode opcode)
{
	for (uint32_t i = 0; i < session->count; i++)
		if (is_signalled(session, i))
			expect_completion(i, opcode);
}

struct ibv_wc
expect_received(const struct session *session, const struct scenario *scenario, uint32_t index,
		uint32_t header_len)
{
	struct ibv_wc wc = expect_completion(index, scenario->received);

	EXPECT(wc.byte_len, header_len + session->size);
	EXPECT((wc.wc_flags & IBV_WC_WITH_IMM) != 0, scenario->immediate);
	if (scenario->immediate)
		EXPECT(wc.imm_data, immediate_of(session, index));
	return wc;
}

struct ibv_send_wr
make_message(const struct session *session, enum ibv_wr_opcode opcode, uint32_t index)
{
	static struct ibv_sge sges[MAX_SGE];
	struct ibv_send_wr wr = {
		.wr_id = index,
		.sg_list = sges,
		.num_sge = slot_sges(session, index, session->size, sges),
		.opcode = opcode,
		.imm_data = immediate_of(session, index),
		.wr.rdma.remote_addr = session->remote.memory + slot_offset(session, index),
		.wr.rdma.rkey = session->remote.rkey,
	};

	if (is_signalled(session, index))
		wr.send_flags |= IBV_SEND_SIGNALED;
	if (session->size <= MAX_INLINE && index % 3 == 0 && opcode < IBV_WR_RDMA_READ)
		wr.send_flags |= IBV_SEND_INLINE;
	return wr;
}

void
post_receive(const struct session *session, enum qp_name qp, uint32_t index)
{
	struct ibv_sge sges[MAX_SGE];

	endpoint_post_recv(
		qp, &(struct ibv_recv_wr){
			    .wr_id = index,
			    .sg_list = sges,
			    .num_sge = slot_sges(session, index, session->size + SLOT_GUARD, sges),
		    });
}
