/* SPDX-License-Identifier: BSD-3-Clause */
/* Software RSS: a ring of mbufs for each worker. */

#include "link/ethdev/soft_rss.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/table.h"

/* The size also bounds the mbufs that a stalled worker keeps from their pool. */
#define INBOX_SIZE 1024

static int
open_inbox(struct rv_inbox *inbox, const struct rv_heap *heap, bool one_writer)
{
	inbox->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (inbox->fd < 0)
		return rv_fail_errno("cannot create a worker's descriptor");
	inbox->ring = rv_alloc(heap, rte_ring_get_memsize(INBOX_SIZE), "a worker's ring");
	if (inbox->ring == NULL) {
		close(inbox->fd);
		return -ENOMEM;
	}
	/* Lcores may share CPUs, and in RTS mode a preempted producer blocks no other. */
	return rte_ring_init(inbox->ring, "rove", INBOX_SIZE,
			     RING_F_SC_DEQ | (one_writer ? RING_F_SP_ENQ : RING_F_MP_RTS_ENQ));
}

int
rv_soft_rss_create(const struct rv_heap *heap, uint32_t workers, struct rv_soft_rss **result)
{
	struct rv_soft_rss *rss =
		rv_alloc(heap, sizeof(*rss) + workers * sizeof(rss->inboxes[0]), "a device");

	if (rss == NULL)
		return -ENOMEM;
	rss->users = 1;
	/* Workers claim CM ports as processes on an interface do, under an unused ifindex. */
	if (workers > 1)
		rss->claims = (struct rv_claims){RV_CLAIMS_SOCKETS, rv_unpredictable() | INT32_MIN};
	rss->first_slot = RV_FIRST_SLOT + rv_unpredictable() % (RV_USABLE_SLOTS - workers + 1);
	for (; rss->workers < workers; rss->workers++) {
		int ret = open_inbox(&rss->inboxes[rss->workers], heap, workers == 1);

		if (ret < 0) {
			rv_soft_rss_release(rss);
			return ret;
		}
	}
	*result = rss;
	return 0;
}

void
rv_soft_rss_release(struct rv_soft_rss *rss)
{
	if (--rss->users > 0)
		return;
	rv_steering_stop(&rss->steering);
	for (uint32_t i = 0; i < rss->workers; i++) {
		struct rv_inbox *inbox = &rss->inboxes[i];
		struct rte_mbuf *mbuf;

		while (rv_mbufs_get(inbox->ring, &mbuf, 1) > 0)
			rv_mbuf_free(mbuf);
		rv_free(inbox->ring);
		close(inbox->fd);
	}
	rv_free(rss);
}

static unsigned int
put(struct rv_inbox *inbox, struct rte_mbuf **mbufs, unsigned int count)
{
	unsigned int taken = rv_mbufs_put(inbox->ring, mbufs, count);

	if (rv_sleeper_needs_waking(&inbox->sleeper))
		eventfd_write(inbox->fd, 1);
	if (unlikely(taken < count))
		rv_mbufs_free(mbufs + taken, count - taken);
	return count - taken;
}

static unsigned int
put_everywhere(struct rv_soft_rss *rss, struct rte_mbuf **mbufs, unsigned int count)
{
	unsigned int dropped = 0;

	for (unsigned int i = 0; i < count; i++)
		rte_pktmbuf_refcnt_update(mbufs[i], rss->workers - 1);
	for (uint32_t i = 0; i < rss->workers; i++)
		dropped += put(&rss->inboxes[i], mbufs, count);
	return dropped;
}

/* Each round collects the frames for the first frame's worker, so each ring is written once. */
unsigned int
rv_soft_rss_deliver(struct rv_soft_rss *rss, struct rv_batch *batch)
{
	unsigned int dropped = 0;

	while (batch->count > 0) {
		unsigned int count = 0, all = batch->count;
		struct rte_mbuf *mbufs[RV_BURST];
		uint8_t to = batch->to[0];

		batch->count = 0;
		for (unsigned int i = 0; i < all; i++) {
			if (batch->to[i] == to)
				mbufs[count++] = batch->mbufs[i];
			else
				rv_batch_add(batch, batch->mbufs[i], batch->to[i]);
		}
		dropped += to == RV_ALL_WORKERS ? put_everywhere(rss, mbufs, count) :
						  put(&rss->inboxes[to], mbufs, count);
	}
	return dropped;
}
