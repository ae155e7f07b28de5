/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the kernel give each packet to the process that has its QP.
 *
 * The members of a port each have a socket in one SO_REUSEPORT group. A classic BPF program maps a
 * packet's slot to a socket's index in that group, by a table in shared memory. The kernel does not
 * tell a socket its index, and when a socket closes, the last one takes its place. So a member
 * whose index is in doubt sends itself a probe for each index, and notes which one it receives.
 *
 * All other packets, such as those for QP 1, go to the default member, which passes them on. Any
 * member takes that role if its holder stops polling. No member ever waits for another.
 */
#ifndef RV_LINK_UDP_STEERING_H
#define RV_LINK_UDP_STEERING_H

#include <stdatomic.h>

#include "link/port_sharing.h"
#include "link/shm/registry.h"
#include "os/coarse_clock.h"

enum {
	RV_STEERING_ABSENT,
	RV_STEERING_UNKNOWN,
	RV_STEERING_FIRST_INDEX,
};

struct rv_steering_table {
	_Atomic uint32_t changes;	  /* rises after each change of `places` */
	_Atomic uint8_t places[RV_SLOTS]; /* RV_STEERING_FIRST_INDEX + the index, if it is known */
	_Atomic uint8_t default_slot;
	/* The default member keeps its role until this time, which it keeps moving. */
	_Alignas(RV_SHM_LINE) _Atomic uint64_t lease_ms;
};

struct rv_steering {
	struct rv_steering_table *table;
	uint32_t changes; /* as last seen */
	bool alone;
	uint64_t now_ms, check_ms;
	uint32_t nonce; /* of the probes that are under way, or 0 */
	const struct rv_shm_registry *registry;
	const struct rv_port_sharing *port;
	const struct rv_interface *interface;
};

/* Call it once the socket is bound. `interface` need not be valid until the first poll. */
int rv_steering_join(struct rv_steering *steering, const struct rv_shm_registry *registry,
		     const struct rv_port_sharing *port, const struct rv_interface *interface);
/* Call it once the socket is closed. It also undoes a join that failed. */
void rv_steering_leave(struct rv_steering *steering);

void rv_steering_update(struct rv_steering *steering);

static inline void
rv_steering_poll(struct rv_steering *steering)
{
	if (atomic_load_explicit(&steering->table->changes, memory_order_relaxed) !=
		    steering->changes ||
	    (!steering->alone && rv_coarse_ms() != steering->now_ms))
		rv_steering_update(steering);
}

/* Call it before sleeping. A member that a packet would wake can stay the default member. */
void rv_steering_arm(struct rv_steering *steering);

/* Call it when a packet for another slot has come, which may mean that a member has died. */
static inline void
rv_steering_suspect(struct rv_steering *steering)
{
	steering->check_ms = 0;
}

/* The slot of the RoCE packet in a VXLAN payload, or 0 for any other frame, which all must see. */
uint32_t rv_steering_inner_slot(const uint8_t *vxlan, uint32_t len);

/* Returns false unless the datagram is a probe. */
bool rv_steering_take_probe(struct rv_steering *steering, const uint8_t *datagram, uint32_t len);

static inline bool
rv_steering_is_member(const struct rv_steering *steering, uint32_t slot)
{
	return steering->table->places[slot] != RV_STEERING_ABSENT;
}

#endif
