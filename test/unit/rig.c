/* SPDX-License-Identifier: BSD-3-Clause */
/* A device on a link that the test reads and writes. */

#include "rig.h"

#include <stdlib.h>

#define MAX_UNTAKEN 992
#define MAX_OBJECTS 64

struct rig rig;
static struct rove_qp *qps[MAX_OBJECTS];
static struct rove_mr *mrs[MAX_OBJECTS];
static unsigned int qp_count, mr_count;
static unsigned int seed;

/* The linker puts this in the place of getrandom(), so each run has the same QP numbers and keys.
 */
ssize_t __wrap_getrandom(void *to, size_t len, unsigned int flags);

ssize_t
__wrap_getrandom(void *to, size_t len, unsigned int flags __rte_unused)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)to)[i] = rand_r(&seed);
	return len;
}

static bool
admit(struct test_link *link __rte_unused, struct link_frame *frame __rte_unused)
{
	if (rig.blocked || rig.room == 0)
		return false;
	assert_true(sent() < MAX_UNTAKEN);
	rig.room--;
	return true;
}

int
rig_setup(void **state __rte_unused)
{
	struct rv_interface interface = {0};

	memset(&rig, 0, sizeof(rig));
	seed = 0;
	rig.room = UINT_MAX;
	qp_count = mr_count = 0;
	memset(rig.memory, UNTOUCHED, sizeof(rig.memory));
	for (size_t i = 0; i < sizeof(rig.pattern); i++)
		rig.pattern[i] = i % 233;

	rv_interface_make_local(&interface);
	rig.link = (struct test_link){.clock = &rig.now, .admit = admit};
	test_link_open(&rig.link, "rig", &interface);
	rig.device = rig.link.device;
	assert_ok(rove_pd_create(rig.device, &rig.pd));
	rig.cq = cq_create(rig.device, 256);
	rig.mr = rig_register(rig.memory, sizeof(rig.memory), ALL_RIGHTS | ROVE_ACCESS_MW_BIND);
	rig.key = rove_mr_lkey(rig.mr);
	rig.init = (struct rove_qp_init_attr){
		.size = sizeof(rig.init),
		.send_cq = rig.cq,
		.recv_cq = rig.cq,
		.max_send_wr = DEPTH,
		.max_recv_wr = DEPTH,
		.max_send_sge = 4,
		.max_recv_sge = 4,
		.max_inline_data = 64,
		.flags = ROVE_QP_SIGNAL_ALL,
	};
	rig.attr = (struct rove_qp_attr){
		.size = sizeof(rig.attr),
		.access_flags = ALL_RIGHTS,
		.path_mtu = MTU,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.timeout = 8,
		.retry_cnt = 3,
		.rnr_retry = 2,
		.min_rnr_timer = RNR_TIMER,
		.qkey = QKEY,
		.max_rd_atomic = RD_ATOMIC,
		.max_dest_rd_atomic = RD_ATOMIC,
		.modes = ROVE_QP_FIXED_TIMER | ROVE_QP_NO_CONGESTION_CONTROL,
	};
	assert_ok(rove_device_gid(rig.device, 0, &rig.attr.av.dgid));
	rig.qp = rig_create_qp();
	rig_connect(rig.qp, PEER_QPN);
	return 0;
}

int
rig_teardown(void **state __rte_unused)
{
	rig_destroy_qps();
	while (mr_count > 0)
		rig_deregister(mrs[0]);
	assert_ok(rove_cq_destroy(rig.cq));
	assert_ok(rove_pd_destroy(rig.pd));
	test_link_close(&rig.link);
	return 0;
}

struct rove_qp *
rig_create_qp(void)
{
	assert_ok(rove_qp_create(rig.pd, &rig.init, &qps[qp_count]));
	return qps[qp_count++];
}

void
rig_destroy_qps(void)
{
	while (qp_count > 0)
		assert_ok(rove_qp_destroy(qps[--qp_count]));
}

struct rove_mr *
rig_register(void *addr, size_t length, uint32_t access)
{
	return mrs[mr_count++] = mr_register(rig.pd, addr, length, access);
}

void
rig_deregister(struct rove_mr *mr)
{
	for (unsigned int i = 0; i < mr_count; i++)
		if (mrs[i] == mr)
			mrs[i] = mrs[--mr_count];
	assert_ok(rove_mr_deregister(mr));
}

int
rig_move(struct rove_qp *qp, enum rove_qp_state state)
{
	uint32_t mask = qp_mask(qp->base.type, state);

	if (state == ROVE_QPS_RTR && qp->base.type == ROVE_QPT_RC)
		mask |= ROVE_QP_MODES;
	if (state == ROVE_QPS_RTS && qp->base.state > ROVE_QPS_RTS)
		mask = 0;
	rig.attr.state = state;
	return rove_qp_modify(qp, &rig.attr, ROVE_QP_STATE | mask);
}

void
rig_connect(struct rove_qp *qp, uint32_t dest_qpn)
{
	rig.attr.dest_qp_num = dest_qpn;
	for (enum rove_qp_state state = ROVE_QPS_RESET; state <= ROVE_QPS_RTS; state++)
		assert_ok(rig_move(qp, state));
}

struct rove_qp *
rig_pair(void)
{
	struct rove_qp *peer = rig_create_qp();

	rig_connect(rig.qp, rove_qp_num(peer));
	rig_connect(peer, rove_qp_num(rig.qp));
	return peer;
}

void
settle(void)
{
	for (int polls = 0; rove_poll(rig.device) > 0; polls++)
		assert_true(polls < 1000000);
}

void
pass_time(uint64_t nanoseconds)
{
	rig.now += nanoseconds;
	settle();
}

void
make_frame(struct frame *frame, struct packet packet)
{
	packet.payload = packet.payload ?: rig.pattern + (packet.psn * MTU) % (MEMORY_SIZE / 2);
	packet.qpn = packet.qpn ?: rove_qp_num(rig.qp);
	packet.psn = (FIRST_PSN + packet.psn) & 0xffffff;
	frame_write(frame, packet);
}

void
queue_frame(const struct frame *frame)
{
	test_link_give(&rig.link, frame->data, frame->len, 0);
}

void
queue_packet(struct packet packet)
{
	struct frame frame;

	make_frame(&frame, packet);
	queue_frame(&frame);
}

unsigned int
sent(void)
{
	return link_frames_count(&rig.link.sent);
}

void
forget_sent(void)
{
	link_frames_free(&rig.link.sent);
}

struct frame *
take_sent(void)
{
	static struct frame frame;

	assert_true(sent() > 0);
	frame.len = link_frames_take(&rig.link.sent, frame.data);
	return &frame;
}

struct packet
take_packet(void)
{
	return frame_read(take_sent());
}

struct packet
expect_at(uint8_t opcode, uint32_t psn, const char *file, int line)
{
	struct packet packet;

	_assert_true(sent() > 0, "a packet was sent", file, line);
	packet = take_packet();
	_assert_int_equal(packet.opcode, opcode, file, line);
	_assert_int_equal((packet.psn - FIRST_PSN) & 0xffffff, psn & 0xffffff, file, line);
	return packet;
}

struct rove_wc
expect_completion_at(uint64_t wr_id, int status, const char *file, int line)
{
	struct rove_wc wc;

	_assert_true(rove_cq_poll(rig.cq, &wc, 1) == 1, "there is a completion", file, line);
	_assert_int_equal(wc.status, status, file, line);
	_assert_int_equal(wc.wr_id, wr_id, file, line);
	return wc;
}

struct rove_event
expect_event_at(enum rove_event_type type, const char *file, int line)
{
	struct rove_event event;

	_assert_true(rove_event_poll(rig.device, &event, 1) == 1, "there is an event", file, line);
	_assert_int_equal(event.type, type, file, line);
	return event;
}

void
expect_refusal(uint8_t syndrome, uint32_t psn, const char *words)
{
	expect_answer(syndrome, psn);
	expect_failed(words);
	rig_connect(rig.qp, PEER_QPN);
}

bool
untouched(size_t offset, size_t len)
{
	while (len > 0 && rig.memory[offset + len - 1] == UNTOUCHED)
		len--;
	return len == 0;
}
