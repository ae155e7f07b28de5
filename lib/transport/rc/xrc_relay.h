/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Relays an XRC target's requests to the SRQs of other workers and processes on the same host.
 *
 * The worker that has the SRQ makes a proxy: an ordinary target QP whose peer is the real target.
 * The real target forwards requests to it with their PSNs unchanged, and forwards its responses to
 * the requester. So nothing is acknowledged before it is placed, and the requester's own
 * retransmissions repair any loss on the way.
 *
 * To keep requests in order, one worker executes at a time. That is its turn. The target starts a
 * turn once all earlier requests are acknowledged: RV_RELAY_BEGIN tells the proxy which PSN to
 * expect, and RV_RELAY_READY answers. Meanwhile requests wait in a reorder buffer. RV_RELAY_END
 * frees a proxy.
 */
#ifndef RV_TRANSPORT_RC_XRC_RELAY_H
#define RV_TRANSPORT_RC_XRC_RELAY_H

#include "transport/rc/xrc.h"

#define RV_XRC_NO_SUCH_SRQ \
	"the peer's request names an SRQ that is not in the QP's XRC domain: check its remote_srqn"
#define RV_XRC_SRQ_CHANGED "the packets of one of the peer's messages name different SRQs"

/* The payload of the three messages. It never leaves the host, so it has the host's byte order. */
struct rv_turn {
	uint64_t domain;
	uint32_t target, proxy; /* QP numbers. `proxy` is 0 if it is unknown, or cannot be made */
	uint32_t connection; /* random, so that a target that is connected again gets new proxies */
	uint32_t serial;     /* counts the turns, so that a late copy changes nothing */
	uint32_t psn;
	uint32_t msn; /* the proxy's, in RV_RELAY_READY */
	/* The target's attributes. */
	uint16_t mtu, access;
	uint8_t max_dest_rd_atomic, min_rnr_timer;
	uint8_t reserved[2];
};

/* Returns false if the link has no room. */
bool rv_relay_send(struct rv_ctx *ctx, const struct rv_xrc_domain *domain, uint8_t opcode,
		   uint32_t qpn, const struct rv_turn *turn);

/* Returns false if the request is for this worker's responder, and need not wait. */
bool rv_relay_request(struct rv_xrc *xrc, const struct rv_packet *packet);
enum rv_counter rv_relay_response(struct rv_xrc *xrc, const struct rv_packet *packet);
/* Takes RV_RELAY_READY. */
void rv_relay_take_ready(struct rv_xrc *xrc, const struct rv_turn *turn);
/* Deferred work: forwards or executes the requests that wait. */
bool rv_relay_run(struct rv_xrc *xrc, unsigned int budget);
/* Drops those requests, and frees the proxies. */
void rv_relay_stop(struct rv_xrc *xrc);

#endif
