/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * Two nodes for rte_graph, which run a guest device. Include <rove.h>.
 *
 * "rove_input" takes Rove's frames out of its stream, and passes the others on in order.
 * "rove_output" is a source: it calls rove_poll(), and passes on the frames to be sent.
 *
 * Each has one edge, to "pkt_drop" until rte_node_edge_update() changes it. For a second device
 * in one graph, clone them.
 */
#include <rove.h>

#ifndef ROVE_GRAPH_H
#define ROVE_GRAPH_H

/**
 * Gives one of these nodes, in a graph that has been created, the worker that it serves. Without
 * one, or with NULL, it takes and makes no frames. Threads: that of the graph, or any while the
 * graph is not being walked.
 *
 * @return 0; -EINVAL for another node, or a device that is not a guest.
 */
int rove_node_bind(struct rte_node *node, struct rove_device *worker);

#endif
