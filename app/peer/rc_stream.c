/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends each piece of a stream as one SEND, through two small rings of buffers. */

#include "peer/rc_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

/* The ends take turns, so few messages are ever under way. */
#define DEPTH 8
/* The smallest, so that the ends can still report a path that drops the test's long packets. */
#define PATH_MTU 256

struct rc_stream {
	struct rove_device *device;
	struct rove_cm_id *id;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_mr *mr;
	struct rove_qp *qp;
	uint32_t sent, acknowledged, received, read; /* in messages */
	uint32_t offset;			     /* in the first unread message */
	uint32_t lengths[DEPTH];
	bool ended;
	uint8_t out[DEPTH][RC_STREAM_MESSAGE], in[DEPTH][RC_STREAM_MESSAGE];
};

/* A port space apart from that of the test's own connections, which have the same port number. */
static int
create_id(struct rove_device *device, struct rove_cm_id **id)
{
	struct rove_cm_id_attr attr = {sizeof(attr), .port_space = ROVE_CM_PS_IB};

	return rove_cm_create(device, &attr, id);
}

int
rc_stream_listen(struct rove_device *device, uint16_t port, struct rove_cm_id **listener)
{
	struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct rove_cm_id *id;
	int ret = create_id(device, &id);

	if (ret < 0)
		return ret;
	ret = rove_cm_bind(id, (struct sockaddr *)&any) ?: rove_cm_listen(id, 0);
	if (ret < 0)
		rove_cm_destroy(id);
	else
		*listener = id;
	return ret;
}

static int
post_receive(struct rc_stream *stream, uint32_t slot)
{
	struct rove_sge sge = {(uintptr_t)stream->in[slot], RC_STREAM_MESSAGE,
			       rove_mr_lkey(stream->mr)};

	return RTE_MIN(rove_post_recv(stream->qp, &(struct rove_recv_wr){0, &sge, .num_sge = 1}, 1),
		       0);
}

static int
attach_qp(struct rc_stream *stream)
{
	struct rove_cq_attr cq = {sizeof(cq), .cqe = 2 * DEPTH};
	struct rove_mr_attr mr = {sizeof(mr), .addr = stream, .length = sizeof(*stream),
				  .access = ROVE_ACCESS_LOCAL_WRITE};
	struct rove_qp_init_attr qp = {
		.size = sizeof(qp),
		.max_send_wr = DEPTH,
		.max_recv_wr = DEPTH,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.flags = ROVE_QP_SIGNAL_ALL,
	};
	int ret = rove_pd_create(stream->device, &stream->pd);

	ret = ret ?: rove_cq_create(stream->device, &cq, &stream->cq);
	ret = ret ?: rove_mr_register(stream->pd, &mr, &stream->mr);
	qp.send_cq = qp.recv_cq = stream->cq;
	ret = ret ?: rove_qp_create(stream->pd, &qp, &stream->qp);
	ret = ret ?: rove_cm_attach(stream->id, stream->qp);
	for (uint32_t slot = 0; slot < DEPTH && ret == 0; slot++)
		ret = post_receive(stream, slot);
	return ret;
}

static int
create(struct rove_device *device, struct rove_cm_id *id, struct rc_stream **result)
{
	void *memory;
	int ret = rove_buffer_alloc(device, sizeof(**result), &memory);

	if (ret < 0) {
		rove_cm_destroy(id);
		return ret;
	}
	*result = memset(memory, 0, sizeof(**result));
	(*result)->device = device;
	(*result)->id = id;
	return 0;
}

int
rc_stream_accept(struct rove_device *device, struct rove_cm_id *request, struct rc_stream **stream)
{
	return create(device, request, stream) ?:
		       attach_qp(*stream)      ?:
						 rove_cm_accept(request, NULL);
}

int
rc_stream_connect(struct rove_device *device, const struct sockaddr_storage *server,
		  uint32_t timeout_ms, struct rc_stream **stream)
{
	struct rove_cm_param param = {sizeof(param), .timeout_ms = timeout_ms,
				      .path_mtu = PATH_MTU};
	struct rove_cm_id *id;
	int ret = create_id(device, &id) ?: create(device, id, stream);

	ret = ret ?: rove_cm_resolve(id, (const struct sockaddr *)server);
	return ret ?: attach_qp(*stream) ?: rove_cm_connect(id, &param);
}

int
rc_stream_handshake(struct rc_stream *stream)
{
	struct rove_cm_event event;

	while (rove_cm_poll(stream->device, &event) > 0) {
		if (event.id != stream->id)
			rove_cm_destroy(event.id);
		else if (event.type == ROVE_CM_EVENT_ESTABLISHED)
			return 0;
		else
			return rove_cm_error(event.id) != NULL ? event.status : -ECONNRESET;
	}
	return -EINPROGRESS;
}

/* A disconnect flushes the receives, after those that have completed. */
static void
take_completions(struct rc_stream *stream)
{
	struct rove_wc wc;

	while (rove_cq_poll(stream->cq, &wc, 1) == 1) {
		if (wc.status != ROVE_WC_SUCCESS)
			stream->ended = true;
		else if (wc.opcode == ROVE_WC_RECV)
			stream->lengths[stream->received++ % DEPTH] = wc.byte_len;
		else
			stream->acknowledged++;
	}
}

ssize_t
rc_stream_send(struct rc_stream *stream, const void *data, size_t len)
{
	uint8_t *buffer = stream->out[stream->sent % DEPTH];
	struct rove_sge sge = {(uintptr_t)buffer, RTE_MIN(len, (size_t)RC_STREAM_MESSAGE),
			       rove_mr_lkey(stream->mr)};
	struct rove_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = ROVE_WR_SEND};

	take_completions(stream);
	errno = stream->ended ? EPIPE : EAGAIN;
	if (stream->ended || stream->sent - stream->acknowledged == DEPTH)
		return -1;
	memcpy(buffer, data, sge.length);
	if (rove_post_send(stream->qp, &wr, 1) != 1)
		return -1;
	stream->sent++;
	return sge.length;
}

ssize_t
rc_stream_recv(struct rc_stream *stream, void *data, size_t len, int flags)
{
	uint32_t slot = stream->read % DEPTH;

	take_completions(stream);
	if (stream->read == stream->received) {
		errno = EAGAIN;
		return stream->ended ? 0 : -1;
	}
	len = RTE_MIN(len, (size_t)(stream->lengths[slot] - stream->offset));
	memcpy(data, stream->in[slot] + stream->offset, len);
	if (flags & MSG_PEEK)
		return len;
	stream->offset += len;
	if (stream->offset == stream->lengths[slot]) {
		stream->offset = 0;
		stream->read++;
		post_receive(stream, slot);
	}
	return len;
}

bool
rc_stream_is_drained(struct rc_stream *stream)
{
	if (stream->sent != stream->acknowledged)
		take_completions(stream);
	return stream->ended || stream->sent == stream->acknowledged;
}

void
rc_stream_close(struct rc_stream *stream)
{
	rove_cm_destroy(stream->id);
	if (stream->qp != NULL)
		rove_qp_destroy(stream->qp);
	if (stream->mr != NULL)
		rove_mr_deregister(stream->mr);
	if (stream->cq != NULL)
		rove_cq_destroy(stream->cq);
	if (stream->pd != NULL)
		rove_pd_destroy(stream->pd);
	rove_buffer_free(stream);
}
