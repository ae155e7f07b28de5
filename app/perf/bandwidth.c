/* SPDX-License-Identifier: BSD-3-Clause */
/* The bandwidth tests: posts lists of requests to the QPs round-robin, while they have room. */

#include <math.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "perf/message.h"

/* The peak rate is that of the best interval of this length. */
#define PEAK_SECONDS 0.01

struct run {
	struct side *side;
	struct rove_send_wr wrs[MAX_POST_LIST];
	struct rove_sge sges[MAX_POST_LIST];
	bool varies; /* each message needs its own request */
	uint64_t limit, next_stream;
	uint64_t unsignalled; /* the latest requests of `next_stream`, which has its turn till none
			       */
	uint64_t posted, completed, total;	  /* over all streams */
	uint64_t started, latest, interval_start; /* TSC */
	uint64_t interval_completed;
	double peak;
};

/* A signalled request's wr_id holds the stream index, and the number of requests that it ends. */
static inline void
signal_request(struct run *run, uint64_t index, struct rove_send_wr *wr)
{
	wr->wr_id = index << 32 | run->unsignalled;
	wr->flags |= ROVE_SEND_SIGNALED;
	run->unsignalled = 0;
}

/* With -Q, signals every Nth request, and the stream's last if `ends`. */
static void
signal_moderated(struct run *run, uint64_t index, uint64_t count, bool ends)
{
	for (uint64_t i = 0; i < count; i++) {
		run->wrs[i].flags &= ~ROVE_SEND_SIGNALED;
		if (++run->unsignalled == run->side->options->cq_mod || (ends && i + 1 == count))
			signal_request(run, index, &run->wrs[i]);
	}
}

static inline int
post_list(struct run *run, uint64_t index)
{
	const struct options *options = run->side->options;
	struct stream *stream = &run->side->streams[index];
	uint64_t count = RTE_MIN(options->post_list, run->limit - stream->posted);
	int ret;

	/* A list stops at a signalled request, so that room for the next list is sure to come. */
	if (options->cq_mod > options->post_list)
		count = RTE_MIN(count, options->cq_mod - run->unsignalled);
	if (count == 0 || stream->posted + count - stream->completed > options->tx_depth)
		return STATUS_OK;
	for (uint64_t i = 0; run->varies && i < count; i++)
		message_compose(run->side, index, stream->posted + i, &run->wrs[i], &run->sges[i]);
	stream->posted += count;
	run->posted += count;
	run->side->fruitless_polls = 0;
	if (options->cq_mod > 0) {
		signal_moderated(run, index, count,
				 options->cq_mod <= count || stream->posted == run->limit);
	} else {
		run->unsignalled = count;
		signal_request(run, index, &run->wrs[count - 1]);
	}
	ret = rove_post_send(stream->qp, run->wrs, count);
	run->wrs[count - 1].flags &= ~ROVE_SEND_SIGNALED;
	return likely(ret > 0) ? STATUS_OK : check(ret);
}

static inline int
take_list(struct run *run, const struct rove_wc *wc)
{
	struct side *side = run->side;
	uint64_t index = wc->wr_id >> 32, count = (uint32_t)wc->wr_id;
	struct stream *stream = &side->streams[index];
	int status = STATUS_OK;

	if (side->options->verify && side->options->operation >= OPERATION_READ)
		for (uint64_t n = stream->completed;
		     n < stream->completed + count && status == STATUS_OK; n++)
			status = message_check(side, index, n, slot_memory(&side->out, index, n),
					       side->size);
	stream->completed += count;
	run->completed += count;
	run->latest = rte_rdtsc();
	if (run->latest - run->interval_start > PEAK_SECONDS * rte_get_tsc_hz()) {
		run->peak = fmax(run->peak, (double)(run->completed - run->interval_completed) /
						    (run->latest - run->interval_start));
		run->interval_start = run->latest;
		run->interval_completed = run->completed;
	}
	return status;
}

static inline int
poll_once(struct run *run)
{
	struct side *side = run->side;
	int status = message_poll(side);
	struct rove_wc wcs[MAX_POST_LIST];
	/* The CQ has room for every request, so it cannot overrun. */
	int count = rove_cq_poll(side->endpoint.cq, wcs, RTE_DIM(wcs));

	for (const struct rove_wc *wc = wcs; wc < wcs + count && status == STATUS_OK; wc++) {
		if (unlikely(wc->status != ROVE_WC_SUCCESS))
			return message_explain(side, wc);
		if (wc->opcode < ROVE_WC_RECV && wc->wr_id != FINISH_ID) {
			status = take_list(run, wc);
			continue;
		}
		status = message_complete(side, wc);
		/* Repost a stream's receives together, after its last completion in the burst. */
		if (status == STATUS_OK && wc->opcode >= ROVE_WC_RECV &&
		    (wc + 1 == wcs + count || wc[1].qp_num != wc->qp_num ||
		     wc[1].opcode != wc->opcode))
			status = message_replenish(side, stream_of_receive(wc));
	}
	if (count > 0)
		side->waiter.idle_polls = side->fruitless_polls = 0;
	return unlikely(interrupted) ? fail("interrupted") : status;
}

static inline bool
is_pipeline_full(const struct run *run)
{
	return run->posted - run->completed >=
	       RTE_MAX(run->side->options->tx_depth, MAX_OUTSTANDING);
}

static int
drive(struct run *run)
{
	const struct options *options = run->side->options;
	uint64_t ends = options->seconds > 0 ? run->started + options->seconds * rte_get_tsc_hz() :
					       UINT64_MAX;
	int status = STATUS_OK;

	while (status == STATUS_OK && run->posted < run->total &&
	       (run->latest < ends || run->unsignalled > 0)) {
		if (run->unsignalled > 0 || !is_pipeline_full(run)) {
			status = post_list(run, run->next_stream);
			if (run->unsignalled == 0 && ++run->next_stream == options->qps)
				run->next_stream = 0;
		}
		status = status ?: poll_once(run);
	}
	while (status == STATUS_OK && run->completed < run->posted)
		status = poll_once(run);
	return status;
}

/* On UC and UD the peer's end comes over the channel, and can overtake its last messages. */
static int
drain(struct run *run)
{
	struct side *side = run->side;
	int status = STATUS_OK;

	for (side->waiter.idle_polls = 0; status == STATUS_OK && side->waiter.idle_polls == 0;) {
		side->fruitless_polls = 0;
		status = poll_once(run);
	}
	return status;
}

static void
describe(const struct run *run, json_t *row)
{
	double seconds = (double)(run->latest - run->started) / rte_get_tsc_hz(), rate;
	double gbits = run->side->size * 8 / 1e9;

	if (run->completed == 0)
		return;
	rate = run->completed / seconds;
	json_object_update_new(row,
			       json_pack("{sI sf sf sf sf}", "iters", (json_int_t)run->completed,
					 "seconds", seconds, "msg_per_s", rate, "gbit_per_s",
					 rate * gbits, "peak_gbit_per_s",
					 fmax(rate, run->peak * rte_get_tsc_hz()) * gbits));
}

int
perf_bandwidth(struct side *side, json_t *row)
{
	const struct options *options = side->options;
	struct run run = {
		.side = side,
		.varies = options->verify || options->compare_swap ||
			  (options->qps > 1 && (side->ah != NULL || side->xrcd != NULL)),
		.limit = options->seconds > 0 ? UINT64_MAX : options->iters,
		.total = options->seconds > 0 ? UINT64_MAX : options->iters * options->qps,
	};
	int status = STATUS_OK;

	for (uint64_t i = 0; !run.varies && i < options->post_list; i++)
		message_compose(side, 0, i, &run.wrs[i], &run.sges[i]);
	run.started = run.latest = run.interval_start = rte_rdtsc();
	if (side->leads || options->bidirectional)
		status = drive(&run);
	describe(&run, row);
	while (status == STATUS_OK && !side->leads && !options->bidirectional &&
	       !side->peer_finished)
		status = poll_once(&run);
	status = status ?: message_finish(side);
	while (status == STATUS_OK && !(side->finished && side->peer_finished))
		status = poll_once(&run);
	return status ?: endpoint_is_reliable(options->type) ? STATUS_OK : drain(&run);
}
