/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a transport must implement. It does no I/O and reads no clock: the worker gives it packets
 * and the time, and takes frames, completions and the QP's next deadline.
 *
 * Control calls and timers go through struct rv_transport. The packet path has no indirect call:
 * for a transport `xx`, whose QP is a struct rv_xx that starts with struct rv_qp, the macros in
 * transport/table.h call these functions by name.
 *
 *   rv_xx_post(xx, wr, count)         Queues requests, and returns as rove_post_send() does.
 *   rv_xx_has_requests(xx)            Whether a request may be sent now.
 *   rv_xx_send_requests(xx, budget)   Builds up to `budget` packets, while the link has room.
 *   rv_xx_is_bulk(xx, threshold)      Whether it has more messages than this to send, or one of
 *                                     more packets.
 *   rv_xx_receive(xx, packet, burst)  Takes a connection's packet, and returns its counter. It may
 *                                     take the next frames too, and then advances `burst`.
 *
 * RC has these as well. XRC has its own post and receive, and uses RC's other functions.
 *
 *   rv_xx_has_responses(xx), rv_xx_send_responses(xx, budget)   As for requests.
 *   rv_xx_owes_ack(xx)                Whether an ACK is due, which a reply could precede.
 *   rv_xx_needs_time(xx)              Whether sending a request needs an up-to-date ctx->now.
 *   rv_xx_timer_is_off(xx), rv_xx_restart_timer(xx)             The retransmit timer.
 */
#ifndef RV_TRANSPORT_TRANSPORT_H
#define RV_TRANSPORT_TRANSPORT_H

#include "queue/qp.h"
#include "wire/frame.h"

#define RV_QP_STATES (ROVE_QPS_ERR + 1)
#define RV_MAX_RD_ATOMIC 128
#define RV_RNR_RETRY_FOREVER 7

/* The attributes that connect a QP. */
#define RV_QP_PEER (ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN | ROVE_QP_RQ_PSN)

/* The attributes of a state change. Every state may also go to RESET and to ERR, with none. */
struct rv_transition {
	bool allowed;
	uint32_t needs, takes;
};

#define RV_TRANSITION(from, to, needs, takes) \
	[ROVE_QPS_##from][ROVE_QPS_##to] = {true, needs, takes}

/* How a reliable transport's requester is faring. */
struct rv_progress {
	uint32_t unacked_psn;
	uint8_t retries_left;
	uint16_t stuck_len; /* the longest payload of the request whose retries ran out */
	bool gave_up;	    /* the retries ran out */
	bool peer_answers;  /* since the last timeout, but without progress */
	/* The ACK timeout in ticks, or 0 if it is not running, and when it began to run. */
	uint64_t timeout, since;
};

struct rv_transport {
	const char *name;
	bool connected; /* a QP has one peer, and uses the connection members of struct rv_qp */
	bool reliable;
	uint8_t service; /* enum rv_service, if it is connected */
	struct rv_transition transitions[RV_QP_STATES][RV_QP_STATES];

	/* Sets up a new QP, or forgets a QP's connection and requests. */
	void (*reset)(struct rv_qp *qp);
	/* Applies the state, and the checked attributes in `mask` that struct rv_qp does not hold.
	 */
	void (*modify)(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask);
	/* Fills in those attributes. Telemetry calls it from another thread, as it does inspect().
	 */
	void (*query)(const struct rv_qp *qp, struct rove_qp_attr *attr);
	/*
	 * The QP's deadline has passed. Returns true if that was its ACK timeout. No retry may be
	 * used up if `peer_paused`.
	 */
	bool (*expire)(struct rv_qp *qp, bool peer_paused);

	/* The rest are optional. */

	/* Allocates what modify() will need, and changes nothing that a program can see. */
	int (*prepare)(struct rv_qp *qp, const struct rove_qp_attr *attr, uint32_t mask);
	/* The QP's path has been resolved or lost. */
	void (*follow_path)(struct rv_qp *qp);
	/* Builds the responses that are owed when a connection ends. Returns true if there were
	 * any. */
	bool (*send_last)(struct rv_qp *qp);
	/* Builds a packet that the peer acknowledges but does not execute, if the link has room. */
	void (*send_keepalive)(struct rv_qp *qp);
	void (*inspect)(const struct rv_qp *qp, struct rv_progress *progress);
	/* Frees its member of ctx->transport_state, as the worker closes. */
	void (*close)(void *state);
};

#endif
