/* SPDX-License-Identifier: BSD-3-Clause */
/* A port that Rove owns: its neighbours over time, and its link's events. */

#include "rig.h"

#define MS (1000 * US)
#define SECOND (1000 * MS)
#define FRESH (30 * SECOND)
#define MONITOR_PERIOD (RV_MONITOR_PERIOD_MS * MS + SLACK)
#define FLOOD 20000

/* Hosts are numbered within 198.18.0.0/16, and 198.19.0.0/16 lies beyond the gateway. */
#define US_HOST 1
#define PEER 2
#define GATEWAY 254
#define FIRST_ABSENT 1000
#define FAR_HOST 0x10002
#define IP(host) htobe32(0xc6120000 + (host))

#define ARP_OPERATION 21
#define ARP_SENDER_MAC 22
#define ARP_SENDER 28
#define ARP_TARGET 38
#define ARP_REQUEST 1
#define ARP_REPLY 2

static struct rv_port_status port;

static struct rv_port_status
port_status(struct rv_link *link __rte_unused)
{
	return port;
}

static struct rove_av
av_to(uint32_t host)
{
	return (struct rove_av){.dgid = rv_map_ipv4(&(uint32_t){IP(host)})};
}

static void
connect_to(uint32_t host)
{
	rig.attr.av = av_to(host);
	rig_connect(rig.qp, PEER_QPN);
}

static int
setup(void **state)
{
	struct rv_spec spec;

	rig_setup(state);
	assert_ok(rv_spec_parse("port:rig,ip=198.18.0.1/16,gw=198.18.0.254,mtu=1500", &spec));
	spec.interface.resolution = RV_RESOLVE_OWN;
	spec.interface.mac = rig.device->worker.host.interface.mac;
	rv_worker_attach(worker_of(rig.device), &spec.interface, worker_of(rig.device)->link);
	worker_of(rig.device)->link->status = port_status;
	port = (struct rv_port_status){.up = true, .speed_mbps = 100000};
	assert_ok(rv_monitor_start(&rig.device->worker.host,
				   &(struct rv_monitor_attr){.netdev = ""}));
	rv_neighbours_renew(&rig.device->worker.host);
	assert_int_equal(rv_load32(take_sent()->data + ARP_TARGET), IP(US_HOST));
	/* 1.07 s, for eight tries. */
	rig.attr.timeout = 18;
	rig.attr.retry_cnt = 7;
	return 0;
}

#define PORT_TEST(name) TEST_WITH(name, setup, rig_teardown)

/* The sender's MAC address is 02:00:00:00:01:`mac`. */
static void
give_arp(uint8_t operation, uint32_t sender, uint8_t mac, uint32_t target)
{
	struct frame frame = {60, {[12] = 0x08, 0x06, 0, 1, 0x08, 0, 6, 4, 0, operation}};

	memcpy(frame.data + ARP_SENDER_MAC, (uint8_t[]){2, 0, 0, 0, 1, mac}, RTE_ETHER_ADDR_LEN);
	rv_store32(frame.data + ARP_SENDER, IP(sender));
	rv_store32(frame.data + ARP_TARGET, IP(target));
	queue_frame(&frame);
	settle();
}

static void
give_from_peer(struct packet packet)
{
	struct frame frame;

	make_frame(&frame, packet);
	rv_store32(frame.data + FRAME_UDP - 8, IP(PEER));
	rv_store32(frame.data + FRAME_UDP - 4, IP(US_HOST));
	frame_seal(&frame);
	queue_frame(&frame);
	settle();
}

static bool
asks_for(const struct frame *frame, uint32_t host)
{
	return frame->data[13] == 0x06 && frame->data[ARP_OPERATION] == ARP_REQUEST &&
	       rv_load32(frame->data + ARP_TARGET) == IP(host);
}

#define expect_arp_request(host) assert_true(asks_for(take_sent(), host))

static const struct frame *
expect_roce_to(uint8_t mac)
{
	const struct frame *frame = take_sent();

	assert_memory_equal(frame->data, ((uint8_t[]){2, 0, 0, 0, 1, mac}), RTE_ETHER_ADDR_LEN);
	assert_int_equal(frame->data[FRAME_IP], 0x45);
	return frame;
}

static void
connect_and_resolve(uint32_t host)
{
	connect_to(host);
	settle();
	expect_arp_request(host);
	give_arp(ARP_REPLY, host, 0xaa, US_HOST);
	expect_silence();
}

static void
round_trip(uint32_t psn, uint8_t mac)
{
	POST(psn, ROVE_WR_SEND);
	expect_roce_to(mac);
	give_from_peer((struct packet){RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = psn});
	expect_completion(psn, ROVE_WC_SUCCESS);
}

/* In steps, as a program polls. Returns how many frames were sent, and forgets them. */
static unsigned int
run_for(uint64_t nanoseconds)
{
	unsigned int count = 0;

	for (uint64_t done = 0; done < nanoseconds; done += MS) {
		pass_time(MS);
		count += sent();
		forget_sent();
	}
	return count;
}

PORT_TEST(sends_wait_in_order_while_the_address_resolves)
{
	connect_to(PEER);
	for (int i = 0; i < 3; i++)
		POST(i, ROVE_WR_SEND);
	expect_arp_request(PEER);
	assert_in_range(run_for(100 * MS), 4, 7);
	give_arp(ARP_REPLY, PEER + 1, 0xbb, US_HOST);
	expect_silence();
	give_arp(ARP_REPLY, PEER, 0xaa, US_HOST);
	for (int i = 0; i < 3; i++)
		expect(RV_SEND_ONLY, i);
	assert_int_equal(COUNTER(RETRANSMITS), 0);
}

PORT_TEST(the_first_second_of_resolution_costs_no_retries)
{
	rig.attr.timeout = 14;
	connect_to(PEER);
	POST(0, ROVE_WR_SEND);
	assert_in_range(run_for(1400 * MS), 20, 40);
	expect_no_completion();
	run_for(200 * MS);
	expect_completion(0, ROVE_WC_RETRY_EXC_ERR);
}

PORT_TEST(a_far_host_is_reached_through_the_gateway_with_its_dscp)
{
	const struct frame *frame;

	rig.attr.av = av_to(FAR_HOST);
	rig.attr.av.traffic_class = 26 << 2;
	rig_connect(rig.qp, PEER_QPN);
	POST(0, ROVE_WR_SEND);
	expect_arp_request(GATEWAY);
	give_arp(ARP_REPLY, GATEWAY, 0xcc, US_HOST);
	frame = expect_roce_to(0xcc);
	assert_int_equal(rv_load32(frame->data + FRAME_UDP - 4), IP(FAR_HOST));
	assert_int_equal(frame->data[FRAME_IP + 1] >> 2, 26);
}

PORT_TEST(an_old_address_is_refreshed_and_stays_in_use_meanwhile)
{
	connect_and_resolve(PEER);
	assert_int_equal(run_for(FRESH - MS), 0);
	pass_time(2 * MS);
	expect_arp_request(PEER);
	round_trip(0, 0xaa);
	give_arp(ARP_REPLY, PEER, 0xaa, US_HOST);
	assert_int_equal(run_for(FRESH - MS), 0);
	assert_int_equal(COUNTER(NEIGHBOUR_MOVES) + COUNTER(NEIGHBOUR_EXPIRIES), 0);
}

PORT_TEST(a_silent_neighbour_expires_and_sends_wait_for_its_return)
{
	connect_and_resolve(PEER);
	assert_int_equal(run_for(FRESH + 2900 * MS), 3);
	assert_int_equal(COUNTER(NEIGHBOUR_EXPIRIES), 0);
	run_for(200 * MS);
	assert_int_equal(COUNTER(NEIGHBOUR_EXPIRIES), 1);
	POST(0, ROVE_WR_SEND);
	expect_silence();
	give_arp(ARP_REPLY, PEER, 0xbb, US_HOST);
	expect_roce_to(0xbb);
}

PORT_TEST(a_neighbour_that_is_heard_needs_no_arp)
{
	connect_and_resolve(PEER);
	run_for(FRESH);
	for (int psn = 0; psn < 10; psn++) {
		run_for(SECOND);
		round_trip(psn, 0xaa);
	}
	assert_int_equal(COUNTER(NEIGHBOUR_EXPIRIES), 0);
}

PORT_TEST(a_gratuitous_arp_moves_a_connection)
{
	connect_and_resolve(PEER);
	give_arp(ARP_REQUEST, PEER, 0xbb, PEER);
	round_trip(0, 0xbb);
	assert_int_equal(COUNTER(NEIGHBOUR_MOVES), 1);
}

PORT_TEST(a_timeout_finds_a_neighbour_that_moved_in_silence)
{
	connect_and_resolve(PEER);
	POST(0, ROVE_WR_SEND);
	expect_roce_to(0xaa);
	pass_time(1100 * MS);
	expect_roce_to(0xaa);
	pass_time(MS);
	expect_arp_request(PEER);
	give_arp(ARP_REPLY, PEER, 0xbb, US_HOST);
	pass_time(1100 * MS);
	expect_roce_to(0xbb);
}

PORT_TEST(peers_add_no_neighbours)
{
	for (uint32_t host = FIRST_ABSENT; host < FIRST_ABSENT + FLOOD; host++) {
		give_arp(ARP_REQUEST, host, 0xdd, US_HOST);
		assert_int_equal(take_sent()->data[ARP_OPERATION], ARP_REPLY);
	}
	assert_int_equal(rig.device->worker.host.neighbours.count, 0);
}

PORT_TEST(a_flood_of_absent_addresses_is_paced_and_starves_nobody)
{
	static struct rove_ah *handles[FLOOD];
	unsigned int requests;

	connect_and_resolve(PEER);
	for (uint32_t i = 0; i < FLOOD; i++) {
		struct rove_av av = av_to(FIRST_ABSENT + i);

		assert_ok(rove_ah_create(rig.pd, &av, &handles[i]));
	}
	requests = run_for(MS);
	for (int psn = 0; psn < 5; psn++) {
		requests += run_for(SECOND);
		round_trip(psn, 0xaa);
	}
	assert_in_range(requests, 128, 128 + 5 * 200);

	connect_to(PEER + 1);
	pass_time(6 * MS);
	expect_arp_request(PEER + 1);
	for (uint32_t i = 0; i < FLOOD; i++)
		assert_ok(rove_ah_destroy(handles[i]));
	give_arp(ARP_REPLY, PEER + 1, 0xbb, US_HOST);
	forget_sent();
	assert_int_equal(run_for(5 * SECOND), 0);
}

PORT_TEST(a_handle_tells_its_mac_address_once_it_has_one)
{
	struct rove_av av = av_to(FAR_HOST);
	struct rove_ah *ah;
	uint8_t mac[6];

	assert_ok(rove_ah_create(rig.pd, &av, &ah));
	assert_refused(rove_ah_mac(ah, mac), EAGAIN, "198.18.0.254");
	give_arp(ARP_REPLY, GATEWAY, 0xcc, US_HOST);
	assert_ok(rove_ah_mac(ah, mac));
	assert_memory_equal(mac, ((uint8_t[]){2, 0, 0, 0, 1, 0xcc}), sizeof(mac));
	assert_ok(rove_ah_destroy(ah));
}

static int
add_address(uint32_t host, uint32_t prefix_len)
{
	struct rove_av av = av_to(host);

	return rove_device_add_gid(rig.device, &av.dgid, prefix_len);
}

PORT_TEST(an_added_address_is_announced_and_answered_until_it_is_deleted)
{
	struct in6_addr gid;

	assert_int_equal(add_address(7, 16), 1);
	assert_int_equal(add_address(FAR_HOST + 1, 16), 2);
	expect_event(ROVE_EVENT_GID_CHANGE);
	expect_arp_request(7);
	expect_arp_request(FAR_HOST + 1);
	give_arp(ARP_REQUEST, PEER, 0xaa, 7);
	assert_int_equal(rv_load32(take_sent()->data + ARP_SENDER), IP(7));
	connect_to(FAR_HOST);
	expect_arp_request(FAR_HOST);

	assert_ok(rove_device_delete_gid(rig.device, 1));
	expect_event(ROVE_EVENT_GID_CHANGE);
	give_arp(ARP_REQUEST, PEER, 0xaa, 7);
	expect_silence();
	assert_refused(rove_device_delete_gid(rig.device, 1), ENODATA, "has gone");
	assert_ok(rove_device_gid(rig.device, 2, &gid));
	assert_int_equal(add_address(8, 16), 1);
}

PORT_TEST(wrong_addresses_are_refused)
{
	assert_refused(add_address(US_HOST, 16), EEXIST, "198.18.0.1");
	assert_refused(add_address(7, 33), EINVAL, "33 bits");
	assert_refused(rove_device_add_gid(rig.device, &in6addr_any, 0), EINVAL, "not the address");
	assert_refused(rove_device_delete_gid(rig.device, 1), EINVAL, "no GID 1");
	expect_no_event();
	for (int i = 1; i < RV_MAX_ADDRESSES; i++)
		assert_int_equal(add_address(US_HOST + i, 16), i);
	assert_refused(add_address(GATEWAY - 1, 16), ENOSPC, "64 GIDs");
	rig.device->worker.host.interface.resolution = RV_RESOLVE_KERNEL;
	assert_refused(rove_device_delete_gid(rig.device, 0), EPERM, "ip address");
}

static void
set_link(bool up)
{
	port.up = up;
	pass_time(MONITOR_PERIOD);
}

PORT_TEST(a_connection_survives_a_flap_within_its_retries)
{
	int fd = rove_event_fd(rig.device);

	connect_and_resolve(PEER);
	assert_false(is_readable(fd, 0));
	set_link(false);
	assert_true(is_readable(fd, 0));
	assert_ptr_equal(expect_event(ROVE_EVENT_PORT_ERR).device, rig.device);
	assert_false(is_readable(fd, 0));
	assert_true(device_info(rig.device).port_state == ROVE_PORT_DOWN &&
		    device_info(rig.device).speed_mbps == 0);

	POST(0, ROVE_WR_SEND);
	run_for(6 * SECOND);
	set_link(true);
	expect_event(ROVE_EVENT_PORT_ACTIVE);
	expect_no_event();
	/* The switch has forgotten us, and we ask anew too. */
	expect_arp_request(US_HOST);
	pass_time(MS);
	expect_arp_request(PEER);
	give_arp(ARP_REPLY, PEER, 0xaa, US_HOST);
	run_for(1100 * MS);
	give_from_peer((struct packet){RV_ACKNOWLEDGE, .syndrome = RV_ACK});
	expect_completion(0, ROVE_WC_SUCCESS);
}

PORT_TEST(a_longer_outage_fails_the_connection)
{
	connect_and_resolve(PEER);
	set_link(false);
	POST(0, ROVE_WR_SEND);
	run_for(9 * SECOND);
	expect_completion(0, ROVE_WC_RETRY_EXC_ERR);
}

PORT_TEST(a_flap_between_two_link_checks_gives_both_events)
{
	port.downs++;
	pass_time(MONITOR_PERIOD);
	expect_event(ROVE_EVENT_PORT_ERR);
	expect_event(ROVE_EVENT_PORT_ACTIVE);
	expect_no_event();
}

PORT_TEST(the_last_of_many_unread_events_gives_the_state)
{
	for (int changes = 1; changes < 8; changes++) {
		struct rove_event event = {0};

		for (int i = 0; i < changes; i++)
			set_link(!port.up);
		while (rove_event_poll(rig.device, &event, 1) == 1)
			;
		assert_int_equal(event.type,
				 port.up ? ROVE_EVENT_PORT_ACTIVE : ROVE_EVENT_PORT_ERR);
	}
}

PORT_TEST(a_change_of_speed_is_an_event_also_across_a_flap)
{
	assert_true(device_info(rig.device).speed_mbps == 100000 &&
		    device_info(rig.device).lanes == 4);
	port.speed_mbps = 25000;
	pass_time(MONITOR_PERIOD);
	expect_event(ROVE_EVENT_DEVICE_SPEED_CHANGE);
	assert_true(device_info(rig.device).speed_mbps == 25000 &&
		    device_info(rig.device).lanes == 1);

	port.speed_mbps = 0;
	set_link(false);
	port.speed_mbps = 50000;
	set_link(true);
	expect_event(ROVE_EVENT_PORT_ERR);
	expect_event(ROVE_EVENT_PORT_ACTIVE);
	expect_event(ROVE_EVENT_DEVICE_SPEED_CHANGE);
	expect_no_event();
}

PORT_TEST(removal_flushes_the_qps_and_refuses_new_ones)
{
	struct rove_qp *qp;

	connect_and_resolve(PEER);
	POST(1, ROVE_WR_SEND);
	POST_RECV(2, SGE(0, 8));
	port.removed = true;
	pass_time(MONITOR_PERIOD);
	expect_event(ROVE_EVENT_PORT_ERR);
	expect_event(ROVE_EVENT_DEVICE_FATAL);
	expect_completion(1, ROVE_WC_WR_FLUSH_ERR);
	expect_completion(2, ROVE_WC_WR_FLUSH_ERR);
	expect_failed("removed");
	assert_refused(rove_qp_create(rig.pd, &rig.init, &qp), ENODEV, "removed");
	pass_time(MONITOR_PERIOD);
	expect_no_event();
	assert_int_equal(device_info(rig.device).port_state, ROVE_PORT_REMOVED);
}

TEST(an_inspected_device_needs_no_eal_and_makes_no_objects)
{
	struct rove_device_name names[2];
	struct rove_device *device;
	struct in6_addr gid;
	struct rove_pd *pd;

	assert_true(rove_device_list(names, RTE_DIM(names)) > 2);
	assert_string_equal(names[0].spec, "shm");
	assert_ok(rove_device_inspect("port:none,ip=2001:db8::7/64", &device));
	assert_ok(rove_device_gid(device, 0, &gid));
	assert_string_equal(rv_address_text(&gid), "2001:db8::7");
	assert_refused(rove_pd_create(device, &pd), EPERM, "rove_device_open");
	assert_int_equal(rove_poll(device), 0);
	assert_ok(rove_device_close(device));
	assert_int_equal(rte_lcore_count(), 0);
	assert_refused(rove_device_inspect("absent0", &device), ENODEV, "absent0");
}

/* The peer offers to spray, and names no further address. */
static void
start_spraying(void)
{
	rig.attr.timeout = 14;
	rig.attr.modes = ROVE_QP_SELECTIVE_RECOVERY;
	connect_to(PEER);
	give_arp(ARP_REPLY, PEER, 2, US_HOST);
	give_from_peer((struct packet){
		.opcode = RV_WRITE_ONLY, .psn = -1, .va = UINT64_C(0x526f76655341434b), .rkey = 5});
	give_from_peer((struct packet){.opcode = RV_ADDRESSES});
	assert_non_null(rig.qp->rc.slow.spray);
	forget_sent();
}

/*
 * In every third timeout the peer answers a keepalive, after `delay`, and it gets nothing else.
 * Returns the set of the first 12 timeouts that drew path probes, with bit 0 for the time before.
 */
static uint32_t
stall_while_spraying(uint64_t delay)
{
	const struct rv_stall *stall = &rig.qp->rc.slow.stall;
	uint32_t probing = 0;

	start_spraying();
	POST(1, ROVE_WR_SEND, LIST(SGE(0, 8)));
	for (int step = 0; step < 100000 && stall->timeouts < 12; step++) {
		while (sent() > 0) {
			const struct frame *frame = take_sent();

			if (asks_for(frame, PEER)) {
				give_arp(ARP_REPLY, PEER, 2, US_HOST);
			} else if (frame->data[FRAME_BTH] == RV_PATH_PROBE) {
				probing |= 1u << stall->timeouts;
			} else if (frame->data[FRAME_BTH] == RV_WRITE_ONLY &&
				   stall->timeouts % 3 == 1) {
				rig.now += delay;
				give_from_peer((struct packet){
					.opcode = RV_ACKNOWLEDGE, .syndrome = RV_ACK, .psn = -1});
			}
		}
		pass_time(100 * US);
	}
	assert_null(rove_qp_error(rig.qp));
	return probing;
}

PORT_TEST(behind_a_full_queue_a_qp_that_sprays_probes_its_paths_once_in_four_timeouts)
{
	assert_int_equal(stall_while_spraying(MS), 1 << 0 | 1 << 1 | 1 << 4 | 1 << 8);
}

PORT_TEST(with_no_sign_of_a_queue_it_probes_them_in_every_timeout)
{
	assert_int_equal(stall_while_spraying(100 * US), (1 << 12) - 1);
}
