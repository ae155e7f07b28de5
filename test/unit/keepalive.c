/* SPDX-License-Identifier: BSD-3-Clause */
/* The keepalive of a connection ID, with a peer that is not Rove; and queues of events. */

#include "mad.h"

#define INTERVAL_MS 200

static uint32_t
count_keepalives(void)
{
	uint32_t count = sent();

	for (uint32_t i = 0; i < count; i++) {
		struct packet packet =
			expect(RV_WRITE_ONLY, (PEER_PSN - 1 - FIRST_PSN) & RV_PSN_MASK);

		assert_int_equal(packet.dma_len, 0);
	}
	return count;
}

static void
watch(void)
{
	step_request();
	assert_ok(rove_cm_set_keepalive(scene.id, INTERVAL_MS));
	step_establish();
}

CM_TEST(a_peer_that_acknowledges_keepalives_stays_connected)
{
	uint32_t keepalives = 0;

	watch();
	for (int i = 0; i < 500; i++) {
		wait_ms(10);
		if (count_keepalives() == 0)
			continue;
		keepalives++;
		GIVE_ANSWER(RV_ACK, PEER_PSN - 1 - FIRST_PSN);
	}
	assert_in_range(keepalives, 5000 / (2 * INTERVAL_MS), 5000 / INTERVAL_MS);
	expect_no_cm();
	expect_no_completion();
}

CM_TEST(a_silent_peer_is_disconnected_after_eight_keepalives)
{
	watch();
	for (int ms = 1; ms < 2 * INTERVAL_MS; ms++)
		pass_time(MS);
	assert_int_equal(count_keepalives(), 8);
	expect_no_cm();
	wait_ms(INTERVAL_MS);
	expect_mad(DREQ);
	expect_cm(DISCONNECTED, -ETIMEDOUT);
	assert_says(rove_cm_error(scene.id), "has stopped answering");
	assert_int_equal(qp_attr(rig.qp).state, ROVE_QPS_ERR);
}

CM_TEST(an_interval_of_zero_turns_keepalive_off)
{
	watch();
	assert_ok(rove_cm_set_keepalive(scene.id, 0));
	forget_sent();
	wait_ms(10 * INTERVAL_MS);
	expect_silence();
	expect_no_cm();
}

static void
fail_a_write(void)
{
	POST(1, ROVE_WR_RDMA_WRITE, LIST(SGE(0, 8)));
	forget_sent();
	QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_NAK_REMOTE_ACCESS, .psn = PEER_PSN - FIRST_PSN);
}

CM_TEST(a_failed_qp_is_a_disconnection_with_its_cause)
{
	watch();
	fail_a_write();
	pass_time(SLACK);
	pass_time(SLACK);
	expect_mad(DREQ);
	expect_cm(DISCONNECTED, -ECONNABORTED);
	assert_says(rove_cm_error(scene.id), "the QP has failed: the peer refused access");
	expect_no_cm();
}

CM_TEST(the_peers_disconnection_does_not_hide_that_cause)
{
	watch();
	fail_a_write();
	give(disconnection());
	expect_cm(DISCONNECTED, -ECONNABORTED);
}

CM_TEST(without_keepalive_a_failed_qp_leaves_the_id_connected)
{
	step_establish();
	fail_a_write();
	wait_ms(1000);
	expect_completion(1, ROVE_WC_REM_ACCESS_ERR);
	expect_no_cm();
}

CM_TEST(a_queue_takes_the_events_of_its_listeners_requests)
{
	struct rove_cm_queue *queue;
	struct rove_cm_event event;

	assert_ok(rove_cm_queue_create(rig.device, &queue));
	assert_ok(rove_cm_create(rig.device, ID_ATTR(.queue = queue), &scene.listener));
	assert_ok(rove_cm_bind(scene.listener, at("0.0.0.0", PORT)));
	assert_ok(rove_cm_listen(scene.listener, 0));
	give(request(PEER_ID, PEER_QPN));
	expect_no_cm();
	assert_int_equal(rove_cm_queue_poll(queue, &event), 1);
	scene.id = event.id;
	destroy(&scene.listener);
	step_accept(NULL);
	give(note(RTU, PEER_ID, scene.own_id));
	expect_no_cm();
	assert_int_equal(rove_cm_queue_poll(queue, &event), 1);
	assert_int_equal(event.type, ROVE_CM_EVENT_ESTABLISHED);

	assert_refused(rove_cm_queue_destroy(queue), EBUSY, "1 connection IDs");
	destroy(&scene.id);
	assert_ok(rove_cm_queue_destroy(queue));
}
