/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's protocol, message by message. */

#include <pcap/pcap.h>

#include "cm/id.h"
#include "mad.h"

#define DEPTHS (ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC)
#define MAD_AT (FRAME_BTH + 12 + 8)

/* Linux's timeouts, retries and flow control are not ours, so those bytes may differ. */
static unsigned int
rewrite_captured(const char *path)
{
	pcap_t *pcap = pcap_open_offline(path, (char[PCAP_ERRBUF_SIZE]){0});
	struct pcap_pkthdr *header;
	unsigned int count = 0;
	const uint8_t *frame;

	assert_non_null(pcap);
	while (pcap_next_ex(pcap, &header, &frame) == 1) {
		struct rv_cm_message message;
		struct mad ours, theirs;

		if (mad_get(frame + FRAME_BTH + 5, 3) != 1)
			continue;
		memcpy(&theirs, frame + MAD_AT, sizeof(theirs));
		assert_true(rv_cm_decode(theirs.bytes, &message));
		rv_cm_encode(ours.bytes, &message);
		if (message.type == RV_CM_REQ) {
			PUT(theirs, 43, 1, GET(ours, 43, 1));
			PUT(theirs, 47, 1, (GET(ours, 47, 1) & 0xf8) | (GET(theirs, 47, 1) & 7));
		} else if (message.type == RV_CM_REP) {
			PUT(theirs, 26, 1, GET(ours, 26, 1));
		}
		assert_memory_equal(&ours, &theirs, sizeof(ours));
		count++;
	}
	pcap_close(pcap);
	return count;
}

TEST(the_messages_of_linux_are_read_and_written_alike)
{
	assert_true(rewrite_captured(CAPTURES "/cm-rping.pcap") >= 5);
	assert_int_equal(rewrite_captured(CAPTURES "/cm-reject.pcap"), 2);
}

/* The offsets and values are those of Linux's cm_format_req() and cm_format_rep(). */
TEST(xrc_leaves_out_the_other_direction_and_names_its_target_as_an_ee_context)
{
	struct rv_cm_message message = {.type = RV_CM_REQ,
					.qpn = 0x123456,
					.responder_resources = 3,
					.initiator_depth = 5,
					.retry_count = 6,
					.rnr_retry_count = 7,
					.flow_control = 1,
					.srq = 1};
	struct mad mad;

	rv_cm_set_transport(&message, ROVE_QPT_XRC_SEND);
	rv_cm_encode(mad.bytes, &message);
	assert_true((GET(mad, 43, 1) & 7) == (3 << 1 | 1) && (GET(mad, 51, 1) & 15) == 1);
	assert_true(GET(mad, 32, 3) == 0x123456 && GET(mad, 35, 1) == 0 && GET(mad, 39, 1) == 5);
	assert_true((GET(mad, 47, 1) & 7) == 0 && (GET(mad, 50, 1) & 7) == 0);

	message.type = RV_CM_REP;
	message.srq = 0;
	rv_cm_encode(mad.bytes, &message);
	assert_true(GET(mad, 12, 3) == 0 && GET(mad, 16, 3) == 0x123456);
	assert_true(GET(mad, 24, 1) == 3 && GET(mad, 25, 1) == 0);
	assert_true((GET(mad, 26, 1) & 1) == 0 && GET(mad, 27, 1) == (7 << 5 | 1 << 4));
}

CM_TEST(the_server_takes_the_clients_terms_and_swaps_its_depths_once)
{
	struct rove_qp_attr attr;
	struct mad rep;

	step_request();
	assert_true(info_of(scene.id).max_rd_atomic == 5 &&
		    info_of(scene.id).max_dest_rd_atomic == 3);
	rep = step_accept(NULL);
	assert_true(GET(rep, 24, 1) == 3 && GET(rep, 25, 1) == 5);
	assert_int_equal(GET(rep, 12, 3), rove_qp_num(rig.qp));
	attr = qp_attr(rig.qp);
	assert_true(attr.max_dest_rd_atomic == 3 && attr.max_rd_atomic == 5);
	assert_true(attr.state == ROVE_QPS_RTS && attr.dest_qp_num == PEER_QPN &&
		    attr.path_mtu == 1024);
	assert_true(attr.sq_psn == PEER_PSN && attr.rq_psn == GET(rep, 20, 3));
	assert_true(attr.timeout == 14 && attr.retry_cnt == 6 && attr.rnr_retry == 4);
	expect_no_cm();
	step_establish();
}

CM_TEST(the_server_initiates_no_more_than_the_client_can_answer)
{
	struct mad rep =
		step_accept(PARAM(.mask = DEPTHS, .max_rd_atomic = 9, .max_dest_rd_atomic = 2));

	assert_true(GET(rep, 24, 1) == 2 && GET(rep, 25, 1) == 5);
	assert_true(qp_attr(rig.qp).max_dest_rd_atomic == 2 && qp_attr(rig.qp).max_rd_atomic == 5);
}

CM_TEST(the_client_takes_the_servers_depths)
{
	struct mad req =
		step_connect(PARAM(.mask = DEPTHS, .max_rd_atomic = 9, .max_dest_rd_atomic = 4));
	struct mad rtu;

	assert_true(GET(req, 35, 1) == 4 && GET(req, 39, 1) == 9);
	assert_int_equal(GET(req, 8, 8), 0x1060000 + PORT);
	assert_int_equal(qp_attr(rig.qp).state, ROVE_QPS_INIT);
	give(reply(scene.own_id));
	rtu = expect_mad(RTU);
	assert_true(GET(rtu, 0, 4) == scene.own_id && GET(rtu, 4, 4) == PEER_ID);
	expect_cm(ESTABLISHED, 0);
	assert_true(qp_attr(rig.qp).max_rd_atomic == 5 && qp_attr(rig.qp).max_dest_rd_atomic == 3);
	assert_true(qp_attr(rig.qp).sq_psn == PEER_PSN &&
		    qp_attr(rig.qp).rq_psn == GET(req, 44, 3));
	wait_ms(20000);
	expect_silence();
}

CM_TEST(private_data_fills_a_request_and_a_reply)
{
	struct mad req = request(PEER_ID, PEER_QPN), rep;

	step_listen(0);
	memcpy(BODY(req) + 176, rig.pattern, 56);
	give(req);
	scene.id = expect_cm(CONNECT_REQUEST, 0).id;
	assert_int_equal(info_of(scene.id).private_data_len, 56);
	assert_memory_equal(info_of(scene.id).private_data, rig.pattern, 56);
	rep = step_accept(PARAM(.private_data = rig.pattern + 1, 196));
	assert_memory_equal(BODY(rep) + 36, rig.pattern + 1, 196);
}

CM_TEST(a_rejection_carries_its_private_data_each_time_that_it_is_asked_for)
{
	step_request();
	assert_ok(rove_cm_reject(scene.id, rig.pattern, 148));
	destroy(&scene.id);
	for (int i = 0; i < 2; i++) {
		struct mad rej = expect_mad(REJ);

		assert_true(GET(rej, 4, 4) == PEER_ID && GET(rej, 10, 2) == 28);
		assert_memory_equal(BODY(rej) + 84, rig.pattern, 148);
		wait_ms(4300);
		give(request(PEER_ID, PEER_QPN));
	}
}

CM_TEST(a_rejected_client_sees_the_private_data_and_can_try_again)
{
	struct mad rej;

	step_connect(NULL);
	POST_RECV(1, SGE(0, 8));
	rej = rejection(0, scene.own_id, 28);
	memcpy(BODY(rej) + 84, rig.pattern, 148);
	give(rej);
	expect_cm(REJECTED, -ECONNREFUSED);
	assert_int_equal(info_of(scene.id).reject_reason, 28);
	assert_memory_equal(info_of(scene.id).private_data, rig.pattern, 148);
	assert_says(rove_cm_error(scene.id), "127.0.0.1 port 7471 rejected");
	wait_ms(20000);
	expect_silence();
	expect_no_completion();
	destroy(&scene.id);
	step_connect(NULL);
}

CM_TEST(private_data_outlasts_its_id)
{
	struct mad req = request(PEER_ID, PEER_QPN);
	struct rove_cm_info info;

	step_listen(0);
	memcpy(BODY(req) + 176, rig.pattern, 56);
	give(req);
	scene.id = expect_cm(CONNECT_REQUEST, 0).id;
	info = info_of(scene.id);
	destroy(&scene.id);
	expect_mad(REJ);
	assert_memory_equal(info.private_data, rig.pattern, 56);
}

CM_TEST(a_client_can_wait_a_while_for_a_listener)
{
	step_connect(PARAM(.listener_wait_ms = 50));
	give(rejection(0, scene.own_id, 8));
	expect_no_cm();
	wait_ms(70);
	expect_mad(REQ);
	give(rejection(0, scene.own_id, 8));
	wait_ms(2);
	expect_cm(REJECTED, -ECONNREFUSED);
}

CM_TEST(the_listeners_rejection_counts_before_that_of_another_process_at_its_address)
{
	step_connect(NULL);
	give(rejection(0, scene.own_id, 8));
	give(rejection(PEER_ID, scene.own_id, 28));
	expect_cm(REJECTED, -ECONNREFUSED);
	assert_null(strstr(rove_cm_error(scene.id), "nobody listens"));
}

CM_TEST(a_request_from_a_connected_qp_is_stale_and_ends_the_old_connection)
{
	step_establish();
	give(request(PEER_ID + 1, PEER_QPN));
	expect_rej(10);
	assert_int_equal(GET(expect_mad(DREQ), 8, 3), PEER_QPN);
	assert_int_equal(qp_attr(rig.qp).state, ROVE_QPS_ERR);
	give(note(DREP, PEER_ID, scene.own_id));
	expect_cm(DISCONNECTED, -ESTALE);
	assert_says(rove_cm_error(scene.id), "restart");
	wait_ms(TIME_WAIT_MS - 200);
	expect_no_cm();
	wait_ms(200);
	expect_cm(TIMEWAIT_EXIT, 0);
	destroy(&scene.id);
	step_request();
}

CM_TEST(a_reply_from_a_connected_qp_is_stale_too)
{
	struct rove_cm_id *old;

	step_establish();
	old = scene.id;
	rig.qp = rig_create_qp();
	step_connect(NULL);
	give(reply(scene.own_id));
	assert_ptr_equal(expect_cm(REJECTED, -ESTALE).id, scene.id);
	expect_rej(10);
	expect_mad(DREQ);
	destroy(&old);
}

CM_TEST(a_new_request_may_reuse_an_id_that_is_in_time_wait)
{
	struct mad req = request(PEER_ID, PEER_QPN);

	step_establish();
	give(disconnection());
	expect_mad(DREP);
	destroy(&scene.id);
	give(req);
	expect_rej(10);
	PUT(req, -16, 4, 1);
	give(req);
	scene.id = expect_cm(CONNECT_REQUEST, 0).id;
}

CM_TEST(a_dreq_stops_the_repeats_of_a_reply)
{
	step_accept(NULL);
	wait_ms(70);
	expect_mad(REP);
	give(disconnection());
	expect_mad(DREP);
	expect_cm(ESTABLISHED, 0);
	expect_cm(DISCONNECTED, 0);
	wait_ms(20000);
	expect_silence();
}

CM_TEST(data_makes_up_for_a_lost_rtu)
{
	struct mad rep = step_accept(NULL);

	POST_RECV(1, SGE(0, 8));
	GIVE(RV_SEND_ONLY, .psn = GET(rep, 20, 3) - FIRST_PSN, .len = 8);
	expect_completion(1, ROVE_WC_SUCCESS);
	forget_sent();
	wait_ms(20000);
	expect_cm(ESTABLISHED, 0);
	expect_silence();
}

CM_TEST(repeats_get_the_same_answers_and_make_no_events)
{
	struct mad rep;

	step_request();
	give(request(PEER_ID, PEER_QPN));
	expect_mad(MRA);
	rep = step_accept(NULL);
	give(request(PEER_ID, PEER_QPN));
	assert_memory_equal(expect_mad(REP).bytes, rep.bytes, sizeof(rep));
	step_establish();
	give(request(PEER_ID, PEER_QPN));
	give(note(RTU, PEER_ID, scene.own_id));
	expect_silence();
	for (int i = 0; i < 2; i++) {
		give(disconnection());
		expect_mad(DREP);
	}
	expect_cm(DISCONNECTED, 0);
	expect_no_cm();
	assert_int_equal(COUNTER(DROP_CM_DUPLICATE), 5);
}

CM_TEST(a_client_repeats_ever_more_slowly_and_gives_up_in_time)
{
	step_connect(PARAM(.timeout_ms = 3000));
	wait_ms(2990);
	expect_no_cm();
	assert_int_equal(sent(), 5); /* after 67, 134, 268, 537 and 1074 ms */
	forget_sent();
	wait_ms(20);
	expect_cm(UNREACHABLE, -ETIMEDOUT);
	assert_says(rove_cm_error(scene.id), "UDP port 4791");
	expect_rej(4);
}

CM_TEST(an_mra_extends_the_wait_once)
{
	struct mad mra;

	step_connect(PARAM(.timeout_ms = 1000));
	mra = note(MRA, PEER_ID, scene.own_id);
	PUT(mra, 9, 1, 20 << 3); /* 4.3 s */
	give(mra);
	give(mra);
	wait_ms(5200);
	expect_no_cm();
	wait_ms(200);
	expect_cm(UNREACHABLE, -ETIMEDOUT);
	assert_says(rove_cm_error(scene.id), "its program does not answer");
}

CM_TEST(as_on_linux_an_mra_extends_the_wait_for_each_resend)
{
	struct mad mra;

	step_connect(PARAM(.timeout_ms = 1000));
	assert_ok(rove_cm_set_flags(scene.id, ROVE_CM_LINUX));
	mra = note(MRA, PEER_ID, scene.own_id);
	PUT(mra, 9, 1, 16 << 3); /* 268 ms */
	give(mra);
	wait_ms(4900);
	expect_no_cm();
	wait_ms(200);
	expect_cm(UNREACHABLE, -ETIMEDOUT);
}

CM_TEST(as_on_linux_an_id_that_ends_before_the_rtu_rejects)
{
	step_accept(NULL);
	assert_ok(rove_cm_set_flags(scene.id, ROVE_CM_LINUX));
	destroy(&scene.id);
	expect_rej(28);
	give(note(RTU, PEER_ID, scene.own_id));
	expect_rej(28);
}

static void
step_be_disconnected_as_on_linux(void)
{
	step_establish();
	assert_ok(rove_cm_set_flags(scene.id, ROVE_CM_LINUX));
	give(disconnection());
	expect_cm(DISCONNECTED, 0);
	give(disconnection());
	expect_silence();
}

CM_TEST(as_on_linux_the_drep_waits_for_the_program)
{
	step_be_disconnected_as_on_linux();
	assert_ok(rove_cm_disconnect(scene.id));
	assert_int_equal(GET(expect_mad(DREP), 4, 4), PEER_ID);
	give(disconnection());
	expect_mad(DREP);
	destroy(&scene.id);
	expect_silence();
}

CM_TEST(the_drep_waits_no_longer_than_time_wait)
{
	step_be_disconnected_as_on_linux();
	wait_ms(TIME_WAIT_MS);
	give(disconnection());
	expect_mad(DREP);
}

CM_TEST(as_on_linux_the_connection_of_an_xrc_target_outlives_its_id)
{
	struct mad req = request(PEER_ID, PEER_QPN);

	assert_ok(
		rove_cm_create(rig.device, ID_ATTR(.qp_type = ROVE_QPT_XRC_RECV), &scene.listener));
	assert_ok(rove_cm_set_flags(scene.listener, ROVE_CM_LINUX));
	assert_ok(rove_cm_bind(scene.listener, at("0.0.0.0", PORT)));
	assert_ok(rove_cm_listen(scene.listener, 0));
	PUT(req, 8, 8, ROVE_CM_PS_IB << 16 | PORT);
	BODY(req)[43] |= RV_CM_TRANSPORT_EXTENDED << 1;
	BODY(req)[51] |= 1;
	give(req);
	scene.id = expect_cm(CONNECT_REQUEST, 0).id;
	assert_ok(rove_cm_accept(scene.id, PARAM(.qp_num = rove_qp_num(rig.qp))));
	scene.own_id = GET(expect_mad(REP), 0, 4);
	step_establish();
	destroy(&scene.id);
	wait_ms(TIME_WAIT_MS);
	expect_silence();
	give(disconnection());
	expect_mad(DREP);
}

CM_TEST(crossing_disconnects_end_once)
{
	step_establish();
	POST_RECV(1, SGE(0, 8));
	assert_ok(rove_cm_disconnect(scene.id));
	expect_completion(1, ROVE_WC_WR_FLUSH_ERR);
	expect_mad(DREQ);
	give(disconnection());
	expect_mad(DREP);
	give(note(DREP, PEER_ID, scene.own_id));
	expect_cm(DISCONNECTED, 0);
	assert_ok(rove_cm_disconnect(scene.id));
	wait_ms(1000);
	expect_no_cm();
	expect_silence();
}

CM_TEST(a_disconnect_from_a_dead_peer_ends_by_timeout)
{
	step_establish();
	assert_ok(rove_cm_disconnect(scene.id));
	wait_ms(15010);
	expect_cm(DISCONNECTED, -ETIMEDOUT);
	assert_says(rove_cm_error(scene.id), "has stopped answering");
}

CM_TEST(a_client_that_is_destroyed_early_rejects_the_reply)
{
	step_connect(NULL);
	destroy(&scene.id);
	expect_rej(4);
	give(reply(scene.own_id));
	expect_rej(6);
}

CM_TEST(a_request_that_its_client_has_given_up_cannot_be_accepted)
{
	step_request();
	assert_ok(rove_cm_attach(scene.id, rig.qp));
	give(rejection(PEER_ID, 0, 4));
	assert_refused(rove_cm_accept(scene.id, NULL), ECONNRESET, "gave up");
	expect_cm(REJECTED, -ECONNREFUSED);
}

CM_TEST(the_ends_agree_on_the_smaller_mtu)
{
	struct mad req = request(PEER_ID, PEER_QPN), rej;

	assert_int_equal(GET(step_connect(NULL), 50, 1) >> 4, 5);
	rej = rejection(0, scene.own_id, 26);
	PUT(rej, 9, 1, 1 << 1);
	PUT(rej, 12, 1, 2 << 4);
	give(rej);
	assert_int_equal(GET(expect_mad(REQ), 50, 1) >> 4, 2);
	give(reply(scene.own_id));
	assert_int_equal(qp_attr(rig.qp).path_mtu, 512);

	forget_sent();
	step_listen(0);
	rig.device->worker.host.interface.mtu = 1000;
	give(req);
	assert_memory_equal(BODY(expect_mad(REJ)) + 9, BODY(rej) + 9, 4);
}

/* The ECE options lie in the MAD header's attribute modifier. */
#define ECE_OPTIONS(mad) ((mad).bytes + 20)
#define ECE_OFFER 0x53524f04
#define ECE_ACCEPTANCE 0x53524104

CM_TEST(only_the_whole_word_of_acceptance_agrees_to_selective_recovery)
{
	/* An echo, Rove 0.1's word, and what an adapter may put beside the vendor ID it echoes. */
	const uint32_t answers[] = {ECE_OFFER, 2, 0x30000002, UINT32_MAX, ECE_ACCEPTANCE};

	for (size_t i = 0; i < RTE_DIM(answers); i++) {
		struct mad req = step_connect(NULL), rep = reply(scene.own_id);

		assert_int_equal(mad_get(ECE_OPTIONS(req), 4), ECE_OFFER);
		mad_put(ECE_OPTIONS(rep), 4, answers[i]);
		for (int byte = 0; byte < 3; byte++)
			PUT(rep, 15 + 4 * byte, 1, GET(req, 5 + byte, 1));
		PUT(rep, 12, 3, PEER_QPN + i);
		give(rep);
		expect_cm(ESTABLISHED, 0);
		assert_int_equal(qp_attr(rig.qp).modes & ROVE_QP_SELECTIVE_RECOVERY,
				 answers[i] == ECE_ACCEPTANCE ? ROVE_QP_SELECTIVE_RECOVERY : 0);
		destroy(&scene.id);
		give(note(DREP, PEER_ID, scene.own_id));
		forget_sent();
		rig.qp = rig_create_qp();
	}
}

CM_TEST(a_server_accepts_selective_recovery_in_the_words_of_its_client)
{
	const uint32_t words[][2] = {{ECE_OFFER, ECE_ACCEPTANCE}, {1, 2}, {3, 0}};

	step_listen(0);
	for (size_t i = 0; i < RTE_DIM(words); i++) {
		struct mad req = request(PEER_ID + i, PEER_QPN + i), rep;

		PUT(req, 5, 3, 0x524f56);
		mad_put(ECE_OPTIONS(req), 4, words[i][0]);
		give(req);
		scene.id = expect_cm(CONNECT_REQUEST, 0).id;
		assert_ok(rove_cm_attach(scene.id, rig.qp));
		assert_ok(rove_cm_accept(scene.id, NULL));
		rep = expect_mad(REP);
		assert_int_equal(mad_get(ECE_OPTIONS(rep), 4), words[i][1]);
		assert_int_equal(qp_attr(rig.qp).modes & ROVE_QP_SELECTIVE_RECOVERY,
				 words[i][1] != 0 ? ROVE_QP_SELECTIVE_RECOVERY : 0);
		destroy(&scene.id);
		give(note(DREP, PEER_ID + i, GET(rep, 0, 4)));
		forget_sent();
		rig.qp = rig_create_qp();
	}
}

CM_TEST(a_program_may_move_its_own_qp)
{
	step_connect(PARAM(.qp_num = rove_qp_num(rig.qp)));
	give(reply(scene.own_id));
	expect_cm(CONNECT_RESPONSE, 0);
	give(reply(scene.own_id));
	expect_mad(MRA);
	for (uint32_t next = ROVE_QPS_INIT, mask; next <= ROVE_QPS_RTS; next++) {
		struct rove_qp_attr attr = {sizeof(attr), .state = next};

		assert_ok(rove_cm_qp_attr(scene.id, &attr, &mask));
		assert_ok(rove_qp_modify(rig.qp, &attr, mask));
	}
	assert_ok(rove_cm_establish(scene.id));
	expect_mad(RTU);
	expect_cm(ESTABLISHED, 0);
	assert_refused(rove_cm_establish(scene.id), EISCONN, "already");
	give(disconnection());
	assert_true(qp_attr(rig.qp).state == ROVE_QPS_RTS &&
		    qp_attr(rig.qp).dest_qp_num == PEER_QPN);
}

CM_TEST(a_qp_destroyed_during_the_handshake_is_a_connect_error)
{
	step_connect(NULL);
	rig_destroy_qps();
	rig.qp = rig_create_qp();
	give(reply(scene.own_id));
	expect_cm(CONNECT_ERROR, -EINVAL);
	expect_rej(3);
}

CM_TEST(sidr_finds_the_qp_behind_a_port)
{
	struct mad req, rep;

	step_resolve(ID_ATTR(.qp_type = ROVE_QPT_UD));
	assert_ok(rove_cm_connect(scene.id, PARAM(.private_data = rig.pattern, 180)));
	req = expect_mad(SIDR_REQ);
	assert_int_equal(GET(req, 8, 8), 0x1110000 + PORT);
	assert_memory_equal(BODY(req) + 52, rig.pattern, 180);
	give(req);
	assert_int_equal(GET(expect_mad(SIDR_REP), 4, 1), 1);

	assert_ok(rove_cm_create(rig.device, ID_ATTR(.qp_type = ROVE_QPT_UD), &scene.listener));
	assert_ok(rove_cm_bind(scene.listener, at("::", PORT)));
	assert_ok(rove_cm_listen(scene.listener, 0));
	give(req);
	destroy(&scene.listener);
	expect_mad(SIDR_REP);

	rep = note(SIDR_REP, GET(req, 0, 4), 0);
	PUT(rep, 8, 3, PEER_QPN);
	PUT(rep, 20, 4, QKEY);
	give(rep);
	expect_cm(ESTABLISHED, 0);
	assert_true(info_of(scene.id).qp_num == PEER_QPN && info_of(scene.id).qkey == QKEY);
}
