/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets transmit queues up, starts and stops them, and recovers them from errors. */

#include <rte_malloc.h>

#include "log.h"
#include "txq.h"

#define WQE_OPCODE_MASK 0xffU
#define WQE_SEGS_MASK 0x3fU
#define QUEUES_FOR_INLINING 8

int
mdv_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t desc, unsigned int socket,
		   const struct rte_eth_txconf *conf)
{
	uint16_t count = rte_align32pow2(desc);
	struct mdv_txq *txq;

	if (conf->tx_rs_thresh > count / 2) {
		MDV_LOG(ERR, "tx_rs_thresh is %u, and may be at most half the ring of %u",
			conf->tx_rs_thresh, count);
		return -EINVAL;
	}
	txq = rte_zmalloc_socket("mlx5dv_txq", sizeof(*txq) + count * sizeof(txq->mbufs[0]),
				 RTE_CACHE_LINE_SIZE, socket);
	if (txq == NULL)
		return -ENOMEM;
	txq->port = mdv_port_of(dev);
	txq->index = index;
	txq->socket = socket;
	txq->conf = *conf;
	txq->conf.offloads |= dev->data->dev_conf.txmode.offloads;
	txq->mbuf_count = count;
	txq->signal_every =
		conf->tx_rs_thresh != 0 ? conf->tx_rs_thresh : MDV_TX_DEFAULT_SIGNAL_EVERY;
	dev->data->tx_queues[index] = txq;
	return 0;
}

void
mdv_tx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	struct mdv_txq *txq = dev->data->tx_queues[index];

	if (txq == NULL)
		return;
	for (unsigned int i = 0; i < MDV_TX_COUNTERS; i++)
		txq->port->released.tx[i] += txq->counters[i] - txq->counters_at_reset[i];
	rte_free(txq);
	dev->data->tx_queues[index] = NULL;
}

/*
 * Two cores that copied WQEs into one BlueFlame register would mix them, and libmlx5 shares
 * registers among queues. A thread domain has a register to itself.
 */
static void
claim_blueflame(struct mdv_txq *txq)
{
	const struct mdv_adapter *adapter = &txq->port->adapter;
	struct ibv_td_init_attr td_attr = {0};

	txq->thread_domain = ibv_alloc_td(adapter->context, &td_attr);
	if (txq->thread_domain != NULL)
		txq->parent_domain = mdv_ring_domain_create(adapter, txq->thread_domain);
}

static int
create_qp(struct mdv_txq *txq, uint32_t blocks)
{
	const struct mdv_adapter *adapter = &txq->port->adapter;
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = txq->cq.verbs,
		.recv_cq = txq->cq.verbs,
		/* libmlx5 allots one block to a request with one SGE. */
		.cap = {.max_send_wr = blocks, .max_send_sge = 1},
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = txq->parent_domain != NULL ? txq->parent_domain : adapter->ring_pd,
	};
	struct mlx5dv_qp dv = {.comp_mask = MLX5DV_QP_MASK_RAW_QP_HANDLES};
	struct mlx5dv_obj obj = {.qp.out = &dv};
	int ret;

	obj.qp.in = txq->qp = ibv_create_qp_ex(adapter->context, &attr);
	if (txq->qp == NULL)
		return mdv_verbs_error();
	ret = mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP);
	if (ret != 0)
		return -ret;
	txq->block_count = dv.sq.wqe_cnt;
	txq->ring = dv.sq.buf;
	txq->ring_end = txq->ring + dv.sq.wqe_cnt * MDV_BLOCK_BYTES;
	txq->record = &dv.dbrec[MLX5_SND_DBR];
	txq->qpn_shifted = txq->qp->qp_num << MDV_WQE_QPN_SHIFT;
	txq->sqn = dv.sqn;
	txq->doorbell = dv.bf.reg;
	txq->doorbell_offset = 0;
	txq->doorbell_stride = dv.bf.size;
	txq->blueflame_bytes = txq->parent_domain != NULL ? dv.bf.size : 0;
	txq->marks = rte_calloc_socket("mlx5dv_tx_marks", txq->block_count, sizeof(*txq->marks), 0,
				       txq->socket);
	return txq->marks != NULL ? 0 : -ENOMEM;
}

/*
 * With few queues the cores are the limit, and with many the bus, where a copied frame saves a
 * read. DPDK's mlx5 driver draws the line at the same number.
 */
static uint16_t
burst_inline(const struct mdv_port *port)
{
	if (port->args.tx_inline != MDV_DEVARG_UNSET)
		return port->args.tx_inline;
	return port->dev->data->nb_tx_queues >= QUEUES_FOR_INLINING ? MDV_TX_MAX_INLINE : 0;
}

int
mdv_txq_open(struct mdv_txq *txq)
{
	const size_t header_bytes = offsetof(struct mdv_wqe, inline_data);
	struct mdv_port *port = txq->port;
	/* Room for every descriptor's packet in a WQE of its own, and for the spare block. */
	uint32_t blocks = 2 * txq->mbuf_count;
	int ret;

	if (port->args.tx_blueflame)
		claim_blueflame(txq);
	/* After an error every WQE may complete, whether it asked to or not. */
	ret = mdv_cq_create(&txq->cq, &port->adapter, blocks, 0);
	if (ret == 0)
		ret = create_qp(txq, blocks);
	if (ret != 0) {
		MDV_LOG(ERR, "%s: cannot create transmit queue %u: %s", port->adapter.name,
			txq->index, strerror(-ret));
		return ret;
	}
	txq->max_frame = port->dev->data->mtu + MDV_FRAME_OVERHEAD;
	txq->min_inline = port->adapter.min_inline;
	txq->multi_packet = port->adapter.multi_packet && port->args.tx_multi_packet;
	txq->burst_inline = burst_inline(port);
	txq->lone_inline = RTE_MAX(txq->burst_inline, MDV_TX_MAX_INLINE - header_bytes);
	txq->fast_free = txq->conf.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	txq->offload_flags = mdv_tx_offload_flags(txq->conf.offloads);
	mdv_mr_cache_init(&txq->mrs, &port->mrs);
	return 0;
}

static void
forget_posted(struct mdv_txq *txq)
{
	mdv_tx_free_until(txq, txq->head.mbufs);
	txq->head = txq->asked = txq->tail = (struct mdv_tx_mark){0};
	txq->direct = (struct mdv_tx_direct){0};
	txq->running = false;
}

void
mdv_txq_close(struct mdv_txq *txq)
{
	if (txq->qp != NULL)
		ibv_destroy_qp(txq->qp);
	if (txq->parent_domain != NULL)
		ibv_dealloc_pd(txq->parent_domain);
	if (txq->thread_domain != NULL)
		ibv_dealloc_td(txq->thread_domain);
	mdv_cq_destroy(&txq->cq);
	rte_free(txq->marks);
	txq->qp = NULL;
	txq->parent_domain = NULL;
	txq->thread_domain = NULL;
	txq->marks = NULL;
	forget_posted(txq);
	txq->port->dev->data->tx_queue_state[txq->index] = RTE_ETH_QUEUE_STATE_STOPPED;
}

static int
move_to(struct mdv_txq *txq, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state, .port_num = txq->port->adapter.ib_port};

	return -ibv_modify_qp(txq->qp, &attr,
			      IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0));
}

static int
run(struct mdv_txq *txq)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	int ret = 0;

	for (unsigned int i = 0; i < RTE_DIM(states) && ret == 0; i++)
		ret = move_to(txq, states[i]);
	txq->running = ret == 0;
	return ret;
}

/*
 * The kernel tells the firmware the state that the queue leaves. It does not learn of an error
 * until the queue is queried.
 */
static int
reset(struct mdv_txq *txq)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;
	int ret = -ibv_query_qp(txq->qp, &attr, IBV_QP_STATE, &init_attr);

	return ret != 0 ? ret : move_to(txq, IBV_QPS_RESET);
}

/* The adapter's WQE counter starts again from 0 after this. */
static int
halt(struct mdv_txq *txq)
{
	int ret = reset(txq);

	/* The queue may have failed just after the query. */
	if (ret == -EINVAL)
		ret = reset(txq);
	if (ret != 0)
		return ret;
	mdv_cq_drain(&txq->cq);
	forget_posted(txq);
	return 0;
}

int
mdv_tx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	int ret = run(dev->data->tx_queues[index]);

	if (ret == 0)
		dev->data->tx_queue_state[index] = RTE_ETH_QUEUE_STATE_STARTED;
	return ret;
}

int
mdv_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	int ret = halt(dev->data->tx_queues[index]);

	if (ret == 0)
		dev->data->tx_queue_state[index] = RTE_ETH_QUEUE_STATE_STOPPED;
	return ret;
}

/* Takes a WQE's packets back out of the counts of what was sent. Returns its size in blocks. */
static uint16_t
count_as_flushed(struct mdv_txq *txq, struct mdv_wqe *wqe)
{
	uint32_t opcode = rte_be_to_cpu_32(wqe->index_opcode) & WQE_OPCODE_MASK;
	uint32_t segs = rte_be_to_cpu_32(wqe->qpn_segs) & WQE_SEGS_MASK;
	bool one_packet = opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_TSO;
	uint32_t header = one_packet ? rte_be_to_cpu_16(wqe->inline_len) : 0;
	uint32_t packets = one_packet, bytes = 0;
	size_t at = mdv_tx_wqe_segs(header, 0) * MDV_SEG_BYTES;

	while (at < segs * MDV_SEG_BYTES) {
		const rte_be32_t *word = mdv_txq_wrap(txq, RTE_PTR_ADD(wqe, at));
		uint32_t len = rte_be_to_cpu_32(*word) & ~MLX5_INLINE_SEG;
		bool is_inline = rte_be_to_cpu_32(*word) & MLX5_INLINE_SEG;

		at += is_inline ? RTE_ALIGN_CEIL(sizeof(*word) + len, MDV_SEG_BYTES) :
				  MDV_SEG_BYTES;
		bytes += len;
		packets += opcode == MDV_OPCODE_ENHANCED_MPW;
	}
	if (opcode == MLX5_OPCODE_TSO)
		packets += mdv_tx_extra_frames(bytes, rte_be_to_cpu_16(wqe->mss));
	txq->counters[MDV_TX_PACKETS] -= packets;
	txq->counters[MDV_TX_BYTES] -= bytes + packets * header;
	txq->counters[MDV_TX_FLUSHED] += packets;
	return RTE_ALIGN_CEIL(segs, MDV_SEGS_PER_BLOCK) / MDV_SEGS_PER_BLOCK;
}

/* The adapter sends nothing from the failed WQE on, until the queue has been through a reset. */
__rte_cold void
mdv_txq_recover(struct mdv_txq *txq, const struct mdv_cqe *error)
{
	uint16_t failed = rte_be_to_cpu_16(error->wqe_index);
	uint16_t end = RTE_MIN((uint16_t)(txq->head.blocks - failed), txq->block_count);
	const char *name = txq->port->adapter.name;
	int ret;

	MDV_LOG(WARNING, "%s: resetting transmit queue %u after syndrome %#x/%#x", name, txq->index,
		error->syndrome, error->vendor_syndrome);
	txq->counters[MDV_TX_QUEUE_ERRORS]++;
	for (uint16_t block = 0; block < end;)
		block += count_as_flushed(txq, mdv_txq_wqe(txq, failed + block));
	txq->running = false;
	ret = halt(txq);
	if (ret == 0)
		ret = run(txq);
	if (ret != 0)
		MDV_LOG(ERR, "%s: transmit queue %u stays down: %s; restart the port", name,
			txq->index, strerror(-ret));
}

void
mdv_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	const struct mdv_txq *txq = dev->data->tx_queues[index];

	info->nb_desc = txq->mbuf_count;
	info->conf = txq->conf;
	info->conf.tx_rs_thresh = txq->signal_every;
}

int
mdv_tx_burst_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	const struct mdv_txq *txq = dev->data->tx_queues[index];

	if (txq == NULL)
		return -EINVAL;
	snprintf(mode->info, sizeof(mode->info), "%s%s%s",
		 txq->multi_packet ? "Multi-packet" : "Single-packet",
		 txq->burst_inline != 0 ? " + inline" : "",
		 txq->blueflame_bytes != 0 ? " + BlueFlame" : "");
	return 0;
}
