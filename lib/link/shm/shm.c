/* SPDX-License-Identifier: BSD-3-Clause */
/* The link among the processes of one user: a ring for each pair that talks, made on first use. */

#include "link/shm/shm.h"

#include <errno.h>

#include "link/shm/inbound.h"
#include "os/coarse_clock.h"

/*
 * A reader that makes no room for this long is paused or dead. Its frames are then dropped, as a
 * network would drop them, so that its QPs time out and datagrams for others can pass.
 */
#define STALL_MS 200

struct outbound {
	struct rv_shm_writer writer; /* its ring is NULL if the slot had no owner */
	uint32_t epoch;		     /* the slot's epoch when `writer` was set up */
	/* When the ring became full, or 0; and the reader's position at that time. */
	uint64_t full_since;
	uint32_t full_at;
	uint32_t ping; /* the slot's doorbell value after our latest ping */
	uint32_t ping_epoch;
	uint64_t offer_failed; /* when creating or sending a ring last failed */
};

struct shm {
	struct rv_link link;
	/* The record being filled. The next reserve() or flush() publishes it. */
	struct rv_shm_record *building;
	uint32_t building_len, building_slot;
	bool staged; /* its frame is still in `staging` */
	uint32_t doorbell;
	uint64_t accept_failed; /* when accepting a ring last failed; 0 after a success */
	unsigned int polls_left;
	bool busy; /* the last receive() found frames */
	struct rv_shm_staging staging;
	struct rv_shm_registry registry;
	struct rv_shm_inbound inbound;
	struct outbound outbound[RV_SLOTS];
	uint32_t broadcast_len; /* of the frame in `scratch`, if it is a broadcast */
	uint8_t scratch[RV_MAX_FRAME];
};

static inline void
publish(struct shm *shm)
{
	struct rv_shm_slot *reader = &shm->registry.slots[shm->building_slot];

	if (shm->staged) {
		rv_shm_copy_staged(shm->building, &shm->staging, shm->building_len);
		shm->staged = false;
	}
	rv_shm_publish(shm->building, shm->building_len);
	shm->building = NULL;
	rv_shm_announce(reader, shm->link.slot);
	if (rv_sleeper_needs_waking(&reader->sleeper))
		rv_shm_registry_wake(&shm->registry, shm->building_slot);
}

/* Sends a ring to the slot's new owner, if any. Returns false if that must be retried in 1 ms. */
static __rte_cold bool
reconnect(struct shm *shm, uint32_t slot, uint32_t epoch)
{
	struct outbound *out = &shm->outbound[slot];

	if (out->offer_failed == rv_coarse_ms())
		return false;
	rv_shm_ring_unmap(out->writer.ring);
	out->writer = (struct rv_shm_writer){0};
	if (rv_shm_registry_is_owned(&shm->registry, slot) &&
	    rv_shm_registry_offer(&shm->registry, slot, &out->writer.ring) == -EAGAIN) {
		out->offer_failed = rv_coarse_ms();
		return false;
	}
	out->full_since = 0;
	out->epoch = epoch;
	return true;
}

/* Returns false if it must be retried. On success the slot has a ring, unless it has no owner. */
static inline bool
connect_slot(struct shm *shm, uint32_t slot)
{
	uint32_t epoch =
		atomic_load_explicit(&shm->registry.slots[slot].epoch, memory_order_acquire);

	return likely(shm->outbound[slot].epoch == epoch) || reconnect(shm, slot, epoch);
}

static inline uint8_t *
begin_record(struct shm *shm, uint32_t slot, uint32_t len)
{
	shm->building = rv_shm_reserve(&shm->outbound[slot].writer, len);
	shm->building_len = len;
	shm->building_slot = slot;
	return likely(shm->building != NULL) ? shm->building->data : NULL;
}

/* A process that has no room misses the frame, so that it cannot hold up the others. */
static __rte_noinline void
broadcast(struct shm *shm)
{
	for (uint32_t slot = RV_FIRST_SLOT; slot < RV_FIRST_SLOT + RV_USABLE_SLOTS; slot++) {
		bool known = connect_slot(shm, slot);
		uint8_t *to;

		if (known && shm->outbound[slot].writer.ring == NULL)
			continue;
		to = known ? begin_record(shm, slot, shm->broadcast_len) : NULL;
		if (to == NULL) {
			shm->link.counters[RV_DROP_TX_ERROR]++;
			continue;
		}
		memcpy(to, shm->scratch, shm->broadcast_len);
		publish(shm);
	}
	shm->broadcast_len = 0;
}

static __rte_cold uint8_t *
reserve_scratch(struct shm *shm, uint32_t slot, uint32_t len)
{
	if (slot - RV_FIRST_SLOT >= RV_USABLE_SLOTS)
		shm->broadcast_len = len;
	else
		shm->link.counters[RV_DROP_NO_PEER]++;
	return shm->scratch;
}

/* Call it when the ring is full. */
static bool
is_stalled(struct outbound *out)
{
	uint64_t now = rv_coarse_ms();

	if (out->full_since == 0 || out->full_at != out->writer.released) {
		out->full_since = now;
		out->full_at = out->writer.released;
	}
	return now - out->full_since >= STALL_MS;
}

/* There is no room for a slot's frame. Returns NULL to make the sender wait. */
static __rte_noinline uint8_t *
wait_or_drop(struct shm *shm, uint32_t slot)
{
	if (!is_stalled(&shm->outbound[slot]))
		return NULL;
	shm->link.counters[RV_DROP_TX_ERROR]++;
	return shm->scratch;
}

bool
rv_shm_is_full(struct rv_link *link, uint32_t qpn, uint32_t len)
{
	struct outbound *out =
		&container_of(link, struct shm, link)->outbound[qpn >> RV_SLOT_SHIFT];

	return out->writer.ring != NULL &&
	       !rv_shm_has_room(&out->writer, rv_shm_after(out->writer.head, len)) &&
	       !is_stalled(out);
}

static uint8_t *
shm_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn, uint32_t len)
{
	struct shm *shm = container_of(tx_ops, struct shm, link.tx_ops);
	uint32_t slot = qpn >> RV_SLOT_SHIFT;
	bool first = shm->building == NULL;
	uint8_t *frame;

	if (!first)
		publish(shm);
	else if (unlikely(shm->broadcast_len > 0))
		broadcast(shm);
	if (!connect_slot(shm, slot))
		return wait_or_drop(shm, slot);
	if (unlikely(shm->outbound[slot].writer.ring == NULL))
		return reserve_scratch(shm, slot, len);
	frame = begin_record(shm, slot, len);
	if (unlikely(frame == NULL))
		return wait_or_drop(shm, slot);
	/* Only a burst's first frame is staged: the reader is busy while the rest are built. */
	if (!first || len > sizeof(shm->staging.data))
		return frame;
	shm->staged = true;
	return shm->staging.data;
}

static bool
shm_flush(struct rv_link *link)
{
	struct shm *shm = container_of(link, struct shm, link);

	if (shm->building != NULL) {
		publish(shm);
		rv_shm_zero_ahead(&shm->outbound[shm->building_slot].writer);
	} else if (unlikely(shm->broadcast_len > 0)) {
		broadcast(shm);
	}
	return false;
}

static void
accept_rings(struct shm *shm)
{
	int ret = 0;

	while (ret == 0 && shm->inbound.count < RV_SHM_MAX_INBOUND) {
		struct rv_shm_origin origin;
		struct rv_shm_ring *ring;

		ret = rv_shm_registry_accept(&shm->registry, &origin, &ring);
		if (ret == 0)
			rv_shm_inbound_add(&shm->inbound, ring, origin);
	}
	shm->accept_failed = ret != -ENOENT ? rv_coarse_ms() : 0;
}

/*
 * A process has joined, left or pinged. This is also when killed writers are noticed. While a ring
 * cannot be accepted the doorbell stays unacknowledged, so the accept is retried and the ring's
 * writer treats this process as paused.
 */
static __rte_cold void
handle_doorbell(struct shm *shm)
{
	struct rv_shm_slot *own = &shm->registry.slots[shm->link.slot];
	uint32_t doorbell = own->doorbell;

	if (shm->accept_failed == rv_coarse_ms())
		return;
	accept_rings(shm);
	if (shm->accept_failed == 0)
		own->answered = shm->doorbell = doorbell;
	rv_shm_inbound_find_abandoned(&shm->inbound, &shm->registry);
}

static unsigned int
shm_receive(struct rv_link *link, struct rv_frame *frames)
{
	struct shm *shm = container_of(link, struct shm, link);
	struct rv_shm_slot *own = shm->inbound.own;
	/* After an empty poll, read one frame only: looking for a second adds a cache miss. */
	unsigned int max = shm->busy ? RV_BURST : 1, count;

	rv_sleeper_poll(&own->sleeper, &shm->polls_left);
	if (unlikely(atomic_load_explicit(&own->doorbell, memory_order_relaxed) != shm->doorbell))
		handle_doorbell(shm);
	count = rv_shm_inbound_read(&shm->inbound, frames, max);
	shm->busy = count > 0;
	return count;
}

static int
shm_wake_fd(struct rv_link *link)
{
	return container_of(link, struct shm, link)->registry.socket;
}

static bool
shm_arm(struct rv_link *link)
{
	struct shm *shm = container_of(link, struct shm, link);
	bool fenced;

	accept_rings(shm);
	fenced = rv_sleeper_arm(&shm->inbound.own->sleeper, &shm->polls_left);
	rv_shm_inbound_sweep(&shm->inbound);
	return fenced && shm->accept_failed == 0;
}

static enum rv_ping
shm_ping(struct rv_link *link, uint32_t slot)
{
	struct shm *shm = container_of(link, struct shm, link);
	struct rv_shm_slot *theirs = &shm->registry.slots[slot];
	struct outbound *out = &shm->outbound[slot];
	uint32_t epoch = theirs->epoch;
	bool first = out->ping_epoch != epoch;

	if (theirs->answer_epoch != epoch || !rv_shm_registry_is_owned(&shm->registry, slot))
		return RV_PING_ABSENT;
	if (!first && (int32_t)(theirs->answered - out->ping) < 0)
		return RV_PING_PENDING;
	out->ping = ++theirs->doorbell;
	out->ping_epoch = epoch;
	if (rv_sleeper_needs_waking(&theirs->sleeper))
		rv_shm_registry_wake(&shm->registry, slot);
	return first ? RV_PING_PENDING : RV_PING_ANSWERED;
}

static const char *
shm_diagnose(struct rv_link *link, uint32_t qpn)
{
	struct shm *shm = container_of(link, struct shm, link);
	uint32_t slot = qpn >> RV_SLOT_SHIFT;

	if (!rv_shm_registry_is_owned(&shm->registry, slot))
		return "no process on this shm network has the peer's QP: it has ended, or it has another user, machine or shm name";
	if (shm->outbound[slot].writer.ring == NULL && shm->outbound[slot].offer_failed != 0)
		return "this process could not pass a ring to the peer: check its limits on descriptors and memory";
	return NULL;
}

struct rv_shm_registry *
rv_shm_registry(struct rv_link *link)
{
	return &container_of(link, struct shm, link)->registry;
}

static int
shm_close(struct rv_link *link)
{
	struct shm *shm = container_of(link, struct shm, link);

	rv_shm_inbound_close(&shm->inbound);
	for (unsigned int slot = 0; slot < RV_SLOTS; slot++)
		rv_shm_ring_unmap(shm->outbound[slot].writer.ring);
	rv_shm_registry_leave(&shm->registry);
	rv_free(shm);
	return 0;
}

int
rv_shm_open(const struct rv_link_attr *attr, const char *name, struct rv_link **link)
{
	struct shm *shm = rv_alloc(attr->heap, sizeof(*shm), "an shm link");
	int ret;

	if (shm == NULL)
		return -ENOMEM;
	ret = rv_shm_registry_join(&shm->registry, name, attr->slot);
	if (ret < 0) {
		shm_close(&shm->link);
		return ret;
	}
	shm->inbound.own = &shm->registry.slots[shm->registry.own];
	shm->link = (struct rv_link){
		.tx_ops.reserve = shm_reserve,
		.receive = shm_receive,
		.medium = RV_MEDIUM_MEMORY,
		.flush = shm_flush,
		.close = shm_close,
		.wake_fd = shm_wake_fd,
		.arm = shm_arm,
		.diagnose = shm_diagnose,
		.ping = shm_ping,
		.counters = attr->counters,
		.slot = shm->registry.own,
		.claims = {RV_CLAIMS_LOCKS, shm->registry.file},
		.shared = true,
	};
	*link = &shm->link;
	return 0;
}
