/* SPDX-License-Identifier: BSD-3-Clause */
/* The latency tests: one message at a time, or at a fixed rate regardless of replies. */

#include <errno.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "perf/message.h"

#define MAX_WARM_UP 1000

struct run {
	struct side *side;
	struct stream *stream;
	struct rove_send_wr wr;
	struct rove_sge sge;
	bool varies; /* each message needs its own request */
	uint64_t limit, warm_up;
	uint64_t started, ends; /* TSC */
};

/* The receiver of a WRITE polls its last byte, which differs from what the slot held before. */
static inline uint8_t
marker_of(const struct side *side, uint64_t number)
{
	return 1 + ((side->in.stride > 0 ? number / side->in.count : number) & 0x7f);
}

static inline int
post(struct run *run)
{
	struct side *side = run->side;
	uint64_t number = run->stream->posted++;
	int ret, status = STATUS_OK;

	if (run->varies || number == 0) {
		message_compose(side, 0, number, &run->wr, &run->sge);
		if (side->options->operation >= OPERATION_READ || side->options->cq_mod == 1)
			run->wr.flags |= ROVE_SEND_SIGNALED;
	}
	if (side->options->operation == OPERATION_WRITE)
		slot_memory(&side->out, 0, number)[side->size - 1] = marker_of(side, number);
	while (unlikely((ret = rove_post_send(run->stream->qp, &run->wr, 1)) == -ENOMEM) &&
	       status == STATUS_OK)
		status = waiter_poll(&side->waiter);
	return likely(ret > 0) ? status : status ?: check(ret);
}

static inline int
take_write(struct run *run)
{
	struct side *side = run->side;
	uint64_t number = run->stream->received;
	const uint8_t *data = slot_memory(&side->in, 0, number);

	if (data[side->size - 1] != marker_of(side, number))
		return STATUS_OK;
	run->stream->received++;
	side->waiter.idle_polls = side->fruitless_polls = 0;
	return side->options->verify ? message_check(side, 0, number, data, side->size - 1) :
				       STATUS_OK;
}

/* Polls once. `received` then counts the client's replies, or the server's requests. */
static inline int
poll_once(struct run *run)
{
	struct side *side = run->side;
	int status = message_poll(side);
	struct rove_wc wc;

	if (unlikely(status != STATUS_OK))
		return status;
	if (rove_cq_poll(side->endpoint.cq, &wc, 1) != 1)
		return side->options->operation == OPERATION_WRITE ? take_write(run) : STATUS_OK;
	side->waiter.idle_polls = side->fruitless_polls = 0;
	if (unlikely(wc.status != ROVE_WC_SUCCESS))
		return message_explain(side, &wc);
	if (wc.opcode >= ROVE_WC_RECV || wc.wr_id == FINISH_ID)
		return message_complete(side, &wc);
	if (side->options->operation < OPERATION_READ)
		return STATUS_OK;
	run->stream->received++;
	if (!side->options->verify)
		return STATUS_OK;
	return message_check(side, 0, run->stream->received - 1,
			     slot_memory(&side->out, 0, run->stream->received - 1), side->size);
}

static inline bool
should_continue(const struct run *run, uint64_t now)
{
	return run->stream->posted < run->limit && now < run->ends && !interrupted;
}

static inline void
add_sample(struct side *side, uint64_t cycles)
{
	if (unlikely(side->samples != NULL))
		side->samples[side->histogram.count] = cycles;
	histogram_add(&side->histogram, cycles);
}

/* A sample runs from one post to the next, so the clock is read while a message travels. */
static int
run_closed_loop(struct run *run)
{
	struct stream *stream = run->stream;
	uint64_t last = run->started, now;
	int status = STATUS_OK;

	for (bool more = true; more && status == STATUS_OK; last = now) {
		uint64_t answered = stream->received;

		more = should_continue(run, last);
		if (more)
			status = post(run);
		now = rte_rdtsc();
		if (answered > run->warm_up)
			add_sample(run->side, now - last);
		if (status == STATUS_OK)
			status = message_replenish(run->side, 0);
		while (status == STATUS_OK && stream->received < stream->posted)
			status = poll_once(run);
	}
	return status;
}

/* A sample runs from when its message was due, so a stall counts against all that it holds up. */
static int
run_open_loop(struct run *run)
{
	const struct options *options = run->side->options;
	double interval = (double)rte_get_tsc_hz() / options->rate;
	struct stream *stream = run->stream;
	uint64_t timed = 0, now = run->started;
	int status = STATUS_OK;

	while (status == STATUS_OK && (should_continue(run, now) || timed < stream->posted)) {
		if (should_continue(run, now) && now - run->started >= stream->posted * interval &&
		    stream->posted - timed < options->tx_depth)
			status = post(run);
		status = status ?: message_replenish(run->side, 0) ?: poll_once(run);
		now = rte_rdtsc();
		for (; timed < stream->received; timed++)
			if (timed >= run->warm_up)
				add_sample(run->side,
					   now - run->started - (uint64_t)(timed * interval));
	}
	return status;
}

static int
run_server(struct run *run)
{
	int status = STATUS_OK;

	while (status == STATUS_OK && !run->side->peer_finished) {
		status = poll_once(run);
		if (status == STATUS_OK && run->stream->posted < run->stream->received)
			status = post(run) ?: message_replenish(run->side, 0);
		if (unlikely(interrupted))
			return fail("interrupted");
	}
	return status;
}

static void
describe(const struct run *run, uint64_t ended, json_t *row)
{
	const struct histogram *histogram = &run->side->histogram;
	double seconds = (double)(ended - run->started) / rte_get_tsc_hz();
	double rate = run->stream->received / seconds;

	if (histogram->count == 0)
		return;
	json_object_update_new(row, json_pack("{sI sf sf sf sf sf}", "iters",
					      (json_int_t)run->stream->received, "seconds", seconds,
					      "msg_per_s", rate, "gbit_per_s",
					      rate * run->side->size * 8 / 1e9, "mean_ns",
					      histogram_mean(histogram), "stdev_ns",
					      histogram_deviation(histogram)));
	histogram_to_json(histogram, row);
}

int
perf_latency(struct side *side, json_t *row)
{
	const struct options *options = side->options;
	uint64_t expected = options->seconds > 0 ?
				    options->seconds * (options->rate ?: MAX_WARM_UP) :
				    options->iters;
	struct run run = {
		.side = side,
		.stream = &side->streams[0],
		.varies = side->out.stride > 0 || options->compare_swap,
		.limit = options->seconds > 0 ? UINT64_MAX : options->iters,
		.warm_up = RTE_MIN(expected / 10, (uint64_t)MAX_WARM_UP),
	};
	int status;

	histogram_init(&side->histogram,
		       1e9 / rte_get_tsc_hz() / (perf_halves_round_trip(options) ? 2 : 1));
	run.started = rte_rdtsc();
	run.ends = options->seconds > 0 ? run.started + options->seconds * rte_get_tsc_hz() :
					  UINT64_MAX;
	if (side->leads) {
		status = options->rate > 0 ? run_open_loop(&run) : run_closed_loop(&run);
		describe(&run, rte_rdtsc(), row);
		if (status == STATUS_OK && interrupted)
			status = fail("interrupted");
	} else {
		status = run_server(&run);
	}
	status = status ?: message_finish(side);
	while (status == STATUS_OK && !(side->finished && side->peer_finished))
		status = poll_once(&run);
	return status;
}
