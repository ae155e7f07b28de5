/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The registry, through which the processes on one shm network find each other.
 *
 * A private directory holds the registry file and a datagram socket for each slot. A process owns a
 * slot by locking that slot's byte of the file, so the kernel frees the slot when the process dies.
 * A writer creates a ring in anonymous memory and sends its descriptor to the reader's socket, so
 * the ring is freed once neither process maps it.
 */
#ifndef RV_LINK_SHM_REGISTRY_H
#define RV_LINK_SHM_REGISTRY_H

#include <sys/un.h>

#include "link/shm/ring.h"
#include "link/sleeper.h"

#define RV_SHM_BITMAP_WORDS (RV_SLOTS / 64)

struct rv_shm_slot {
	_Alignas(RV_SHM_LINE) _Atomic uint32_t epoch; /* rises when an owner comes or goes */
	_Atomic uint32_t doorbell; /* rises when a ring is sent to the owner, or abandoned */
	struct rv_sleeper sleeper;
	/* The last `doorbell` value that the owner handled. Valid if `answer_epoch == epoch`. */
	_Atomic uint32_t answered, answer_epoch;
	/* By the writer's slot: the rings that the owner does not poll. See inbound.h. */
	_Atomic uint64_t parked[RV_SHM_BITMAP_WORDS];
};

static_assert(sizeof(struct rv_shm_slot) == RV_SHM_LINE,
	      "the layout is shared with other releases");

struct rv_shm_registry {
	struct rv_shm_slot *slots;
	int file, socket;
	int spare; /* a process at its limit of descriptors closes this, to pass a ring */
	uint32_t own;
	char path[sizeof((struct sockaddr_un){0}.sun_path) - sizeof(".127")];
};

/* Who wrote a ring. */
struct rv_shm_origin {
	uint32_t slot, epoch;
};

int rv_shm_registry_join(struct rv_shm_registry *registry, const char *name, uint32_t slot);
/* It also undoes a join that failed. */
void rv_shm_registry_leave(struct rv_shm_registry *registry);

bool rv_shm_registry_is_owned(const struct rv_shm_registry *registry, uint32_t slot);
void rv_shm_registry_wake(const struct rv_shm_registry *registry, uint32_t slot);

/* Makes a ring and sends it to a slot. Returns 0, -ENOENT if nobody is there, or -EAGAIN. */
int rv_shm_registry_offer(struct rv_shm_registry *registry, uint32_t slot,
			  struct rv_shm_ring **ring);
/*
 * Takes the next ring that was sent to us, and discards wake-ups on the way. Returns 0, -ENOENT if
 * there is none, or -EMFILE or -EAGAIN if it has to wait for a free descriptor or for memory.
 */
int rv_shm_registry_accept(struct rv_shm_registry *registry, struct rv_shm_origin *origin,
			   struct rv_shm_ring **ring);
void rv_shm_ring_unmap(struct rv_shm_ring *ring);

#endif
