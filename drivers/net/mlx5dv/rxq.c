/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets receive queues up, starts and stops them, and recovers them from errors. */

#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>

#include "log.h"
#include "rxq.h"

int
mdv_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t desc, unsigned int socket,
		   const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	uint16_t count = rte_align32pow2(desc);
	struct mdv_rxq *rxq;

	rxq = rte_zmalloc_socket("mlx5dv_rxq", sizeof(*rxq) + count * sizeof(rxq->mbufs[0]),
				 RTE_CACHE_LINE_SIZE, socket);
	if (rxq == NULL)
		return -ENOMEM;
	rxq->port = mdv_port_of(dev);
	rxq->index = index;
	rxq->socket = socket;
	rxq->striding = rxq->port->args.rx_multi_packet;
	rxq->pool = pool;
	rxq->conf = *conf;
	rxq->conf.offloads |= dev->data->dev_conf.rxmode.offloads;
	rxq->mbuf_count = count;
	rxq->buffer_bytes = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	dev->data->rx_queues[index] = rxq;
	return 0;
}

void
mdv_rx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	struct mdv_rxq *rxq = dev->data->rx_queues[index];

	if (rxq == NULL)
		return;
	for (unsigned int i = 0; i < MDV_RX_COUNTERS; i++)
		rxq->port->released.rx[i] += rxq->counters[i] - rxq->counters_at_reset[i];
	rte_free(rxq);
	dev->data->rx_queues[index] = NULL;
}

static int
size_wqes(struct mdv_rxq *rxq)
{
	uint32_t frame = rxq->port->dev->data->mtu + MDV_FRAME_OVERHEAD;
	uint32_t chain = (frame + rxq->buffer_bytes - 1) / rxq->buffer_bytes;

	if (chain > 1 && !(rxq->conf.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)) {
		MDV_LOG(ERR,
			"frames of %u bytes exceed mbufs of %u: enable scatter, or lower the MTU",
			frame, rxq->buffer_bytes);
		return -EINVAL;
	}
	if (chain > MDV_RX_MAX_CHAIN) {
		MDV_LOG(ERR, "frames of %u bytes would take over %u mbufs of %u: use larger mbufs",
			frame, MDV_RX_MAX_CHAIN, rxq->buffer_bytes);
		return -EINVAL;
	}
	rxq->log_chain = rte_log2_u32(chain);
	rxq->wqe_count = rxq->mbuf_count >> rxq->log_chain;
	return 0;
}

struct pool_scan {
	struct mdv_rxq *rxq;
	bool usable;
};

static void
scan_mbuf(struct rte_mempool *pool __rte_unused, void *arg, void *object, unsigned int position)
{
	const struct rte_mbuf *m = object;
	struct pool_scan *scan = arg;
	struct mdv_rxq *rxq = scan->rxq;
	const struct mdv_window *window;
	uintptr_t data;

	if (!scan->usable)
		return;
	/* An mbuf in use may be attached to another buffer, unless its buffer is pinned. */
	if (rxq->flags_set & RTE_MBUF_F_EXTERNAL)
		data = (uintptr_t)m->buf_addr + RTE_PKTMBUF_HEADROOM;
	else
		data = (uintptr_t)m + rxq->data_offset;
	window = mdv_mr_cache_find(&rxq->mrs, data, rxq->buffer_bytes);
	scan->usable = window != NULL && window->origin == 0;
	if (!scan->usable)
		return;
	rxq->one_key = position == 0 || (rxq->one_key && rxq->pool_lkey == window->lkey);
	rxq->pool_lkey = window->lkey;
}

static bool
scan_pool(struct mdv_rxq *rxq)
{
	struct pool_scan scan = {.rxq = rxq, .usable = true};

	mdv_mr_cache_init(&rxq->mrs, &rxq->port->mrs);
	rte_mempool_obj_iter(rxq->pool, scan_mbuf, &scan);
	return scan.usable;
}

/*
 * Chunks stay registered only while the port runs, since nothing tells when such memory is
 * unmapped.
 */
static void
register_chunk(struct rte_mempool *pool __rte_unused, void *arg, struct rte_mempool_memhdr *chunk,
	       unsigned int position)
{
	struct mdv_rxq *rxq = arg;

	if (position == rxq->pool_chunks &&
	    mdv_mr_table_register(&rxq->port->mrs, chunk->addr, chunk->len) == 0)
		rxq->pool_chunks++;
}

static void
unregister_chunk(struct rte_mempool *pool __rte_unused, void *arg, struct rte_mempool_memhdr *chunk,
		 unsigned int position)
{
	struct mdv_rxq *rxq = arg;

	if (position < rxq->pool_chunks)
		mdv_mr_table_unregister(&rxq->port->mrs, chunk->addr, chunk->len);
}

/* A scan visits every mbuf, so queues that share a pool share the result. */
static bool
reuse_pool_scan(struct mdv_rxq *rxq)
{
	for (uint16_t i = 0; i < rxq->index; i++) {
		const struct mdv_rxq *earlier = rxq->port->dev->data->rx_queues[i];

		if (earlier->pool == rxq->pool) {
			rxq->mrs = earlier->mrs;
			rxq->one_key = earlier->one_key;
			rxq->pool_lkey = earlier->pool_lkey;
			return true;
		}
	}
	return false;
}

/*
 * Registers the pool now, so that the data path never has to. A multi-packet queue only copies into
 * the mbufs, but the application may send them.
 */
static int
register_pool(struct mdv_rxq *rxq)
{
	if (reuse_pool_scan(rxq) || scan_pool(rxq))
		return 0;
	rte_mempool_mem_iter(rxq->pool, register_chunk, rxq);
	if (scan_pool(rxq))
		return 0;
	MDV_LOG(ERR, "mempool %s is not registered: map external memory with rte_dev_dma_map()",
		rxq->pool->name);
	return -EFAULT;
}

static int
prepare_mbuf_fields(struct mdv_rxq *rxq)
{
	const struct rte_eth_dev_data *data = rxq->port->dev->data;
	struct rte_mbuf fresh = {
		.data_off = RTE_PKTMBUF_HEADROOM, .nb_segs = 1, .port = data->port_id};
	bool pinned = rte_pktmbuf_priv_flags(rxq->pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF;
	bool hashed = data->dev_conf.rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG;

	rte_mbuf_refcnt_set(&fresh, 1);
	memcpy(&rxq->rearm, &fresh.data_off, sizeof(rxq->rearm));
	rxq->data_offset = sizeof(fresh) + rte_pktmbuf_priv_size(rxq->pool) + RTE_PKTMBUF_HEADROOM;
	rxq->flags_kept = hashed ? UINT64_MAX : ~RTE_MBUF_F_RX_RSS_HASH;
	rxq->flags_set = pinned ? RTE_MBUF_F_EXTERNAL : 0;
	if ((rxq->conf.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) &&
	    rte_mbuf_dyn_rx_timestamp_register(&rxq->timestamp_offset, &rxq->timestamp_flag) != 0) {
		MDV_LOG(ERR, "mbufs have no room left for a timestamp");
		return -rte_errno;
	}
	return 0;
}

/* Each stride may hold a frame. */
static uint32_t
cq_size(const struct mdv_rxq *rxq)
{
	return rxq->wqe_count << (rxq->striding ? MDV_RX_LOG_STRIDES : 0);
}

static unsigned int
cq_flags(const struct mdv_rxq *rxq)
{
	const struct mdv_port *port = rxq->port;
	unsigned int flags = port->dev->data->dev_conf.intr_conf.rxq ? MDV_CQ_INTERRUPT : 0;

	/* A compressed session has one timestamp for all its packets. */
	if (rxq->timestamp_flag != 0)
		return flags | MDV_CQ_TIMESTAMP;
	return flags |
	       (port->adapter.cqe_compression && port->args.rx_compress ? MDV_CQ_COMPRESS : 0);
}

static int
create_wq(struct mdv_rxq *rxq)
{
	const struct mdv_adapter *adapter = &rxq->port->adapter;
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = rxq->wqe_count,
		.max_sge = rxq->striding ? 1 : 1U << rxq->log_chain,
		.pd = adapter->ring_pd,
		.cq = rxq->cq.verbs,
	};
	struct mlx5dv_wq_init_attr striding = {
		.comp_mask = MLX5DV_WQ_INIT_ATTR_MASK_STRIDING_RQ,
		.striding_rq_attrs.single_stride_log_num_of_bytes = MDV_RX_LOG_STRIDE_BYTES,
		.striding_rq_attrs.single_wqe_log_num_of_strides = MDV_RX_LOG_STRIDES,
	};
	/* A multi-packet WQE begins with a segment that is not used. */
	const uint32_t wqe_bytes = (attr.max_sge + rxq->striding) * MDV_SEG_BYTES;
	struct mlx5dv_rwq dv = {0};
	struct mlx5dv_obj obj = {.rwq.out = &dv};
	int ret;

	obj.rwq.in = rxq->wq =
		mlx5dv_create_wq(adapter->context, &attr, rxq->striding ? &striding : NULL);
	if (rxq->wq == NULL)
		return mdv_verbs_error();
	ret = mlx5dv_init_obj(&obj, MLX5DV_OBJ_RWQ);
	if (ret != 0)
		return -ret;
	/* The environment can make libmlx5 put a signature in each WQE. */
	if (dv.wqe_cnt != rxq->wqe_count || dv.stride != wqe_bytes) {
		MDV_LOG(ERR, "libmlx5 changed the receive ring's layout: unset MLX5_RWQ_SIGNATURE");
		return -ENOTSUP;
	}
	rxq->ring = dv.buf;
	rxq->record = &dv.dbrec[MLX5_RCV_DBR];
	return 0;
}

int
mdv_rxq_open(struct mdv_rxq *rxq)
{
	const struct mdv_port *port = rxq->port;
	int ret = size_wqes(rxq);

	if (ret == 0)
		ret = prepare_mbuf_fields(rxq);
	if (ret == 0)
		ret = register_pool(rxq);
	if (ret == 0 && rxq->striding)
		ret = mdv_rx_striding_open(rxq);
	if (ret == 0)
		ret = mdv_cq_create(&rxq->cq, &port->adapter, cq_size(rxq), cq_flags(rxq));
	if (ret == 0)
		ret = create_wq(rxq);
	if (ret != 0)
		MDV_LOG(ERR, "%s: cannot create receive queue %u: %s", port->adapter.name,
			rxq->index, strerror(-ret));
	rxq->vector = port->args.rx_vector && !rxq->striding && rxq->log_chain == 0 &&
		      rxq->one_key && rxq->timestamp_flag == 0 && rxq->flags_set == 0;
	return ret;
}

/* Frees the buffers, and returns every index but the CQ's to where a new queue has it. */
static void
forget_posted(struct mdv_rxq *rxq)
{
	/* The vector path leaves the entries of the mbufs that it has handed over as they are. */
	if (rxq->vector && !rxq->direct)
		for (uint32_t i = rxq->posted; i != rxq->consumed + rxq->wqe_count; i++)
			rxq->mbufs[i & (rxq->wqe_count - 1)] = NULL;
	for (unsigned int i = 0; i < rxq->mbuf_count; i++) {
		if (rxq->mbufs[i] != NULL)
			rte_mempool_put(rxq->pool, rxq->mbufs[i]);
		rxq->mbufs[i] = NULL;
	}
	rxq->consumed = 0;
	rxq->posted = 0;
	rxq->session.left = 0;
	rxq->running = false;
}

void
mdv_rxq_close(struct mdv_rxq *rxq)
{
	if (rxq->wq != NULL)
		ibv_destroy_wq(rxq->wq);
	rxq->wq = NULL;
	mdv_cq_destroy(&rxq->cq);
	rte_free(rxq->buffers);
	rxq->buffers = NULL;
	forget_posted(rxq);
	rxq->direct = false;
	if (rxq->pool_chunks > 0)
		rte_mempool_mem_iter(rxq->pool, unregister_chunk, rxq);
	rxq->pool_chunks = 0;
	rxq->port->dev->data->rx_queue_state[rxq->index] = RTE_ETH_QUEUE_STATE_STOPPED;
}

static int
move(struct mdv_rxq *rxq, enum ibv_wq_state from, enum ibv_wq_state to)
{
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_CURR_STATE | IBV_WQ_ATTR_STATE,
		.curr_wq_state = from,
		.wq_state = to,
	};

	return -ibv_modify_wq(rxq->wq, &attr);
}

/* The firmware takes this change only from a queue that is ready. */
static int
apply_vlan_strip(struct mdv_rxq *rxq)
{
	bool on = rxq->conf.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_FLAGS,
		.flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING,
		.flags = on ? IBV_WQ_FLAGS_CVLAN_STRIPPING : 0,
	};

	return -ibv_modify_wq(rxq->wq, &attr);
}

static void
post_mbufs(struct mdv_rxq *rxq)
{
	/* The vector path writes only the address of each buffer. */
	for (unsigned int i = 0; i < rxq->mbuf_count; i++) {
		rxq->ring[i].byte_count = rte_cpu_to_be_32(rxq->buffer_bytes);
		rxq->ring[i].lkey = rxq->pool_lkey;
	}
	mdv_rx_refill(rxq);
}

static int
run(struct mdv_rxq *rxq)
{
	const struct mdv_adapter *adapter = &rxq->port->adapter;
	int ret;

	*rxq->record = 0;
	ret = move(rxq, IBV_WQS_RESET, IBV_WQS_RDY);
	if (ret == 0 && (adapter->attr.raw_packet_caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING))
		ret = apply_vlan_strip(rxq);
	if (ret != 0)
		return ret;
	mdv_queue_counters_attach(adapter, rxq->wq);
	if (rxq->striding)
		mdv_rx_striding_post(rxq);
	else
		post_mbufs(rxq);
	rxq->running = true;
	return 0;
}

static int
halt(struct mdv_rxq *rxq)
{
	int ret = move(rxq, rxq->wq->state, IBV_WQS_RESET);

	/*
	 * The firmware has to be told the state that the queue leaves. An error changes that state
	 * at any time, and verbs has no way to ask for it.
	 */
	if (ret == -EINVAL)
		ret = move(rxq, IBV_WQS_ERR, IBV_WQS_RESET);
	if (ret != 0)
		return ret;
	mdv_cq_skip(&rxq->cq, rxq->session.left);
	mdv_cq_drain(&rxq->cq);
	forget_posted(rxq);
	return 0;
}

int
mdv_rx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	struct mdv_rxq *rxq = dev->data->rx_queues[index];
	int ret = run(rxq);

	if (ret != 0)
		return ret;
	if (rxq->posted != rxq->wqe_count) {
		MDV_LOG(ERR, "mempool %s cannot fill a ring of %u: enlarge it, or shorten the ring",
			rxq->pool->name, rxq->mbuf_count);
		halt(rxq);
		return -ENOMEM;
	}
	dev->data->rx_queue_state[index] = RTE_ETH_QUEUE_STATE_STARTED;
	return 0;
}

int
mdv_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	int ret = halt(dev->data->rx_queues[index]);

	if (ret == 0)
		dev->data->rx_queue_state[index] = RTE_ETH_QUEUE_STATE_STOPPED;
	return ret;
}

/* The adapter delivers nothing more until the queue has been through a reset. */
__rte_cold void
mdv_rxq_recover(struct mdv_rxq *rxq, const struct mdv_cqe *error)
{
	const char *name = rxq->port->adapter.name;
	int ret;

	MDV_LOG(WARNING, "%s: resetting receive queue %u after syndrome %#x/%#x", name, rxq->index,
		error->syndrome, error->vendor_syndrome);
	rxq->counters[MDV_RX_QUEUE_ERRORS]++;
	rxq->running = false;
	ret = halt(rxq);
	if (ret == 0)
		ret = run(rxq);
	/* Nothing would fill the rest of a direct queue's ring later. */
	if (ret == 0 && rxq->direct && rxq->posted != rxq->wqe_count) {
		rxq->running = false;
		ret = -ENOMEM;
	}
	if (ret != 0)
		MDV_LOG(ERR, "%s: receive queue %u stays down: %s; restart the port", name,
			rxq->index, strerror(-ret));
}

int
mdv_rxq_set_vlan_strip(struct mdv_rxq *rxq, bool on)
{
	uint64_t before = rxq->conf.offloads;
	int ret;

	rxq->conf.offloads &= ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	rxq->conf.offloads |= on ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0;
	ret = rxq->running ? apply_vlan_strip(rxq) : 0;
	/* A queue that has just failed refuses, and gets the setting when it recovers. */
	if (ret == 0 || ret == -EINVAL)
		return 0;
	rxq->conf.offloads = before;
	return ret;
}

void
mdv_rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info)
{
	const struct mdv_rxq *rxq = dev->data->rx_queues[index];

	info->mp = rxq->pool;
	info->nb_desc = rxq->mbuf_count;
	info->rx_buf_size = rxq->buffer_bytes;
	info->scattered_rx = rxq->log_chain != 0;
	info->conf = rxq->conf;
	info->conf.rx_free_thresh = MDV_RX_REFILL;
	info->conf.rx_drop_en = 1;
}

int
mdv_rx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	const struct mdv_rxq *rxq = dev->data->rx_queues[index];

	if (rxq == NULL)
		return -EINVAL;
	snprintf(mode->info, sizeof(mode->info), "%s%s",
		 rxq->direct   ? "Direct" :
		 rxq->vector   ? "Vector" :
		 rxq->striding ? "Multi-packet" :
				 "Scalar",
		 cq_flags(rxq) & MDV_CQ_COMPRESS ? " + CQE compression" : "");
	return 0;
}
