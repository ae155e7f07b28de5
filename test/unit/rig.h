/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The unit tests' fixture: one device on virtual time, whose peer is the test. Its QP is in RTS.
 * Tests count PSNs from 0, which stands for a PSN just before they wrap.
 */
#ifndef RV_TEST_UNIT_RIG_H
#define RV_TEST_UNIT_RIG_H

#include "frame.h"
#include "support/link.h"
#include "support/system.h"
#include "support/unit.h"

#define MTU 256
#define FIRST_PSN 0xfffffe
#define PEER_QPN 0x123456
#define DEPTH 16
#define US UINT64_C(1000)
#define TIMEOUT_NS (UINT64_C(4096) << 8)
#define RNR_TIMER 12
#define RNR_DELAY_NS (640 * US)
#define MEMORY_SIZE (1 << 16)
#define RD_ATOMIC 3
#define QKEY 0x11223344
#define ALL_RIGHTS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)
/* The timer wheel may be a slot late. */
#define SLACK (10 * US)
#define UNTOUCHED 0xee

struct rig {
	struct test_link link;
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_qp *qp;
	struct rove_mr *mr; /* over `memory`, with every right */
	uint32_t key;
	uint64_t now;
	bool blocked;	   /* the link has no room */
	unsigned int room; /* the frames that it takes before it is full */
	/* What rig_create_qp() and rig_connect() use. */
	struct rove_qp_init_attr init;
	struct rove_qp_attr attr;
	_Alignas(64) uint8_t memory[MEMORY_SIZE];
	uint8_t pattern[MEMORY_SIZE];
};

extern struct rig rig;

int rig_setup(void **state);
/* It frees what the rig's own functions made, and fails if anything else is left. */
int rig_teardown(void **state);
#define RIG_TEST(name) TEST_WITH(name, rig_setup, rig_teardown)

struct rove_qp *rig_create_qp(void);
void rig_destroy_qps(void);
struct rove_mr *rig_register(void *addr, size_t length, uint32_t access);
void rig_deregister(struct rove_mr *mr);
int rig_move(struct rove_qp *qp, enum rove_qp_state state);
/* From any state to RTS. */
void rig_connect(struct rove_qp *qp, uint32_t dest_qpn);
/* Makes a QP that is the peer of `rig.qp`, on the same device. */
struct rove_qp *rig_pair(void);

/* Runs the device until it is idle. */
void settle(void);
void pass_time(uint64_t nanoseconds);

/* The payload defaults to the pattern from `psn * MTU` on, and the QP to the rig's. */
void make_frame(struct frame *frame, struct packet packet);
void queue_frame(const struct frame *frame);
void queue_packet(struct packet packet);
/* QUEUE adds to the next burst. GIVE also runs the device. */
#define QUEUE(...) queue_packet((struct packet){.opcode = __VA_ARGS__})
#define GIVE(...) (QUEUE(__VA_ARGS__), settle())
#define GIVE_ANSWER(code, number) GIVE(RV_ACKNOWLEDGE, .syndrome = (code), .psn = (number))

/* The packets that the device has sent and the test has not yet taken. */
unsigned int sent(void);
void forget_sent(void);
/* Takes the next frame, of any kind. It is valid until the next is taken. */
struct frame *take_sent(void);
/* Each takes the next sent packet, which is valid until the next call. */
struct packet take_packet(void);
#define expect(opcode, psn) expect_at(opcode, psn, __FILE__, __LINE__)
#define expect_answer(code, psn) assert_int_equal(expect(RV_ACKNOWLEDGE, psn).syndrome, code)
#define expect_silence() assert_int_equal(sent(), 0)
struct packet expect_at(uint8_t opcode, uint32_t psn, const char *file, int line);

#define expect_completion(wr_id, status) expect_completion_at(wr_id, status, __FILE__, __LINE__)
#define expect_no_completion() assert_int_equal(rove_cq_poll(rig.cq, &(struct rove_wc){0}, 1), 0)
struct rove_wc expect_completion_at(uint64_t wr_id, int status, const char *file, int line);
#define expect_failed(words) assert_says(rove_qp_error(rig.qp), words)
/* The responder has sent this NAK and failed for this reason. The QP is then connected anew. */
void expect_refusal(uint8_t syndrome, uint32_t psn, const char *words);

#define expect_event(type) expect_event_at(type, __FILE__, __LINE__)
#define expect_no_event() \
	assert_int_equal(rove_event_poll(rig.device, &(struct rove_event){0}, 1), 0)
struct rove_event expect_event_at(enum rove_event_type type, const char *file, int line);

#define TO(offset, length) .va = VA(offset), .rkey = rig.key, .dma_len = (length)
#define COUNTER(name) (worker_of(rig.device)->ctx.counters[RV_##name])
#define VA(offset) ((uintptr_t)rig.memory + (offset))
#define SGE(offset, length) ((struct rove_sge){VA(offset), length, rig.key})
#define LIST(...)                                    \
	.sg_list = (struct rove_sge[]){__VA_ARGS__}, \
	.num_sge = sizeof((struct rove_sge[]){__VA_ARGS__}) / sizeof(struct rove_sge)
#define TRY_SEND(qp, ...) rove_post_send(qp, &(struct rove_send_wr){__VA_ARGS__}, 1)
#define TRY_RECV(qp, ...) rove_post_recv(qp, &(struct rove_recv_wr){__VA_ARGS__}, 1)
#define POST(id, ...) assert_ok(TRY_SEND(rig.qp, .wr_id = (id), .opcode = __VA_ARGS__))
#define POST_RECV(id, ...) assert_ok(TRY_RECV(rig.qp, .wr_id = (id), LIST(__VA_ARGS__)))

/* Whether these bytes of `memory` are as the rig left them. */
bool untouched(size_t offset, size_t len);

#endif
