/* SPDX-License-Identifier: BSD-3-Clause */
/* Scatters a packet into the next buffers of a receive queue, and describes it in a completion. */
#include <netinet/tcp.h>
#include <sys/param.h>

#include "device/queue.h"
#include "kernel/memory.h"

enum {
	L4_NONE,
	L4_TCP,
	L4_UDP,
	L4_TCP_EMPTY_ACK,
	L4_TCP_ACK
};

void
rq_set_state(struct rq *rq, enum queue_state state)
{
	if (state == QUEUE_RESET)
		rq->work.next = rq->strides.used = 0;
	rq->work.state = state;
	rq->starved = false;
}

static bool
has_buffer(struct rq *rq)
{
	uint16_t posted = work_queue_record(&rq->work) - rq->work.next;

	if (posted <= rq->work.size)
		return posted != 0;
	if (rq->work.state == QUEUE_READY)
		violation(rq->work.owner->port, "ring overrun: RQ %#x has %u of %u WQEs posted",
			  rq->work.owner->handle, posted, rq->work.size);
	rq->work.state = QUEUE_ERROR;
	return false;
}

static void
fail_wqe(struct rq *rq, uint8_t syndrome)
{
	struct cqe cqe = {0};

	field_put(&cqe, CQE_QUEUE_OR_TAG, rq->work.owner->handle);
	cq_complete(&rq->work, &cqe, MLX5_CQE_RESP_ERR, syndrome);
	rq->work.next++;
	rq->strides.used = 0;
	/* A frame that outgrows its buffers is the sender's fault, and the queue goes on. */
	if (syndrome != MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
		rq->work.state = QUEUE_ERROR;
}

bool
rq_flush(struct rq *rq)
{
	uint32_t flushed = 0;

	if (rq->work.state != QUEUE_ERROR || rq->work.owner->context->removed)
		return false;
	for (; flushed < rq->work.size && has_buffer(rq); flushed++)
		fail_wqe(rq, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	return flushed;
}

static uint8_t
scatter(const struct rq *rq, const uint8_t *bytes, size_t len)
{
	const uint8_t *wqe = rq->work.ring + (size_t)(rq->work.next % rq->work.size) * rq->stride;

	for (const uint8_t *segment = wqe; len && segment < wqe + rq->stride;
	     segment += SEGMENT_SIZE) {
		uint32_t room = load32(segment) ?: 1U << 31, key = load32(segment + 4);
		uint8_t *to;

		if (key == MLX5_INVALID_LKEY)
			break;
		to = memory_access(rq->work.pd, key, load64(segment + 8), room,
				   IBV_ACCESS_LOCAL_WRITE);
		if (!to)
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		room = MIN(room, len);
		memcpy(to, bytes, room);
		bytes += room;
		len -= room;
	}
	return len ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : 0;
}

uint8_t
rq_take_message(struct rq *rq, const uint8_t *bytes, size_t len)
{
	struct cqe cqe = {0};
	uint8_t syndrome;

	if (rq->work.state != QUEUE_READY)
		return MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
	if (!has_buffer(rq))
		return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
	syndrome = scatter(rq, bytes, len);
	if (syndrome) {
		fail_wqe(rq, syndrome);
		return MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
	}
	field_put(&cqe, CQE_QUEUE_OR_TAG, rq->work.owner->handle);
	field_put(&cqe, CQE_BYTE_COUNT, len);
	cq_complete(&rq->work, &cqe, MLX5_CQE_RESP_SEND, 0);
	rq->work.next++;
	return 0;
}

static uint32_t
strides_for(const struct rq *rq, size_t len)
{
	return howmany(rq->strides.shift + len, rq->strides.size);
}

static uint8_t
put_in_strides(const struct rq *rq, const uint8_t *bytes, size_t len)
{
	const uint8_t *segment =
		rq->work.ring + (size_t)(rq->work.next % rq->work.size) * rq->stride + SEGMENT_SIZE;
	uint64_t room = (uint64_t)rq->strides.count * rq->strides.size;
	uint8_t *to;

	if (load32(segment) != room) {
		violation(rq->work.owner->port, "a WQE of RQ %#x is not as long as its strides",
			  rq->work.owner->handle);
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
	}
	if (strides_for(rq, len) > rq->strides.count)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	to = memory_access(rq->work.pd, load32(segment + 4), load64(segment + 8), room,
			   IBV_ACCESS_LOCAL_WRITE);
	if (!to)
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	memcpy(to + (size_t)rq->strides.used * rq->strides.size + rq->strides.shift, bytes, len);
	return 0;
}

/* Here the completion's WQE counter is the first stride, and the WQE has a field of its own. */
static void
complete_strides(struct rq *rq, struct cqe *cqe, uint32_t count)
{
	struct work_queue at_stride = rq->work;

	at_stride.next = rq->strides.used;
	field_put(cqe, CQE_STRIDING_WQE, rq->work.next);
	field_put(cqe, CQE_STRIDES, count);
	cq_complete(&at_stride, cqe, MLX5_CQE_RESP_SEND, 0);
	rq->strides.used = (rq->strides.used + count) % rq->strides.count;
	rq->work.next += rq->strides.used == 0;
}

/* A frame never spans two WQEs. A filler uses up the strides that are too few for it. */
static void
make_room(struct rq *rq, size_t len)
{
	uint32_t left = rq->strides.count - rq->strides.used;
	struct cqe cqe = {0};

	if (rq->strides.used == 0 || strides_for(rq, len) <= left)
		return;
	field_put(&cqe, CQE_FILLER, 1);
	complete_strides(rq, &cqe, left);
	port_add(rq->work.owner->port, COUNT_RX_FILLERS, 1);
}

static unsigned int
l4_type(const struct headers *headers)
{
	if (!headers->l4)
		return L4_NONE;
	if (headers->protocol == IPPROTO_UDP)
		return L4_UDP;
	if (!(load16(headers->l4 + TCP_FLAGS) & TH_ACK))
		return L4_TCP;
	return headers->end && headers->end - headers->l4 == (headers->l4[TCP_FLAGS] >> 4) * 4 ?
		       L4_TCP_EMPTY_ACK :
		       L4_TCP_ACK;
}

static void
describe(struct cqe *cqe, const struct qp *qp, const struct packet *packet)
{
	const struct headers *headers = &packet->outer;

	if (qp->sees_tunnels && (packet->inner.l2 || packet->inner.l3)) {
		field_put(cqe, CQE_TUNNELLED, 1);
		field_put(cqe, CQE_OUTER_IPV6, headers->ip_version == 6);
		headers = &packet->inner;
	}
	field_put(cqe, CQE_QUEUE_OR_TAG, packet->flow_tag);
	field_put(cqe, CQE_L2_OK, 1);
	if (!headers->l3)
		return;
	field_put(cqe, CQE_L3_TYPE,
		  headers->ip_version == 4 ? MLX5_CQE_L3_HDR_TYPE_IPV4 : MLX5_CQE_L3_HDR_TYPE_IPV6);
	field_put(cqe, CQE_L4_TYPE, l4_type(headers));
	field_put(cqe, CQE_FRAGMENT, headers->fragment);
	field_put(cqe, CQE_L3_OK, checksum_l3_is_good(headers));
	field_put(cqe, CQE_L4_OK, checksum_l4_is_good(headers));
}

static void
fill_wqe(struct rq *rq, struct cqe *cqe, const struct packet *packet)
{
	static uint8_t untagged[PORT_MAX_FRAME];
	struct port *port = rq->work.owner->port;
	const uint8_t *bytes = packet->bytes, *tag = packet->outer.vlan;
	size_t len = packet->len;
	uint8_t syndrome;

	if (rq->strips_vlan && tag && load16(tag) == ETH_P_8021Q) {
		field_put(cqe, CQE_VLAN_STRIPPED, 1);
		field_put(cqe, CQE_VLAN, load16(tag + ETH_TLEN));
		len -= VLAN_TAG_LEN;
		memcpy(untagged, bytes, ETHER_TYPE);
		memcpy(untagged + ETHER_TYPE, tag + VLAN_TAG_LEN, len - ETHER_TYPE);
		bytes = untagged;
	}
	syndrome = port_take(port, SET_RX_ERROR) ?:
			   (rq->strides.count ? put_in_strides : scatter)(rq, bytes, len);
	if (syndrome) {
		fail_wqe(rq, syndrome);
		return;
	}
	port_add(port, COUNT_RX_PACKETS, 1);
	port_add(port, COUNT_RX_BYTES, len);
	field_put(cqe, CQE_BYTE_COUNT, len);
	if (rq->strides.count) {
		complete_strides(rq, cqe, strides_for(rq, len));
		return;
	}
	cq_complete(&rq->work, cqe, MLX5_CQE_RESP_SEND, 0);
	rq->work.next++;
}

bool
rq_deliver(struct qp *qp, const struct packet *packet, bool may_wait)
{
	uint32_t hash = rss_hash(packet, qp->hash_fields, qp->hash_key);
	struct rq *rq = qp->table ? qp->table->rqs[hash % qp->table->size] : &qp->rq;
	struct cqe cqe = {0};

	if (rq->work.state == QUEUE_READY)
		make_room(rq, packet->len);
	if (rq->work.state != QUEUE_READY) {
		port_add(qp->object.port, COUNT_RX_QUEUE_DOWN, 1);
	} else if (has_buffer(rq)) {
		rq->starved = false;
		field_put(&cqe, CQE_HASH, hash);
		describe(&cqe, qp, packet);
		fill_wqe(rq, &cqe, packet);
	} else if (may_wait && !rq->starved) {
		return false;
	} else {
		rq->starved = true;
		if (rq->out_of_buffer)
			++*rq->out_of_buffer;
		port_add(qp->object.port, COUNT_RX_OUT_OF_BUFFER, 1);
	}
	return true;
}
