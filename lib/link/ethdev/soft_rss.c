/* SPDX-License-Identifier: BSD-3-Clause */
/* A ring of mbufs for each worker. */

#include "link/ethdev/soft_rss.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "diag/error.h"
#include "mem/table.h"

/* It also bounds the mbufs that a stalled worker keeps from their pool. */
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
	/* A writer that is preempted holds up no other in this mode, and lcores may share CPUs. */
	return rte_ring_init(inbox->ring, "rove", INBOX_SIZE,
			     RING_F_SC_DEQ | (one_writer ? RING_F_SP_ENQ : RING_F_MP_RTS_ENQ));
}

int
rv_relay_create(const struct rv_heap *heap, uint32_t workers, struct rv_relay **result)
{
	struct rv_relay *relay =
		rv_alloc(heap, sizeof(*relay) + workers * sizeof(relay->inboxes[0]), "a device");

	if (relay == NULL)
		return -ENOMEM;
	relay->users = 1;
	/* The workers share ports as processes on an interface do, under an index that none has. */
	if (workers > 1)
		relay->claims =
			(struct rv_claims){RV_CLAIMS_SOCKETS, rv_unpredictable() | INT32_MIN};
	relay->first_slot = RV_FIRST_SLOT + rv_unpredictable() % (RV_USABLE_SLOTS - workers + 1);
	for (; relay->workers < workers; relay->workers++) {
		int ret = open_inbox(&relay->inboxes[relay->workers], heap, workers == 1);

		if (ret < 0) {
			rv_relay_release(relay);
			return ret;
		}
	}
	*result = relay;
	return 0;
}

void
rv_relay_release(struct rv_relay *relay)
{
	if (--relay->users > 0)
		return;
	rv_steering_stop(&relay->steering);
	for (uint32_t i = 0; i < relay->workers; i++) {
		struct rv_inbox *inbox = &relay->inboxes[i];
		struct rte_mbuf *mbuf;

		while (rv_mbufs_get(inbox->ring, &mbuf, 1) > 0)
			rv_mbuf_free(mbuf);
		rv_free(inbox->ring);
		close(inbox->fd);
	}
	rv_free(relay);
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
put_everywhere(struct rv_relay *relay, struct rte_mbuf **mbufs, unsigned int count)
{
	unsigned int dropped = 0;

	for (unsigned int i = 0; i < count; i++)
		rte_pktmbuf_refcnt_update(mbufs[i], relay->workers - 1);
	for (uint32_t i = 0; i < relay->workers; i++)
		dropped += put(&relay->inboxes[i], mbufs, count);
	return dropped;
}

/* Each round takes the frames that go where the first one does, so an inbox is written once. */
unsigned int
rv_relay_deliver(struct rv_relay *relay, struct rv_batch *batch)
{
	unsigned int dropped = 0;

	while (batch->count > 0) {
		unsigned int count = 0, all = batch->count;
		struct rte_mbuf *alike[RV_BURST];
		uint8_t to = batch->to[0];

		batch->count = 0;
		for (unsigned int i = 0; i < all; i++) {
			if (batch->to[i] == to)
				alike[count++] = batch->mbufs[i];
			else
				rv_batch_add(batch, batch->mbufs[i], batch->to[i]);
		}
		dropped += to == RV_ALL_WORKERS ? put_everywhere(relay, alike, count) :
						  put(&relay->inboxes[to], alike, count);
	}
	return dropped;
}
