/* SPDX-License-Identifier: BSD-3-Clause */
/* Connected mode: each frame is a SEND on one RC connection, which is made again if it fails. */

#include <rte_random.h>

#include "port.h"

#define MAGIC RTE_BE32(0x45746831) /* "Eth1" */
#define HANDSHAKE_MS 2000
#define PROBE_MS 500

/* The private data of the request and of the reply. */
struct hello {
	rte_be32_t magic;
	rte_be32_t received; /* frames, in the session */
	rte_be64_t session;  /* the listener chooses it */
};

static void
make_address(const struct in6_addr *gid, uint16_t number, struct sockaddr_storage *storage)
{
	struct sockaddr_in ipv4 = {AF_INET, htons(number), {gid->s6_addr32[3]}, {0}};
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(number), 0, *gid, 0};

	if (IN6_IS_ADDR_V4MAPPED(gid))
		memcpy(storage, &ipv4, sizeof(ipv4));
	else
		memcpy(storage, &ipv6, sizeof(ipv6));
}

static bool
read_hello(const struct rove_cm_id *id, struct hello *hello)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	if (rove_cm_query(id, &info) < 0 || info.private_data_len < sizeof(*hello))
		return false;
	memcpy(hello, info.private_data, sizeof(*hello));
	return hello->magic == MAGIC;
}

static int
send_hello(struct nr_port *port, int (*send)(struct rove_cm_id *, const struct rove_cm_param *))
{
	struct nr_connected *self = &port->connected;
	struct hello hello = {MAGIC, rte_cpu_to_be_32(self->received),
			      rte_cpu_to_be_64(self->session)};
	struct rove_cm_param param = {
		.size = sizeof(param),
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		.timeout_ms = HANDSHAKE_MS,
		.mask = ROVE_QP_TIMEOUT,
		.timeout = port->args.timeout,
	};
	int ret = nr_qp_create(port, ROVE_QPT_RC) ?: rove_cm_attach(self->id, port->qp);

	if (ret < 0)
		return ret;
	nr_post_receives(port);
	return send(self->id, &param);
}

/* It is unknown which outstanding frames the previous peer received, so none is sent again. */
static void
begin_session(struct nr_port *port, uint64_t session)
{
	nr_tx_abandon(port, port->tx_posted);
	port->connected.session = session;
	port->connected.first_tx = port->tx_posted;
	port->connected.received = 0;
}

/* Goes back to the first frame that the peer lacks. */
static bool
resume_session(struct nr_port *port, const struct hello *hello)
{
	uint32_t next = port->connected.first_tx + rte_be_to_cpu_32(hello->received);

	if (hello->session == 0 || rte_be_to_cpu_64(hello->session) != port->connected.session ||
	    next - port->tx.tail > port->tx_posted - port->tx.tail)
		return false;
	nr_tx_complete(port, next);
	port->tx_posted = next;
	return true;
}

static void
on_request(struct nr_port *port, struct rove_cm_id *id)
{
	struct nr_connected *self = &port->connected;
	struct hello hello;
	bool ours = read_hello(id, &hello);

	if (ours && self->id == NULL && !port->broken) {
		self->id = id;
		if (!resume_session(port, &hello))
			begin_session(port, rte_rand() | 1);
		if (send_hello(port, rove_cm_accept) < 0)
			nr_fail(port, rove_last_error());
		return;
	}
	/*
	 * Reject other peers while one is connected. If the request is from the present peer, drop
	 * the old connection, so that its next attempt succeeds.
	 */
	if (ours && rte_be_to_cpu_64(hello.session) == self->session)
		nr_fail(port, "the peer has lost the connection");
	rove_cm_reject(id, NULL, 0);
	rove_cm_destroy(id);
}

static void
on_established(struct nr_port *port)
{
	struct nr_connected *self = &port->connected;
	struct hello hello;

	if (self->listener == NULL) {
		if (!read_hello(self->id, &hello)) {
			nr_fail(port, "what listens there is no net_rove port: check cm_port=");
			return;
		}
		if (!resume_session(port, &hello))
			begin_session(port, rte_be_to_cpu_64(hello.session));
	}
	if (port->broken)
		return;
	self->probe_at = port->now;
	port->counters[NR_CONNECTIONS]++;
	nr_set_ready(port, true);
}

static void
connected_poll_events(struct nr_port *port)
{
	struct rove_cm_event event;

	while (unlikely(rove_cm_poll(port->device, &event) == 1)) {
		if (event.type == ROVE_CM_EVENT_CONNECT_REQUEST)
			on_request(port, event.id);
		else if (event.type == ROVE_CM_EVENT_ESTABLISHED)
			on_established(port);
		else
			nr_fail(port, rove_cm_error(event.id) ?: "the peer has disconnected");
	}
}

static int
connected_open(struct nr_port *port)
{
	struct nr_connected *self = &port->connected;
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	int ret;

	make_address(&port->args.peer, port->args.cm_port, &storage);
	if (IN6_IS_ADDR_UNSPECIFIED(&port->args.peer)) {
		ret = rove_cm_create(port->device, NULL, &self->listener);
		ret = ret ?: rove_cm_bind(self->listener, address);
		return ret ?: rove_cm_listen(self->listener, 0);
	}
	ret = rove_cm_create(port->device, NULL, &self->id);
	ret = ret ?: rove_cm_resolve(self->id, address);
	return ret ?: send_hello(port, rove_cm_connect);
}

static void
connected_close(struct nr_port *port)
{
	struct nr_connected *self = &port->connected;

	if (self->id != NULL)
		rove_cm_destroy(self->id);
	if (self->listener != NULL)
		rove_cm_destroy(self->listener);
	self->id = self->listener = NULL;
}

/*
 * Sends a keepalive, since only a request detects a dead peer. An empty WRITE needs no rkey and no
 * receive.
 */
static void
connected_tick(struct nr_port *port)
{
	struct rove_send_wr probe = {.wr_id = port->tx_posted, .opcode = ROVE_WR_RDMA_WRITE};

	if (!nr_is_due(port, port->connected.probe_at) || nr_ring_count(&port->tx) > 0 ||
	    rove_qp_send_room(port->qp) == 0)
		return;
	port->connected.probe_at = port->now + NR_TICKS(PROBE_MS);
	nr_post_sends(port, &probe, 1);
}

/* Rove gets a reference of its own, since the ring may have to send the frame again. */
static void
connected_post(struct nr_port *port)
{
	struct rove_send_wr wr[NR_BURST];
	uint32_t count = NR_BURST;

	while (count == NR_BURST && port->ready) {
		count = RTE_MIN(port->tx.head - port->tx_posted, rove_qp_send_room(port->qp));
		count = RTE_MIN(count, (uint32_t)NR_BURST);
		for (uint32_t i = 0; i < count; i++) {
			struct rte_mbuf *frame = *nr_ring_at(&port->tx, port->tx_posted++);

			rte_pktmbuf_refcnt_update(frame, 1);
			wr[i] = (struct rove_send_wr){
				.wr_id = port->tx_posted,
				.mbuf = frame,
				.opcode = ROVE_WR_SEND,
				.flags = ROVE_SEND_MBUF,
			};
		}
		nr_post_sends(port, wr, count);
	}
}

static struct rte_mbuf *
connected_take(struct nr_port *port, const struct rove_wc *wc)
{
	port->connected.received++;
	return wc->mbuf;
}

const struct nr_mode nr_connected_mode = {
	.open = connected_open,
	.close = connected_close,
	.poll_events = connected_poll_events,
	.tick = connected_tick,
	.post = connected_post,
	.take = connected_take,
};
