/* SPDX-License-Identifier: BSD-3-Clause */
/* Path probes and their ACKs, and what they show: round trips, losses, and failed paths. */

#include "transport/rc/recovery.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

#define MS UINT64_C(1000000)
/* A nonce, and two ranges of PSNs as their first and their count. */
#define REPORT_LEN (5 * sizeof(uint32_t))
/* The first word has the path's number, the sender's skew in microseconds, and the flags. */
#define INDEX_SHIFT 24
#define SKEW_SHIFT 8
#define US 1000
/* The longest request has a RETH and immediate data where a probe has its one word. */
#define EXTRA_PAD (sizeof(struct rv_reth) + RV_IMMDT_LEN - sizeof(uint32_t))

#define RTT_GAIN 0.0625f
/* An answer changes its path's weight by this share of how far its round trip is from the mean. */
#define WEIGHT_GAIN 0.15f
#define WEIGHT_DECAY 0.005f
#define LEAST_WEIGHT 0.125f
#define MOST_WEIGHT 4.0f
/* A mark or a loss counts as this many round trips more. */
#define MARK_PENALTY 0.1f
#define LOSS_PENALTY 1.0f
/* The skew is this multiple of how much longer a probe has lately taken than one that passed it. */
#define SKEW_FACTOR 4
#define SKEW_DECAY (1.0f / 1024)
#define MOST_SKEW_NS 60000
/* The reorder window, in round trips; and its least, in shortest runs and in time. */
#define WINDOW_RTTS 3
#define WINDOW_RUNS 5
#define LEAST_WINDOW_NS 40000
/*
 * Until a QP has sent this many PSNs in bulk, a long run may take this much longer. That is
 * enough for a first bundle, or a first ACK, behind a link of 100 Mb/s.
 */
#define FIRST_PSNS (5 * RV_RC_WINDOW)
#define LONG_RUN 16
#define FIRST_RUNS_NS (4 * MS)
/* A peer that probes as a responder counts as spraying for this many reorder windows. */
#define SPRAYING_WINDOWS 16
/* What a failed path has lost comes to light within this many. */
#define FAILING_WINDOWS 4

/* The pauses between the probes of what has failed double, within these bounds. */
#define FIRST_PAUSE_NS (1 * MS)
#define LONGEST_PAUSE_NS (128 * MS)
#define LONGEST_UNTRIED_PAUSE_NS (4096 * MS)
/* For a rail that may be the only one left. A QP with no timeout assumes that of the code 14. */
#define PROBES_PER_TIMEOUT 4
#define USUAL_TIMEOUT_NS (67 * MS)
/* A rail is down once it has missed this many probes, and has been silent for this long. */
#define RAIL_MISSES 3
#define RAIL_SILENCE_NS (20 * MS)

static uint64_t
after_pause(const struct rv_ctx *ctx, unsigned int doublings, uint64_t longest_ns)
{
	return ctx->now +
	       rv_ticks(ctx, RTE_MIN(FIRST_PAUSE_NS << RTE_MIN(doublings, 16u), longest_ns));
}

static bool
is_empty(struct rv_run run)
{
	return run.first == run.end;
}

static uint32_t
psns_of(const struct rv_path_report *probe)
{
	return probe->requests.end - probe->requests.first + probe->responses.end -
	       probe->responses.first;
}

/* A path's unanswered probe is replaced by one that covers its PSNs too. */
static struct rv_run
join(struct rv_run earlier, struct rv_run later)
{
	if (is_empty(earlier) || later.end - earlier.first > RV_RC_SPAN)
		return is_empty(later) ? earlier : later;
	return is_empty(later) ? earlier : (struct rv_run){earlier.first, later.end};
}

/* Moves the current run into the probe, without the requests whose fate is already known. */
static void
end_run(struct rv_rc *rc, struct rv_path_report *probe)
{
	struct rv_spray *spray = rc->slow.spray;
	const struct rv_recovery *recovery = rc->slow.recovery;
	struct rv_run *requests = &spray->requests;
	uint32_t known = rv_psn_later(
		rc->req.unacked, recovery != NULL ? recovery->requests_checked : rc->req.unacked);

	requests->first = rv_psn_earlier(rv_psn_later(requests->first, known), requests->end);
	probe->requests = join(probe->requests, *requests);
	requests->first = requests->end;
	if (spray->responding) {
		probe->responses = join(probe->responses, spray->responses);
		probe->flags |= RV_PROBE_RESPONDER;
		spray->carry_responses |= 1u << spray->current;
	}
	spray->responding = false;
	spray->paths[spray->current].run_packets += spray->run_packets;
	spray->run_packets = 0;
	if (spray->bulk_psns - spray->bulk_before_run >= LONG_RUN)
		spray->long_runs |= 1u << spray->current;
	spray->bulk_before_run = spray->bulk_psns;
}

void
rv_spray_probe(struct rv_rc *rc, unsigned int index, uint8_t flags)
{
	struct rv_spray *spray = rc->slow.spray;
	struct rv_spray_path *path = &spray->paths[index];
	struct rv_rail *rail = &spray->rails[path->rail];
	const struct rv_ctx *ctx = rc->qp.ctx;

	if (!rv_spray_has(spray->pending, index)) {
		path->probe = (struct rv_path_report){0};
		path->pending_since = ctx->now;
		path->overtaken_at = path->run_packets = 0;
	}
	path->probe.nonce = ++rail->nonce;
	path->probe.flags = flags | (spray->responding ? RV_PROBE_RESPONDER : 0);
	path->probed_at = ctx->now;
	if (flags & RV_PROBE_ENDS_RUN)
		end_run(rc, &path->probe);
	spray->pending |= 1u << index;
	spray->probes_owed |= 1u << index;
	spray->reusable &= ~(1u << index);
	if (rail->state == RV_PATH_UP)
		return;
	rail->probe_at = after_pause(ctx, rail->misses,
				     rail->state == RV_PATH_DOWN ? LONGEST_PAUSE_NS :
								   LONGEST_UNTRIED_PAUSE_NS);
	rail->misses += rail->misses < UINT8_MAX;
	rail->probed_at = ctx->now;
}

/* Some pause remains, since the address may be a stranger's. */
void
rv_spray_hasten_probe(const struct rv_rc *rc, struct rv_rail *rail)
{
	uint64_t timeout = rc->req.timeout ?: rv_ticks(rc->qp.ctx, USUAL_TIMEOUT_NS);

	rail->probe_at = RTE_MIN(rail->probe_at, rail->probed_at + timeout / PROBES_PER_TIMEOUT);
}

static uint8_t *
put_run(uint8_t *to, struct rv_run run)
{
	return rv_put32(rv_put32(to, run.first & RV_PSN_MASK), run.end - run.first);
}

/* A new rail must show that it carries the QP's MTU. So must a suspect path. */
static uint32_t
padded_len(const struct rv_rc *rc, unsigned int index, uint8_t opcode)
{
	const struct rv_spray *spray = rc->slow.spray;
	const struct rv_spray_path *path = &spray->paths[index];
	bool unproven =
		spray->rails[path->rail].state != RV_PATH_UP || rv_spray_has(spray->suspect, index);

	if (opcode != RV_PATH_PROBE || !unproven || index == spray->current)
		return REPORT_LEN;
	return rc->qp.mtu + EXTRA_PAD;
}

/* What has no resolved neighbour is as good as sent and lost. */
static bool
send_report(struct rv_rc *rc, unsigned int path, uint8_t opcode, unsigned int index,
	    const struct rv_path_report *report)
{
	struct rv_path headers = rv_spray_headers(rc->slow.spray, path);
	uint32_t skew_us = rc->slow.spray->skew / rv_ticks(rc->qp.ctx, US);
	uint32_t len = padded_len(rc, path, opcode);
	uint8_t payload[RV_MAX_MTU + EXTRA_PAD];

	memset(payload, 0, len);
	put_run(put_run(rv_put32(payload, report->nonce), report->requests), report->responses);
	return !headers.resolved ||
	       rv_rc_send_control_on(rc, &headers, opcode, 0,
				     index << INDEX_SHIFT | skew_us << SKEW_SHIFT | report->flags,
				     payload, len);
}

bool
rv_spray_send_queued(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	for (uint32_t left = spray->acks_owed; left != 0; left &= left - 1) {
		unsigned int i = rte_bsf32(left);

		if (send_report(rc, spray->acks[i].path, RV_PATH_ACK, i, &spray->acks[i].report))
			spray->acks_owed &= ~(1u << i);
	}
	for (uint32_t left = spray->probes_owed; left != 0; left &= left - 1) {
		unsigned int i = rte_bsf32(left);

		if (send_report(rc, i, RV_PATH_PROBE, i, &spray->paths[i].probe)) {
			spray->probes_owed &= ~(1u << i);
			spray->paths[i].serial = ++spray->probes_sent;
			rc->qp.ctx->counters[RV_SPRAY_PROBES]++;
		}
	}
	return spray->acks_owed == 0 && spray->probes_owed == 0;
}

/* Returns the part of a range that lies within `span` PSNs from `base`. */
static struct rv_run
read_run(const uint8_t *from, uint32_t base, uint32_t span)
{
	uint32_t count = be32toh(rv_load32(from + sizeof(uint32_t)));
	uint32_t end = rv_psn_distance(base, be32toh(rv_load32(from)) + count);

	if (end > span)
		return (struct rv_run){base, base};
	return (struct rv_run){base + end - RTE_MIN(count, end), base + end};
}

/* Returns false if the packet is malformed. */
static bool
read_report(struct rv_rc *rc, const struct rv_packet *packet, struct rv_path_report *report,
	    unsigned int *index)
{
	uint32_t word = be32toh(rv_load32(packet->extension));
	uint32_t unacked = rc->req.unacked, outstanding = rc->req.unsent - unacked;
	const uint8_t *requests = packet->payload + sizeof(uint32_t);

	*index = word >> INDEX_SHIFT;
	if (packet->payload_len < REPORT_LEN || *index >= RV_MAX_PATHS) {
		rc->qp.ctx->counters[RV_DROP_BAD_LENGTH]++;
		return false;
	}
	*report = (struct rv_path_report){
		.nonce = be32toh(rv_load32(packet->payload)),
		.flags = word,
		.requests = packet->opcode == RV_PATH_PROBE ?
				    read_run(requests, rc->resp.expected, RV_RC_SPAN) :
				    read_run(requests, unacked, outstanding),
		.responses = read_run(requests + 2 * sizeof(uint32_t), unacked, outstanding),
	};
	return true;
}

/* From the first request of a run that has not arrived to the last. After a NAK all come again. */
static struct rv_run
find_missing(const struct rv_rc *rc, struct rv_run run)
{
	const struct rv_reorder_buffer *reorder = rc->slow.reorder;

	if (rc->resp.nak_sent)
		run.first = run.end;
	if (reorder == NULL)
		return run;
	run.first = rv_psn_earlier(rv_runs_skip(&reorder->runs, run.first), run.end);
	for (uint32_t i = 0; i < reorder->runs.count && !is_empty(run); i++)
		if (rv_psn_before(reorder->runs.at[i].first, run.end) &&
		    !rv_psn_before(reorder->runs.at[i].end, run.end))
			run.end = reorder->runs.at[i].first;
	return run;
}

/* For a run of responses. They may have been found missing before its probe came. */
static bool
lacks_both_ends(struct rv_rc *rc, struct rv_run run)
{
	return rc->slow.recovery != NULL && run.end - run.first > 1 &&
	       rv_rc_next_missing(rc, run.first, run.first + 1) == run.first &&
	       rv_rc_next_missing(rc, run.end - 1, run.end) != run.end;
}

/* Our path that leads back to where a probe came from. Returns its rail, or NULL. */
static struct rv_rail *
find_way_back(struct rv_spray *spray, const struct rv_packet *packet, unsigned int *index)
{
	for (unsigned int step = 0; step < RV_MAX_PATHS; step++) {
		unsigned int i = (*index + step) % RV_MAX_PATHS;
		struct rv_rail *rail = &spray->rails[spray->paths[i].rail];

		if (rail->path.resolved && rv_path_matches(&rail->path, packet)) {
			*index = i;
			return rail;
		}
	}
	return NULL;
}

static void
note_failure(struct rv_rc *rc)
{
	rc->slow.spray->failing_until =
		rc->qp.ctx->now + FAILING_WINDOWS * rv_spray_reorder_window(rc);
}

void
rv_spray_take_probe(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_spray *spray = rc->slow.spray;
	struct rv_rail *rail;
	unsigned int theirs, ours;
	struct rv_path_report probe;
	uint32_t lost;
	uint8_t flags;

	if (!read_report(rc, packet, &probe, &theirs))
		return;
	if (probe.flags & RV_PROBE_RESPONDER) {
		uint16_t skew_us = be32toh(rv_load32(packet->extension)) >> SKEW_SHIFT;

		spray->peer_skew = rv_ticks(rc->qp.ctx, RTE_MIN(skew_us * US, MOST_SKEW_NS));
		spray->peer_sprays_until =
			rc->qp.ctx->now + SPRAYING_WINDOWS * rv_spray_reorder_window(rc);
	}
	flags = rv_packet_is_marked(packet) ? RV_PROBE_MARKED : 0;
	lost = rv_rc_lose_responses(rc, probe.responses);
	if (probe.flags & RV_PROBE_NOTICE) {
		note_failure(rc);
		return;
	}
	if (lost > 0) {
		rv_rc_note_loss(rc, lost);
		flags |= RV_PROBE_LOSSY;
	}
	if (lacks_both_ends(rc, probe.responses))
		flags |= RV_PROBE_ALL_LOST;
	ours = theirs;
	rail = find_way_back(spray, packet, &ours);
	/* The ACK takes even an untried rail, since no other may work. It is no longer than the
	 * probe. */
	if (rail == NULL)
		ours = spray->current;
	else if (rail->state != RV_PATH_UNTRIED)
		rv_spray_follow_peer(rc, ours, probe.flags);
	else if (probe.flags & RV_PROBE_FOLLOW)
		rv_spray_hasten_probe(rc, rail);
	if (rail != NULL && rail->state != RV_PATH_UP)
		rv_spray_probe_rail(rc, rail);
	spray->acks[theirs].path = ours;
	spray->acks[theirs].report =
		(struct rv_path_report){probe.nonce, flags, find_missing(rc, probe.requests), {0}};
	spray->acks_owed |= 1u << theirs;
	rc->resp.deferred |= RV_DEFER_PATHS;
}

void
rv_spray_set_rail_state(struct rv_rc *rc, struct rv_rail *rail, enum rv_path_state state)
{
	struct rv_spray *spray = rc->slow.spray;

	if (rail->state != RV_PATH_UNTRIED) {
		rc->qp.ctx->counters[state == RV_PATH_UP ? RV_RAIL_UPS : RV_RAIL_DOWNS]++;
		rv_event_raise(&rc->qp.events, ROVE_EVENT_PATH_MIG);
	}
	rail->state = state;
	rail->misses = 0;
	for (struct rv_spray_path *path = spray->paths; path < spray->paths + RV_MAX_PATHS;
	     path++) {
		if (&spray->rails[path->rail] != rail)
			continue;
		path->retry_at = path->failures = 0;
		if (state == RV_PATH_DOWN && path->state == RV_PATH_UP)
			path->state = RV_PATH_DOWN;
	}
}

static void
fail_path(struct rv_rc *rc, unsigned int index)
{
	struct rv_spray_path *path = &rc->slow.spray->paths[index];

	rc->qp.ctx->counters[RV_PATH_FAILURES] += path->state == RV_PATH_UP;
	note_failure(rc);
	path->state = RV_PATH_DOWN;
	path->retry_at = after_pause(rc->qp.ctx, path->failures, LONGEST_PAUSE_NS);
	path->failures += path->failures < UINT8_MAX;
}

/* The probe is answered or given up, so what was held back for it can go on. */
static void
end_probe(struct rv_rc *rc, unsigned int index)
{
	struct rv_spray *spray = rc->slow.spray;

	spray->pending &= ~(1u << index);
	spray->probes_owed &= ~(1u << index);
	spray->carry_responses &= ~(1u << index);
	spray->long_runs &= ~(1u << index);
	if (rc->slow.recovery != NULL)
		rc->resp.deferred |= RV_DEFER_RETRANSMIT;
	if (rc->slow.echo != 0 && !rv_spray_has_late_responses(spray))
		rv_rc_queue_sack(&rc->resp);
}

/* Shifts packets from the paths that are slower than the average to those that are faster. */
static void
reweigh(const struct rv_spray *spray, struct rv_spray_path *path, uint8_t flags)
{
	float excess = RTE_MIN(path->rtt / spray->rtt - 1, 1.0f) +
		       (flags & RV_PROBE_MARKED ? MARK_PENALTY : 0) +
		       (flags & RV_PROBE_LOSSY ? LOSS_PENALTY : 0);
	float weight = path->weight * (1 - WEIGHT_GAIN * excess);

	weight += WEIGHT_DECAY * (1 - weight);
	path->weight = RTE_MIN(RTE_MAX(weight, LEAST_WEIGHT), MOST_WEIGHT);
}

/*
 * Runs collide in the switches' queues even on a fabric that has room for them all, and then they
 * overtake one another. A queue that all the paths share, such as the receiver's port, keeps them
 * in order. Only the delay of that kind calls for a smaller window.
 */
static void
measure_skew(struct rv_rc *rc, const struct rv_spray_path *path)
{
	struct rv_spray *spray = rc->slow.spray;
	float skew;

	if ((int32_t)(path->serial - spray->newest_serial) > 0) {
		spray->newest_serial = path->serial;
		spray->newest_rtt = path->rtt;
	}
	skew = RTE_MIN(SKEW_FACTOR * (path->rtt - spray->newest_rtt),
		       (float)rv_ticks(rc->qp.ctx, MOST_SKEW_NS));
	spray->skew = RTE_MAX(skew, spray->skew * (1 - SKEW_DECAY));
}

static void
note_answer(struct rv_rc *rc, unsigned int index, uint8_t flags)
{
	struct rv_spray *spray = rc->slow.spray;
	struct rv_spray_path *path = &spray->paths[index];
	struct rv_rail *rail = &spray->rails[path->rail];
	uint64_t now = rc->qp.ctx->now;

	if (rail->state != RV_PATH_UP)
		rv_spray_set_rail_state(rc, rail, RV_PATH_UP);
	rail->misses = 0;
	rail->answered_at = path->answered_at = now;
	path->state = RV_PATH_UP;
	path->rtt = now - path->probed_at;
	spray->rtt += (spray->rtt == 0 ? 1 : RTT_GAIN) * (path->rtt - spray->rtt);
	reweigh(spray, path, flags);
	spray->reusable |= 1u << index;
	if (flags & RV_PROBE_ALL_LOST)
		spray->suspect |= 1u << index;
	else if (index != spray->current)
		spray->suspect &= ~(1u << index);
	measure_skew(rc, path);
	/* A busy QP has so many probes that some find the queues empty. */
	rc->slow.rtt.least = RTE_MIN(rc->slow.rtt.least, RTE_MAX(path->rtt, 1.0f));
}

/* An ACK that comes after its probe has timed out still shows that the path works. */
void
rv_spray_take_ack(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_spray *spray = rc->slow.spray;
	struct rv_spray_path *path;
	struct rv_path_report ack;
	struct rv_run sent, missing;
	uint32_t lost;
	unsigned int index;
	bool new_rail;

	if (!read_report(rc, packet, &ack, &index))
		return;
	path = &spray->paths[index];
	if (ack.nonce != path->probe.nonce || path->probed_at == 0) {
		rc->qp.ctx->counters[RV_DROP_STALE_RESPONSE]++;
		return;
	}
	new_rail = spray->rails[path->rail].state == RV_PATH_UNTRIED;
	sent = path->probe.requests;
	missing = rv_spray_has(spray->pending, index) && !is_empty(sent) ? ack.requests :
									   (struct rv_run){0};
	if (missing.first == sent.first && missing.end == sent.end && sent.end - sent.first > 1)
		ack.flags |= RV_PROBE_ALL_LOST;
	note_answer(rc, index, ack.flags | (is_empty(missing) ? 0 : RV_PROBE_LOSSY));
	end_probe(rc, index);
	rv_spray_overtake(rc, path->probed_at);
	path->probed_at = 0;
	lost = rv_rc_lose_requests(rc, missing);
	if (lost > 0)
		rv_rc_note_loss(rc, lost);
	if (is_empty(missing) && psns_of(&path->probe) > 0)
		path->failures = 0;
	if (new_rail && rc->qp.ctx->rail_ops->take_over(&rc->qp) &&
	    spray->rails[0].state == RV_PATH_UP)
		rv_spray_set_rail_state(rc, spray->rails, RV_PATH_DOWN);
	rv_spray_fail_over(rc);
	if (spray->probes_owed != 0)
		rc->resp.deferred |= RV_DEFER_PATHS;
}

/* A path must be given up well before the QP's retries are. */
static uint64_t
within_timeout(const struct rv_rc *rc, uint64_t ticks)
{
	return rc->req.timeout != 0 ? RTE_MIN(ticks, rc->req.timeout / 2) : ticks;
}

uint64_t
rv_spray_reorder_window(const struct rv_rc *rc)
{
	float rtt = RTE_MAX(rc->slow.spray->rtt, rc->slow.rtt.smooth);
	uint64_t least =
		RTE_MAX(WINDOW_RUNS * rc->qp.ctx->run_ticks, rv_ticks(rc->qp.ctx, LEAST_WINDOW_NS));

	return within_timeout(rc, RTE_MAX(WINDOW_RTTS * rtt, least));
}

static bool
awaits_first_long_runs(const struct rv_spray *spray)
{
	return spray->bulk_psns < FIRST_PSNS && spray->long_runs != 0;
}

/*
 * While requests are being acknowledged, a run that they have not reached may only be queued. The
 * first runs may be queued for long, since the round trip of an idle path says nothing of its
 * speed.
 */
static uint64_t
deadline_of(const struct rv_rc *rc, const struct rv_spray_path *path)
{
	uint64_t since = path->overtaken_at;
	uint64_t wait = RTE_MAX(rv_spray_reorder_window(rc), WINDOW_RTTS * path->rtt);

	if (!is_empty(path->probe.requests) && !rv_rc_is_stalled(rc) &&
	    rv_psn_before(rc->req.unacked, path->probe.requests.end))
		since = RTE_MAX(since, rc->req.since);
	if (psns_of(&path->probe) > 0 && awaits_first_long_runs(rc->slow.spray))
		wait += rv_ticks(rc->qp.ctx, FIRST_RUNS_NS);
	return since + within_timeout(rc, wait);
}

/* A timeout runs only once the peer has answered something later, since it may just be paused. */
void
rv_spray_overtake(struct rv_rc *rc, uint64_t sent_at)
{
	struct rv_spray *spray = rc->slow.spray;

	for (uint32_t left = spray->pending; left != 0; left &= left - 1) {
		struct rv_spray_path *path = &spray->paths[rte_bsf32(left)];

		/* An earlier probe that was as late shows that this one may be in a long queue. */
		if (path->overtaken_at == 0 ? path->pending_since <= sent_at :
					      path->pending_since > sent_at) {
			path->overtaken_at = rc->qp.ctx->now;
			rv_rc_wake_at(rc, deadline_of(rc, path));
		}
	}
}

static void
time_out(struct rv_rc *rc, unsigned int index)
{
	struct rv_spray *spray = rc->slow.spray;
	const struct rv_path_report probe = spray->paths[index].probe;
	struct rv_rail *rail = &spray->rails[spray->paths[index].rail];
	const struct rv_ctx *ctx = rc->qp.ctx;
	uint64_t silent_at = rail->answered_at + rv_ticks(ctx, RAIL_SILENCE_NS);

	end_probe(rc, index);
	fail_path(rc, index);
	rv_spray_fail_over(rc);
	/* The silence is explained, so the probe timeout need not stay doubled. */
	if (rv_rc_lose_requests(rc, probe.requests) > 0)
		rv_rc_set_wait(rc);
	/* If this is lost too, the requester's own probe finds what is missing. */
	if (!is_empty(probe.responses))
		send_report(rc, spray->current, RV_PATH_PROBE, index,
			    &(struct rv_path_report){.flags = RV_PROBE_NOTICE,
						     .responses = probe.responses});
	if (rail->state != RV_PATH_UP || spray->rail_count == 1)
		return;
	rail->misses += rail->misses < UINT8_MAX;
	if (rail->misses >= RAIL_MISSES && ctx->now >= silent_at)
		rv_spray_set_rail_state(rc, rail, RV_PATH_DOWN);
	else
		spray->check_at =
			RTE_MIN(spray->check_at, ctx->now + rv_ticks(ctx, RAIL_SILENCE_NS / 2));
}

void
rv_spray_check_timeouts(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	for (uint32_t left = spray->pending; left != 0; left &= left - 1) {
		const struct rv_spray_path *path = &spray->paths[rte_bsf32(left)];

		if (path->overtaken_at == 0)
			continue;
		if (deadline_of(rc, path) <= rc->qp.ctx->now)
			time_out(rc, rte_bsf32(left));
		else
			rv_rc_wake_at(rc, deadline_of(rc, path));
	}
}

uint32_t
rv_spray_horizon(const struct rv_rc *rc, uint32_t end)
{
	const struct rv_spray *spray = rc->slow.spray;

	for (uint32_t left = spray != NULL ? spray->pending : 0; left != 0; left &= left - 1) {
		struct rv_run run = spray->paths[rte_bsf32(left)].probe.requests;

		if (!is_empty(run) && rv_psn_before(rc->req.unacked, run.end))
			end = rv_psn_earlier(end, rv_psn_later(run.first, rc->req.unacked));
	}
	return end;
}
