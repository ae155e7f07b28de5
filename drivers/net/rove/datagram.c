/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagram mode: frames go over UD to the peer that has their address, or else to the group. */

#include <errno.h>

#include "directory.h"

#define QKEY 0x45746831 /* "Eth1" */
#define MAX_FRAGMENTS (NR_MAX_FRAME / 256)
#define IPV6_OVERHEAD 84

/*
 * A datagram without immediate data is a whole frame. Otherwise the immediate data holds a tag: the
 * frame's number, the count of its fragments, and the index of this one. With a count of 0 the
 * datagram only makes its source address known.
 */
#define TAG(frame, count, index) ((uint32_t)(frame) << 16 | (count) << 8 | (index))
#define TAG_COUNT(tag) ((uint8_t)((tag) >> 8))
#define TAG_INDEX(tag) ((uint8_t)(tag))

/* Consumes each request's mbuf, even on failure. */
static void
post_sends(struct nr_worker *worker, struct rove_send_wr *wr, unsigned int count)
{
	int posted;

	if (count == 0)
		return;
	wr[count - 1].flags |= ROVE_SEND_SIGNALED;
	posted = rove_post_send(worker->datagram.qp, wr, count);
	for (unsigned int i = RTE_MAX(posted, 0); unlikely(i < count); i++) {
		rte_pktmbuf_free(wr[i].mbuf);
		nr_fail(worker, -EIO, rove_last_error());
	}
}

static int
post_receives(struct nr_worker *worker, uint32_t count)
{
	static const struct rove_sge longest = {.length = NR_MAX_FRAME};
	static const struct rove_recv_wr wr[NR_BURST] = {
		[0 ... NR_BURST - 1] = {.sg_list = &longest, .num_sge = 1},
	};

	while (count > 0) {
		int posted =
			rove_post_recv(worker->datagram.qp, wr, RTE_MIN(count, (uint32_t)NR_BURST));

		if (unlikely(posted < 0))
			return posted;
		count -= posted;
	}
	return 0;
}

static struct rove_send_wr
make_request(const struct nr_worker *worker, const struct nr_peer *peer, struct rte_mbuf *mbuf)
{
	return (struct rove_send_wr){
		.mbuf = mbuf,
		.opcode = ROVE_WR_SEND,
		.flags = ROVE_SEND_MBUF,
		.ud.ah = peer != NULL ? peer->ah : worker->datagram.group,
		.ud.remote_qpn = peer != NULL ? peer->qp_num : ROVE_MULTICAST_QPN,
		.ud.remote_qkey = QKEY,
	};
}

static void
set_tag(struct rove_send_wr *wr, uint32_t tag)
{
	wr->opcode = ROVE_WR_SEND_WITH_IMM;
	wr->imm_data = rte_cpu_to_be_32(tag);
}

/* Multicasts the port's MAC address, which peers may still map to the port's previous QP. */
static void
announce(struct nr_worker *worker)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(worker->port->pool);
	struct rove_send_wr wr = make_request(worker, NULL, mbuf);

	if (mbuf == NULL)
		return;
	*rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *) =
		(struct rte_ether_hdr){.src_addr = worker->port->filter.mac};
	mbuf->pkt_len = mbuf->data_len = RTE_ETHER_HDR_LEN;
	set_tag(&wr, TAG(0, 0, 0));
	wr.wr_id = worker->sent.head;
	post_sends(worker, &wr, 1);
}

static int
move_qp(struct nr_worker *worker, enum rove_qp_state state, uint32_t mask)
{
	struct rove_qp_attr attr = {.size = sizeof(attr), .state = state, .qkey = QKEY};

	return rove_qp_modify(worker->datagram.qp, &attr, ROVE_QP_STATE | mask);
}

static int
create_qp(struct nr_worker *worker)
{
	struct nr_datagram *self = &worker->datagram;
	const struct nr_port *port = worker->port;
	struct rove_cq_attr sends = {sizeof(sends),
				     .cqe = RTE_MAX(port->tx_depth, (uint32_t)MAX_FRAGMENTS)};
	struct rove_cq_attr receives = {sizeof(receives), .cqe = port->rx_depth};
	int ret = rove_cq_create(worker->device, &sends, &self->send_cq) ?:
			  rove_cq_create(worker->device, &receives, &self->receive_cq);
	struct rove_qp_init_attr qp = {
		.size = sizeof(qp),
		.send_cq = self->send_cq,
		.recv_cq = self->receive_cq,
		.max_send_wr = sends.cqe,
		.max_recv_wr = receives.cqe,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.flags = ROVE_QP_NO_OWN_MULTICAST,
		.type = ROVE_QPT_UD,
		.mbuf_pool = port->pool,
	};

	ret = ret ?: rove_qp_create(self->pd, &qp, &self->qp);
	ret = ret ?: move_qp(worker, ROVE_QPS_INIT, ROVE_QP_QKEY);
	ret = ret ?: move_qp(worker, ROVE_QPS_RTR, 0);
	ret = ret ?: move_qp(worker, ROVE_QPS_RTS, ROVE_QP_SQ_PSN);
	return ret ?: post_receives(worker, port->rx_depth);
}

static int
datagram_open(struct nr_worker *worker)
{
	struct nr_datagram *self = &worker->datagram;
	struct nr_port *port = worker->port;
	struct rove_av av = {.dgid = port->args.group};
	int ret;

	self->directory = nr_directory_create(worker);
	if (self->directory == NULL) {
		rove_set_last_error(
			"too little memory for the table of addresses: give the EAL more");
		return -ENOMEM;
	}
	nr_read_port_state(port);
	self->fragment_len = port->info.max_path_mtu;
	if (!IN6_IS_ADDR_V4MAPPED(&av.dgid) && self->fragment_len + IPV6_OVERHEAD > port->info.mtu)
		self->fragment_len = RTE_MAX(self->fragment_len / 2, 256u);
	av.sgid_index = rove_device_select_gid(worker->device, &av.dgid);
	ret = rove_pd_create(worker->device, &self->pd) ?:
							  rove_ah_create(self->pd, &av, &self->group);
	ret = ret ?: create_qp(worker) ?: rove_qp_attach(self->qp, &av.dgid);
	if (ret < 0)
		return ret;
	nr_set_ready(worker);
	announce(worker);
	return 0;
}

static void
datagram_close(struct nr_worker *worker)
{
	struct nr_datagram *self = &worker->datagram;

	if (self->qp != NULL) {
		rove_qp_detach(self->qp, &worker->port->args.group);
		rove_qp_destroy(self->qp);
	}
	if (self->group != NULL)
		rove_ah_destroy(self->group);
	nr_directory_destroy(self->directory);
	if (self->send_cq != NULL)
		rove_cq_destroy(self->send_cq);
	if (self->receive_cq != NULL)
		rove_cq_destroy(self->receive_cq);
	if (self->pd != NULL)
		rove_pd_destroy(self->pd);
	*self = (struct nr_datagram){.next_frame = self->next_frame};
}

static void
datagram_tick(struct nr_worker *worker)
{
	nr_directory_age(worker);
	worker->broken |= !worker->port->wanted;
}

static bool
has_succeeded(struct nr_worker *worker, const struct rove_wc *wc)
{
	if (unlikely(wc->status != ROVE_WC_SUCCESS))
		nr_fail(worker, -EIO,
			rove_qp_error(worker->datagram.qp) ?: rove_wc_status_str(wc->status));
	return wc->status == ROVE_WC_SUCCESS;
}

/* A wr_id is the number of the frame after the request's. */
static void
datagram_poll(struct nr_worker *worker)
{
	struct rove_wc wc[NR_BURST];
	int count = NR_BURST;

	while (count == NR_BURST && worker->datagram.qp != NULL) {
		count = rove_cq_poll(worker->datagram.send_cq, wc, NR_BURST);
		for (int i = 0; i < count; i++)
			if (has_succeeded(worker, &wc[i]))
				nr_tx_complete(worker, wc[i].wr_id);
	}
}

/* Makes a request for each of `count` fragments, or none if the pool runs out. */
static bool
split(struct nr_worker *worker, const struct nr_peer *peer, const struct rte_mbuf *frame,
      struct rove_send_wr *wr, uint32_t count)
{
	struct nr_datagram *self = &worker->datagram;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *fragment = rte_pktmbuf_copy(
			frame, worker->port->pool, i * self->fragment_len, self->fragment_len);

		if (fragment == NULL) {
			while (i > 0)
				rte_pktmbuf_free(wr[--i].mbuf);
			worker->counters[NR_TX_NO_MBUFS]++;
			return false;
		}
		wr[i] = make_request(worker, peer, fragment);
		set_tag(&wr[i], TAG(self->next_frame, count, i));
	}
	self->next_frame++;
	return true;
}

/* Returns how many requests frame `number` has made: 0 if it has to wait. */
static uint32_t
request_frame(struct nr_worker *worker, struct rte_mbuf *frame, uint32_t number,
	      struct rove_send_wr *wr, uint32_t room)
{
	uint32_t count = (frame->pkt_len - 1) / worker->datagram.fragment_len + 1;
	struct rte_ether_addr copy;
	const struct rte_ether_addr *to = rte_pktmbuf_read(frame, 0, sizeof(copy), &copy);
	struct nr_peer *peer = nr_directory_find(worker->datagram.directory, to);

	if (count > room || (count > 1 && !split(worker, peer, frame, wr, count)))
		return 0;
	if (peer != NULL)
		peer->needed = number + 1;
	else
		worker->counters[NR_TX_FLOODED] += rte_is_unicast_ether_addr(to);
	if (count == 1)
		wr[0] = make_request(worker, peer, frame);
	else
		rte_pktmbuf_free(frame);
	wr[count - 1].wr_id = number + 1;
	return count;
}

static unsigned int
datagram_send(struct nr_worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	struct rove_send_wr wr[MAX_FRAGMENTS];
	uint32_t taken = 0, requests;

	do {
		uint32_t room = RTE_MIN(rove_qp_send_room(worker->datagram.qp), RTE_DIM(wr)),
			 made = 1;

		for (requests = 0; taken < count && made > 0; requests += made) {
			made = request_frame(worker, frames[taken], worker->sent.head + taken,
					     wr + requests, room - requests);
			taken += made > 0;
		}
		post_sends(worker, wr, requests);
	} while (requests > 0 && !worker->broken);
	return taken;
}

/* A frame's fragments are sent in order, so any other tag discards the partial frame. */
static struct rte_mbuf *
reassemble(struct nr_worker *worker, struct nr_peer *peer, struct rte_mbuf *fragment, uint32_t tag)
{
	struct rte_mbuf *frame = peer->partial;

	peer->partial = NULL;
	if (frame != NULL && (tag != peer->next_tag || rte_pktmbuf_chain(frame, fragment) != 0)) {
		worker->counters[NR_RX_INCOMPLETE]++;
		rte_pktmbuf_free(frame);
		frame = NULL;
	} else if (frame == NULL && TAG_INDEX(tag) != 0) {
		worker->counters[NR_RX_INCOMPLETE] += (tag ^ peer->next_tag) >= TAG(1, 0, 0);
	}
	peer->next_tag = tag + 1;
	if (frame == NULL && TAG_INDEX(tag) != 0) {
		rte_pktmbuf_free(fragment);
		return NULL;
	}
	frame = frame ?: fragment;
	if (TAG_INDEX(tag) + 1 >= TAG_COUNT(tag))
		return frame;
	peer->partial = frame;
	return NULL;
}

static void
learn(struct nr_worker *worker, struct nr_peer *peer, const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);

	if (frame->data_len >= sizeof(*header) && rte_is_unicast_ether_addr(&header->src_addr) &&
	    (peer == NULL || !nr_directory_learn(worker, &header->src_addr, peer)))
		worker->counters[NR_UNLEARNED]++;
}

/* Returns the frame that a datagram is or completes, if any. */
static struct rte_mbuf *
take(struct nr_worker *worker, const struct rove_wc *wc)
{
	struct nr_peer *peer = nr_directory_sender(worker, wc);
	uint32_t tag = wc->flags & ROVE_WC_WITH_IMM ? rte_be_to_cpu_32(wc->imm_data) : TAG(0, 1, 0);

	if (TAG_INDEX(tag) == 0)
		learn(worker, peer, wc->mbuf);
	if (TAG_COUNT(tag) == 1)
		return wc->mbuf;
	if (TAG_COUNT(tag) != 0 && TAG_COUNT(tag) <= MAX_FRAGMENTS && peer != NULL)
		return reassemble(worker, peer, wc->mbuf, tag);
	worker->counters[NR_RX_INCOMPLETE] += TAG_COUNT(tag) != 0 && TAG_INDEX(tag) == 0;
	rte_pktmbuf_free(wc->mbuf);
	return NULL;
}

static unsigned int
datagram_receive(struct nr_worker *worker, struct rte_mbuf **frames, unsigned int max)
{
	struct nr_datagram *self = &worker->datagram;
	struct rove_wc wc[NR_BURST];
	unsigned int taken = 0;
	int count;

	while (taken < max && self->qp != NULL &&
	       (count = rove_cq_poll(self->receive_cq, wc, max - taken)) > 0) {
		for (int i = 0; i < count; i++)
			if (has_succeeded(worker, &wc[i]) &&
			    (frames[taken] = take(worker, &wc[i])) != NULL)
				taken++;
		if (!worker->broken && unlikely(post_receives(worker, count) < 0))
			nr_fail(worker, -EIO, rove_last_error());
	}
	return taken;
}

const struct nr_mode nr_datagram_mode = {
	.open = datagram_open,
	.close = datagram_close,
	.poll = datagram_poll,
	.tick = datagram_tick,
	.send = datagram_send,
	.receive = datagram_receive,
};
