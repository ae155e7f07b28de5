/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An offer of selective recovery is an empty duplicate WRITE with a known address and rkey. Any
 * responder acknowledges a duplicate without executing it. Rove turns selective recovery on and
 * answers with a SACK. The QP that made the offer turns it on at the first such packet.
 */

#include "transport/rc/discovery.h"
#include "transport/rc/responder.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

#define OFFER_ADDRESS UINT64_C(0x526f76655341434b) /* "RoveSACK" */
/* The rkey says what is offered. */
#define OFFERS_SELECTIVE 4
#define OFFERS_SPRAYING 5
/* A peer that has let this many pass is not Rove. */
#define MAX_OFFERS 8

/*
 * Soft-RoCE may answer a duplicate with an ACK of PSN 0xFFFFFF: see may_send_keepalive(). That PSN
 * must not have been sent by the time the ACK arrives.
 */
static bool
is_offer_safe(const struct rv_rc *rc)
{
	return (rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) ||
	       rv_psn_distance(rc->req.unacked, RV_PSN_MASK) > 2 * RV_RC_SPAN;
}

static bool
may_offer(const struct rv_rc *rc)
{
	return rc->slow.discovering && rc->slow.offers < MAX_OFFERS && is_offer_safe(rc);
}

/* A peer that has never answered may not be ready yet, and would only use the offers up. */
void
rv_rc_plan_offer(struct rv_rc *rc)
{
	if (may_offer(rc) && rc->qp.heard > 0)
		rc->resp.deferred |= RV_DEFER_OFFER;
}

bool
rv_rc_send_offer(struct rv_rc *rc)
{
	if (!may_offer(rc) ||
	    rv_rc_map_pools(&rc->qp, rc->qp.modes | ROVE_QP_SELECTIVE_RECOVERY) < 0)
		return true;
	if (!rv_rc_send_duplicate(rc, 0, OFFER_ADDRESS, OFFERS_SELECTIVE))
		return false;
	rc->slow.offers++;
	return true;
}

bool
rv_rc_offer_spraying(struct rv_rc *rc)
{
	return !is_offer_safe(rc) || rv_rc_send_duplicate(rc, 0, OFFER_ADDRESS, OFFERS_SPRAYING);
}

static void
become_selective(struct rv_rc *rc)
{
	rc->qp.modes |= ROVE_QP_SELECTIVE_RECOVERY;
	rv_rc_set_wait(rc);
}

bool
rv_rc_accept_selective(struct rv_rc *rc)
{
	if (rc->slow.discovering &&
	    rv_rc_map_pools(&rc->qp, rc->qp.modes | ROVE_QP_SELECTIVE_RECOVERY) == 0)
		become_selective(rc);
	return rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY;
}

bool
rv_rc_take_offer(struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_reth *reth = (const void *)packet->extension;

	if (packet->opcode != RV_WRITE_ONLY || be64toh(reth->va) != OFFER_ADDRESS ||
	    reth->length != 0)
		return false;
	if (be32toh(reth->rkey) == OFFERS_SPRAYING)
		return rv_spray_take_offer(rc);
	if (be32toh(reth->rkey) != OFFERS_SELECTIVE || !rv_rc_accept_selective(rc))
		return false;
	rv_rc_queue_sack(&rc->resp);
	return true;
}

bool
rv_rc_confirm_selective(struct rv_rc *rc)
{
	if (rc->slow.discovering && rc->slow.offers > 0)
		become_selective(rc);
	if (!(rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY))
		return false;
	rc->slow.discovering = false;
	return true;
}
