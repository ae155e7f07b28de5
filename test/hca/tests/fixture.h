/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Both adapters, opened through the real libibverbs, each with one raw QP. They are held, so a test
 * sees exact counts, and not strict. A test fails if it leaves a violation or an object behind.
 */
#ifndef HCA_TESTS_FIXTURE_H
#define HCA_TESTS_FIXTURE_H

#include <stdlib.h>

#include <infiniband/mlx5dv.h>

#include "hca_model.h"
#include "support/frame.h"
#include "support/runner.h"

#define RING_SIZE 64
/* The buffer for a test's own QP. */
#define SPARE_BUFFER RING_SIZE
#define BUFFER_SIZE 2048

#define TEST(name) TEST_WITH(name, fixture_open, fixture_close)

struct end {
	int index;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel; /* Of the receive CQ. */
	struct ibv_cq *send_cq, *receive_cq;
	struct ibv_qp *qp;
	struct ibv_flow *flow;
	struct mlx5dv_qp rings;
	uint16_t sent; /* In blocks, of WQEs that a test wrote itself. */
	uint8_t to_send[BUFFER_SIZE];
	uint8_t buffers[SPARE_BUFFER + 1][BUFFER_SIZE];
};

extern struct end near, far;

int fixture_open(void **state);
int fixture_close(void **state);
/* Changes a setting of both adapters for this test, and opens them anew. */
void fixture_reopen_with(const char *name, uint64_t value);
/* Changes a setting of both adapters for this test. */
void fixture_set(const char *name, uint64_t value);
/* Has the fixture destroy an object at the end of the test, in reverse order. Returns it. */
void *fixture_keep(void *object, int (*destroy)(void *object));
#define KEEP(object, destroy) fixture_keep(object, (int (*)(void *))(void (*)(void))(destroy))
/* Returns a mark, and destroys what has been kept since one. */
unsigned int fixture_mark(void);
void fixture_release(unsigned int mark);

/* A frame from mlx5_0 to mlx5_1, with no UDP checksum. Its payload is 0, 1, 2, ... 31 by default.
 */
struct frame datagram(struct frame_attr attr);
#define DATAGRAM(...) datagram((struct frame_attr){__VA_ARGS__})
/* An empty frame gives the header for an adapter, which has to replace its lengths and checksum. */
struct frame frame_in_vxlan(struct frame inner, uint32_t vni, bool ipv6);

struct ibv_qp *end_create_qp(struct end *end, struct ibv_cq *send_cq, struct ibv_cq *receive_cq);
void end_move(struct ibv_qp *qp, enum ibv_qp_state state);
void end_start(struct ibv_qp *qp);
void end_post_buffer(struct end *end, struct ibv_qp *qp, unsigned int index);
/* Removes the flow that gives the end's QP every frame. */
void end_stop_listening(struct end *end);
void end_post(struct end *end, struct ibv_sge piece, unsigned int flags);
/* Sends through libmlx5, and settles. */
void end_send(struct end *end, struct frame frame, unsigned int flags);
/* Settles, and returns the next received frame, whose length is 0 if there is none. */
struct frame end_receive(struct end *end, struct ibv_wc *completion);
/* Settles, and returns the status of the CQ's next completion, or -1. */
int next_status(struct ibv_cq *cq);

/* A send WQE that a test can spoil before it rings: one frame, by pointer. */
struct raw_wqe {
	struct mlx5_wqe_ctrl_seg control;
	uint8_t checksums_and_mss[8];
	uint32_t metadata;
	uint16_t inline_len, inline_start;
	struct mlx5_wqe_data_seg data;
};

struct raw_wqe *raw_write(struct end *end, struct frame frame);
void raw_record(struct end *end);
void raw_doorbell(struct end *end, const struct raw_wqe *wqe);
/* The record, the doorbell, and settling. */
void raw_ring(struct end *end, const struct raw_wqe *wqe);

/* Checks that exactly one violation has happened, with these words in it, and forgives it. */
void assert_violation(const char *words);

#define assert_count(end, name, expected) \
	assert_int_equal(hca_model_get((end).index, name), expected)

#define assert_receives(end, expected)                                             \
	do {                                                                       \
		struct frame wanted = (expected), got = end_receive(&(end), NULL); \
		assert_int_equal(got.len, wanted.len);                             \
		assert_memory_equal(got.bytes, wanted.bytes, wanted.len);          \
	} while (0)

#define assert_receives_nothing(end) assert_int_equal(end_receive(&(end), NULL).len, 0)

#define assert_refused(call, error)             \
	do {                                    \
		assert_null(call);              \
		assert_int_equal(errno, error); \
	} while (0)

#endif
