/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The forwarder as an rte_graph. It takes the same arguments.
 *
 *     ethdev_rx-0-0 -> rove_input -> mirror-to1 -> ethdev_tx-1
 *     ethdev_rx-1-0 ---------------> mirror-to0 -> ethdev_tx-0
 *     rove_output -------------------------------> ethdev_tx-0
 */

#include <rte_graph_worker.h>
#include <rte_node_eth_api.h>

#include "mirror.h"

static uint16_t
mirror_process(struct rte_graph *graph, struct rte_node *node, void **burst, uint16_t count)
{
	mirror_burst((struct rte_mbuf **)burst, count);
	rte_node_next_stream_move(graph, node, 0);
	return count;
}

static struct rte_node_register mirror_node = {
	.name = "mirror",
	.process = mirror_process,
	.nb_edges = 1,
	.next_nodes = {"pkt_drop"},
};
RTE_NODE_REGISTER(mirror_node)

/* Points all of a node's edges at another. */
static void
join(const char *from, const char *to)
{
	rte_node_t id = rte_node_from_name(from);

	for (rte_edge_t edge = 0; edge < rte_node_edge_count(id); edge++)
		rte_node_edge_update(id, edge, &to, 1);
}

static struct rte_graph *
create_graph(void)
{
	struct rte_node_ethdev_config ports[] = {
		{.port_id = 0, .num_rx_queues = 1, .num_tx_queues = 1},
		{.port_id = 1, .num_rx_queues = 1, .num_tx_queues = 1}};
	const char *sources[] = {"ethdev_rx-*", "rove_output"};
	struct rte_graph_param param = {.socket_id = SOCKET_ID_ANY,
					.nb_node_patterns = RTE_DIM(sources),
					.node_patterns = sources};

	if (rte_node_eth_config(ports, RTE_DIM(ports), 1) < 0)
		errx(1, "cannot make the ports' nodes");
	rte_node_clone(mirror_node.id, "to0");
	rte_node_clone(mirror_node.id, "to1");
	join("ethdev_rx-0-0", "rove_input");
	join("rove_input", "mirror-to1");
	join("mirror-to1", "ethdev_tx-1");
	join("ethdev_rx-1-0", "mirror-to0");
	join("mirror-to0", "ethdev_tx-0");
	join("rove_output", "ethdev_tx-0");
	if (rte_graph_create("mirror", &param) == RTE_GRAPH_ID_INVALID)
		errx(1, "cannot create the graph");
	return rte_graph_lookup("mirror");
}

int
main(int argc, char **argv)
{
	struct rove_device *device = mirror_start(argc, argv);
	struct rte_graph *graph = create_graph();

	CHECK(rove_node_bind(rte_graph_node_get_by_name("mirror", "rove_input"), device));
	CHECK(rove_node_bind(rte_graph_node_get_by_name("mirror", "rove_output"), device));
	while (!stopping)
		rte_graph_walk(graph);
	mirror_report();
	return 0;
}
