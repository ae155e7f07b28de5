/* SPDX-License-Identifier: BSD-3-Clause */
/* The rte_graph nodes rove_input and rove_output, which wrap the guest calls. */

#include <errno.h>

#include <rte_graph_worker.h>

#include "diag/error.h"
#include "worker/worker.h"

static struct rove_device *
worker_of(const struct rte_node *node)
{
	struct rove_device *worker;

	memcpy(&worker, node->ctx, sizeof(worker));
	return worker;
}

static uint16_t
input(struct rte_graph *graph, struct rte_node *node, void **burst, uint16_t count)
{
	struct rove_device *worker = worker_of(node);
	int left =
		worker != NULL ? rove_guest_input(worker, (struct rte_mbuf **)burst, count) : count;

	if (likely(left == count))
		rte_node_next_stream_move(graph, node, 0);
	else if (left > 0)
		rte_node_enqueue(graph, node, 0, burst, left);
	return count;
}

static uint16_t
output(struct rte_graph *graph, struct rte_node *node, void **burst __rte_unused,
       uint16_t unused __rte_unused)
{
	struct rove_device *worker = worker_of(node);
	struct rte_mbuf **frames;
	int count;

	if (worker == NULL)
		return 0;
	rove_poll(worker);
	count = rove_guest_output(worker, &frames);
	if (count <= 0)
		return 0;
	rte_node_enqueue(graph, node, 0, (void **)frames, count);
	rove_guest_sent(worker, count);
	return count;
}

static struct rte_node_register input_node = {
	.name = "rove_input",
	.process = input,
	.nb_edges = 1,
	.next_nodes = {"pkt_drop"},
};
RTE_NODE_REGISTER(input_node)

static struct rte_node_register output_node = {
	.name = "rove_output",
	.flags = RTE_NODE_SOURCE_F,
	.process = output,
	.nb_edges = 1,
	.next_nodes = {"pkt_drop"},
};
RTE_NODE_REGISTER(output_node)

static bool
descends_from(const struct rte_node *node, const struct rte_node_register *kind)
{
	return node->id == kind->id || node->parent_id == kind->id;
}

int
rove_node_bind(struct rte_node *node, struct rove_device *worker)
{
	if (node == NULL ||
	    !(descends_from(node, &input_node) || descends_from(node, &output_node)))
		return rv_fail(
			EINVAL,
			"the node must be rove_input, rove_output or a clone of one, in a graph");
	if (worker != NULL && worker->worker.guest == NULL)
		return rv_fail(EINVAL, "%s has a port of its own: a graph runs only a guest",
			       worker->worker.host.name);
	memcpy(node->ctx, &worker, sizeof(worker));
	return 0;
}
