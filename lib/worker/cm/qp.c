/* SPDX-License-Identifier: BSD-3-Clause */
/* Derives QP attributes from a connection's parameters, and changes the state of attached QPs. */

#include "worker/qp.h"
#include "diag/error.h"
#include "worker/cm/manager.h"
#include "worker/control_call.h"

/* 0.64 ms. rdma_cm asks for 655 ms, which would stall a poll loop that was a moment late. */
#define MIN_RNR_TIMER 12
#define ALL_REMOTE_ACCESS (RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)
/* "ROV", which is a locally administered OUI. */
#define ECE_VENDOR 0x524f56
/*
 * librdmacm's reply echoes the request's vendor ID, beside option bits of the server's own adapter.
 * So no single bit can mean consent: an offer and its acceptance are two whole words, which differ.
 */
#define ECE_OFFERS_SELECTIVE 0x53524f04
#define ECE_ACCEPTS_SELECTIVE 0x53524104
/*
 * The options of Rove 0.1. Its offer is accepted, since a request is never an echo, but not sent.
 */
#define ECE_OFFERS_SELECTIVE_V0 1
#define ECE_ACCEPTS_SELECTIVE_V0 2

/* The attributes that a connection sets on the way to each state, if its type of QP has them. */
static const uint32_t masks[ROVE_QPS_RTS + 1] = {
	[ROVE_QPS_INIT] = ROVE_QP_ACCESS_FLAGS | ROVE_QP_QKEY,
	[ROVE_QPS_RTR] = RV_QP_PEER | ROVE_QP_MIN_RNR_TIMER | ROVE_QP_MAX_DEST_RD_ATOMIC,
	[ROVE_QPS_RTS] = ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY |
			 ROVE_QP_MAX_QP_RD_ATOMIC,
};

static uint32_t
mask_of(const struct rove_cm_id *id, enum rove_qp_state state)
{
	const struct rv_transition *rule =
		&rv_transports[id->base.qp_type]->transitions[state - 1][state];

	return ROVE_QP_STATE | (masks[state] & (rule->needs | rule->takes));
}

/* The starting PSN in a message is the one that its sender receives first. */
int
rv_manager_qp_attr(const struct rove_cm_id *id, struct rove_qp_attr *attr)
{
	int mask = mask_of(id, attr->state);
	const struct rv_cm_message *ours = &id->base.ours, *theirs = &id->base.theirs;

	*attr = (struct rove_qp_attr){
		.state = attr->state,
		.access_flags = ALL_REMOTE_ACCESS,
		.path_mtu = RV_CM_MTU_UNIT << ours->mtu,
		.dest_qp_num = id->base.peer_qpn,
		.rq_psn = ours->psn,
		.sq_psn = theirs->psn,
		.timeout = ours->ack_timeout,
		.retry_cnt = ours->retry_count,
		.rnr_retry = theirs->rnr_retry_count,
		.min_rnr_timer = MIN_RNR_TIMER,
		.qkey = ROVE_CM_QKEY,
		.max_rd_atomic = RTE_MIN(ours->initiator_depth, RV_MAX_RD_ATOMIC),
		.max_dest_rd_atomic = RTE_MIN(ours->responder_resources, RV_MAX_RD_ATOMIC),
	};
	return (mask & ROVE_QP_AV ? rv_manager_av(id, &attr->av) : 0) ?: mask;
}

static bool
has_ece_options(const struct rv_cm_message *message, uint32_t options)
{
	return message->vendor == ECE_VENDOR && message->options == options;
}

/* The options of a reply that accepts selective recovery, or 0 if the request does not offer it. */
static uint32_t
acceptance_of(const struct rv_cm_message *request)
{
	if (has_ece_options(request, ECE_OFFERS_SELECTIVE))
		return ECE_ACCEPTS_SELECTIVE;
	return has_ece_options(request, ECE_OFFERS_SELECTIVE_V0) ? ECE_ACCEPTS_SELECTIVE_V0 : 0;
}

void
rv_manager_offer_modes(struct rove_cm_id *id)
{
	struct rv_cm_message *ours = &id->base.ours;

	if (id->qp == NULL || !rv_qp_can_recover_selectively(id->qp) || ours->vendor != 0 ||
	    ours->options != 0 || (id->qp->worker->modes_off & ROVE_QP_SELECTIVE_RECOVERY))
		return;
	ours->options = id->base.passive ? acceptance_of(&id->base.theirs) : ECE_OFFERS_SELECTIVE;
	ours->vendor = ours->options != 0 ? ECE_VENDOR : 0;
}

static uint32_t
agreed_modes(const struct rove_cm_id *id)
{
	const struct rv_cm_message *ours = &id->base.ours, *theirs = &id->base.theirs;
	uint32_t acceptance = acceptance_of(id->base.passive ? theirs : ours);
	bool agreed =
		acceptance != 0 && has_ece_options(id->base.passive ? ours : theirs, acceptance);

	return agreed ? ROVE_QP_SELECTIVE_RECOVERY : 0;
}

static int
move(const struct rove_cm_id *id, struct rove_qp *qp, enum rove_qp_state state)
{
	struct rove_qp_attr attr = {.state = state};
	int mask = rv_manager_qp_attr(id, &attr);

	if (mask < 0)
		return mask;
	if ((mask & ROVE_QP_AV) && qp->base.reliable) {
		mask |= ROVE_QP_MODES;
		attr.modes = (qp->base.modes & ~ROVE_QP_SELECTIVE_RECOVERY) | agreed_modes(id);
	}
	return rv_qp_modify(qp, attr, mask);
}

int
rv_manager_start_qp(struct rove_cm_id *id)
{
	return move(id, id->qp, ROVE_QPS_RTR) ?: move(id, id->qp, ROVE_QPS_RTS);
}

/*
 * A UD QP stays usable after the SIDR exchange, and a QP that the program has reset is left alone.
 */
void
rv_manager_stop_qp(struct rove_cm_id *id)
{
	struct rove_qp *qp = id->qp;

	qp->cm_backref = NULL;
	id->qp = NULL;
	if (id->base.datagram || qp->base.state == ROVE_QPS_RESET)
		return;
	rv_qp_send_last(qp);
	/* A QP that was never connected can serve the next attempt, with its receives. */
	if (qp->base.state != ROVE_QPS_INIT)
		rv_qp_abort(qp, "its connection has ended");
}

int
rove_cm_attach(struct rove_cm_id *id, struct rove_qp *qp)
{
	RV_CONTROL_CALL(rv_manager_of(id)->worker, rove_cm_attach, id, qp);
	int ret = 0;

	if (id->base.passive && rv_cm_is_over(&id->base) && id->base.status != 0)
		return rv_fail(ECONNRESET, "the client has given up its request");
	if (id->qp != NULL ||
	    (id->base.state != RV_CM_IDLE && id->base.state != RV_CM_REQ_RECEIVED))
		return rv_fail(EINVAL, "an ID takes one QP, before it connects or accepts");
	if (qp->worker != rv_manager_of(id)->worker || qp->base.type != id->base.qp_type)
		return rv_fail(EINVAL, "the QP must have the ID's device and QP type");
	if (qp->base.public_num != qp->base.num)
		return rv_fail(EINVAL, "a handle from rove_qp_open() cannot be attached");
	if (qp->cm_backref != NULL || qp->base.state > ROVE_QPS_INIT)
		return rv_fail(EBUSY, "the QP is in use: attach one that is in RESET or INIT");
	if (qp->base.state == ROVE_QPS_RESET)
		ret = move(id, qp, ROVE_QPS_INIT);
	if (ret == 0 && id->base.datagram)
		ret = move(id, qp, ROVE_QPS_RTR) ?: move(id, qp, ROVE_QPS_RTS);
	if (ret < 0)
		return ret;
	id->qp = qp;
	qp->cm_backref = &id->qp;
	return 0;
}
