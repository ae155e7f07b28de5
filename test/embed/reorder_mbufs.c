/* SPDX-License-Identifier: BSD-3-Clause */
/* Bounds the mbufs that reorder buffers hold. `loop` has the smallest pool of all ports. */

#include <string.h>

#include "pair.h"

#define WINDOW 128
#define MAX_BUFFERED 256
/* Together these QPs are sent more packets than the pool has mbufs. */
#define HOGS 10
/* The mbufs that the two ends may hold for their next frames and from their last ones. */
#define LINK_MBUFS 192

static void
find_pool(struct rte_mempool *pool, void *found)
{
	if (strstr(pool->name, "rove_small") != NULL)
		*(struct rte_mempool **)found = pool;
}

/* Makes a permanent hole: the returned QP expects the PSN before its peer's first. */
static struct rove_qp *
start_hog(void)
{
	struct rove_qp *ours = CREATE_QP(A, 0, 0), *theirs = CREATE_QP(B, 0, 0);
	struct rove_qp_attr attr = {
		.av = av_to(A, 0),
		.path_mtu = PATH_MTU,
		.dest_qp_num = rove_qp_num(ours),
		.rq_psn = 0xffffff,
		.modes = ROVE_QP_SELECTIVE_RECOVERY,
	};

	assert_ok(qp_move(theirs, attr, ROVE_QPS_INIT, ROVE_QP_ACCESS_FLAGS | ROVE_QP_MODES));
	assert_ok(qp_move(theirs, attr, ROVE_QPS_RTR, qp_mask(ROVE_QPT_RC, ROVE_QPS_RTR)));
	assert_ok(connect_qp(ours, av_to(B, 0), rove_qp_num(theirs)));
	POST_SEND(ours, .opcode = ROVE_WR_SEND, .sg_list = SGE(A, 0, WINDOW * PATH_MTU),
		  .num_sge = 1);
	return theirs;
}

PAIR_TEST(holes_that_never_fill_hold_only_a_share_of_the_mbufs)
{
	struct rove_qp_attr reset = {.size = sizeof(reset), .state = ROVE_QPS_RESET};
	struct rte_mempool *pool = NULL;
	struct rove_qp *hogs[HOGS];

	assert_ok(open_own(A, "loop", 0));
	assert_ok(open_own(B, "loop", 0));
	rte_mempool_walk(find_pool, &pool);
	assert_non_null(pool);
	for (uint64_t round = 1; round <= 2; round++) {
		for (int i = 0; i < HOGS; i++)
			hogs[i] = start_hog();
		PUMP_UNTIL(counter(B, "rx_early") >= round * HOGS * WINDOW);
		assert_in_range(rte_mempool_in_use_count(pool), MAX_BUFFERED,
				MAX_BUFFERED + LINK_MBUFS + WINDOW);
		exchange(B, 0, A, 0, 0, WINDOW * PATH_MTU);

		for (int i = 0; i < HOGS; i++)
			assert_ok(rove_qp_modify(hogs[i], &reset, ROVE_QP_STATE));
		exchange(B, 0, A, 0, 0, 1);
		PUMP_UNTIL(rte_mempool_in_use_count(pool) <= LINK_MBUFS);
	}
}
