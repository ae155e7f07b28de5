/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes a path with RoCE packets: Rove's path probes, and connection requests for any stack. */

#include <math.h>
#include <poll.h>
#include <string.h>

#include <rte_common.h>
#include <rte_random.h>

#include "cli/interrupt.h"
#include "doctor/path.h"
#include "peer/waiter.h"

#define ALL_WORKERS_QPN 1
/* Of the QP that a connection request names. The request is always rejected. */
#define UNUSED_QPN 2
#define DEPTH 256
#define SLOT_SIZE (ROVE_GRH_SIZE + 4096)
#define NAP_MS 1
#define RESEND_SECONDS 0.1
#define REPLY_SECONDS 0.5
#define NEXT_PROBE_SECONDS 0.005
#define LONG_PROBE_TRIES 6

static uint8_t *
slot_of(const struct path *path, uint64_t index)
{
	return path->endpoint->buffer + index * SLOT_SIZE;
}

static int
post_receive(const struct path *path, uint64_t index)
{
	struct rove_sge sge = {(uintptr_t)slot_of(path, index), SLOT_SIZE,
			       rove_mr_lkey(path->endpoint->mr)};

	return rove_post_recv(path->endpoint->qp, &(struct rove_recv_wr){index, &sge, .num_sge = 1},
			      1);
}

/* The slot after the receives' is for sending. */
int
probe_open(struct path *path)
{
	static const uint32_t masks[] = {
		[ROVE_QPS_INIT] = ROVE_QP_QKEY, [ROVE_QPS_RTS] = ROVE_QP_SQ_PSN};
	struct endpoint *endpoint = path->endpoint;
	struct endpoint_attr memory = {(DEPTH + 1) * SLOT_SIZE, .completions = 2 * DEPTH};
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.max_send_wr = DEPTH,
		.max_recv_wr = DEPTH,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.flags = ROVE_QP_SIGNAL_ALL,
		.type = ROVE_QPT_UD,
	};
	struct rove_qp_attr attr = {sizeof(attr), .qkey = ROVE_PROBE_QKEY};
	int ret;

	if (endpoint_create_memory(endpoint, &memory) != STATUS_OK)
		return STATUS_FAILED;
	init.send_cq = init.recv_cq = endpoint->cq;
	ret = rove_qp_create(endpoint->pd, &init, &endpoint->qp);
	for (attr.state = ROVE_QPS_INIT; attr.state <= ROVE_QPS_RTS && ret >= 0; attr.state++)
		ret = rove_qp_modify(endpoint->qp, &attr, ROVE_QP_STATE | masks[attr.state]);
	for (uint64_t i = 0; i < DEPTH && ret >= 0; i++)
		ret = post_receive(path, i);
	memset(slot_of(path, DEPTH), 0, SLOT_SIZE);
	path->serial = rte_rand_max(INT32_MAX);
	return check(ret);
}

void
probe_close(struct path *path)
{
	if (path->ah != NULL)
		rove_ah_destroy(path->ah);
}

bool
probe_wait(const struct path *path, double deadline)
{
	struct rove_device *device = path->endpoint->device;
	struct pollfd wake = {rove_device_fd(device), POLLIN, 0};

	if (rove_device_arm(device) == 0 && poll(&wake, 1, NAP_MS) > 0)
		rove_poll(device);
	return seconds_now() < deadline && !interrupted;
}

uint64_t
probe_counter(const struct path *path, const char *name)
{
	json_t *counters = endpoint_counters(path->endpoint);
	uint64_t value = json_integer_value(json_object_get(counters, name));

	json_decref(counters);
	return value;
}

/* The next hop is known, so the datagram leaves at once. Returns its serial number. */
static uint32_t
send_probe(struct path *path, uint32_t len, bool long_reply)
{
	struct rove_probe probe = {htonl(ROVE_PROBE_REQUEST), htonl(path->serial),
				   htonl(long_reply), .traffic_class = PROBE_CLASS};
	struct rove_sge sge = {(uintptr_t)slot_of(path, DEPTH), len,
			       rove_mr_lkey(path->endpoint->mr)};
	struct rove_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = ROVE_WR_SEND,
		.ud = {path->ah, path->peer_qpn ?: ALL_WORKERS_QPN, ROVE_PROBE_QKEY},
	};

	memcpy(slot_of(path, DEPTH), &probe, sizeof(probe));
	rove_post_send(path->endpoint->qp, &wr, 1);
	rove_poll(path->endpoint->device);
	return path->serial++;
}

static void
keep_first_reply(struct path *path, const struct rove_wc *wc, const struct rove_probe *reply)
{
	struct rove_av av = {0};

	rove_av_from_grh(path->endpoint->device, slot_of(path, wc->wr_id), &av);
	path->peer_qpn = wc->src_qp;
	path->reply = *reply;
	path->reply_class = av.traffic_class;
}

/* Takes the next reply to a probe from `first` on, and returns whether there was one. */
static bool
take_reply(struct path *path, uint32_t first, uint32_t *serial)
{
	struct rove_probe reply;
	struct rove_wc wc;

	while (rove_cq_poll(path->endpoint->cq, &wc, 1) == 1) {
		bool valid;

		if (wc.status != ROVE_WC_SUCCESS || wc.opcode != ROVE_WC_RECV)
			continue;
		memcpy(&reply, slot_of(path, wc.wr_id) + ROVE_GRH_SIZE, sizeof(reply));
		*serial = ntohl(reply.serial);
		valid = wc.byte_len >= ROVE_GRH_SIZE + sizeof(reply) &&
			ntohl(reply.type) == ROVE_PROBE_REPLY && *serial >= first &&
			*serial < path->serial;
		if (valid && path->peer_qpn == 0)
			keep_first_reply(path, &wc, &reply);
		post_receive(path, wc.wr_id);
		if (valid)
			return true;
	}
	return false;
}

static bool
await_reply(struct path *path, uint32_t first, uint32_t *serial, double seconds)
{
	double deadline = seconds_now() + seconds;

	while (!take_reply(path, first, serial))
		if (!probe_wait(path, deadline))
			return take_reply(path, first, serial);
	return true;
}

void
probe_find_rove(struct path *path, double seconds)
{
	uint32_t first = path->serial, serial;

	for (int i = 0; i < lround(seconds / RESEND_SECONDS) && path->peer_qpn == 0; i++) {
		send_probe(path, sizeof(struct rove_probe), false);
		await_reply(path, first, &serial, RESEND_SECONDS);
	}
}

/* A short probe follows each long one. If its reply comes first, the long one is lost. */
bool
probe_passes(struct path *path, uint32_t len, bool both_ways)
{
	uint32_t first = path->serial, serial;

	for (int i = 0; i < LONG_PROBE_TRIES; i++) {
		uint32_t last;

		send_probe(path, len, both_ways);
		last = send_probe(path, sizeof(struct rove_probe), false);
		while (await_reply(path, first, &serial, REPLY_SECONDS) && serial != last)
			if ((serial - first) % 2 == 0)
				return true;
	}
	return false;
}

/* One at a time, so that no queue overflows. Late replies count too. */
struct losses
probe_rove(struct path *path, unsigned int count)
{
	struct losses losses = {.best_round_trip = INFINITY};
	uint32_t first = path->serial, serial, last = 0;
	bool answered[DEPTH] = {0};
	double times[DEPTH];

	count = RTE_MIN(count, (unsigned int)DEPTH);
	while (losses.answered < count && !interrupted) {
		if (losses.sent < count && last == 0) {
			times[losses.sent++] = seconds_now();
			last = send_probe(path, sizeof(struct rove_probe), false);
		}
		if (!await_reply(path, first, &serial,
				 losses.sent < count ? NEXT_PROBE_SECONDS : REPLY_SECONDS)) {
			if (losses.sent == count)
				break;
			last = 0;
			continue;
		}
		last = serial == last ? 0 : last;
		losses.answered += !answered[serial - first];
		answered[serial - first] = true;
		losses.best_round_trip =
			fmin(losses.best_round_trip, seconds_now() - times[serial - first]);
	}
	return losses;
}

static bool
is_rejected(struct path *path, double seconds)
{
	struct rove_device *device = path->endpoint->device;
	struct sockaddr_in6 peer = {AF_INET6, .sin6_addr = path->endpoint->remote.gid};
	struct rove_cm_param param = {sizeof(param), .qp_num = UNUSED_QPN,
				      .timeout_ms = seconds * 1000,
				      .traffic_class = PROBE_DSCP << 2};
	struct rove_cm_event event = {0};
	struct rove_cm_id *id;

	if (rove_cm_create(device, NULL, &id) < 0)
		return false;
	if (rove_cm_resolve(id, (struct sockaddr *)&peer) == 0 && rove_cm_connect(id, &param) == 0)
		while (rove_cm_poll(device, &event) == 0 && probe_wait(path, INFINITY))
			;
	rove_cm_destroy(id);
	return event.type == ROVE_CM_EVENT_REJECTED;
}

/* A slow peer rejects a request and its resend too, and the second answer finds no request. */
static uint64_t
count_late_answers(const struct path *path)
{
	return probe_counter(path, "drop_cm_duplicate") + probe_counter(path, "drop_cm_unexpected");
}

struct losses
probe_manager(struct path *path, unsigned int count, double seconds)
{
	uint64_t resends = probe_counter(path, "cm_resends"), late = count_late_answers(path);
	struct losses losses = {.best_round_trip = INFINITY};

	while (losses.sent < count && losses.answered == losses.sent) {
		double began = seconds_now();

		losses.sent++;
		losses.answered += is_rejected(path, seconds);
		losses.best_round_trip = fmin(losses.best_round_trip, seconds_now() - began);
	}
	losses.sent += probe_counter(path, "cm_resends") - resends;
	if (losses.answered > 0)
		losses.answered += count_late_answers(path) - late;
	losses.answered = RTE_MIN(losses.answered, losses.sent);
	return losses;
}
