/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port with two queues, against a peer that does what net_rove 0.1.0 does: 16 bytes of private
 * data, one connection, a bare SEND for each frame, and an empty WRITE as its keepalive.
 */

#include <arpa/inet.h>

#include <rove.h>

#include "ports.h"

#define QUEUES 2
#define PEER_CM_PORT 9
#define SESSION 0x1122334455667789
#define TEST(name) TEST_WITH(name, NULL, teardown)

struct hello {
	char magic[4];
	uint32_t received;
	uint64_t session;
};

static struct rove_device *device;
static struct rove_pd *pd;
static struct rove_cq *cq;
static struct rove_qp *qp;
static struct rove_cm_id *listener, *id;

int
suite_setup(void **state __rte_unused)
{
	struct rove_device_attr attr = {sizeof(attr), .spec = "shm"};

	ports_create(",cm_port=" RTE_STR(PEER_CM_PORT));
	assert_int_equal(rove_device_open(&attr, &device) ?: rove_pd_create(device, &pd), 0);
	return 0;
}

static void
hang_up(void)
{
	if (id != NULL)
		assert_int_equal(rove_cm_destroy(id)	     ?:
					 rove_qp_destroy(qp) ?:
							       rove_cq_destroy(cq),
				 0);
	id = NULL;
}

static int
teardown(void **state)
{
	hang_up();
	if (listener != NULL)
		rove_cm_destroy(listener);
	listener = NULL;
	rove_poll(device);
	return ports_stop(state);
}

static const struct sockaddr *
local_address(uint16_t port)
{
	static struct sockaddr_in address;

	address = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
	return (struct sockaddr *)&address;
}

/* Returns the private data that has come with the event. */
static struct hello
await_event(uint32_t type)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_cm_event event;
	struct hello hello;

	WAIT_UNTIL((rove_poll(device), rove_cm_poll(device, &event) == 1));
	assert_int_equal(event.type, type);
	id = event.id;
	assert_int_equal(rove_cm_query(id, &info), 0);
	memcpy(&hello, info.private_data, sizeof(hello));
	assert_memory_equal(hello.magic, "Eth1", 4);
	return hello;
}

/* Returns the port's private data. The peer has room for two frames. */
static struct hello
shake_hands(int (*step)(struct rove_cm_id *, const struct rove_cm_param *), uint32_t received,
	    uint64_t session)
{
	struct hello hello = {{'E', 't', 'h', '1'}, htonl(received), session};
	struct rove_cm_param param = {sizeof(param), &hello, sizeof(hello), .mask = ROVE_QP_TIMEOUT,
				      .timeout = 20};
	struct rove_recv_wr receive = {.sg_list = &(struct rove_sge){.length = 16384},
				       .num_sge = 1};
	int ret = rove_cq_create(
		device, &(struct rove_cq_attr){sizeof(struct rove_cq_attr), .cqe = 16}, &cq);
	struct rove_qp_init_attr attr = {sizeof(attr), cq, cq, 4, 4, 1, 1, .mbuf_pool = pool};

	assert_int_equal(ret ?: rove_qp_create(pd, &attr, &qp) ?: rove_cm_attach(id, qp), 0);
	assert_int_equal(rove_post_recv(qp, (struct rove_recv_wr[]){receive, receive}, 2), 2);
	assert_int_equal(step(id, &param), 0);
	return await_event(ROVE_CM_EVENT_ESTABLISHED);
}

static struct hello
connect_to_port(uint32_t received, uint64_t session)
{
	assert_int_equal(
		rove_cm_create(device, NULL, &id) ?: rove_cm_resolve(id, local_address(4790)), 0);
	return shake_hands(rove_cm_connect, received, session);
}

static struct rove_wc
complete(uint32_t opcode)
{
	struct rove_wc wc;

	WAIT_UNTIL((rove_poll(device), rove_cq_poll(cq, &wc, 1) == 1));
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	assert_int_equal(wc.opcode, opcode);
	return wc;
}

static void
expect_frame(uint32_t number)
{
	struct rove_wc wc = complete(ROVE_WC_RECV);
	struct rte_mbuf *expected = make_frame(number);

	assert_int_equal(wc.mbuf->pkt_len, FRAME_LEN);
	assert_memory_equal(rte_pktmbuf_mtod(wc.mbuf, void *), rte_pktmbuf_mtod(expected, void *),
			    FRAME_LEN);
	rte_pktmbuf_free(wc.mbuf);
	rte_pktmbuf_free(expected);
}

static void
port_sends(uint16_t port, uint16_t queue, uint32_t number)
{
	struct rte_mbuf *frame = make_frame(number);

	assert_int_equal(rte_eth_tx_burst(port, queue, &frame, 1), 1);
}

/* The peer sends one frame and a keepalive, and takes two of the port's three frames. */
static void
exchange_and_hang_up(uint16_t port)
{
	struct rove_send_wr wr[] = {
		{.opcode = ROVE_WR_SEND, .flags = ROVE_SEND_MBUF, .mbuf = make_frame(7)},
		{.opcode = ROVE_WR_RDMA_WRITE, .flags = ROVE_SEND_SIGNALED},
	};
	struct rte_mbuf *frame;

	WAIT_UNTIL((rove_poll(device), is_up(port)));
	assert_int_equal(rove_post_send(qp, wr, 2), 2);
	complete(ROVE_WC_RDMA_WRITE);
	WAIT_UNTIL(rte_eth_rx_burst(port, 1, &frame, 1) == 1);
	assert_int_equal(frame->pkt_len, FRAME_LEN);
	assert_int_equal(number_of(rte_pktmbuf_mtod(frame, void *)), 7);
	rte_pktmbuf_free(frame);

	for (uint16_t queue = 0; queue < QUEUES; queue++) {
		port_sends(port, queue, queue);
		expect_frame(queue);
	}
	port_sends(port, 1, 2);
	WAIT_UNTIL((rove_poll(device), xstat(port, "rdma_rx_rnr_naks") > 0));
	hang_up();
}

static void
expect_the_rest(uint16_t port)
{
	expect_frame(2);
	WAIT_UNTIL((rove_poll(device), xstat(port, "tx_good_packets") == 3));
	assert_int_equal(xstat(port, "tx_abandoned_errors"), 0);
}

TEST(a_released_client_connects_and_resumes)
{
	struct hello first, second;

	configure(LISTENER, QUEUES, false, 1);
	assert_int_equal(rte_eth_dev_start(LISTENER), 0);
	first = connect_to_port(0, 0);
	assert_true(first.received == 0 && first.session != 0);
	exchange_and_hang_up(LISTENER);
	second = connect_to_port(2, first.session);
	assert_true(ntohl(second.received) == 1 && second.session == first.session);
	expect_the_rest(LISTENER);
}

TEST(a_released_listener_is_reached_and_resumed)
{
	struct hello request;

	assert_int_equal(rove_cm_create(device, NULL, &listener), 0);
	assert_int_equal(rove_cm_bind(listener, local_address(PEER_CM_PORT)) ?:
				 rove_cm_listen(listener, 0),
			 0);
	configure(CLIENT, QUEUES, false, 1);
	assert_int_equal(rte_eth_dev_start(CLIENT), 0);
	request = await_event(ROVE_CM_EVENT_CONNECT_REQUEST);
	assert_true(request.received == 0 && request.session == 0);
	shake_hands(rove_cm_accept, 0, SESSION);
	exchange_and_hang_up(CLIENT);
	request = await_event(ROVE_CM_EVENT_CONNECT_REQUEST);
	assert_true(ntohl(request.received) == 1 && request.session == SESSION);
	shake_hands(rove_cm_accept, 2, SESSION);
	expect_the_rest(CLIENT);
}
