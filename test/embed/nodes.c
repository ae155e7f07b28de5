/* SPDX-License-Identifier: BSD-3-Clause */
/* The rte_graph nodes. Each host has clones of its own, in one graph that is also their cable. */

#include <rte_graph_worker.h>

#include "pair.h"

static unsigned int passed;

static uint16_t
count_and_free(struct rte_graph *graph __rte_unused, struct rte_node *node __rte_unused,
	       void **burst, uint16_t count)
{
	passed += count;
	rte_pktmbuf_free_bulk((struct rte_mbuf **)burst, count);
	return count;
}

static struct rte_node_register sink = {.name = "sink", .process = count_and_free};
RTE_NODE_REGISTER(sink)

static void
clone_to(const char *parent, const char *suffix, const char *next)
{
	assert_int_equal(rte_node_edge_update(rte_node_clone(rte_node_from_name(parent), suffix), 0,
					      &next, 1),
			 1);
}

static struct rte_node *
node(const char *name)
{
	return rte_graph_node_get_by_name("cable", name);
}

PAIR_TEST(two_devices_talk_through_one_graph)
{
	const char *sources[] = {"rove_output-*"};
	struct rte_graph_param param = {
		.socket_id = SOCKET_ID_ANY, .nb_node_patterns = 1, .node_patterns = sources};
	struct rove_device *loop;
	struct rte_graph *graph;
	struct rove_qp *qp;
	struct rove_wc wc;

	/* All frames pass B's input, and then A's. */
	clone_to("rove_input", "a", "sink");
	clone_to("rove_input", "b", "rove_input-a");
	clone_to("rove_output", "a", "rove_input-b");
	clone_to("rove_output", "b", "rove_input-b");
	assert_int_not_equal(rte_graph_create("cable", &param), RTE_GRAPH_ID_INVALID);
	graph = rte_graph_lookup("cable");
	OPEN_BOTH(0);
	connect_qps(A, qp = CREATE_QP(A, 0, 0), B, CREATE_QP(B, 0, 0), 0);
	assert_ok(rove_node_bind(node("rove_output-a"), A->device));
	rte_graph_walk(graph);
	assert_true(passed > 0);

	assert_ok(rove_node_bind(node("rove_input-a"), A->device));
	assert_ok(rove_node_bind(node("rove_input-b"), B->device));
	assert_ok(rove_node_bind(node("rove_output-b"), B->device));
	memcpy(A->memory, pattern, MEMORY_SIZE);
	POST_SEND(qp, .opcode = ROVE_WR_RDMA_WRITE, .sg_list = SGE(A, 0, MEMORY_SIZE), .num_sge = 1,
		  .remote_addr = (uintptr_t)B->memory, .rkey = B->key);
	for (uint64_t until = timeout_tsc(); rove_cq_poll(A->cqs[0], &wc, 1) == 0;
	     rte_graph_walk(graph))
		assert_true(rte_rdtsc() < until);
	assert_int_equal(wc.status, ROVE_WC_SUCCESS);
	assert_memory_equal(B->memory, pattern, MEMORY_SIZE);
	assert_int_equal(counter(A, "drop_inbox_full") + counter(B, "drop_inbox_full"), 0);

	assert_refused(rove_node_bind(node("sink"), A->device), EINVAL, "must be rove_input");
	assert_refused(rove_node_bind(node("missing"), A->device), EINVAL, "in a graph");
	assert_ok(rove_device_open(ATTR(rove_device_attr, .spec = "loop"), &loop));
	assert_refused(rove_node_bind(node("rove_input-a"), loop), EINVAL, "only a guest");
	assert_ok(rove_device_close(loop));
}
