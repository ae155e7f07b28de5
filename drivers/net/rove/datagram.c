/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagram mode: frames go over UD to the peer that has their address, or else to the group. */

#include <errno.h>

#include "directory.h"

#define QKEY 0x45746831 /* "Eth1" */
#define IPV6_OVERHEAD 84

/*
 * A datagram without immediate data is a whole frame. Otherwise the immediate data holds a tag: the
 * frame's number, the count of its fragments, and the index of this one. With a count of 0 the
 * datagram only makes its source address known.
 */
#define TAG(frame, count, index) ((uint32_t)(frame) << 16 | (count) << 8 | (index))
#define TAG_COUNT(tag) ((uint8_t)((tag) >> 8))
#define TAG_INDEX(tag) ((uint8_t)(tag))

static struct rove_send_wr
make_request(const struct nr_port *port, const struct nr_peer *peer, struct rte_mbuf *mbuf)
{
	return (struct rove_send_wr){
		.wr_id = port->tx_posted,
		.mbuf = mbuf,
		.opcode = ROVE_WR_SEND,
		.flags = ROVE_SEND_MBUF,
		.ud.ah = peer != NULL ? peer->ah : port->datagram.group,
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
announce(struct nr_port *port)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(port->pool);
	struct rove_send_wr wr = make_request(port, NULL, mbuf);

	if (mbuf == NULL)
		return;
	*rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *) =
		(struct rte_ether_hdr){.src_addr = port->filter.mac};
	mbuf->pkt_len = mbuf->data_len = RTE_ETHER_HDR_LEN;
	set_tag(&wr, TAG(0, 0, 0));
	nr_post_sends(port, &wr, 1);
}

static int
move_qp(struct nr_port *port, enum rove_qp_state state, uint32_t mask)
{
	struct rove_qp_attr attr = {.size = sizeof(attr), .state = state, .qkey = QKEY};

	return rove_qp_modify(port->qp, &attr, ROVE_QP_STATE | mask);
}

static int
datagram_open(struct nr_port *port)
{
	struct nr_datagram *self = &port->datagram;
	struct rove_av av = {.dgid = port->args.group};
	int ret;

	self->directory = nr_directory_create(port);
	if (self->directory == NULL) {
		nr_fail(port, "too little memory for the table of addresses: give the EAL more");
		return -ENOMEM;
	}
	self->fragment_len = port->info.max_path_mtu;
	if (!IN6_IS_ADDR_V4MAPPED(&av.dgid) && self->fragment_len + IPV6_OVERHEAD > port->info.mtu)
		self->fragment_len = RTE_MAX(self->fragment_len / 2, 256u);
	av.sgid_index = rove_device_select_gid(port->device, &av.dgid);
	ret = rove_ah_create(port->pd, &av, &self->group) ?: nr_qp_create(port, ROVE_QPT_UD);
	ret = ret ?: move_qp(port, ROVE_QPS_INIT, ROVE_QP_QKEY);
	ret = ret ?: move_qp(port, ROVE_QPS_RTR, 0);
	ret = ret ?: move_qp(port, ROVE_QPS_RTS, ROVE_QP_SQ_PSN);
	ret = ret ?: rove_qp_attach(port->qp, &av.dgid);
	if (ret < 0)
		return ret;
	nr_set_ready(port, true);
	nr_post_receives(port);
	announce(port);
	return 0;
}

static void
datagram_close(struct nr_port *port)
{
	struct nr_datagram *self = &port->datagram;

	if (port->qp != NULL)
		rove_qp_detach(port->qp, &port->args.group);
	if (self->group != NULL)
		rove_ah_destroy(self->group);
	nr_directory_destroy(self->directory);
	self->group = NULL;
	self->directory = NULL;
	nr_tx_abandon(port, port->tx_posted);
}

/* Makes a request for each of `count` fragments, or none if the pool runs out. */
static bool
split(struct nr_port *port, const struct nr_peer *peer, const struct rte_mbuf *frame,
      struct rove_send_wr *wr, uint32_t count)
{
	struct nr_datagram *self = &port->datagram;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *fragment = rte_pktmbuf_copy(
			frame, port->pool, i * self->fragment_len, self->fragment_len);

		if (fragment == NULL) {
			while (i > 0)
				rte_pktmbuf_free(wr[--i].mbuf);
			port->counters[NR_TX_NO_MBUFS]++;
			return false;
		}
		wr[i] = make_request(port, peer, fragment);
		set_tag(&wr[i], TAG(self->next_frame, count, i));
	}
	self->next_frame++;
	return true;
}

/* Returns how many requests the next frame has made: 0 if it has to wait. */
static uint32_t
request_frame(struct nr_port *port, struct rove_send_wr *wr, uint32_t room)
{
	struct rte_mbuf *frame = *nr_ring_at(&port->tx, port->tx_posted);
	uint32_t count = (frame->pkt_len - 1) / port->datagram.fragment_len + 1;
	struct rte_ether_addr copy;
	const struct rte_ether_addr *to = rte_pktmbuf_read(frame, 0, sizeof(copy), &copy);
	struct nr_peer *peer = nr_directory_find(port->datagram.directory, to);

	if (count > room || (count > 1 && !split(port, peer, frame, wr, count)))
		return 0;
	if (count == 1) {
		rte_pktmbuf_refcnt_update(frame, 1);
		wr[0] = make_request(port, peer, frame);
	}
	wr[count - 1].wr_id = ++port->tx_posted;
	if (peer != NULL)
		peer->needed = port->tx_posted;
	else
		port->counters[NR_TX_FLOODED] += rte_is_unicast_ether_addr(to);
	return count;
}

static void
datagram_post(struct nr_port *port)
{
	struct rove_send_wr wr[NR_MAX_FRAGMENTS];
	uint32_t count;

	do {
		uint32_t room = RTE_MIN(rove_qp_send_room(port->qp), RTE_DIM(wr)), made = 1;

		for (count = 0; port->tx_posted != port->tx.head && made > 0; count += made)
			made = request_frame(port, wr + count, room - count);
		nr_post_sends(port, wr, count);
	} while (count > 0 && port->ready);
}

/* A frame's fragments are sent in order, so any other tag discards the partial frame. */
static struct rte_mbuf *
reassemble(struct nr_port *port, struct nr_peer *peer, struct rte_mbuf *fragment, uint32_t tag)
{
	struct rte_mbuf *frame = peer->partial;

	peer->partial = NULL;
	if (frame != NULL && (tag != peer->next_tag || rte_pktmbuf_chain(frame, fragment) != 0)) {
		port->counters[NR_RX_INCOMPLETE]++;
		rte_pktmbuf_free(frame);
		frame = NULL;
	} else if (frame == NULL && TAG_INDEX(tag) != 0) {
		port->counters[NR_RX_INCOMPLETE] += (tag ^ peer->next_tag) >= TAG(1, 0, 0);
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
learn(struct nr_port *port, struct nr_peer *peer, const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);

	if (frame->data_len >= sizeof(*header) && rte_is_unicast_ether_addr(&header->src_addr) &&
	    (peer == NULL || !nr_directory_learn(port, &header->src_addr, peer)))
		port->counters[NR_UNLEARNED]++;
}

static struct rte_mbuf *
datagram_take(struct nr_port *port, const struct rove_wc *wc)
{
	struct nr_peer *peer = nr_directory_sender(port, wc);
	uint32_t tag = wc->flags & ROVE_WC_WITH_IMM ? rte_be_to_cpu_32(wc->imm_data) : TAG(0, 1, 0);

	if (TAG_INDEX(tag) == 0)
		learn(port, peer, wc->mbuf);
	if (TAG_COUNT(tag) == 1)
		return wc->mbuf;
	if (TAG_COUNT(tag) != 0 && TAG_COUNT(tag) <= NR_MAX_FRAGMENTS && peer != NULL)
		return reassemble(port, peer, wc->mbuf, tag);
	port->counters[NR_RX_INCOMPLETE] += TAG_COUNT(tag) != 0 && TAG_INDEX(tag) == 0;
	rte_pktmbuf_free(wc->mbuf);
	return NULL;
}

const struct nr_mode nr_datagram_mode = {
	.open = datagram_open,
	.close = datagram_close,
	.tick = nr_directory_age,
	.post = datagram_post,
	.take = datagram_take,
};
