/* SPDX-License-Identifier: BSD-3-Clause */
/* Middle packets beyond a hole, whose ICRCs are checked only when they are placed. */

#include "rig.h"

#define LONG_MTU 1024
#define PACKETS 8
#define NONE PACKETS

static struct rv_rx_burst burst;

/* Each test is one burst, so the frames stay where they are, and any pointer will do. */
static struct rte_mbuf *
keep_in_place(struct rv_rx_burst *from, const uint8_t *payload __rte_unused)
{
	return (struct rte_mbuf *)from;
}

static void
queue_part(bool read, uint32_t psn, bool corrupt)
{
	static const uint8_t opcodes[2][3] = {
		{RV_WRITE_FIRST, RV_WRITE_MIDDLE, RV_WRITE_LAST},
		{RV_READ_RESPONSE_FIRST, RV_READ_RESPONSE_MIDDLE, RV_READ_RESPONSE_LAST},
	};
	struct frame frame;

	make_frame(&frame,
		   (struct packet){.opcode = opcodes[read][(psn > 0) + (psn == PACKETS - 1)],
				   .psn = psn,
				   TO(0, PACKETS * LONG_MTU),
				   .payload = rig.pattern + (size_t)psn * LONG_MTU,
				   .len = LONG_MTU});
	frame.data[frame.len - LONG_MTU / 2] ^= corrupt;
	queue_frame(&frame);
}

/* The first packet comes last, and then a good copy of a `corrupt` one. Returns rx_early's rise. */
static uint64_t
deliver_around_hole(bool read, uint32_t corrupt)
{
	uint64_t early = COUNTER(RX_EARLY);

	burst = (struct rv_rx_burst){.own_pool = (void *)&burst, .take_from_ring = keep_in_place};
	worker_of(rig.device)->ctx.rx_burst = &burst;
	memset(rig.memory, UNTOUCHED, sizeof(rig.memory));
	rig.attr.modes |= ROVE_QP_SELECTIVE_RECOVERY;
	rig.attr.path_mtu = LONG_MTU;
	rig_connect(rig.qp, PEER_QPN);
	if (read)
		POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, PACKETS * LONG_MTU)));
	for (uint32_t psn = 1; psn <= PACKETS; psn++)
		queue_part(read, psn % PACKETS, psn == corrupt && corrupt != NONE);
	if (corrupt != NONE) {
		/* This duplicate makes the buffer drain before the burst ends. */
		queue_part(read, PACKETS - 1, false);
		queue_part(read, corrupt, false);
	}
	settle();
	forget_sent();
	if (read)
		expect_completion(1, ROVE_WC_SUCCESS);
	assert_memory_equal(rig.memory, rig.pattern, (size_t)PACKETS * LONG_MTU);
	assert_int_equal(burst.released_count, burst.kept_count);
	return COUNTER(RX_EARLY) - early;
}

RIG_TEST(a_corrupt_packet_is_buffered_but_never_placed)
{
	for (int read = 0; read < 2; read++) {
		assert_int_equal(deliver_around_hole(read, NONE), PACKETS - 1);
		for (uint32_t corrupt = 2; corrupt < PACKETS - 1; corrupt++) {
			assert_int_equal(deliver_around_hole(read, corrupt), PACKETS - 1);
			assert_int_equal(COUNTER(DROP_BAD_ICRC), 1);
			COUNTER(DROP_BAD_ICRC) = 0;
		}
	}
}

RIG_TEST(after_one_corrupt_packet_all_are_checked_as_they_come)
{
	assert_int_equal(deliver_around_hole(false, 3), PACKETS - 1);
	assert_int_equal(deliver_around_hole(false, 3), PACKETS - 2);
}
