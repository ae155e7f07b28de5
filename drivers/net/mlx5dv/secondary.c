/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets secondary processes, such as dpdk-proc-info and dpdk-dumpcap, observe a port. The port and
 * its queues are in shared memory, but their verbs objects and rings are private to the primary
 * process. An operation that needs those is run there, on the EAL's message thread.
 */

#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_memzone.h>

#include "log.h"
#include "port.h"
#include "probe.h"

#define ACTION "net_mlx5dv"
#define REPLY_TIMEOUT_S 30

enum operation {
	STATS_GET,
	STATS_RESET,
	XSTATS_GET,
	XSTATS_GET_NAMES,
	RX_BURST_MODE,
	TX_BURST_MODE,
	FLOW_CTRL_GET,
};

/* Both the request and its reply. */
struct call {
	enum operation operation;
	uint16_t port_id;
	unsigned int number; /* A queue's index, or the length of an array. */
	void *output;	     /* In shared memory. */
	int result;
};

static_assert(sizeof(struct call) <= RTE_MP_MAX_PARAM_LEN, "a call fits a message");

/* Keeps a port from closing under a call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct rte_memzone *markers[RTE_MAX_ETHPORTS];

static int
execute(struct rte_eth_dev *dev, const struct call *call)
{
	const struct eth_dev_ops *ops = dev->dev_ops;

	switch (call->operation) {
	case STATS_GET:
		return ops->stats_get(dev, call->output);
	case STATS_RESET:
		return ops->stats_reset(dev);
	case XSTATS_GET:
		return ops->xstats_get(dev, call->output, call->number);
	case XSTATS_GET_NAMES:
		return ops->xstats_get_names(dev, call->output, call->number);
	case RX_BURST_MODE:
		return rte_eth_rx_burst_mode_get(call->port_id, call->number, call->output);
	case TX_BURST_MODE:
		return rte_eth_tx_burst_mode_get(call->port_id, call->number, call->output);
	case FLOW_CTRL_GET:
		return rte_eth_dev_flow_ctrl_get(call->port_id, call->output);
	}
	return -ENOTSUP;
}

static struct rte_mp_msg
message_of(const struct call *call)
{
	struct rte_mp_msg message = {.name = ACTION, .len_param = sizeof(*call)};

	memcpy(message.param, call, sizeof(*call));
	return message;
}

static int
on_request(const struct rte_mp_msg *request, const void *peer)
{
	struct rte_mp_msg reply;
	struct call call;

	memcpy(&call, request->param, sizeof(call));
	call.result = -ENODEV;
	pthread_mutex_lock(&lock);
	if (call.port_id < RTE_DIM(markers) && markers[call.port_id] != NULL)
		call.result = execute(&rte_eth_devices[call.port_id], &call);
	pthread_mutex_unlock(&lock);
	reply = message_of(&call);
	return rte_mp_reply(&reply, peer);
}

/* A memzone of this name tells a secondary process which driver a PCI device's port has. */
static void
name_marker(char name[RTE_MEMZONE_NAMESIZE], uint16_t port_id)
{
	snprintf(name, RTE_MEMZONE_NAMESIZE, "net_mlx5dv_port%u", port_id);
}

int
mdv_port_share(const struct rte_eth_dev *dev)
{
	char name[RTE_MEMZONE_NAMESIZE];
	const struct rte_memzone *marker;

	/* With --in-memory or --no-shconf there can be no secondary process. */
	if (rte_mp_action_register(ACTION, on_request) != 0 && rte_errno != EEXIST)
		return rte_errno == ENOTSUP ? 0 : -rte_errno;
	name_marker(name, dev->data->port_id);
	marker = rte_memzone_reserve(name, sizeof(dev->data->name), SOCKET_ID_ANY, 0);
	if (marker == NULL)
		return -rte_errno;
	memcpy(marker->addr, dev->data->name, sizeof(dev->data->name));
	pthread_mutex_lock(&lock);
	markers[dev->data->port_id] = marker;
	pthread_mutex_unlock(&lock);
	return 0;
}

void
mdv_port_unshare(const struct rte_eth_dev *dev)
{
	const struct rte_memzone *marker;

	pthread_mutex_lock(&lock);
	marker = markers[dev->data->port_id];
	markers[dev->data->port_id] = NULL;
	pthread_mutex_unlock(&lock);
	if (marker != NULL)
		rte_memzone_free(marker);
}

bool
mdv_port_is_shared(const struct rte_device *device)
{
	for (unsigned int port_id = 0; port_id < RTE_MAX_ETHPORTS; port_id++) {
		char name[RTE_MEMZONE_NAMESIZE];
		const struct rte_memzone *marker;

		name_marker(name, port_id);
		marker = rte_memzone_lookup(name);
		if (marker != NULL && strcmp(marker->addr, device->name) == 0)
			return true;
	}
	return false;
}

/* "output" has "size" bytes, and may be NULL. */
static int
call_primary(const struct rte_eth_dev *dev, enum operation operation, unsigned int number,
	     void *output, size_t size)
{
	struct call call = {
		.operation = operation, .port_id = dev->data->port_id, .number = number};
	struct rte_mp_reply replies = {0};
	struct rte_mp_msg request;

	if (output != NULL && size != 0) {
		call.output = rte_zmalloc("mlx5dv_call", size, 0);
		if (call.output == NULL)
			return -ENOMEM;
	}
	request = message_of(&call);
	if (rte_mp_request_sync(&request, &replies, &(struct timespec){REPLY_TIMEOUT_S, 0}) != 0 ||
	    replies.nb_received != 1) {
		/* The output is not freed: a primary that is only slow will still write there. */
		MDV_LOG(ERR, "%s: the primary process does not answer", dev->data->name);
		free(replies.msgs);
		return -EIO;
	}
	memcpy(&call, replies.msgs[0].param, sizeof(call));
	free(replies.msgs);
	if (output != NULL && call.output != NULL)
		memcpy(output, call.output, size);
	rte_free(call.output);
	return call.result;
}

static int
stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	return call_primary(dev, STATS_GET, 0, stats, sizeof(*stats));
}

static int
stats_reset(struct rte_eth_dev *dev)
{
	return call_primary(dev, STATS_RESET, 0, NULL, 0);
}

static int
xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	return call_primary(dev, XSTATS_GET, size, xstats, size * sizeof(*xstats));
}

static int
xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	return call_primary(dev, XSTATS_GET_NAMES, size, names, size * sizeof(*names));
}

static int
rx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	return call_primary(dev, RX_BURST_MODE, index, mode, sizeof(*mode));
}

static int
tx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	return call_primary(dev, TX_BURST_MODE, index, mode, sizeof(*mode));
}

static int
flow_ctrl_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	return call_primary(dev, FLOW_CTRL_GET, 0, conf, sizeof(*conf));
}

/* The primary process keeps the shared link state up to date. */
static int
link_update(struct rte_eth_dev *dev __rte_unused, int wait __rte_unused)
{
	return 0;
}

/* Closes only this process's view of the port. */
static int
dev_close(struct rte_eth_dev *dev __rte_unused)
{
	return 0;
}

static uint16_t
refuse_burst(void *queue __rte_unused, struct rte_mbuf **pkts __rte_unused,
	     uint16_t count __rte_unused)
{
	static atomic_flag explained = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&explained))
		MDV_LOG(ERR, "a secondary process cannot receive or transmit: use the primary's "
			     "queues through a ring, or open the adapter from another primary");
	return 0;
}

int
mdv_port_attach(struct rte_device *device)
{
	/* Operations that would change the port are left out, so ethdev returns ENOTSUP. */
	static struct eth_dev_ops ops = {
		.dev_close = dev_close,
		.link_update = link_update,
		.stats_get = stats_get,
		.stats_reset = stats_reset,
		.xstats_get = xstats_get,
		.xstats_get_names = xstats_get_names,
		.rx_burst_mode_get = rx_burst_mode,
		.tx_burst_mode_get = tx_burst_mode,
		.flow_ctrl_get = flow_ctrl_get,
	};
	struct rte_eth_dev *dev = rte_eth_dev_attach_secondary(device->name);

	if (dev == NULL)
		return -ENODEV;
	/* These read only shared memory. */
	ops.dev_infos_get = mdv_dev_ops.dev_infos_get;
	ops.dev_supported_ptypes_get = mdv_dev_ops.dev_supported_ptypes_get;
	ops.fw_version_get = mdv_dev_ops.fw_version_get;
	ops.rss_hash_conf_get = mdv_dev_ops.rss_hash_conf_get;
	ops.reta_query = mdv_dev_ops.reta_query;
	ops.rxq_info_get = mdv_dev_ops.rxq_info_get;
	ops.txq_info_get = mdv_dev_ops.txq_info_get;
	dev->device = device;
	dev->dev_ops = &ops;
	dev->rx_pkt_burst = dev->tx_pkt_burst = refuse_burst;
	rte_eth_dev_probing_finish(dev);
	return 0;
}
