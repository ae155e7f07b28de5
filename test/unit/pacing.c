/* SPDX-License-Identifier: BSD-3-Clause */
/* The adaptive timer, and congestion control. */

#include "rig.h"

#define MS (1000 * US)
#define LONG_TIMEOUT 14
#define LONG_TIMEOUT_NS (UINT64_C(4096) << LONG_TIMEOUT)
/* With its headers, preamble and inter-frame gap. */
#define PACKET_BITS (8 * (MTU + 82))

static uint32_t next_psn;

static void
reconnect(uint32_t modes)
{
	rig.attr.modes = modes;
	rig.attr.timeout = LONG_TIMEOUT;
	rig_connect(rig.qp, PEER_QPN);
	next_psn = 0;
}

static void
exchange(unsigned int count, uint64_t round_trip)
{
	while (count-- > 0) {
		POST(0, ROVE_WR_SEND);
		rig.now += round_trip;
		GIVE_ANSWER(RV_ACK, next_psn++);
		expect_completion(0, ROVE_WC_SUCCESS);
	}
	forget_sent();
}

static uint64_t
time_until_sent(void)
{
	uint64_t start = rig.now;

	while (sent() == 0 && rig.now - start < 2 * LONG_TIMEOUT_NS)
		pass_time(5 * US);
	return rig.now - start;
}

static void
queue_marked(struct packet packet)
{
	struct frame frame;

	make_frame(&frame, packet);
	frame.data[FRAME_IP + 1] = 3;
	frame_seal(&frame);
	queue_frame(&frame);
}

static void
give_marked(struct packet packet)
{
	queue_marked(packet);
	settle();
}

RIG_TEST(the_probe_follows_the_round_trip)
{
	for (uint64_t round_trip = 200 * US; round_trip < 10 * MS; round_trip *= 5) {
		reconnect(ROVE_QP_SELECTIVE_RECOVERY);
		exchange(20, round_trip);
		assert_int_equal(qp_attr(rig.qp).round_trip_ns, round_trip);
		POST(1, ROVE_WR_SEND);
		forget_sent();
		assert_in_range(time_until_sent(), round_trip, 3 * round_trip);
		GIVE(RV_SACK, .psn = 20, .control = expect(RV_PROBE, 21).control);
		expect(RV_SEND_ONLY, 20);
	}
}

RIG_TEST(a_standard_peer_is_probed_with_the_last_packet_and_then_the_first)
{
	reconnect(0);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 3 * MTU)));
	forget_sent();
	assert_true(time_until_sent() < LONG_TIMEOUT_NS / 4);
	expect(RV_SEND_LAST, 2);
	time_until_sent();
	assert_true(expect(RV_SEND_FIRST, 0).ack_req);
	expect_silence();
}

RIG_TEST(probes_neither_spend_retries_nor_put_the_failure_off)
{
	for (uint32_t modes = 0; modes <= ROVE_QP_SELECTIVE_RECOVERY; modes++) {
		uint64_t start = rig.now, probes = COUNTER(PROBES);

		reconnect(modes);
		POST(1, ROVE_WR_SEND);
		while (rove_qp_error(rig.qp) == NULL && rig.now - start < 10 * LONG_TIMEOUT_NS)
			pass_time(50 * US);
		assert_in_range(rig.now - start, 4 * LONG_TIMEOUT_NS, 4 * LONG_TIMEOUT_NS + MS);
		assert_in_range(COUNTER(PROBES) - probes, 2, 30);
		expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
	}
}

/*
 * The peer gets only keepalives, and answers them for `time`, each after `delay`. Returns when the
 * QP failed.
 */
static uint64_t
fail_with_keepalives_answered_for(uint64_t time, uint64_t delay, uint32_t modes)
{
	uint64_t start = rig.now;

	rig.attr.path_mtu = 2 * MTU;
	reconnect(modes);
	exchange(2, 50 * US);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 2 * MTU)));
	while (rove_qp_error(rig.qp) == NULL && rig.now - start < 50000 * MS) {
		pass_time(MS);
		while (sent() > 0) {
			struct packet packet = take_packet();

			if (packet.opcode != RV_WRITE_ONLY || rig.now - start > time)
				continue;
			assert_true(packet.psn == FIRST_PSN + 1 && packet.dma_len == 0 &&
				    packet.ack_req);
			rig.now += delay;
			QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = 1);
			pass_time(0);
		}
	}
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
	return rig.now - start;
}

RIG_TEST(retries_run_out_only_once_the_peer_has_stopped_answering)
{
	for (uint32_t modes = 0; modes <= ROVE_QP_SELECTIVE_RECOVERY; modes++) {
		/* The worker stays congested for a while, which spares up to three retries. */
		assert_in_range(fail_with_keepalives_answered_for(2000 * MS, MS, modes),
				2000 * MS + 2 * LONG_TIMEOUT_NS,
				2010 * MS + (4 + 1 + 3) * LONG_TIMEOUT_NS);
		expect_failed("does not acknowledge ours");
	}
}

RIG_TEST(a_path_that_carries_only_short_packets_fails_the_qp_after_twice_its_retries)
{
	for (uint32_t modes = 0; modes <= ROVE_QP_SELECTIVE_RECOVERY; modes++) {
		uint64_t budget = (2 * rig.attr.retry_cnt + 1) * LONG_TIMEOUT_NS;

		assert_in_range(fail_with_keepalives_answered_for(UINT64_MAX, 100 * US, modes),
				budget, budget + LONG_TIMEOUT_NS);
		expect_failed("answers, but our requests or their responses do not get through");
	}
}

/* Each SACK makes the requester go back, so that it is nearly always waiting for the pacer. */
RIG_TEST(a_peer_that_reports_each_packet_lost_does_not_keep_the_timer_from_expiring)
{
	uint64_t start = rig.now;

	rig.attr.path_mtu = 2 * MTU;
	reconnect(ROVE_QP_SELECTIVE_RECOVERY);
	exchange(2, 50 * US);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 8 * MTU)));
	while (rove_qp_error(rig.qp) == NULL && rig.now - start < 2000 * MS) {
		pass_time(100 * US);
		while (sent() > 0) {
			struct packet packet = take_packet();

			if (packet.opcode == RV_PROBE)
				QUEUE(RV_SACK, .psn = 2, .control = packet.control);
			else if (packet.opcode == RV_WRITE_ONLY)
				QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = 1);
		}
	}
	expect_completion(1, ROVE_WC_RETRY_EXC_ERR);
}

RIG_TEST(late_answers_to_keepalives_keep_a_qp_for_ten_seconds_with_its_pauses)
{
	for (uint32_t modes = 0; modes <= ROVE_QP_SELECTIVE_RECOVERY; modes++) {
		assert_in_range(fail_with_keepalives_answered_for(UINT64_MAX, MS, modes),
				10000 * MS, 12500 * MS);
		expect_failed("answers, but our requests or their responses do not get through");
	}
}

/* Soft-RoCE may answer a duplicate with that PSN, though it has never had the packet. */
RIG_TEST(no_keepalive_goes_to_a_standard_peer_while_the_highest_psn_is_outstanding)
{
	reconnect(0);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 2 * MTU)));
	for (uint64_t time = 0; time < 3 * LONG_TIMEOUT_NS; time += MS) {
		pass_time(MS);
		while (sent() > 0)
			assert_int_not_equal(take_packet().opcode, RV_WRITE_ONLY);
	}
}

RIG_TEST(a_nak_that_a_probe_draws_spends_no_retry)
{
	rig.attr.retry_cnt = 0;
	reconnect(0);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 2 * MTU)));
	forget_sent();
	time_until_sent();
	expect(RV_SEND_LAST, 1);
	GIVE_ANSWER(RV_NAK_SEQUENCE, 0);
	expect(RV_SEND_FIRST, 0);
	expect_no_completion();
}

RIG_TEST(packets_are_ecn_capable_unless_congestion_control_is_off)
{
	rig.attr.av.traffic_class = 0x68;
	for (int off = 0; off < 2; off++) {
		reconnect(off ? ROVE_QP_NO_CONGESTION_CONTROL : 0);
		POST(1, ROVE_WR_SEND);
		assert_int_equal(take_sent()->data[FRAME_IP + 1], off ? 0x68 : 0x6a);
		assert_int_equal(qp_attr(rig.qp).av.traffic_class, 0x68);
	}
	give_marked((struct packet){.opcode = RV_WRITE_ONLY});
	GIVE(RV_CNP);
	expect_silence();
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 0);
}

RIG_TEST(ecn_marks_cause_one_cnp_in_50_us)
{
	reconnect(0);
	for (uint32_t psn = 0; psn < 20; psn++) {
		give_marked((struct packet){.opcode = RV_WRITE_ONLY, .psn = psn});
		pass_time(10 * US);
	}
	assert_int_equal(sent(), 4);
	assert_int_equal(expect(RV_CNP, -FIRST_PSN).qpn, PEER_QPN);
}

/* The frames differ only in the mark and the PSN, as those that header prediction takes. */
RIG_TEST(no_mark_is_missed_with_header_prediction)
{
	for (uint32_t marks = 0; marks < 1 << 4; marks++) {
		uint64_t before = COUNTER(RX_ECN_MARKED);

		reconnect(0);
		for (uint32_t psn = 0; psn < 4; psn++)
			(marks >> psn & 1 ? queue_marked : queue_packet)(
				(struct packet){.opcode = RV_WRITE_ONLY, .psn = psn});
		settle();
		assert_int_equal(COUNTER(RX_ECN_MARKED) - before, __builtin_popcount(marks));
		if (marks != 0)
			expect(RV_CNP, -FIRST_PSN);
		expect_silence();
	}
}

/* Answers all that is sent for a time, and returns the rate in Mb/s. */
static uint64_t
measure_mbps(uint64_t time)
{
	uint64_t packets = 0;

	for (uint64_t end = rig.now + time; rig.now < end; pass_time(US)) {
		packets += sent();
		next_psn += sent();
		forget_sent();
		QUEUE(RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = next_psn - 1);
	}
	return packets * PACKET_BITS * US / time;
}

RIG_TEST(a_cnp_limits_the_sender_to_half_the_ports_speed)
{
	worker_of(rig.device)->ctx.speed_mbps = 10000;
	reconnect(0);
	pass_time(MS);
	GIVE(RV_CNP);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 5000);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, MEMORY_SIZE)));
	measure_mbps(10 * US);
	assert_in_range(measure_mbps(40 * US), 4500, 5500);
	/* Fast recovery halves what is left. */
	measure_mbps(20 * US);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 7500);
	worker_of(rig.device)->ctx.speed_mbps = 1000;
	pass_time(60 * US);
	GIVE(RV_CNP);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 500);
}

RIG_TEST(between_rove_qps_a_cnp_cuts_the_window_for_requests_and_the_rate_for_responses)
{
	reconnect(ROVE_QP_FIXED_TIMER | ROVE_QP_SELECTIVE_RECOVERY);
	exchange(4, 50 * US);
	exchange(2, 500 * US);
	assert_int_equal(qp_attr(rig.qp).window_bytes, RV_RC_WINDOW * MTU);
	GIVE(RV_CNP);
	exchange(1, 500 * US);
	assert_int_equal(qp_attr(rig.qp).window_bytes, RV_RC_WINDOW * MTU / 4);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 0);
	GIVE(RV_READ_REQUEST, TO(0, MTU));
	GIVE(RV_CNP);
	assert_true(qp_attr(rig.qp).rate_limit_mbps > 0);
}

RIG_TEST(between_rove_qps_a_marked_response_cuts_the_window_and_needs_no_cnp)
{
	reconnect(ROVE_QP_FIXED_TIMER | ROVE_QP_SELECTIVE_RECOVERY);
	exchange(4, 50 * US);
	exchange(2, 500 * US);
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 8)));
	expect(RV_READ_REQUEST, next_psn);
	rig.now += 500 * US;
	give_marked((struct packet){
		.opcode = RV_READ_RESPONSE_ONLY, .psn = next_psn, .syndrome = RV_ACK, .len = 8});
	expect_silence();
	assert_int_equal(qp_attr(rig.qp).window_bytes, RV_RC_WINDOW * MTU / 4);
}

static uint32_t port_mbps;

static struct rv_port_status
read_port(struct rv_link *link __rte_unused)
{
	return (struct rv_port_status){.up = true, .speed_mbps = port_mbps};
}

RIG_TEST(the_rate_follows_a_change_of_the_ports_speed)
{
	reconnect(0);
	worker_of(rig.device)->link->status = read_port;
	port_mbps = 40000;
	assert_ok(rv_monitor_start(&rig.device->worker.host,
				   &(struct rv_monitor_attr){.netdev = ""}));
	GIVE(RV_CNP);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 20000);
	port_mbps = 25000;
	pass_time(2 * MS * RV_MONITOR_PERIOD_MS);
	expect_event(ROVE_EVENT_DEVICE_SPEED_CHANGE);
	GIVE(RV_CNP);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 12500);
}

RIG_TEST(the_limit_is_lifted_once_cnps_end)
{
	reconnect(0);
	GIVE(RV_CNP);
	pass_time(MS);
	POST(1, ROVE_WR_SEND);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 0);
	assert_int_equal(pool_use(rig.device, RV_POOL_THROTTLES), 0);
}

RIG_TEST(a_flood_of_cnps_only_slows_its_own_qp)
{
	struct rove_qp *other = rig_create_qp();

	reconnect(0);
	rig_connect(other, PEER_QPN + 1);
	for (int i = 0; i < 10000; i++) {
		rig.now += US;
		GIVE(RV_CNP);
	}
	assert_int_equal(COUNTER(RATE_CUTS), 10000 / 40);
	assert_int_equal(qp_attr(rig.qp).rate_limit_mbps, 10);

	GIVE(RV_READ_REQUEST, TO(0, 20 * MTU));
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 20 * MTU)));
	expect(RV_READ_RESPONSE_FIRST, 0);
	expect(RV_SEND_FIRST, 0);
	expect_silence();
	assert_false(rv_worker_is_busy(worker_of(rig.device)));
	assert_ok(TRY_SEND(other, .opcode = ROVE_WR_SEND, LIST(SGE(0, 20 * MTU))));
	assert_int_equal(sent(), 20);
	forget_sent();
	assert_in_range(time_until_sent(), 400 * US, 600 * US);
	expect(RV_READ_RESPONSE_MIDDLE, 1);
}

#define CUT_WINDOW (RV_RC_WINDOW * 7 / 10)

static uint32_t
window_after_loss(uint64_t round_trip)
{
	reconnect(ROVE_QP_FIXED_TIMER);
	exchange(4, 50 * US);
	exchange(4, round_trip);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 2 * MTU)));
	GIVE_ANSWER(RV_NAK_SEQUENCE, next_psn);
	return qp_attr(rig.qp).window_bytes / MTU;
}

RIG_TEST(the_window_backs_off_only_if_loss_comes_with_delay)
{
	assert_int_equal(window_after_loss(60 * US), RV_RC_WINDOW);
	assert_int_equal(window_after_loss(200 * US), CUT_WINDOW);
}

static uint32_t
window_after_timeout(uint32_t modes)
{
	reconnect(ROVE_QP_FIXED_TIMER | modes);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 8 * MTU)));
	forget_sent();
	pass_time(LONG_TIMEOUT_NS + MS);
	return qp_attr(rig.qp).window_bytes;
}

RIG_TEST(a_timeout_leaves_less_than_a_packet_of_window)
{
	assert_int_equal(window_after_timeout(0), MTU / 4);
	assert_int_equal(COUNTER(WINDOW_CUTS), 1);
	assert_int_equal(window_after_timeout(ROVE_QP_NO_CONGESTION_CONTROL), RV_RC_WINDOW * MTU);
}

/* Answers the next request of a READ, and returns its packets. */
static uint32_t
answer_segment(void)
{
	static const uint8_t opcodes[2][2] = {{RV_READ_RESPONSE_MIDDLE, RV_READ_RESPONSE_LAST},
					      {RV_READ_RESPONSE_FIRST, RV_READ_RESPONSE_ONLY}};
	uint32_t packets;

	time_until_sent();
	packets = expect(RV_READ_REQUEST, next_psn).dma_len / MTU;
	rig.now += 50 * US;
	for (uint32_t i = 0; i < packets; i++)
		GIVE(opcodes[i == 0][i + 1 == packets], .psn = next_psn++, .syndrome = RV_ACK,
		     .len = MTU);
	return packets;
}

RIG_TEST(the_segments_of_a_read_follow_the_window)
{
	uint32_t longest = 0;

	reconnect(ROVE_QP_FIXED_TIMER | ROVE_QP_SELECTIVE_RECOVERY);
	exchange(4, 50 * US);
	POST(1, ROVE_WR_RDMA_READ, LIST(SGE(0, 8 * MTU)));
	forget_sent();
	pass_time(LONG_TIMEOUT_NS + SLACK);
	/* A request that is sent again keeps its length. */
	assert_int_equal(answer_segment(), 8);
	expect_completion(1, ROVE_WC_SUCCESS);
	for (int reads = 0; reads < 40; reads++) {
		POST(2, ROVE_WR_RDMA_READ, LIST(SGE(0, MEMORY_SIZE)));
		for (uint32_t packets, done = 0; done < MEMORY_SIZE / MTU; done += packets) {
			packets = answer_segment();
			assert_in_range(packets, 1, RTE_MAX(4 * longest, 1u));
			longest = RTE_MAX(longest, packets);
		}
		expect_completion(2, ROVE_WC_SUCCESS);
	}
	assert_int_equal(longest, RV_RC_READ_SEGMENT);
}

RIG_TEST(a_small_window_grows_while_it_only_resends)
{
	reconnect(ROVE_QP_FIXED_TIMER);
	exchange(4, 50 * US);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 32 * MTU)));
	pass_time(LONG_TIMEOUT_NS + SLACK);
	for (int i = 0; i < 28; i++) {
		rig.now += 50 * US;
		forget_sent();
		GIVE_ANSWER(RV_ACK, next_psn++);
		time_until_sent();
	}
	assert_true(qp_attr(rig.qp).window_bytes > MTU);
}

/* The SACK shows a hole at 0, and optionally one at 60, each followed by 59 packets. */
static uint32_t
window_after_sack(uint16_t last_lost)
{
	const uint16_t arrived[] = {RTE_BE16(1), RTE_BE16(59), RTE_BE16(61), RTE_BE16(59)};

	GIVE(RV_SACK, .psn = next_psn, .control = last_lost + 1,
	     .payload = (const uint8_t *)arrived,
	     .len = last_lost == 0 ? sizeof(arrived) / 2 : sizeof(arrived));
	forget_sent();
	return qp_attr(rig.qp).window_bytes / MTU;
}

static void
send_into_queue(uint64_t queueing)
{
	reconnect(ROVE_QP_FIXED_TIMER | ROVE_QP_SELECTIVE_RECOVERY);
	exchange(4, 50 * US);
	exchange(2, 50 * US + queueing);
	POST(1, ROVE_WR_SEND, LIST(SGE(0, RV_RC_WINDOW * MTU)));
	settle();
	rig.now += 50 * US + queueing;
}

RIG_TEST(a_selective_window_bears_a_queue_of_two_bursts)
{
	send_into_queue(90 * US);
	assert_int_equal(window_after_sack(0), RV_RC_WINDOW);
	worker_of(rig.device)->ctx.speed_mbps = 100000;
	worker_of(rig.device)->ctx.medium = RV_MEDIUM_KERNEL;
	send_into_queue(90 * US);
	assert_int_equal(window_after_sack(0), CUT_WINDOW);
}

RIG_TEST(a_window_is_not_cut_twice_for_one_sample)
{
	send_into_queue(400 * US);
	assert_int_equal(window_after_sack(0), CUT_WINDOW);
	rig.now += 400 * US;
	assert_in_range(window_after_sack(60), CUT_WINDOW, RV_RC_WINDOW);
}
