/* SPDX-License-Identifier: BSD-3-Clause */
/* Host A has one small pool for its port, its guest and its QPs, and runs short. */

#include <arpa/inet.h>

#include <rte_arp.h>
#include <rte_cycles.h>

#include "pair.h"

#define FEW 1023
#define REQUEST 60000
#define IN_FLIGHT 32
#define POST_MBUF_RECV(qp) POST_RECV(qp, (&(struct rove_sge){0, REQUEST, 0}))

static struct rte_mempool *usual;
static unsigned int arp_replies;

static int
setup(void **state)
{
	pair_setup(state);
	usual = A->pool;
	A->pool = rte_pktmbuf_pool_create("few", FEW, 32, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					  SOCKET_ID_ANY);
	OPEN_BOTH(0);
	exchange(A, 0, B, 0, 0, 1);
	pump();
	return 0;
}

static int
teardown(void **state)
{
	pair_teardown(state);
	rte_mempool_free(A->pool);
	A->pool = usual;
	return 0;
}

#define SHORTAGE_TEST(name) TEST_WITH(name, setup, teardown)

/* As a port does, it drops a frame for which the pool has no mbuf. */
static void
receive(struct host *to, struct rte_mbuf **frames, int count)
{
	struct rte_mbuf *burst[32];
	int taken = 0;

	for (int i = 0; i < count; i++) {
		burst[taken] = rte_pktmbuf_copy(frames[i], to->pool, 0, UINT32_MAX);
		taken += burst[taken] != NULL;
		arp_replies += to == B &&
			       rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *)->ether_type ==
				       htons(RTE_ETHER_TYPE_ARP);
	}
	rte_pktmbuf_free_bulk(frames, count);
	rte_pktmbuf_free_bulk(burst, rove_guest_input(to->device, burst, taken));
}

static void
run(struct host *host, struct host *peer)
{
	struct rte_mbuf **frames;
	int count;

	rove_poll(host->device);
	count = rove_guest_output(host->device, &frames);
	count = RTE_MIN(count, 32);
	if (host->mute)
		rte_pktmbuf_free_bulk(frames, count);
	else
		receive(peer, frames, count);
	assert_ok(rove_guest_sent(host->device, count));
}

#define RUN_UNTIL(condition)                                                     \
	for (uint64_t until = rte_rdtsc() + 20 * rte_get_tsc_hz(); !(condition); \
	     run(A, B), run(B, A))                                               \
	assert_true(rte_rdtsc() < until)

static void
expect_arp_reply(void)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(B->pool);
	struct rte_ether_hdr *ether = (void *)rte_pktmbuf_append(frame, RTE_ETHER_MIN_LEN);
	unsigned int before = arp_replies;

	*ether = (struct rte_ether_hdr){
		{{2, 0, 0, 0, 0, 1}}, {{2, 0, 0, 0, 0, 2}}, htons(RTE_ETHER_TYPE_ARP)};
	*(struct rte_arp_hdr *)(ether + 1) = (struct rte_arp_hdr){
		htons(RTE_ARP_HRD_ETHER),
		htons(RTE_ETHER_TYPE_IPV4),
		RTE_ETHER_ADDR_LEN,
		4,
		htons(RTE_ARP_OP_REQUEST),
		{ether->src_addr, inet_addr("198.18.0.2"), .arp_tip = inet_addr("198.18.0.1")}};
	run(A, B);
	receive(A, &frame, 1);
	RUN_UNTIL(arp_replies > before);
}

struct connection {
	struct rove_qp *server, *client;
};

/* Host A sends each request back as it came, and host B counts the replies. */
static unsigned int
echo(const struct connection *connections)
{
	struct rove_wc wc;

	if (rove_cq_poll(A->cqs[0], &wc, 1) == 1) {
		assert_int_equal(wc.status, ROVE_WC_SUCCESS);
		while (rove_qp_num(connections->server) != wc.qp_num)
			connections++;
		if (wc.opcode == ROVE_WC_RECV)
			POST_SEND(connections->server, .opcode = ROVE_WR_SEND,
				  .flags = ROVE_SEND_MBUF, .mbuf = wc.mbuf);
	}
	if (rove_cq_poll(B->cqs[0], &wc, 1) == 0)
		return 0;
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	return wc.opcode == ROVE_WC_RECV;
}

/* The client posts its receives only once the server has had to push back. */
static void
echo_all(unsigned int qps)
{
	struct connection connections[IN_FLIGHT];
	unsigned int replies = 0;

	memcpy(B->memory, pattern, REQUEST);
	for (unsigned int i = 0; i < qps; i++) {
		connections[i] = (struct connection){CREATE_QP(A, 0, .mbuf_pool = A->pool),
						     CREATE_QP(B, 0, 0)};
		connect_qps(A, connections[i].server, B, connections[i].client, 0);
	}
	for (unsigned int i = 0; i < IN_FLIGHT; i++) {
		POST_MBUF_RECV(connections[i % qps].server);
		POST_SEND(connections[i % qps].client, .opcode = ROVE_WR_SEND,
			  .sg_list = SGE(B, 0, REQUEST), .num_sge = 1);
	}
	RUN_UNTIL(echo(connections) > 0 || counter(B, "rx_rnr_naks") > 2 * IN_FLIGHT);
	expect_arp_reply();
	for (unsigned int i = 0; i < IN_FLIGHT; i++)
		POST_RECV(connections[i % qps].client, SGE(B, REQUEST, REQUEST));
	RUN_UNTIL((replies += echo(connections)) == IN_FLIGHT);
	assert_memory_equal(B->memory + REQUEST, pattern, REQUEST);
}

SHORTAGE_TEST(an_echo_server_pushes_back_and_still_answers_arp)
{
	echo_all(1);
}

SHORTAGE_TEST(halves_of_many_messages_do_not_wait_for_each_other)
{
	echo_all(IN_FLIGHT);
}

/* Posts every mbuf that the pool has, before any poll can send one. Returns their number. */
static unsigned int
send_the_whole_pool(struct rove_qp *qp)
{
	struct rte_mbuf *mbufs[FEW];
	unsigned int count = 0;

	while ((mbufs[count] = rte_pktmbuf_alloc(A->pool)) != NULL && ++count < FEW)
		;
	for (unsigned int i = 0; i < count; i++) {
		rte_pktmbuf_append(mbufs[i], PATH_MTU);
		POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE, .flags = ROVE_SEND_MBUF,
			  .mbuf = mbufs[i], .remote_addr = (uintptr_t)B->memory, .rkey = B->key);
	}
	return count;
}

SHORTAGE_TEST(sends_that_hold_every_mbuf_of_the_program_are_acknowledged)
{
	struct rove_qp *qp = CREATE_QP(A, 0, .max_send_wr = FEW);
	struct rove_wc wc;

	connect_qps(A, qp, B, CREATE_QP(B, 0, 0), 0);
	for (unsigned int left = send_the_whole_pool(qp); left > 0; left--) {
		RUN_UNTIL(rove_cq_poll(A->cqs[0], &wc, 1) == 1);
		assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	}
}

SHORTAGE_TEST(sends_that_hold_every_mbuf_time_out_if_the_peer_is_silent)
{
	struct rove_qp_attr attr = {sizeof(attr), ROVE_QPS_SQD, .timeout = 10};
	struct rove_qp *qp = CREATE_QP(A, 0, .max_send_wr = FEW);
	struct rove_wc wc;

	connect_qps(A, qp, B, CREATE_QP(B, 0, 0), 0);
	assert_ok(rove_qp_modify(qp, &attr, ROVE_QP_STATE));
	assert_ok(rove_qp_modify(qp, &attr, ROVE_QP_STATE | ROVE_QP_TIMEOUT));
	attr.state = ROVE_QPS_RTS;
	assert_ok(rove_qp_modify(qp, &attr, ROVE_QP_STATE));
	B->mute = true;
	send_the_whole_pool(qp);
	RUN_UNTIL(rove_cq_poll(A->cqs[0], &wc, 1) == 1);
	assert_int_equal(wc.status, ROVE_WC_RETRY_EXC_ERR);
}

SHORTAGE_TEST(arp_and_the_connection_manager_work_while_the_program_holds_every_mbuf)
{
	struct sockaddr_in address = {AF_INET, htons(7), {inet_addr("198.18.0.2")}, {0}};
	struct rove_cm_id *listener, *id;
	struct rove_cm_event event;

	assert_ok(rove_cm_create(B->device, NULL, &listener));
	assert_ok(rove_cm_bind(listener, (struct sockaddr *)&address));
	assert_ok(rove_cm_listen(listener, 0));
	assert_ok(rove_cm_create(A->device, NULL, &id));
	assert_ok(rove_cm_resolve(id, (struct sockaddr *)&address));
	assert_ok(rove_cm_attach(id, CREATE_QP(A, 0, 0)));
	drain_pool(A->pool);
	assert_ok(
		rove_cm_connect(id, &(struct rove_cm_param){.size = sizeof(struct rove_cm_param)}));
	RUN_UNTIL(rove_cm_poll(B->device, &event) == 1);
	assert_ok(rove_cm_reject(event.id, NULL, 0));
	assert_ok(rove_cm_destroy(event.id));
	RUN_UNTIL(rove_cm_poll(A->device, &event) == 1);
	assert_int_equal(event.type, ROVE_CM_EVENT_REJECTED);
	expect_arp_reply();
	assert_ok(rove_cm_destroy(id));
	assert_ok(rove_cm_destroy(listener));
}
