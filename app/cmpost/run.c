/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The steps of a run, in ucmatose's order: once all connections are open the server sends, the
 * client replies, and the server disconnects.
 */

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "cmpost/cmpost.h"

/* Connections in one step at a time. Linux receives 512 management datagrams before it drops. */
#define WINDOW 64
/* Connection requests per poll iteration. A small batch lets the server work in parallel. */
#define BATCH 8
#define SPIN_SECONDS 0.01
/* How long a client retries while nobody listens, so that both ends can be started at once. */
#define LISTENER_WAIT_MS 1000
#define GREETING "rove cmpost "

static void
add_step_time(struct end *end, enum step step)
{
	uint64_t now = rte_rdtsc();

	end->ticks[step] += end->mark != 0 ? now - end->mark : 0;
	end->mark = now;
}

static void
set_param(struct end *end)
{
	const struct options *options = end->options;

	snprintf(end->settings, sizeof(end->settings), GREETING "-c %u -C %u -S %u",
		 (uint32_t)options->connections, (uint32_t)options->count, (uint32_t)options->size);
	end->param = (struct rove_cm_param){
		.size = sizeof(end->param),
		.private_data = end->settings,
		.private_data_len = SETTINGS_SIZE,
		.timeout_ms = options->seconds * 1000,
		.mask = ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC |
			(end->client || options->ack_timeout != UNSET ? ROVE_QP_TIMEOUT : 0),
		.timeout = options->ack_timeout != UNSET ? options->ack_timeout : ENDPOINT_TIMEOUT,
		.traffic_class = options->tos,
		.listener_wait_ms = end->client ? LISTENER_WAIT_MS : 0,
	};
}

/* Fails if the peer is rove cmpost with a different -c, -C or -S. */
static int
compare_settings(const struct end *end, const struct rove_cm_id *id)
{
	struct rove_cm_info info = {.size = sizeof(info)};

	rove_cm_query(id, &info);
	if (info.private_data_len < SETTINGS_SIZE ||
	    memcmp(info.private_data, GREETING, strlen(GREETING)) != 0 ||
	    memcmp(info.private_data, end->settings, SETTINGS_SIZE) == 0)
		return STATUS_OK;
	return fail("the peer runs '%.*s': give both ends the same -c, -C and -S", SETTINGS_SIZE,
		    (const char *)info.private_data);
}

static int
create_qp(struct end *end, struct connection *connection)
{
	const struct options *options = end->options;
	struct endpoint *endpoint = &end->endpoint;
	struct endpoint_attr attr = {.send_depth = options->count, .recv_depth = options->count};
	struct rove_sge sge = {(uintptr_t)endpoint->buffer + options->size, options->size,
			       rove_mr_lkey(endpoint->mr)};
	struct rove_recv_wr wr = {connection - end->connections, .sg_list = &sge, .num_sge = 1};
	int status = endpoint_create_qp(endpoint, &attr, &connection->qp) ?:
			     check(rove_cm_attach(connection->id, connection->qp));

	for (uint64_t i = 0; i < options->count && status == STATUS_OK; i++)
		status = check(rove_post_recv(connection->qp, &wr, 1));
	add_step_time(end, STEP_QP);
	return status;
}

static int
begin_connection(struct end *end)
{
	struct connection *connection = &end->connections[end->begun++];
	int status;

	add_step_time(end, STEP_HANDSHAKE);
	status = manager_resolve(end->endpoint.device, &end->addresses, connection, ROVE_QPT_RC,
				 &connection->id);
	add_step_time(end, STEP_ADDRESS);
	return status				  ?:
		       create_qp(end, connection) ?:
		       check(rove_cm_connect(connection->id, &end->param));
}

static int
take_request(struct end *end, struct rove_cm_id *id)
{
	int status = compare_settings(end, id);
	struct connection *connection;

	if (status != STATUS_OK || end->begun == end->options->connections) {
		rove_cm_reject(id, end->settings, SETTINGS_SIZE);
		rove_cm_destroy(id);
		return status;
	}
	add_step_time(end, STEP_HANDSHAKE);
	connection = &end->connections[end->begun++];
	connection->id = id;
	rove_cm_set_context(id, connection);
	return create_qp(end, connection) ?: check(rove_cm_accept(id, &end->param));
}

/* The server ends a connection once it has all the replies, whose ACKs may then be missing. */
static int
take_disconnect(struct end *end, const struct rove_cm_event *event)
{
	const struct connection *connection = event->context;

	end->closed++;
	if (event->status != 0)
		return fail("%s", rove_cm_error(event->id));
	if (end->client ? end->begun < end->options->connections ||
				  (end->options->count > 0 && !connection->posted) :
			  end->closing == 0)
		return fail(
			"the peer disconnected early: it has ended, or has another -c, -C or -S");
	return STATUS_OK;
}

static int
take_event(struct end *end, const struct rove_cm_event *event)
{
	switch (event->type) {
	case ROVE_CM_EVENT_CONNECT_REQUEST:
		return take_request(end, event->id);
	case ROVE_CM_EVENT_ESTABLISHED:
		end->established++;
		return STATUS_OK;
	case ROVE_CM_EVENT_DISCONNECTED:
		return take_disconnect(end, event);
	case ROVE_CM_EVENT_TIMEWAIT_EXIT:
		return STATUS_OK;
	default:
		return compare_settings(end, event->id) ?: fail("%s", rove_cm_error(event->id));
	}
}

/* Flush errors are ignored: the disconnect or error that caused them is handled separately. */
static int
take_completion(struct end *end, const struct rove_wc *wc)
{
	struct connection *connection = &end->connections[wc->wr_id];

	if (wc->status == ROVE_WC_LOC_LEN_ERR || wc->status == ROVE_WC_REM_INV_REQ_ERR)
		return fail("a message did not fit its receive: give both ends the same -S");
	if (wc->status != ROVE_WC_SUCCESS && wc->status != ROVE_WC_WR_FLUSH_ERR)
		return fail("%s", rove_qp_error(connection->qp));
	if (wc->status != ROVE_WC_SUCCESS)
		return STATUS_OK;
	if (wc->opcode == ROVE_WC_SEND)
		end->sent++;
	else if (wc->byte_len != end->options->size)
		return fail("a message of %u bytes came: give both ends the same -S", wc->byte_len);
	else
		end->fully_received += ++connection->received == end->options->count;
	return STATUS_OK;
}

static int
fail_on_timeout(const struct end *end)
{
	const struct options *options = end->options;

	return fail("nothing has happened for %" PRIu64 " seconds, with %" PRIu64 " of %" PRIu64
		    " connections made and the messages of %" PRIu64
		    " received: the peer has stopped, or has another -c or -C",
		    options->seconds, end->established, options->connections, end->fully_received);
}

/* Times out a second later than the connection manager, whose errors are more specific. */
static int
handle_idle_poll(struct end *end)
{
	double now = seconds_now();

	if (end->last_progress == 0)
		end->last_progress = now;
	if (interrupted)
		return fail("interrupted");
	if (report_first_error() != NULL)
		return STATUS_FAILED; /* on loop, the other end has failed */
	end->channel.qp = end->begun > 0 ? end->connections[end->begun - 1].qp : NULL;
	if (now - end->last_progress > 1 && channel_peer_is_paused(&end->channel))
		end->last_progress = now;
	if (end->begun > 0 && now - end->last_progress > end->options->seconds + 1)
		return fail_on_timeout(end);
	if (now - end->last_progress > SPIN_SECONDS)
		return waiter_sleep(&end->waiter, WAITER_LONGEST_SLEEP);
	sched_yield();
	return STATUS_OK;
}

static int
poll_once(struct end *end)
{
	struct rove_device *device = end->endpoint.device;
	int status = STATUS_OK, events = 0, count;
	struct rove_cm_event event;
	struct rove_wc wc[WINDOW];

	if (rove_poll(device) > 0)
		end->waiter.idle_polls = 0;
	count = rove_cq_poll(end->endpoint.cq, wc, WINDOW);
	for (int i = 0; i < count && status == STATUS_OK; i++)
		status = take_completion(end, &wc[i]);
	for (; status == STATUS_OK && rove_cm_poll(device, &event) == 1; events++)
		status = take_event(end, &event);
	if (count != 0 || events > 0) {
		end->waiter.idle_polls = 0;
		end->last_progress = 0;
		return status ?: check(count);
	}
	return ++end->waiter.idle_polls > WAITER_SPINS ? handle_idle_poll(end) : STATUS_OK;
}

static int
post_messages(struct end *end)
{
	const struct options *options = end->options;
	struct connection *connection = &end->connections[end->posted];
	struct rove_sge sge = {(uintptr_t)end->endpoint.buffer, options->size,
			       rove_mr_lkey(end->endpoint.mr)};
	struct rove_send_wr wr = {end->posted++, .sg_list = &sge, .num_sge = 1,
				  .opcode = ROVE_WR_SEND};
	int status = STATUS_OK;

	connection->posted = true;
	for (uint64_t i = 1; i <= options->count && status == STATUS_OK; i++) {
		wr.flags = i == options->count ? ROVE_SEND_SIGNALED : 0;
		status = check(rove_post_send(connection->qp, &wr, 1));
	}
	return status;
}

static int
connect_all(struct end *end)
{
	uint64_t all = end->options->connections;
	int status = STATUS_OK;

	while (status == STATUS_OK && end->established < all) {
		for (int i = 0; status == STATUS_OK && i < BATCH && end->client &&
				end->begun < RTE_MIN(all, end->established + WINDOW);
		     i++)
			status = begin_connection(end);
		status = status ?: poll_once(end);
	}
	add_step_time(end, STEP_HANDSHAKE);
	return status;
}

static int
exchange(struct end *end)
{
	uint64_t all = end->options->count > 0 ? end->options->connections : 0;
	int status = STATUS_OK;

	while (status == STATUS_OK &&
	       (end->fully_received < all || (end->sent < all && end->closed == 0))) {
		if ((!end->client || end->fully_received == all) &&
		    end->posted < RTE_MIN(all, end->sent + WINDOW))
			status = post_messages(end);
		else
			status = poll_once(end);
	}
	add_step_time(end, STEP_EXCHANGE);
	return status;
}

static int
disconnect_all(struct end *end)
{
	uint64_t all = end->options->connections;
	int status = STATUS_OK;

	while (status == STATUS_OK && end->closed < all) {
		if (!end->client && end->closing < RTE_MIN(all, end->closed + WINDOW))
			status = check(rove_cm_disconnect(end->connections[end->closing++].id));
		else
			status = poll_once(end);
	}
	add_step_time(end, STEP_DISCONNECT);
	return status;
}

static void
destroy_all(struct end *end)
{
	for (uint64_t i = 0; i < end->begun; i++) {
		if (end->connections[i].id != NULL)
			rove_cm_destroy(end->connections[i].id);
		if (end->connections[i].qp != NULL)
			rove_qp_destroy(end->connections[i].qp);
	}
	add_step_time(end, STEP_DESTROY);
}

int
cmpost_run(struct end *end)
{
	int status = connect_all(end) ?: exchange(end) ?: disconnect_all(end);

	destroy_all(end);
	/* Our last DREP may be lost, and after an error a DREQ or a REJ may be. */
	if (end->client ? end->established > 0 : status != STATUS_OK)
		waiter_linger(&end->waiter);
	return status;
}

int
cmpost_prepare(struct end *end)
{
	const struct options *options = end->options;
	struct endpoint *endpoint = &end->endpoint;
	bool loop = endpoint_is_loop(options->device);
	struct endpoint_attr attr = {
		.buffer_size = 2 * options->size + 1,
		.completions = RTE_MAX(2 * options->connections * options->count, UINT64_C(1)),
	};
	int status = endpoint_create_memory(endpoint, &attr);

	end->waiter = (struct waiter){endpoint->device, .channel = &end->channel};
	set_param(end);
	end->connections = calloc(options->connections, sizeof(*end->connections));
	if (end->connections == NULL)
		return fail("too little memory for the connections: free some, or lower -c");
	if (status == STATUS_OK && options->bind != NULL)
		status = manager_find_host(options->bind, end->client ? 0 : options->port, NULL,
					   &end->addresses.local);
	if (status != STATUS_OK)
		return status;
	if (end->client)
		return manager_find_host(options->host	       ?:
						 options->bind ?:
								 "127.0.0.1",
					 options->port, endpoint->device, &end->addresses.peer);
	status = manager_listen(endpoint->device, &end->addresses.local, options->port, ROVE_QPT_RC,
				&end->listener);
	if (status == STATUS_OK && !loop)
		fprintf(report_text(), "Listening on port %" PRIu64 " of %s\n", options->port,
			endpoint->info.name);
	return status;
}

void
cmpost_release(struct end *end)
{
	if (end->listener != NULL)
		rove_cm_destroy(end->listener);
	free(end->connections);
}
