/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Extended Reliable Connection transport. It is RC in one direction, with other opcodes, and
 * each request names the SRQ that supplies its receive, its CQ and its protection domain.
 */
#ifndef RV_TRANSPORT_RC_XRC_H
#define RV_TRANSPORT_RC_XRC_H

#include "transport/rc/rc.h"

#define RV_MAX_XRC_SRQ (1u << RV_SLOT_SHIFT)

/* What a QP of type XRC_RECV is for. */
enum rv_xrc_role {
	RV_XRC_TARGET,
	RV_XRC_ORPHAN, /* a target whose first handle is destroyed, while others are open */
	/* These two have another QP's number as their `public_num`. */
	RV_XRC_HANDLE, /* from rove_qp_open(); it stays in RESET */
	RV_XRC_PROXY,  /* it executes what another worker's target relays */
	RV_XRC_ROLES,
};

struct rv_turn;

/* One worker's part of a domain. */
struct rv_xrc_domain {
	uint64_t id;	     /* the same in all workers */
	bool shared;	     /* other workers may have SRQs in it */
	struct rove_pd pd;   /* without keys: a target's own, between requests */
	struct rv_path path; /* to the host's own address, if it is shared */
	/* As rv_relay_send(), but the message waits if the link has no room. */
	void (*post)(struct rv_xrc_domain *domain, uint8_t opcode, uint32_t qpn,
		     const struct rv_turn *turn);
};

/* What only a QP of type XRC_RECV has. It lies behind the QP's queues, to keep other QPs small. */
struct rv_xrc_target {
	struct rv_xrc_domain *domain;
	LIST_ENTRY(rv_xrc) link;     /* among the domain's QPs of its role */
	struct rv_relay *relay;	     /* NULL until a request names another worker's SRQ */
	uint32_t connection, serial; /* of a proxy's latest struct rv_turn */
	uint8_t role;		     /* enum rv_xrc_role */
};

struct rv_xrc {
	struct rv_rc rc;
	struct rv_xrc_target *target; /* NULL for XRC_SEND */
};

extern const struct rv_transport rv_xrc_send_transport, rv_xrc_recv_transport;

static inline struct rv_xrc *
rv_xrc_of(struct rv_rc *rc)
{
	return container_of(rc, struct rv_xrc, rc);
}

static inline bool
rv_xrc_may_relay(const struct rv_xrc *xrc)
{
	return xrc->target->domain->shared && xrc->target->role != RV_XRC_PROXY;
}

/* As rv_rc_request(), for a request without its XRCETH, on this worker's SRQs. */
void rv_xrc_execute(struct rv_xrc *xrc, const struct rv_packet *packet);
/* The protection domain of an SRQ, or one without keys if the SRQ is gone. */
const struct rove_pd *rv_xrc_pd(const struct rv_rc *rc, uint32_t srqn);
/* Forgets the SRQ of the latest request, with any message that is arriving there. */
void rv_xrc_leave_srq(struct rv_xrc *xrc);

/* The packet path: see transport/transport.h. */

int rv_xrc_post(struct rv_xrc *xrc, const struct rove_send_wr *wr, unsigned int count);
enum rv_counter rv_xrc_receive(struct rv_xrc *xrc, struct rv_packet *packet,
			       struct rv_burst *burst);

#endif
