/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The scenarios. Each has two halves, which meet at the same barriers. All the messages of a round
 * are posted at once, so that they are in flight together.
 */

#include <string.h>

#include "message.h"

#define FIRST_WORD UINT64_C(0x01234567fffffffe)
#define WORD_STEP UINT64_C(0x1000000010001)

static void
post_message(const struct session *session, const struct scenario *scenario, uint32_t index)
{
	struct ibv_send_wr wr = make_message(session, scenario->opcode, index);

	endpoint_post_send(PLAIN, &wr);
}

static void
exchange_messages(const struct session *session, const struct scenario *scenario)
{
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++)
		post_message(session, scenario, i);
	expect_sent(session, scenario->sent);
}

/* After the last barrier of a round, nothing more may come. */
static void
end_round(const struct session *session, void (*verify)(const struct session *))
{
	control_barrier();
	expect_no_completion();
	verify(session);
}

static void
push(const struct session *session, const struct scenario *scenario)
{
	slots_fill(session);
	exchange_messages(session, scenario);
	end_round(session, slots_verify);
}

static void
take(const struct session *session, const struct scenario *scenario)
{
	uint32_t receives = scenario->received != 0 ? session->count : 0;

	slots_clear(session);
	for (uint32_t i = 0; i < receives; i++)
		post_receive(session, PLAIN, i);
	control_barrier();
	for (uint32_t i = 0; i < receives; i++)
		expect_received(session, scenario, i, 0);
	end_round(session, slots_verify);
}

static void
pull(const struct session *session, const struct scenario *scenario)
{
	slots_clear(session);
	exchange_messages(session, scenario);
	end_round(session, slots_verify);
}

static void
offer(const struct session *session, const struct scenario *scenario)
{
	(void)scenario;
	slots_fill(session);
	control_barrier();
	end_round(session, slots_verify);
}

/* Two QPs keep no order between them, so the second starts when the first is done. */
static void
push_on_two(const struct session *session, const struct scenario *scenario)
{
	slots_fill(session);
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++) {
		struct ibv_send_wr wr = make_message(session, scenario->opcode, i);
		bool last = i + 1 == session->count / 2 || i + 1 == session->count;

		wr.send_flags = last ? IBV_SEND_SIGNALED : 0;
		endpoint_post_send(i < session->count / 2 ? SHARING_ONE : SHARING_OTHER, &wr);
		if (last)
			expect_completion(i, scenario->sent);
	}
	end_round(session, slots_verify);
}

static void
take_on_two(const struct session *session, const struct scenario *scenario)
{
	slots_clear(session);
	for (uint32_t i = 0; i < session->count; i++)
		post_receive(session, SHARING_ONE, i);
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++)
		EXPECT(expect_received(session, scenario, i, 0).qp_num,
		       session->local.qpns[i < session->count / 2 ? SHARING_ONE : SHARING_OTHER]);
	end_round(session, slots_verify);
}

/* All atomics act on the region's first word, so one that ran twice would show in the next. */
static struct ibv_send_wr
make_atomic(const struct session *session, enum ibv_wr_opcode opcode, uint32_t index, uint64_t word)
{
	struct ibv_send_wr wr = make_message(session, opcode, index);

	wr.num_sge = opcode != IBV_WR_ATOMIC_WRITE;
	wr.sg_list->length = sizeof(word);
	wr.wr.atomic.remote_addr = session->remote.memory;
	wr.wr.atomic.rkey = session->remote.rkey;
	/* Every third comparison fails. */
	wr.wr.atomic.compare_add =
		opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? WORD_STEP : word + (index % 3 == 2);
	wr.wr.atomic.swap = word + WORD_STEP;
	return wr;
}

static uint64_t
word_before(const struct scenario *scenario, uint32_t index)
{
	uint32_t failed = scenario->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? index / 3 : 0;

	return FIRST_WORD + (index - failed) * WORD_STEP;
}

static void
change_word(const struct session *session, const struct scenario *scenario)
{
	slots_clear(session);
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++) {
		struct ibv_send_wr wr =
			make_atomic(session, scenario->opcode, i, word_before(scenario, i));

		endpoint_post_send(PLAIN, &wr);
	}
	expect_sent(session, scenario->sent);
	for (uint32_t i = 0; i < session->count && scenario->opcode != IBV_WR_ATOMIC_WRITE; i++)
		EXPECT(slots_take_word(session, slot_offset(session, i)), word_before(scenario, i));
	end_round(session, slots_verify_clear);
}

static void
offer_word(const struct session *session, const struct scenario *scenario)
{
	slots_clear(session);
	slots_put_word(session, 0, FIRST_WORD);
	control_barrier();
	control_barrier();
	expect_no_completion();
	EXPECT(slots_take_word(session, 0), word_before(scenario, session->count));
	slots_verify_clear(session);
}

static uint32_t
bind_window(const struct session *session)
{
	uint32_t key = ibv_inc_rkey(endpoint_window_key());

	endpoint_post_send(PLAIN, &(struct ibv_send_wr){
					  .opcode = IBV_WR_BIND_MW,
					  .send_flags = IBV_SEND_SIGNALED,
					  .bind_mw.rkey = key,
					  .bind_mw.bind_info = {NULL, session->local.memory,
								slots_length(session),
								IBV_ACCESS_REMOTE_WRITE},
				  });
	expect_completion(0, IBV_WC_BIND_MW);
	return key;
}

/* WRITEs through the peer's window, and then a SEND that invalidates it. */
static void
use_window(const struct session *session, const struct scenario *scenario)
{
	struct session through = *session;
	uint32_t last = session->count - 1;

	slots_fill(session);
	control_barrier();
	control_exchange(&session->local, &through.remote);
	for (uint32_t i = 0; i <= last; i++) {
		struct ibv_send_wr wr =
			make_message(&through, i < last ? IBV_WR_RDMA_WRITE : scenario->opcode, i);

		wr.send_flags = i == last ? IBV_SEND_SIGNALED : 0;
		wr.invalidate_rkey = through.remote.rkey;
		endpoint_post_send(PLAIN, &wr);
	}
	expect_completion(last, scenario->sent);
	end_round(session, slots_verify);
}

static void
expose_window(const struct session *session, const struct scenario *scenario)
{
	struct address window = session->local, unused;
	struct ibv_wc wc;

	slots_clear(session);
	post_receive(session, PLAIN, session->count - 1);
	window.rkey = bind_window(session);
	control_barrier();
	control_exchange(&window, &unused);
	wc = expect_received(session, scenario, session->count - 1, 0);
	EXPECT(wc.wc_flags & IBV_WC_WITH_INV, IBV_WC_WITH_INV);
	EXPECT(wc.invalidated_rkey, window.rkey);
	/* Only an invalid window can be bound. */
	endpoint_post_send(PLAIN, &(struct ibv_send_wr){.opcode = IBV_WR_LOCAL_INV,
							.send_flags = IBV_SEND_SIGNALED,
							.invalidate_rkey = bind_window(session)});
	expect_completion(0, IBV_WC_LOCAL_INV);
	end_round(session, slots_verify);
}

/* With new PSNs, so that no late packet of the failed connection is taken. */
static void
reconnect(const struct session *session)
{
	struct address local = session->local, remote = session->remote;

	end_round(session, slots_verify_clear);
	local.psn = remote.psn = (session->round + 1) << 16;
	endpoint_connect(&local, &remote, session->mtu);
}

/* The first request reaches past the end of the region, by as little as it can. */
static void
access_out_of_bounds(const struct session *session, const struct scenario *scenario)
{
	struct session beyond = *session;
	bool atomic = scenario->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_send_wr wr;

	beyond.remote.memory +=
		atomic ? region_length(session) / 8 * 8 :
			 region_length(session) - slot_offset(session, 0) - session->size + 1;
	wr = atomic ? make_atomic(&beyond, scenario->opcode, 0, 0) :
		      make_message(&beyond, scenario->opcode, 0);
	slots_clear(session);
	control_barrier();
	endpoint_post_send(PLAIN, &wr);
	post_message(session, &(struct scenario){.opcode = IBV_WR_SEND}, 1);
	expect_error(0, IBV_WC_REM_ACCESS_ERR);
	expect_error(1, IBV_WC_WR_FLUSH_ERR);
	reconnect(session);
}

static void
refuse(const struct session *session, const struct scenario *scenario)
{
	(void)scenario;
	slots_clear(session);
	post_receive(session, PLAIN, 0);
	control_barrier();
	expect_error(0, IBV_WC_WR_FLUSH_ERR);
	reconnect(session);
}

static struct in6_addr
group_for(const struct session *session)
{
	if (IN6_IS_ADDR_V4MAPPED(&session->local.gid))
		return (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 233, 252, 0, 1}};
	return (struct in6_addr){.s6_addr = {0xff, 0x0e, [12] = 0x0d, 0xb8, 0, 1}};
}

static void
send_to(const struct session *session, const struct scenario *scenario, struct in6_addr gid,
	uint32_t qpn)
{
	endpoint_set_ud_destination(&session->local, &gid);
	slots_fill(session);
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++) {
		struct ibv_send_wr wr = make_message(session, scenario->opcode, i);

		wr.wr.ud.remote_qpn = qpn;
		wr.wr.ud.remote_qkey = QKEY;
		endpoint_post_send(DATAGRAM, &wr);
	}
	expect_sent(session, scenario->sent);
	end_round(session, slots_verify);
}

static void
send_datagrams(const struct session *session, const struct scenario *scenario)
{
	send_to(session, scenario, session->remote.gid, session->remote.qpns[DATAGRAM]);
}

static void
send_to_group(const struct session *session, const struct scenario *scenario)
{
	send_to(session, scenario, group_for(session), 0xffffff);
}

/* Both IP headers end where the GRH does, with the source and then the destination. */
static void
expect_source(const struct session *session, const uint8_t *grh)
{
	size_t len = IN6_IS_ADDR_V4MAPPED(&session->remote.gid) ? 4 : 16;

	EXPECT(memcmp(grh + GRH_SIZE - 2 * len, session->remote.gid.s6_addr + 16 - len, len), 0);
}

static void
take_datagrams(const struct session *session, const struct scenario *scenario)
{
	uint8_t *grhs = session->memory + slots_length(session);

	slots_clear(session);
	memset(grhs, 0, session->count * GRH_SIZE);
	for (uint32_t i = 0; i < session->count; i++) {
		struct ibv_sge sges[] = {
			{(uintptr_t)grhs + i * GRH_SIZE, GRH_SIZE, session->lkey},
			{session->local.memory + slot_offset(session, i),
			 session->size + SLOT_GUARD, session->lkey},
		};

		endpoint_post_recv(DATAGRAM, &(struct ibv_recv_wr){i, NULL, sges, 2});
	}
	control_barrier();
	for (uint32_t i = 0; i < session->count; i++) {
		struct ibv_wc wc = expect_received(session, scenario, i, GRH_SIZE);

		EXPECT(wc.wc_flags & IBV_WC_GRH, IBV_WC_GRH);
		EXPECT(wc.src_qp, session->remote.qpns[DATAGRAM]);
		expect_source(session, grhs + i * GRH_SIZE);
	}
	end_round(session, slots_verify);
}

static void
take_from_group(const struct session *session, const struct scenario *scenario)
{
	struct in6_addr group = group_for(session);

	endpoint_set_member(&group, true);
	take_datagrams(session, scenario);
	endpoint_set_member(&group, false);
}

#define SEND IBV_WR_SEND, IBV_WC_SEND, .received = IBV_WC_RECV
#define SEND_IMM IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, .received = IBV_WC_RECV, .immediate = true

static const struct scenario scenarios[] = {
	{"send", push, take, SEND},
	{"send-imm", push, take, SEND_IMM},
	{"write", push, take, IBV_WR_RDMA_WRITE, .sent = IBV_WC_RDMA_WRITE},
	{"write-imm", push, take, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
	 IBV_WC_RECV_RDMA_WITH_IMM, .immediate = true},
	{"read", pull, offer, IBV_WR_RDMA_READ, .sent = IBV_WC_RDMA_READ},
	{"fetch-add", change_word, offer_word, IBV_WR_ATOMIC_FETCH_AND_ADD,
	 .sent = IBV_WC_FETCH_ADD},
	{"compare-swap", change_word, offer_word, IBV_WR_ATOMIC_CMP_AND_SWP,
	 .sent = IBV_WC_COMP_SWAP},
	{"atomic-write", change_word, offer_word, IBV_WR_ATOMIC_WRITE, .sent = IBV_WC_ATOMIC_WRITE},
	{"invalidate", use_window, expose_window, IBV_WR_SEND_WITH_INV, IBV_WC_SEND,
	 .received = IBV_WC_RECV},
	{"srq", push_on_two, take_on_two, SEND},
	{"refused-write", access_out_of_bounds, refuse, .opcode = IBV_WR_RDMA_WRITE},
	{"refused-read", access_out_of_bounds, refuse, .opcode = IBV_WR_RDMA_READ},
	{"refused-atomic", access_out_of_bounds, refuse, .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD},
	{"ud", send_datagrams, take_datagrams, SEND},
	{"ud-imm", send_datagrams, take_datagrams, SEND_IMM},
	{"multicast", send_to_group, take_from_group, SEND},
};

const struct scenario *
scenario_find(const char *name)
{
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++)
		if (strcmp(scenarios[i].name, name) == 0)
			return &scenarios[i];
	return NULL;
}
