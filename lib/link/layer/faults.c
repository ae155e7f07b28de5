/* SPDX-License-Identifier: BSD-3-Clause */
/* A layer that loses, reorders, duplicates and corrupts transmitted frames, from a seed. */

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "link/layer/layer.h"
#include "wire/parse.h"

/* A reordered frame leaves after the next one, or alone after this many flushes. */
#define HOLD_FLUSHES 64

struct stored {
	uint32_t copies; /* still to send */
	uint32_t qpn;
	uint32_t len;
	uint8_t data[RV_MAX_FRAME];
};

struct faults {
	struct rv_layer layer;
	struct rv_faults rates;
	const struct rv_interface *interface;
	struct drand48_data random;
	bool undecided;	     /* no fault has been drawn for `newest` yet */
	uint64_t until_loss; /* with loss alone, the frames that pass before the next is lost */
	unsigned int hold;
	struct stored newest, held;
};

static double
draw(struct faults *faults)
{
	double value;

	drand48_r(&faults->random, &value);
	return value;
}

static bool
happens(struct faults *faults, double rate, enum rv_counter counter)
{
	if (rate == 0 || draw(faults) >= rate)
		return false;
	faults->layer.link.counters[counter]++;
	return true;
}

/*
 * The Ethernet header is not corrupted, since a misdelivered frame is only more loss. Nor are the
 * IP and UDP headers where the kernel writes its own from them.
 */
static uint32_t
intact_len(const struct faults *faults, const uint8_t *frame)
{
	return faults->interface->udp_sockets ? rv_udp_payload_offset(rv_frame_is_ipv6(frame)) :
						RTE_ETHER_HDR_LEN;
}

static void
decide(struct faults *faults)
{
	struct stored *frame = &faults->newest;

	faults->undecided = false;
	if (happens(faults, faults->rates.loss, RV_FAULT_LOST))
		return;
	if (happens(faults, faults->rates.corrupt, RV_FAULT_CORRUPTED)) {
		uint32_t intact = intact_len(faults, frame->data);
		uint32_t bit = draw(faults) * (frame->len - intact) * 8;

		frame->data[intact + bit / 8] ^= 1u << bit % 8;
	}
	frame->copies = 1 + happens(faults, faults->rates.dup, RV_FAULT_DUPLICATED);
	faults->hold = 0;
	if (faults->held.copies == 0 &&
	    happens(faults, faults->rates.reorder, RV_FAULT_REORDERED)) {
		faults->held = *frame;
		faults->hold = HOLD_FLUSHES;
		frame->copies = 0;
	}
}

static bool
pass_down(struct rv_link *below, struct stored *frame)
{
	for (; frame->copies > 0; frame->copies--) {
		uint8_t *to = below->tx_ops.reserve(&below->tx_ops, frame->qpn, frame->len);

		if (to == NULL)
			return false;
		memcpy(to, frame->data, frame->len);
	}
	return true;
}

/* If the link below is full, a frame waits here. It is lost if another QP needs the buffer. */
static void
advance(struct faults *faults)
{
	if (faults->undecided)
		decide(faults);
	if (pass_down(faults->layer.below, &faults->newest) && faults->hold == 0)
		pass_down(faults->layer.below, &faults->held);
}

/* The run between independent losses has a geometric distribution. */
static void
draw_next_loss(struct faults *faults)
{
	double run = log1p(-draw(faults)) / log1p(-faults->rates.loss);

	faults->until_loss = faults->rates.loss > 0 && run < 0x1p63 ? (uint64_t)run : UINT64_MAX;
}

/* With loss alone, other frames need no copy or random draw, which would skew a benchmark. */
static uint8_t *
only_lose(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct faults *faults = container_of(tx_ops, struct faults, layer.link.tx_ops);
	struct rv_tx_ops *below = &faults->layer.below->tx_ops;
	uint8_t *frame;

	if (unlikely(faults->until_loss == 0)) {
		faults->layer.link.counters[RV_FAULT_LOST]++;
		draw_next_loss(faults);
		return faults->newest.data;
	}
	frame = below->reserve(below, qpn, len);
	/* A frame that waits for room counts once, or a full link would raise the rate. */
	faults->until_loss -= frame != NULL;
	return frame;
}

static uint8_t *
faults_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct faults *faults = container_of(tx_ops, struct faults, layer.link.tx_ops);

	advance(faults);
	if (faults->newest.copies > 0) {
		/* One stalled peer must not block the others. */
		if (faults->newest.qpn == qpn)
			return NULL;
		faults->layer.link.counters[RV_FAULT_LOST]++;
		faults->newest.copies = 0;
	}
	faults->undecided = true;
	faults->newest.qpn = qpn;
	faults->newest.len = len;
	return faults->newest.data;
}

static bool
faults_flush(struct rv_link *link)
{
	struct faults *faults = container_of(link, struct faults, layer.link);
	struct rv_link *below = faults->layer.below;

	if (faults->hold > 0)
		faults->hold--;
	advance(faults);
	return below->flush(below) || faults->newest.copies > 0 || faults->held.copies > 0;
}

static int
faults_close(struct rv_link *link)
{
	struct faults *faults = container_of(link, struct faults, layer.link);
	struct rv_link *below = faults->layer.below;

	faults->hold = 0;
	faults_flush(link);
	rv_free(faults);
	return below->close(below);
}

int
rv_faults_wrap(const struct rv_link_attr *attr, const struct rv_faults *rates,
	       struct rv_link **link)
{
	struct faults *faults = rv_alloc(attr->heap, sizeof(*faults), "fault injection");

	if (faults == NULL)
		return -ENOMEM;
	rv_layer_init(&faults->layer, *link);
	faults->layer.link.tx_ops.reserve =
		rates->reorder + rates->dup + rates->corrupt > 0 ? faults_reserve : only_lose;
	faults->layer.link.flush = faults_flush;
	faults->layer.link.close = faults_close;
	faults->rates = *rates;
	faults->interface = attr->interface;
	/* Adjacent seeds give similar first values in drand48, so the seed is hashed. */
	srand48_r(rates->seed * UINT64_C(0x9e3779b97f4a7c15) >> 32, &faults->random);
	if (faults->layer.link.tx_ops.reserve == only_lose)
		draw_next_loss(faults);
	*link = &faults->layer.link;
	return 0;
}
