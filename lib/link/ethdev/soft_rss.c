/* SPDX-License-Identifier: BSD-3-Clause */
/* Software RSS: classifies frames, and puts them in a ring for each worker. */

#include "link/ethdev/soft_rss.h"

#include <errno.h>

#include <rte_ether.h>

#include "mem/reserve.h"

/* The size also bounds the mbufs that a stalled worker keeps from their pool. */
#define INBOX_SIZE 1024
/* Used in place of a worker's index. */
#define ALL_WORKERS UINT8_MAX
#define THIS_WORKER (UINT8_MAX - 1)

/* Up to a burst of frames, and the index of the worker for each. */
struct batch {
	unsigned int count;
	uint8_t to[RV_BURST];
	struct rte_mbuf *mbufs[RV_BURST];
};

static struct rv_soft_rss *
create(const struct rv_heap *heap, uint32_t workers)
{
	struct rv_soft_rss *rss =
		rv_alloc(heap, sizeof(*rss) + workers * sizeof(rss->inboxes[0]), "a device");

	if (rss == NULL)
		return NULL;
	rss->workers = workers;
	memset(rss->worker_of, THIS_WORKER, sizeof(rss->worker_of));
	rss->worker_of[0] = rss->worker_of[RV_SLOTS - 1] = ALL_WORKERS;
	return rss;
}

int
rv_soft_rss_join(struct rv_mbuf_link *self, const struct rv_link_attr *attr)
{
	self->rss = attr->first != NULL ? rv_mbuf_link_of(attr->first)->rss :
					  create(attr->heap, attr->workers ?: 1);
	if (self->rss == NULL)
		return -ENOMEM;
	self->rss->worker_of[self->link.slot] = self->queue;
	self->rss->slots[self->queue] = self->link.slot;
	self->inbox = &self->rss->inboxes[self->queue];
	return rv_inbox_open(self->inbox, attr->heap, INBOX_SIZE, !self->link.shared);
}

void
rv_soft_rss_steer(struct rv_mbuf_link *self, const struct rv_interface *interface)
{
	struct rv_soft_rss *rss = self->rss;

	/* The rules do not look into a tunnel. */
	if (self->link.shared && self->queue == rss->workers - 1 && !interface->underlay)
		rv_steering_start(&rss->steering, self->port, interface, rss->slots, rss->workers);
}

void
rv_soft_rss_leave(struct rv_mbuf_link *self)
{
	struct rv_soft_rss *rss = self->rss;

	if (rss == NULL || self->queue != 0)
		return;
	rv_steering_stop(&rss->steering);
	for (uint32_t i = 0; i < rss->workers; i++)
		rv_inbox_close(&rss->inboxes[i]);
	rv_free(rss);
}

static void
put(struct rv_mbuf_link *self, uint32_t worker, struct rte_mbuf **mbufs, unsigned int count)
{
	struct rv_inbox *inbox = &self->rss->inboxes[worker];
	unsigned int taken = rv_mbufs_put(inbox->ring, mbufs, count);

	rv_inbox_wake(inbox);
	if (unlikely(taken < count)) {
		rv_mbufs_free(mbufs + taken, count - taken);
		self->link.counters[RV_DROP_INBOX_FULL] += count - taken;
	}
}

static void
put_everywhere(struct rv_mbuf_link *self, struct rte_mbuf **mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		rte_pktmbuf_refcnt_update(mbufs[i], self->rss->workers - 1);
	for (uint32_t i = 0; i < self->rss->workers; i++)
		put(self, i, mbufs, count);
}

/* Each round collects the frames for the first frame's worker, so each ring is written once. */
static void
deliver(struct rv_mbuf_link *self, struct batch *batch)
{
	while (batch->count > 0) {
		unsigned int count = 0, all = batch->count;
		struct rte_mbuf *mbufs[RV_BURST];
		uint8_t to = batch->to[0];

		batch->count = 0;
		for (unsigned int i = 0; i < all; i++) {
			if (batch->to[i] == to) {
				mbufs[count++] = batch->mbufs[i];
			} else {
				batch->to[batch->count] = batch->to[i];
				batch->mbufs[batch->count++] = batch->mbufs[i];
			}
		}
		if (self->link.shared && to != self->queue)
			self->link.counters[RV_RELAYED_PACKETS] += count;
		if (to == ALL_WORKERS)
			put_everywhere(self, mbufs, count);
		else
			put(self, to, mbufs, count);
	}
}

static uint8_t
worker_for(const struct rv_mbuf_link *self, uint32_t slot)
{
	uint8_t worker = self->rss->worker_of[slot];

	return worker == THIS_WORKER ? self->queue : worker;
}

static void
add(struct rv_mbuf_link *self, struct batch *batch, struct rte_mbuf *mbuf, uint32_t slot)
{
	batch->to[batch->count] = worker_for(self, slot);
	batch->mbufs[batch->count++] = mbuf;
	if (unlikely(batch->count == RV_BURST))
		deliver(self, batch);
}

/* Adds a copy, since the application or the port may rewrite the original. */
static __rte_noinline void
add_copy(struct rv_mbuf_link *self, struct batch *batch, const struct rte_mbuf *mbuf, uint32_t slot)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, self->pool, 0, UINT32_MAX);

	self->link.counters[RV_NO_MBUFS] += copy == NULL;
	if (copy == NULL && self->reserve != NULL) {
		rv_reserve_release_if_low(self->reserve);
		copy = rte_pktmbuf_copy(mbuf, self->pool, 0, UINT32_MAX);
		rv_reserve_refill(self->reserve);
	}
	if (copy == NULL)
		return;
	for (struct rte_mbuf *segment = copy; segment != NULL; segment = segment->next)
		rv_tsan_acquire(segment);
	add(self, batch, copy, slot);
}

static __rte_always_inline unsigned int
sort(struct rv_mbuf_link *self, struct rte_mbuf **burst, ptrdiff_t count, struct rte_mbuf **left,
     bool tagged)
{
	/* Both arrays are indexed from their ends, so that one counter serves. */
	struct rte_mbuf **end = burst + count, **left_end = left + count;
	struct batch batch;

	batch.count = 0;
	for (ptrdiff_t i = -count; i != 0; i++) {
		struct rte_mbuf *mbuf = end[i];
		struct rv_verdict verdict = {RV_THEIRS, 0};

		if (unlikely(rv_classifier_may_match(mbuf, tagged)))
			verdict = rv_classify(&self->classifier, mbuf);
		if (verdict.owner == RV_OURS) {
			add(self, &batch, mbuf, verdict.slot);
			left_end--;
			continue;
		}
		if (unlikely(verdict.owner == RV_BOTH))
			add_copy(self, &batch, mbuf, verdict.slot);
		else if (unlikely(verdict.owner == RV_OTHER_VLAN))
			self->link.counters[RV_DROP_WRONG_VLAN]++;
		left_end[i] = mbuf;
	}
	if (batch.count > 0)
		deliver(self, &batch);
	return left_end - left;
}

unsigned int
rv_soft_rss_take_ours(struct rv_mbuf_link *self, struct rte_mbuf **burst, unsigned int count,
		      struct rte_mbuf **left)
{
	if (self->classifier.interface->vlan != 0)
		return sort(self, burst, count, left, true);
	return sort(self, burst, count, left, false);
}

unsigned int
rv_soft_rss_distribute(struct rv_mbuf_link *self, struct rte_mbuf **burst, unsigned int count)
{
	unsigned int kept = 0;
	struct batch batch;

	batch.count = 0;
	for (unsigned int i = 0; i < count; i++) {
		uint32_t slot = rv_classify_slot(&self->classifier, burst[i]);

		/* This cannot be done once several workers share the mbuf. */
		if (unlikely(burst[i]->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
			rte_vlan_insert(&burst[i]);
		if (worker_for(self, slot) == self->queue)
			burst[kept++] = burst[i];
		else
			add(self, &batch, burst[i], slot);
	}
	deliver(self, &batch);
	return kept;
}

void
rv_soft_rss_loop_back(struct rv_mbuf_link *self)
{
	unsigned int kept = self->flushed;
	struct batch batch;

	batch.count = 0;
	for (unsigned int i = kept; i < self->tx_count; i++) {
		struct rte_mbuf *mbuf = self->tx[i];
		const struct rte_ether_addr *to = rte_pktmbuf_mtod(mbuf, struct rte_ether_addr *);

		/* A zero-copy frame is for another IP address, and only this worker may free it. */
		if (rte_is_same_ether_addr(to, &self->classifier.interface->mac) &&
		    mbuf->nb_segs == 1) {
			add(self, &batch, mbuf, rv_classify_slot(&self->classifier, mbuf));
			continue;
		}
		if (rte_is_multicast_ether_addr(to) &&
		    rv_classify_slot(&self->classifier, mbuf) == RV_SLOTS - 1)
			add_copy(self, &batch, mbuf, RV_SLOTS - 1);
		self->tx[kept++] = mbuf;
	}
	self->tx_count = kept;
	deliver(self, &batch);
}
