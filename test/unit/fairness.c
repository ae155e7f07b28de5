/* SPDX-License-Identifier: BSD-3-Clause */
/* How QPs share a link. */

#include "rig.h"

#define BULK_QPS 6

static struct rove_qp *bulk[BULK_QPS];

/* Each has a whole window to send, to a peer whose number tells them apart. */
static void
start_bulk(void)
{
	rig.room = 0;
	for (int i = 0; i < BULK_QPS; i++) {
		rig_connect(bulk[i] = rig_create_qp(), PEER_QPN + 1 + i);
		assert_ok(TRY_SEND(bulk[i], .opcode = ROVE_WR_SEND, LIST(SGE(0, MEMORY_SIZE))));
	}
}

static void
poll_with_room(unsigned int room)
{
	rig.room = room;
	rove_poll(rig.device);
	rig.room = 0;
}

RIG_TEST(a_short_read_is_answered_ahead_of_all_bulk_transfers)
{
	start_bulk();
	poll_with_room(RV_BURST);
	forget_sent();
	QUEUE(RV_READ_REQUEST, TO(0, 2 * MTU));
	poll_with_room(RV_BURST);
	expect(RV_READ_RESPONSE_FIRST, 0);
	expect(RV_READ_RESPONSE_LAST, 1);
	assert_int_equal(sent(), RV_BURST - 2);
}

RIG_TEST(a_short_send_gets_the_first_room_on_a_full_link)
{
	start_bulk();
	POST(1, ROVE_WR_SEND);
	poll_with_room(0);
	rig.room = 1;
	assert_ok(TRY_SEND(bulk[0], .opcode = ROVE_WR_SEND));
	poll_with_room(rig.room);
	assert_int_equal(expect(RV_SEND_ONLY, 0).qpn, PEER_QPN);
}

RIG_TEST(bulk_transfers_share_a_full_link_equally)
{
	unsigned int packets[BULK_QPS] = {0};

	start_bulk();
	for (int i = 0; i < 4 * BULK_QPS; i++) {
		poll_with_room(5);
		while (sent() > 0)
			packets[take_packet().qpn - PEER_QPN - 1]++;
	}
	for (int i = 0; i < BULK_QPS; i++)
		assert_int_equal(packets[i], 4 * 5);
}

RIG_TEST(short_messages_do_not_starve_a_bulk_transfer)
{
	unsigned int bulk_packets = 0;

	start_bulk();
	for (int psn = 0; psn < 20; psn++) {
		QUEUE(RV_WRITE_ONLY, .psn = psn, .ack_req = true);
		poll_with_room(1);
		bulk_packets += take_packet().qpn != PEER_QPN;
	}
	assert_int_equal(bulk_packets, 10);
}
