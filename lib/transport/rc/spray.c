/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the path for each run of packets, and the paths to probe. */

#include "transport/rc/spray.h"
#include "cc/dcqcn.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/timer.h"
#include "wire/entropy.h"

#define NONE RV_MAX_PATHS
/* Between the source ports of a QP's paths. It is odd, so they all differ. */
#define ENTROPY_STRIDE 2711
/* A QP sprays while it has this many PSNs outstanding, or is bulk by this threshold. */
#define MANY_OUTSTANDING 16
#define BULK_THRESHOLD 4
/* A shorter run would not repay its probe. */
#define SHORTEST_RUN 6
/* Runs are longer by this factor, so that some paths have always answered and are free. */
#define SPARE 1.25f
/* A path is not reused if its round trip is more than this multiple of the average. */
#define SLOW_PATH 2.0f
/* One choice in this many also probes an unused path, so that there is a choice. */
#define EXPLORE_EVERY 2
/* The first choice probes this many more, to learn the skew before delay has cut the window. */
#define FIRST_EXPLORED 7
#define CHECK_INTERVAL_NS 100000000
/* The bound of rv_spray_window(), and its margin over the bandwidth-delay product. */
#define MOST_SKEWED_WINDOW (RV_RC_WINDOW * 3 / 2)
#define WINDOW_MARGIN 1.1f
/* A rail that has never answered is probed this often by timer, and then only by a busy QP. */
#define TIMED_PROBES 8

struct rv_path
rv_spray_headers(const struct rv_spray *spray, unsigned int index)
{
	struct rv_path headers = spray->rails[spray->paths[index].rail].path;

	rv_path_set_source_port(&headers, spray->paths[index].src_port);
	return headers;
}

/* The PSN after the last response that has been sent. */
static uint32_t
end_of_responses(const struct rv_responder *resp)
{
	for (uint32_t i = resp->owed; i != resp->head; i++) {
		const struct rv_reply *reply = rv_rc_reply_at(resp, i);

		if (reply->owed && !reply->given)
			return reply->psn;
	}
	return resp->expected;
}

/* Returns the number of PSNs added. An `end` that has gone back for a retransmission adds none. */
static uint32_t
extend(struct rv_run *run, uint32_t end)
{
	uint32_t added = end - run->end;

	if (run->end - end <= RV_RC_SPAN)
		return 0;
	run->end = end;
	if (end - run->first > RV_RC_SPAN)
		run->first = end - RV_RC_SPAN;
	return added;
}

/* Brings the current run up to date with what the QP has sent. */
static void
update_run(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;
	uint32_t added = extend(&spray->requests, rc->req.next);

	if (spray->responding)
		added += extend(&spray->responses, end_of_responses(&rc->resp));
	spray->paths[spray->current].packets += added;
	spray->run_packets += added;
	if (spray->responding || (rc->req.slow_reasons & RV_SLOW_SPRAY))
		spray->bulk_psns = RTE_MIN(spray->bulk_psns + added, (uint32_t)UINT16_MAX);
	spray->run_left =
		RTE_MAX(spray->run_left - (int32_t)RTE_MIN(added, (uint32_t)RV_RC_SPAN), 0);
}

static bool
has_run(const struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;

	return spray->responding || (spray->requests.first != spray->requests.end &&
				     rv_psn_before(rc->req.unacked, spray->requests.end));
}

static void
load_current(struct rv_rc *rc)
{
	rc->qp.path = rv_spray_headers(rc->slow.spray, rc->slow.spray->current);
	rv_rc_follow_resolution(rc);
}

static void
move_to(struct rv_rc *rc, unsigned int index)
{
	struct rv_spray *spray = rc->slow.spray;

	update_run(rc);
	if (has_run(rc))
		rv_spray_probe(rc, spray->current, RV_PROBE_ENDS_RUN);
	spray->requests.first = spray->requests.end;
	spray->run_packets = 0;
	spray->bulk_before_run = spray->bulk_psns;
	spray->reusable &= ~(1u << index);
	spray->suspect &= ~(1u << index);
	spray->current = index;
	load_current(rc);
}

static const struct rv_rail *
rail_of(const struct rv_spray *spray, unsigned int index)
{
	return &spray->rails[spray->paths[index].rail];
}

static bool
is_usable(const struct rv_spray *spray, unsigned int index)
{
	return spray->paths[index].state == RV_PATH_UP &&
	       rail_of(spray, index)->state == RV_PATH_UP && rail_of(spray, index)->path.resolved;
}

/* An answer is too old to trust after a round trip, or for a slow QP after two choices. */
static bool
is_reusable(const struct rv_rc *rc, unsigned int index)
{
	const struct rv_spray *spray = rc->slow.spray;
	uint64_t answered_at = spray->paths[index].answered_at;

	return rv_spray_has(spray->reusable & ~spray->suspect, index) && is_usable(spray, index) &&
	       (answered_at >= spray->chosen_before || rc->qp.ctx->now - answered_at < spray->rtt);
}

/* A run is then whole calls to send, so that it never cuts a bundle short. */
static bool
sends_bundles(const struct rv_rc *rc)
{
	return rc->qp.ctx->medium == RV_MEDIUM_KERNEL;
}

/*
 * Short runs take the paths in turn, since the runs of many QPs would all rush to the fastest.
 * Runs of bundles are too few for that to even out.
 */
static bool
is_better(const struct rv_rc *rc, const struct rv_spray_path *one,
	  const struct rv_spray_path *other)
{
	return sends_bundles(rc) ? one->rtt / one->weight < other->rtt / other->weight :
				   one->answered_at < other->answered_at;
}

static unsigned int
find_reusable(const struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;
	unsigned int best = NONE;

	for (uint32_t left = spray->reusable & ~(1u << spray->current); left != 0;
	     left &= left - 1) {
		unsigned int i = rte_bsf32(left);

		if (is_reusable(rc, i) && spray->paths[i].rtt <= SLOW_PATH * spray->rtt &&
		    (best == NONE || is_better(rc, &spray->paths[i], &spray->paths[best])))
			best = i;
	}
	return best;
}

/* The packets in flight are shared among the paths by their weights. */
static uint32_t
run_length(const struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;
	float in_flight = 0, weights = 0, length;

	for (unsigned int i = 0; i < RV_MAX_PATHS; i++) {
		const struct rv_spray_path *path = &spray->paths[i];

		in_flight += rv_spray_has(spray->pending, i) ? path->run_packets : 0;
		weights += path->state == RV_PATH_UP ? path->weight : 0;
	}
	length = in_flight *
		 RTE_MAX(SPARE * spray->paths[spray->current].weight / RTE_MAX(weights, 1.0f),
			 rc->qp.ctx->run_ticks / RTE_MAX(spray->rtt, (float)rc->qp.ctx->run_ticks));
	return RTE_MAX((uint32_t)(length + 0.5f), (uint32_t)SHORTEST_RUN);
}

static bool
may_probe(const struct rv_rc *rc, const struct rv_rail *rail)
{
	return rail->path.resolved &&
	       (rail->state == RV_PATH_UP || rc->qp.ctx->now >= rail->probe_at);
}

static uint64_t
time_since_answer(const struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;
	uint64_t silence = RV_NEVER;

	for (unsigned int i = 0; i < spray->rail_count; i++)
		silence = RTE_MIN(silence, rc->qp.ctx->now - spray->rails[i].answered_at);
	return silence;
}

bool
rv_spray_is_answered(const struct rv_rc *rc)
{
	return rc->slow.spray != NULL && time_since_answer(rc) <= rv_spray_reorder_window(rc);
}

/*
 * A probe times out only once a later one is answered, so if all are lost, one more must follow.
 * The pauses double, since each such probe replaces the one before.
 */
static void
probe_if_unanswered(struct rv_rc *rc)
{
	const struct rv_spray *spray = rc->slow.spray;

	if (!rv_spray_is_answered(rc) &&
	    rc->qp.ctx->now - spray->paths[spray->current].probed_at > time_since_answer(rc) / 2)
		rv_spray_probe(rc, spray->current, 0);
}

/* Probes the next path that is neither in use nor resting after a failure. */
static void
explore(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	for (unsigned int step = 1; step <= RV_MAX_PATHS; step++) {
		unsigned int i = (spray->explored + step) % RV_MAX_PATHS;

		if (i != spray->current && !rv_spray_has(spray->pending, i) &&
		    !is_reusable(rc, i) && rc->qp.ctx->now >= spray->paths[i].retry_at &&
		    may_probe(rc, rail_of(spray, i))) {
			spray->explored = i;
			rv_spray_probe(rc, i, 0);
			return;
		}
	}
	probe_if_unanswered(rc);
}

/* A rail has at least two paths, which take turns. */
void
rv_spray_probe_rail(struct rv_rc *rc, struct rv_rail *rail)
{
	struct rv_spray *spray = rc->slow.spray;
	unsigned int first = rail - spray->rails;

	if (!may_probe(rc, rail))
		return;
	do {
		rail->probed += spray->rail_count;
		if (first + rail->probed >= RV_MAX_PATHS)
			rail->probed = 0;
	} while (first + rail->probed == spray->current);
	rv_spray_probe(rc, first + rail->probed, 0);
}

/* Those that have failed will be overtaken by the others, and time out. */
static void
probe_all_rails(struct rv_rc *rc, uint8_t flags)
{
	struct rv_spray *spray = rc->slow.spray;

	update_run(rc);
	/* The current path comes last, since its probe would make a rail that is down pause. */
	for (unsigned int i = 0; i < spray->rail_count; i++)
		rv_spray_probe_rail(rc, &spray->rails[i]);
	rv_spray_probe(rc, spray->current, RV_PROBE_ENDS_RUN | flags);
	spray->check_at = rc->qp.ctx->now + rv_ticks(rc->qp.ctx, CHECK_INTERVAL_NS);
}

static void
send_or_defer(struct rv_rc *rc)
{
	if (!rv_spray_send_queued(rc))
		rc->resp.deferred |= RV_DEFER_PATHS;
}

/*
 * Begins a run if it is time. Returns how much of `budget` the current one has room for. No run
 * begins while a SACK waits for the earlier responses to arrive.
 */
static unsigned int
choose(struct rv_rc *rc, unsigned int budget)
{
	struct rv_spray *spray = rc->slow.spray;
	const struct rv_ctx *ctx = rc->qp.ctx;
	const bool bundles = sends_bundles(rc);
	unsigned int next;

	if (rc->slow.echo != 0 || (bundles && ctx->now - spray->chosen_at < ctx->run_ticks))
		return budget;
	if (bundles || spray->run_left <= 0 ||
	    (spray->rail_count > 1 && ctx->now - spray->chosen_at > spray->rtt)) {
		next = find_reusable(rc);
		if (next != NONE)
			move_to(rc, next);
		if (next == NONE || ++spray->choices % EXPLORE_EVERY == 0)
			explore(rc);
		for (unsigned int i = 0; spray->chosen_at == 0 && i < FIRST_EXPLORED; i++)
			explore(rc);
		spray->run_left = next != NONE ? run_length(rc) : SHORTEST_RUN;
		spray->chosen_before = spray->chosen_at;
		spray->chosen_at = ctx->now;
		send_or_defer(rc);
	}
	return bundles ? budget : RTE_MIN(budget, (unsigned int)spray->run_left);
}

/* Go-back-N needs its packets in order, so it stays on one path. */
static void
send_runs(struct rv_rc *rc, unsigned int budget)
{
	const uint64_t *sent = &rc->qp.ctx->counters[RV_TX_PACKETS];

	for (bool more = true; more;) {
		unsigned int room = rc->req.next == rc->req.unsent ? choose(rc, budget) : budget;
		uint64_t before = *sent;

		if (rv_rc_has_requests(rc))
			rv_rc_send_slow(rc, room);
		update_run(rc);
		budget -= room;
		more = budget > 0 && *sent - before >= room && rv_rc_has_requests(rc);
	}
}

/*
 * A QP with little to send stays on its path. It comes here only for its RTT samples, and then
 * checks its rails now and then.
 */
void
rv_spray_send_requests(struct rv_rc *rc, unsigned int budget)
{
	struct rv_spray *spray = rc->slow.spray;
	struct rv_requester *req = &rc->req;

	update_run(rc);
	if (req->unsent - req->unacked >= MANY_OUTSTANDING || rv_rc_is_bulk(rc, BULK_THRESHOLD)) {
		req->slow_reasons |= RV_SLOW_SPRAY;
		send_runs(rc, budget);
		return;
	}
	req->slow_reasons &= ~RV_SLOW_SPRAY;
	if (spray->rail_count > 1 && rc->qp.ctx->now >= spray->check_at) {
		probe_all_rails(rc, 0);
		send_or_defer(rc);
	}
	rv_rc_send_slow(rc, budget);
}

/*
 * On a busy fabric, a QP whose ACKs meet longer queues than the others' would fall behind with the
 * usual window. So it gets what fills its port for one round trip. A window that has been cut
 * grows in proportion, or each cut would count twice.
 */
uint32_t
rv_spray_window(const struct rv_rc *rc, uint32_t window)
{
	const struct rv_ctx *ctx = rc->qp.ctx;
	float filling;
	uint32_t most;

	if (rc->slow.window.size < RV_CC_PACED_WINDOW || !rv_spray_is_skewed(rc))
		return window;
	filling = WINDOW_MARGIN * rc->slow.spray->rtt * rv_dcqcn_rate(ctx, ctx->speed_mbps) /
		  rc->qp.mtu;
	most = RTE_MIN((uint32_t)filling, (uint32_t)MOST_SKEWED_WINDOW);
	return RTE_MAX(window, most * RTE_MIN(window, (uint32_t)RV_RC_WINDOW) / RV_RC_WINDOW);
}

/*
 * A sample is of one path, and for a READ includes the wait behind the responder's other responses.
 * The probes of an unpaced window are many, and their average has neither fault.
 */
float
rv_spray_tolerance(const struct rv_rc *rc)
{
	float skew = rv_spray_skew(rc);

	if (rc->slow.window.size < RV_CC_PACED_WINDOW || !rv_spray_is_skewed(rc))
		return skew;
	return skew + RTE_MAX(rc->slow.rtt.recent - rc->slow.spray->rtt, 0.0f);
}

static void
begin_responses(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	if (!spray->responding)
		spray->responses.first = spray->responses.end = end_of_responses(&rc->resp);
	spray->responding = true;
}

/* Responses that are sent again stay on one path, since the requester needs them in order. */
unsigned int
rv_spray_responses(struct rv_rc *rc, unsigned int budget)
{
	const struct rv_reply *reply = rv_rc_reply_at(&rc->resp, rc->resp.owed);

	begin_responses(rc);
	update_run(rc);
	if (reply->repeated == 0 && reply->to_resend == 0 && rc->req.next == rc->req.unsent &&
	    rv_rc_is_bulk(rc, BULK_THRESHOLD))
		budget = choose(rc, budget);
	begin_responses(rc);
	return budget;
}

/* The usable path that has answered last, or NONE. */
static unsigned int
find_latest(const struct rv_spray *spray, uint32_t except)
{
	unsigned int best = NONE;

	for (unsigned int i = 0; i < RV_MAX_PATHS; i++)
		if (is_usable(spray, i) && !rv_spray_has(except, i) &&
		    (best == NONE || spray->paths[i].answered_at > spray->paths[best].answered_at))
			best = i;
	return best;
}

/* A QP whose path has no neighbour sends not even probes, so a rail that is down is better. */
static unsigned int
find_resolved(const struct rv_spray *spray)
{
	for (unsigned int i = 0; i < spray->rail_count; i++)
		if (spray->rails[i].path.resolved && spray->rails[i].state != RV_PATH_UNTRIED)
			return i;
	return NONE;
}

void
rv_spray_fail_over(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;
	bool failed = spray->paths[spray->current].state == RV_PATH_DOWN ||
		      !rail_of(spray, spray->current)->path.resolved;
	unsigned int best;

	if (!failed && !rv_spray_has(spray->suspect, spray->current))
		return;
	best = find_latest(spray, spray->suspect | spray->pending);
	if (best == NONE && failed)
		best = find_latest(spray, 0);
	if (best == NONE && !rail_of(spray, spray->current)->path.resolved)
		best = find_resolved(spray);
	if (best == NONE)
		return;
	move_to(rc, best);
	rv_spray_probe(rc, best, RV_PROBE_FOLLOW);
}

/*
 * If the peer has answered the last probe and there is still no progress, the path may carry
 * nothing longer than probes, in either direction. The QP leaves it, and the peer follows.
 */
void
rv_spray_note_silence(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;
	bool stalled = rv_rc_is_stalled(rc), again = spray->silent_psn == rc->req.unacked;

	spray->silent_psn = rc->req.unacked;
	if (stalled ? rc->slow.stall.answered : again && !rc->slow.probing) {
		spray->suspect |= 1u << spray->current;
		rv_spray_fail_over(rc);
	} else if (spray->rail_count == 1 && !rc->slow.probing && !stalled) {
		/* On one rail, the first silence is more likely a lost packet than a lost path. */
		return;
	}
	/* A rail that is down or untried may be the only one that works by now. */
	for (struct rv_rail *rail = spray->rails; rail < spray->rails + spray->rail_count; rail++)
		if (rail->state == RV_PATH_DOWN)
			rail->probe_at = 0;
		else if (stalled || rail->misses == 0)
			rv_spray_hasten_probe(rc, rail);
	probe_all_rails(rc, RV_PROBE_FOLLOW);
	send_or_defer(rc);
}

void
rv_spray_follow_peer(struct rv_rc *rc, unsigned int index, uint8_t flags)
{
	struct rv_spray *spray = rc->slow.spray;

	update_run(rc);
	/* Another rail may have failed since its paths answered. */
	for (unsigned int i = 0; (flags & RV_PROBE_FOLLOW) && i < RV_MAX_PATHS; i++)
		if (rail_of(spray, i) != rail_of(spray, index))
			spray->reusable &= ~(1u << i);
	/* A second run before the first is answered would make one probe of both and all between.
	 */
	if (index != spray->current &&
	    ((flags & RV_PROBE_FOLLOW) || ((flags & RV_PROBE_ENDS_RUN) && !has_run(rc) &&
					   !rv_spray_has(spray->pending | spray->suspect, index) &&
					   spray->paths[index].state != RV_PATH_DOWN)))
		move_to(rc, index);
	/* A responder has no timer. Its lost probes time out only once a later one is answered. */
	if ((flags & RV_PROBE_FOLLOW) && spray->carry_responses != 0)
		rv_spray_probe(rc, spray->current, 0);
}

void
rv_spray_go_back(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	if (spray == NULL)
		return;
	spray->requests = (struct rv_run){rc->req.unacked, rc->req.unacked};
	for (unsigned int i = 0; i < RV_MAX_PATHS; i++)
		spray->paths[i].probe.requests = spray->requests;
}

void
rv_spray_try_rails(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	for (struct rv_rail *rail = spray->rails; rail < spray->rails + spray->rail_count; rail++) {
		if (rail->state != RV_PATH_UNTRIED || rail->misses >= TIMED_PROBES ||
		    !rail->path.resolved)
			continue;
		rv_spray_probe_rail(rc, rail);
		rv_rc_wake_at(rc, rail->probe_at);
	}
}

void
rv_spray_follow_rails(struct rv_rc *rc)
{
	struct rv_spray *spray = rc->slow.spray;

	for (struct rv_rail *rail = spray->rails; rail < spray->rails + spray->rail_count; rail++)
		if (rail->state == RV_PATH_UP && !rail->path.resolved && spray->rail_count > 1)
			rv_spray_set_rail_state(rc, rail, RV_PATH_DOWN);
	rv_spray_fail_over(rc);
	load_current(rc);
	rc->resp.deferred |= RV_DEFER_PATHS;
}

void
rv_spray_start(struct rv_rc *rc, struct rv_spray *spray)
{
	uint32_t entropy = rv_path_source_port(&rc->qp.path);

	for (unsigned int i = 0; i < RV_MAX_PATHS; i++, entropy += ENTROPY_STRIDE) {
		struct rv_spray_path *path = &spray->paths[i];

		path->rail = i % spray->rail_count;
		path->weight = 1;
		path->src_port =
			spray->rails[path->rail].port_base | entropy % (1u << RV_ENTROPY_BITS);
	}
	spray->paths[0].state = spray->rails[0].state = RV_PATH_UP;
	spray->rails[0].answered_at = rc->qp.ctx->now;
	spray->requests = (struct rv_run){rc->req.unacked, rc->req.unacked};
	spray->silent_psn = rc->req.unacked - 1;
	rc->slow.spray = spray;
	rv_spray_follow_rails(rc);
	if (rc->qp.state >= ROVE_QPS_RTS)
		rc->req.slow_reasons |= RV_SLOW_SPRAY;
}

void
rv_spray_stop(struct rv_rc *rc)
{
	rc->qp.path = rc->slow.spray->rails[0].path;
	rv_rc_follow_resolution(rc);
	rc->slow.spray = NULL;
	rc->req.slow_reasons &= ~RV_SLOW_SPRAY;
}
