/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two QPs agree to spray. The offer is an empty duplicate WRITE, as in discovery.c, so any other
 * peer just acknowledges it. Rove answers with the addresses of its other ports, and each end
 * starts to spray once it has the other's list.
 */

#include "transport/rc/discovery.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"

/* The pause between two tries doubles, from a millisecond or less. */
#define MAX_TRIES 8
#define MS 1000000
#define LAST_MS_MASK 511
/* In the word of RV_ADDRESSES: the sender does not have the receiver's list. */
#define WANTS_LIST 1
/* The longest wait of delay_new_rails(). */
#define LIST_WAIT_NS UINT64_C(1000000000)

/* Spraying needs selective recovery, and the probe timeout to find failed paths. */
static bool
may_spray(struct rv_rc *rc)
{
	return rc->qp.ctx->rail_ops->policy(&rc->qp) != RV_SPRAY_NEVER &&
	       !(rc->qp.modes & ROVE_QP_FIXED_TIMER) &&
	       (rc->slow.discovering || (rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY));
}

void
rv_spray_plan_offer(struct rv_qp *qp)
{
	struct rv_rc *rc = container_of(qp, struct rv_rc, qp);

	rc->slow.spray_offer = (struct rv_spray_offer){
		.running = qp->ctx->rail_ops->policy(qp) == RV_SPRAY_OFFERS && may_spray(rc)};
	if (rc->slow.spray_offer.running)
		rc->resp.deferred |= RV_DEFER_PATHS;
}

bool
rv_spray_take_offer(struct rv_rc *rc)
{
	if (!may_spray(rc) || !rv_rc_accept_selective(rc))
		return false;
	rc->slow.spray_offer.running = rc->slow.spray == NULL;
	rc->slow.spray_offer.peer_sprays = rc->slow.spray_offer.owes_list = true;
	rc->resp.deferred |= RV_DEFER_PATHS;
	return true;
}

/*
 * A probe on another port could overtake our list, and the peer would drop it. So those rails wait
 * until the peer shows that it has the list.
 */
static void
delay_new_rails(struct rv_rc *rc, uint64_t until)
{
	struct rv_spray *spray = rc->slow.spray;

	for (unsigned int i = 1; i < spray->rail_count; i++)
		if (spray->rails[i].state == RV_PATH_UNTRIED && spray->rails[i].misses == 0)
			spray->rails[i].probe_at = until;
}

static void
take_addresses(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_spray_offer *offer = &rc->slow.spray_offer;
	uint32_t count = packet->payload_len / sizeof(struct in6_addr);
	bool wants_list = be32toh(rv_load32(packet->extension)) & WANTS_LIST;
	const struct rv_ctx *ctx = rc->qp.ctx;
	struct in6_addr addresses[RV_MAX_PORTS - 1];

	if (packet->payload_len % sizeof(addresses[0]) != 0 || count > RTE_DIM(addresses)) {
		rc->qp.ctx->counters[RV_DROP_BAD_LENGTH]++;
		return;
	}
	memcpy(addresses, packet->payload, count * sizeof(addresses[0]));
	rc->slow.discovering = false;
	offer->running = false;
	offer->peer_sprays = true;
	if (rc->slow.spray == NULL)
		rc->qp.ctx->rail_ops->open(&rc->qp, addresses, count);
	if (rc->slow.spray != NULL) {
		offer->owes_list |= wants_list;
		delay_new_rails(rc, wants_list ? ctx->now + rv_ticks(ctx, LIST_WAIT_NS) : 0);
	}
	rc->resp.deferred |= RV_DEFER_PATHS;
}

void
rv_spray_take_control(struct rv_rc *rc, const struct rv_packet *packet)
{
	const struct rv_spray_offer *offer = &rc->slow.spray_offer;

	if (packet->opcode == RV_PATH_PROBE && rc->slow.spray != NULL)
		delay_new_rails(rc, 0);
	if (packet->opcode == RV_ADDRESSES && (offer->tries > 0 || offer->peer_sprays) &&
	    may_spray(rc) && rv_rc_accept_selective(rc))
		take_addresses(rc, packet);
	else if (packet->opcode == RV_PATH_PROBE && rc->slow.spray != NULL)
		rv_spray_take_probe(rc, packet);
	else if (packet->opcode == RV_PATH_ACK && rc->slow.spray != NULL)
		rv_spray_take_ack(rc, packet);
	else
		rc->qp.ctx->counters[RV_DROP_NOT_AGREED]++;
}

static bool
send_addresses(struct rv_rc *rc)
{
	struct in6_addr addresses[RV_MAX_PORTS - 1];
	unsigned int count = rc->qp.ctx->rail_ops->list(&rc->qp, addresses);

	return rv_rc_send_control(rc, RV_ADDRESSES, 0, rc->slow.spray == NULL ? WANTS_LIST : 0,
				  (const uint8_t *)addresses, count * sizeof(addresses[0]));
}

/* Returns false if the link has no room. A QP in RTR has no PSN to make an offer with. */
static bool
negotiate(struct rv_rc *rc)
{
	struct rv_spray_offer *offer = &rc->slow.spray_offer;
	const struct rv_ctx *ctx = rc->qp.ctx;
	const uint64_t ms = rv_ticks(ctx, MS), now_ms = ctx->now / ms;
	uint64_t due_ms =
		now_ms - ((now_ms - offer->last_ms) & LAST_MS_MASK) + (1u << offer->tries) / 2;
	bool due = offer->running && (offer->tries == 0 || now_ms >= due_ms);

	if (offer->owes_list || (due && offer->peer_sprays)) {
		if (!send_addresses(rc))
			return false;
		offer->owes_list = false;
	} else if (due && rc->qp.state >= ROVE_QPS_RTS && !rv_rc_offer_spraying(rc)) {
		return false;
	}
	if (due) {
		due_ms = now_ms + (1u << offer->tries);
		offer->last_ms = now_ms & LAST_MS_MASK;
		offer->running = ++offer->tries < MAX_TRIES;
	}
	if (offer->running)
		rv_rc_wake_at(rc, due_ms * ms);
	return true;
}

bool
rv_spray_run_deferred(struct rv_rc *rc)
{
	if ((rc->slow.spray_offer.running || rc->slow.spray_offer.owes_list) && !negotiate(rc))
		return false;
	if (rc->slow.spray == NULL)
		return true;
	rv_spray_check_timeouts(rc);
	rv_spray_try_rails(rc);
	return rv_spray_send_queued(rc);
}

enum rv_counter
rv_spray_admit(struct rv_rc *rc, const struct rv_packet *packet)
{
	if (!rc->qp.ctx->rail_ops->joins_ends(&rc->qp, packet))
		return RV_DROP_WRONG_ADDRESS;
	if (rc->qp.heard++ == 0)
		rv_qp_establish(&rc->qp);
	return RV_RX_PACKETS;
}
