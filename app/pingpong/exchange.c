/* SPDX-License-Identifier: BSD-3-Clause */
/* The exchanges themselves: post, wait, check, and time. */

#include <inttypes.h>
#include <string.h>

#include <rte_cycles.h>

#include "cli/interrupt.h"
#include "measure/pattern.h"
#include "pingpong/pingpong.h"

#define SEND_DEPTH 64
#define SIGNAL_INTERVAL 16
#define MAX_WARM_UP 1000
/* Long messages are filled and checked in pieces, and the device is polled between them. */
#define PIECE 16384
/* The worst-case rate at which a peer fills its buffers. It extends the timeouts. */
#define SLOW_BYTES_PER_SECOND (64 << 20)

/*
 * ibv_rc_pingpong starts with a buffer of this byte, and sends and receives in that one buffer,
 * so it echoes what it last got. Its -c wants a zero at the start of each page.
 */
#define UPSTREAM_FILLER 0x7b
#define UPSTREAM_PAGE 4096

static int
post_receives(struct end *end)
{
	struct rove_sge sge = {(uintptr_t)end->incoming, end->options->size,
			       rove_mr_lkey(end->endpoint.mr)};
	struct rove_recv_wr wr = {.sg_list = &sge, .num_sge = 1};

	for (; end->receives_posted - end->received < end->options->rx_depth;
	     end->receives_posted++) {
		int ret = rove_post_recv(end->endpoint.qp, &wr, 1);

		if (unlikely(ret < 0))
			return check(ret);
	}
	return STATUS_OK;
}

/* The error messages start with the words of ibv_rc_pingpong's. */
static int
use_device_memory(struct end *end)
{
	struct endpoint *endpoint = &end->endpoint;
	size_t size = end->options->size;
	int ret;

	if (endpoint->info.max_dm_size == 0)
		return fail(
			"Device doesn't support dm allocation: leave out -j, or use mlx5dv:IBDEV");
	if (size > endpoint->info.max_dm_size)
		return fail("Insufficient dm memory: with -j, -s may be up to %u",
			    endpoint->info.max_dm_size);
	ret = rove_dm_alloc(endpoint->device, size ?: 1, &end->dm);
	if (ret == 0)
		ret = rove_dm_register(endpoint->pd, end->dm, 0, size, 0, &end->dm_region);
	if (ret == 0)
		end->source = (struct rove_sge){0, size, rove_mr_lkey(end->dm_region)};
	return check(ret);
}

int
pingpong_prepare(struct end *end)
{
	const struct options *options = end->options;
	size_t half = RTE_ALIGN_CEIL(options->size, RTE_CACHE_LINE_SIZE);
	int status;

	end->attr = (struct endpoint_attr){
		.timeout = options->timeout,
		.buffer_size = 2 * half,
		.send_depth = SEND_DEPTH,
		.recv_depth = options->rx_depth,
		.mtu = options->mtu,
		.sl = options->sl,
		.paging = options->implicit_odp ? PAGING_IMPLICIT :
			  options->odp		? PAGING_EXPLICIT :
						  PAGING_NONE,
		.prefetch = options->prefetch,
	};
	end->check = options->check;
	end->channel.device = end->endpoint.device;
	end->channel.extra_seconds = options->size / SLOW_BYTES_PER_SECOND;
	end->waiter =
		(struct waiter){end->endpoint.device, &end->channel, .sleeps = options->events};
	end->warm_up = RTE_MIN(options->iters / 10, (uint64_t)MAX_WARM_UP);
	end->intervals.min = UINT64_MAX;
	histogram_init(&end->round_trips, 1e9 / rte_get_tsc_hz() / 2);

	status = endpoint_use_gid(&end->endpoint,
				  options->gid_index != ANY_GID ? options->gid_index : 0);
	if (status == STATUS_OK)
		status = endpoint_create(&end->endpoint, &end->attr);
	if (status != STATUS_OK)
		return status;
	end->outgoing = end->endpoint.buffer;
	end->incoming = end->endpoint.buffer + half;
	end->source = (struct rove_sge){(uintptr_t)end->outgoing, options->size,
					rove_mr_lkey(end->endpoint.mr)};
	if (options->device_memory)
		status = use_device_memory(end);
	return status ?: post_receives(end);
}

int
pingpong_close(struct end *end)
{
	if (end->dm_region != NULL)
		rove_mr_deregister(end->dm_region);
	if (end->dm != NULL)
		rove_dm_free(end->dm);
	return endpoint_close(&end->endpoint);
}

static uint64_t
seed_of(const struct address *sender, uint64_t number)
{
	return (uint64_t)(sender->psn ^ sender->qpn << 8) << 32 | number;
}

static int
fill_message(struct end *end)
{
	for (size_t at = 0; at < end->options->size; at += PIECE) {
		size_t len = RTE_MIN(end->options->size - at, (size_t)PIECE);

		if (at > 0)
			rove_poll(end->endpoint.device);
		pattern_fill(end->outgoing + at, seed_of(&end->endpoint.local, end->sent), at, len);
		for (size_t page = 0; !end->peer_is_rove && page < len; page += UPSTREAM_PAGE)
			end->outgoing[at + page] = 0;
	}
	if (end->dm == NULL)
		return STATUS_OK;
	return check(rove_dm_write(end->dm, 0, end->outgoing, end->options->size));
}

/* What a piece of the message that has just come should be. */
static const uint8_t *
expected_piece(const struct end *end, size_t at, size_t len, uint8_t *scratch)
{
	if (end->peer_is_rove) {
		pattern_fill(scratch, seed_of(&end->endpoint.remote, end->received), at, len);
		return scratch;
	}
	if (end->sent > 0)
		return end->outgoing + at;
	memset(scratch, UPSTREAM_FILLER, len);
	for (size_t page = 0; page < len; page += UPSTREAM_PAGE)
		if (end->incoming[at + page] == 0)
			scratch[page] = 0;
	return scratch;
}

static __rte_noinline int
check_message(struct end *end)
{
	uint8_t scratch[PIECE];

	for (size_t at = 0; at < end->options->size; at += PIECE) {
		size_t len = RTE_MIN(end->options->size - at, (size_t)PIECE), i = 0;
		const uint8_t *expected = expected_piece(end, at, len, scratch);

		if (at > 0)
			rove_poll(end->endpoint.device);
		if (memcmp(end->incoming + at, expected, len) == 0)
			continue;
		while (end->incoming[at + i] == expected[i])
			i++;
		return fail("message %" PRIu64
			    " is wrong: byte %zu is 0x%02x, and should be 0x%02x",
			    end->received + 1, at + i, end->incoming[at + i], expected[i]);
	}
	return STATUS_OK;
}

static void
record_interval(struct intervals *intervals, uint64_t timestamp, bool first)
{
	uint64_t interval = timestamp - intervals->previous;

	intervals->previous = timestamp;
	if (first)
		return;
	intervals->min = RTE_MIN(intervals->min, interval);
	intervals->max = RTE_MAX(intervals->max, interval);
	intervals->sum += interval;
	intervals->count++;
}

static inline int
take_completion(struct end *end, const struct rove_wc *wc)
{
	if (unlikely(wc->status == ROVE_WC_LOC_LEN_ERR))
		return fail("the peer's message is over our %" PRIu64
			    " bytes: give both ends the same -s",
			    end->options->size);
	if (unlikely(wc->status != ROVE_WC_SUCCESS))
		return endpoint_explain(&end->endpoint, wc);
	if (wc->opcode == ROVE_WC_SEND) {
		end->acknowledged = wc->wr_id;
		return STATUS_OK;
	}
	if (unlikely(wc->byte_len != end->options->size))
		return fail("the peer's message has %u bytes and ours %" PRIu64
			    ": give both ends the same -s",
			    wc->byte_len, end->options->size);
	if (unlikely(end->received == end->sent + !end->client))
		return fail("the peer sent a message out of turn: check that it runs pingpong");
	if (unlikely(end->options->timestamps))
		record_interval(&end->intervals, wc->timestamp, end->received == 0);
	if (end->check && check_message(end) != STATUS_OK)
		return STATUS_FAILED;
	end->received++;
	return STATUS_OK;
}

static inline int
await(struct end *end, uint64_t received, uint64_t acknowledged)
{
	while (end->received < received || end->acknowledged < acknowledged) {
		int status = waiter_poll(&end->waiter), count;
		struct rove_wc wc[4];

		/* The CQ has room for every request, so it cannot overrun. */
		count = rove_cq_poll(end->endpoint.cq, wc, RTE_DIM(wc));
		for (int i = 0; i < count && status == STATUS_OK; i++)
			status = take_completion(end, &wc[i]);
		if (unlikely(status != STATUS_OK))
			return status;
		if (count > 0)
			end->waiter.idle_polls = 0;
	}
	return STATUS_OK;
}

static inline int
post_message(struct end *end)
{
	struct rove_send_wr wr = {
		.wr_id = end->sent + 1,
		.sg_list = &end->source,
		.num_sge = 1,
		.opcode = ROVE_WR_SEND,
	};
	int ret;

	if (end->check && fill_message(end) != STATUS_OK)
		return STATUS_FAILED;
	if (end->check || wr.wr_id % SIGNAL_INTERVAL == 0 || wr.wr_id == end->options->iters)
		wr.flags = ROVE_SEND_SIGNALED;
	ret = rove_post_send(end->endpoint.qp, &wr, 1);
	if (unlikely(ret < 0))
		return check(ret);
	end->sent++;
	return STATUS_OK;
}

static __rte_cold void
show_progress(struct end *end)
{
	if (end->reports)
		report_progress("%" PRIu64 " of %" PRIu64 " exchanges", end->received,
				end->options->iters);
	end->next_progress = end->last_post + rte_get_tsc_hz() / 2;
	end->last_post = rte_rdtsc();
}

/* A round trip runs from one post to the next, so the clock is read while a message travels. */
static inline void
take_time(struct end *end, uint64_t round_trips)
{
	uint64_t now = rte_rdtsc();

	if (round_trips > end->warm_up)
		histogram_add(&end->round_trips, now - end->last_post);
	end->last_post = now;
	if (unlikely(now > end->next_progress))
		show_progress(end);
}

static int
run(struct end *end)
{
	uint64_t iters = end->options->iters;
	int status;

	while (end->sent < iters) {
		/* With -c each message is refilled, so the previous send must have completed. */
		uint64_t outstanding = end->check ? 0 : SEND_DEPTH - 1;

		status = await(end, end->sent + !end->client,
			       end->sent - RTE_MIN(end->sent, outstanding));
		if (likely(status == STATUS_OK))
			status = post_message(end);
		if (unlikely(status != STATUS_OK))
			return status;
		take_time(end, end->sent - 1);
		status = post_receives(end);
		if (unlikely(status != STATUS_OK))
			return status;
		if (unlikely(interrupted))
			return fail("interrupted");
	}
	status = await(end, iters, 0);
	if (status == STATUS_OK && end->client)
		take_time(end, iters);
	return status ?: await(end, iters, iters);
}

int
pingpong_exchange(struct end *end)
{
	int status;

	end->started = rte_rdtsc();
	end->next_progress = end->started + rte_get_tsc_hz();
	status = run(end);
	end->ended = status == STATUS_OK ? rte_rdtsc() : end->last_post;
	if (end->reports)
		report_progress("%s", "");

	if (end->peer_is_rove)
		return channel_agree(&end->channel, status);
	if (status == STATUS_OK)
		waiter_linger(&end->waiter);
	return status;
}
