/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sizes the responder's ring of replies. The device's greatest depth of 128 cannot fill a long
 * path, and verbs has no room for a much greater one. So if both programs have asked for the
 * greatest, a requester that it holds back asks a Rove peer for more. Any lower depth is kept to.
 *
 * A lost READ request holds up all later ones for a round trip, and idles the link. So on a lossy
 * path, a peer that has granted the depth gets each request twice, and ignores a spare copy.
 */

#include "transport/rc/read_depth.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"

/* On a shorter path, the depth holds back only READs too short to fill a port anyway. */
#define LONG_PATH_NS 100000
/* A peer that has let this many pass has a lower depth, or is an older Rove. */
#define MAX_REQUESTS 4

int
rv_rc_reserve_replies(struct rv_rc *rc, uint32_t max_dest_rd_atomic)
{
	uint32_t depth = rte_align32pow2(max_dest_rd_atomic);
	struct rv_responder *resp = &rc->resp;
	struct rv_reply *replies;

	if (depth <= (resp->replies != NULL ? resp->reply_mask + 1u : 0))
		return 0;
	replies = rv_alloc(rc->qp.pd->heap, depth * sizeof(*replies), "READ and atomic replies");
	if (replies == NULL)
		return -ENOMEM;
	for (uint32_t age = 1; age <= resp->depth; age++)
		replies[(resp->head - age) & (depth - 1)] = *rv_rc_reply_at(resp, resp->head - age);
	rv_free(resp->replies);
	resp->replies = replies;
	resp->reply_mask = depth - 1;
	return 0;
}

/* Linux rounds a requester's depth up to a power of two, so a peer may use that much. */
void
rv_rc_set_depth(struct rv_responder *resp, uint32_t max_dest_rd_atomic)
{
	uint32_t depth = rte_align32pow2(max_dest_rd_atomic);

	if (depth == RV_MAX_RD_ATOMIC)
		depth = RTE_MAX(depth, (uint32_t)resp->depth);
	for (uint32_t age = depth + 1; age <= resp->depth; age++)
		*rv_rc_reply_at(resp, resp->head - age) = (struct rv_reply){0};
	if (resp->head - resp->owed > depth)
		resp->owed = resp->head - depth;
	resp->depth = depth;
	resp->max_dest_rd_atomic = max_dest_rd_atomic;
}

/* If the link has no room, the packet is as good as lost, and the next request makes up for it. */
static void
send_depth(struct rv_rc *rc, uint8_t opcode)
{
	if (rc->qp.path.resolved &&
	    rv_rc_send_control(rc, opcode, 0, RV_RC_LONG_PATH_DEPTH, NULL, 0))
		rc->qp.ctx->must_flush = true;
}

/* A paced window is short of room on the path, and not of requests at the peer. */
static bool
wants_spares(const struct rv_rc *rc)
{
	return rc->qp.ctx->now < rc->slow.lossy_until && rc->slow.throttle == NULL;
}

void
rv_rc_send_spare(struct rv_rc *rc, struct rv_head head, struct rv_staging *staging)
{
	uint8_t *frame;

	if (!wants_spares(rc) || (frame = rv_ctx_reserve(rc->qp.ctx, &rc->qp.path, &head)) == NULL)
		return;
	head.flags = RV_BTH_SOLICITED;
	rv_build(frame, &rc->qp.path, &head, staging, NULL);
}

void
rv_rc_check_depth(struct rv_rc *rc)
{
	const struct rv_requester *req = &rc->req;
	bool held_back = req->awaited >= RV_MAX_RD_ATOMIC / 2 &&
			 rc->slow.rtt.least >= rv_ticks(rc->qp.ctx, LONG_PATH_NS);

	if (req->max_rd_atomic != RV_MAX_RD_ATOMIC ||
	    !(rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) ||
	    rc->slow.depth_requests == MAX_REQUESTS ||
	    !(held_back || (req->awaited > 1 && wants_spares(rc))))
		return;
	rc->slow.depth_requests++;
	send_depth(rc, RV_DEPTH_REQUEST);
}

void
rv_rc_take_depth(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (be32toh(rv_load32(packet->extension)) < RV_RC_LONG_PATH_DEPTH)
		return;
	if (packet->opcode == RV_DEPTH_GRANT) {
		if (rc->slow.depth_requests > 0 && rc->req.max_rd_atomic == RV_MAX_RD_ATOMIC)
			rc->req.max_rd_atomic = RV_RC_LONG_PATH_DEPTH;
	} else if (rc->resp.max_dest_rd_atomic == RV_MAX_RD_ATOMIC &&
		   rv_rc_reserve_replies(rc, RV_RC_LONG_PATH_DEPTH) == 0) {
		rc->resp.depth = RV_RC_LONG_PATH_DEPTH;
		send_depth(rc, RV_DEPTH_GRANT);
	}
}
