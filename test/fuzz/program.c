/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, connects, changes and destroys the program's queues. */

#include "program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_PSN 0xfffff0
#define RC_ANY_TIME (ROVE_QP_ACCESS_FLAGS | ROVE_QP_MIN_RNR_TIMER)
#define RC_RETRIES (ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT | ROVE_QP_RNR_RETRY)
#define RC_DEPTHS (ROVE_QP_MAX_QP_RD_ATOMIC | ROVE_QP_MAX_DEST_RD_ATOMIC)

struct program program;

static uint32_t
mask_for(uint32_t type, uint32_t state)
{
	return qp_mask(type, state) |
	       (rv_transports[type]->reliable && state == ROVE_QPS_RTR ? ROVE_QP_MODES : 0);
}

static struct rove_av
av_to(enum place place)
{
	return (struct rove_av){stage_address(place, program.ipv6), .sgid_index = program.ipv6};
}

/* Returns false if a queue has overrun. */
static bool
drain(void)
{
	struct rove_wc wc;
	bool whole = true;
	int ret;

	for (size_t i = 0; i < RTE_DIM(program.cqs); i++) {
		while ((ret = rove_cq_poll(program.cqs[i], &wc, 1)) == 1)
			ledger_complete(&wc);
		whole &= ret == 0;
	}
	return whole;
}

void
program_poll(void)
{
	struct rove_event event;

	drain();
	while (rove_event_poll(stage.device, &event, 1) == 1)
		RULE(*(void **)event.context == event.qp, "an event names the wrong object");
}

static void
create_qp(struct pair *pair, enum rove_qp_type type)
{
	unsigned int style = take(1);

	pair->init = (struct rove_qp_init_attr){
		.size = sizeof(pair->init),
		.send_cq = program.cqs[0],
		.recv_cq = program.cqs[style >> 4 & 1],
		.max_send_wr = style & 0x20 ? 3 : 40,
		.max_recv_wr = style & 0x20 ? 3 : 40,
		.max_send_sge = style & 0x40 ? 1 : MAX_SGE,
		.max_recv_sge = style & 0x40 ? 1 : MAX_SGE,
		.max_inline_data = 300,
		.flags = style & 0xf,
		.type = type,
		.srq = style & 0x80 ? program.srq : NULL,
		.context = &pair->qp,
		.xrcd = type == ROVE_QPT_XRC_RECV ? program.xrcd : NULL,
	};
	MUST(rove_qp_create(domains[0], &pair->init, &pair->qp));
	pair->sends = (struct account){rove_qp_num(pair->qp), .reliable = pair->qp->base.reliable};
	pair->receives = pair->sends;
	pair->receives.receives = true;
}

/* Ends the ledger entries of a QP that has just been reset, flushed or destroyed. */
static void
close_accounts(struct pair *pair, bool flushed)
{
	memory_check();
	flushed &= drain();
	ledger_close(&pair->sends, flushed);
	ledger_close(&pair->receives, flushed);
}

static int
move(struct pair *pair, struct rove_qp_attr attr, uint32_t state, uint32_t mask)
{
	int ret = qp_move(pair->qp, attr, state, mask);

	if (ret == 0 && (state == ROVE_QPS_RESET || state == ROVE_QPS_ERR))
		close_accounts(pair, state == ROVE_QPS_ERR);
	return ret;
}

static void
destroy_qp(struct pair *pair, bool flush)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++)
		rove_qp_detach(pair->qp, (struct in6_addr[]){stage_address(GROUP, ipv6)});
	if (flush)
		MUST(move(pair, (struct rove_qp_attr){0}, ROVE_QPS_ERR, 0));
	MUST(rove_qp_destroy(pair->qp));
	close_accounts(pair, false);
}

/* Zeros give attributes that work. */
static struct rove_qp_attr
take_attr(const struct pair *pair)
{
	struct rove_qp_attr attr = {
		.access_flags = ALL_RIGHTS,
		.av = av_to(PEER),
		.path_mtu = RV_MIN_MTU,
		.dest_qp_num = rove_qp_num(program.pairs[(pair - program.pairs) ^ 1].qp),
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.timeout = 8,
		.retry_cnt = 3,
		.rnr_retry = 2,
		.min_rnr_timer = 12,
		.qkey = QKEY,
		.max_rd_atomic = 3,
		.max_dest_rd_atomic = 3,
	};

	attr.modes = take_below(8) ^ ROVE_QP_SELECTIVE_RECOVERY;
	switch (take_below(8)) {
	case 1:
		attr.av = av_to(HERE);
		break;
	case 2:
		attr.av = av_to(take_below(PLACES));
		attr.dest_qp_num = rove_qp_num(TAKE_FROM(program.pairs)->qp);
		break;
	case 3:
		attr.path_mtu <<= take_below(6);
		attr.access_flags = take_around(ALL_RIGHTS & take(2));
		break;
	case 4:
		attr.timeout = take_below(33);
		attr.retry_cnt = take_below(9);
		attr.rnr_retry = take_below(9);
		attr.min_rnr_timer = take_below(33);
		break;
	case 5:
		attr.max_rd_atomic = take_around(take_below(4));
		attr.max_dest_rd_atomic = take_around(take_below(4));
		break;
	}
	return attr;
}

static void
connect_up_to(struct pair *pair, uint32_t last)
{
	struct rove_qp_attr attr = take_attr(pair);

	for (uint32_t state = ROVE_QPS_RESET; state <= last; state++)
		move(pair, attr, state, mask_for(pair->init.type, state));
}

/* Only a link that other processes share has a domain that relays. */
static void
open_domain(bool shared)
{
	int file = shared ? memfd_create("domain", MFD_CLOEXEC) : -1;

	worker_of(stage.device)->has_siblings = shared;
	MUST(rove_xrcd_open(stage.device, ATTR(rove_xrcd_attr, file, O_CREAT), &program.xrcd));
	MUST(rove_srq_create(domains[0],
			     ATTR(rove_srq_attr, &program.xrc_srq, .max_wr = 8, .max_sge = MAX_SGE,
				  .xrcd = program.xrcd, .cq = program.cqs[1]),
			     &program.xrc_srq));
	if (shared)
		close(file);
}

uint32_t
program_take_srqn(void)
{
	return take_around(rove_srq_num(program.xrc_srq)) + (take_rarely(4) << RV_SLOT_SHIFT);
}

void
program_open(void)
{
	static const enum rove_qp_type connections[][2] = {{ROVE_QPT_RC, ROVE_QPT_RC},
							   {ROVE_QPT_RC, ROVE_QPT_RC},
							   {ROVE_QPT_UC, ROVE_QPT_UC},
							   {ROVE_QPT_XRC_SEND, ROVE_QPT_XRC_RECV}};
	unsigned int style = take(1);
	struct frame frame;

	stage_open(style & 1 ? 100 : 0);
	memory_open();
	ledger_open();
	program = (struct program){.shared.receives = true, .ipv6 = style & 2};
	for (size_t i = 0; i < RTE_DIM(program.cqs); i++)
		MUST(rove_cq_create(stage.device,
				    ATTR(rove_cq_attr, 64, .context = &program.cqs[i]),
				    &program.cqs[i]));
	MUST(rove_srq_create(domains[0],
			     ATTR(rove_srq_attr, &program.srq, .max_wr = 8, .max_sge = MAX_SGE),
			     &program.srq));
	for (size_t i = 0; i < RTE_DIM(program.ahs); i++)
		MUST(rove_ah_create(domains[0], (struct rove_av[]){av_to(PEER + i)},
				    &program.ahs[i]));
	open_domain(style & 8);
	for (size_t i = 0; i < PAIRS; i++)
		create_qp(&program.pairs[i], i < 2 ? connections[style >> 4 & 3][i] : ROVE_QPT_UD);
	for (size_t i = 0; i < PAIRS; i++)
		connect_up_to(&program.pairs[i], ROVE_QPS_RTS);
	MUST(rove_qp_attach(program.pairs[PAIRS - 1].qp,
			    (struct in6_addr[]){stage_address(GROUP, program.ipv6)}));
	if (!(style & 4)) {
		stage_discovery(&frame, program.ipv6, false);
		stage_give(&frame);
		stage_poll();
	}
}

void
program_close(void)
{
	stage_settle();
	for (size_t i = 0; i < PAIRS; i++)
		destroy_qp(&program.pairs[i], true);
	for (size_t i = 0; i < RTE_DIM(program.ahs); i++)
		MUST(rove_ah_destroy(program.ahs[i]));
	MUST(rove_srq_destroy(program.srq));
	MUST(rove_srq_destroy(program.xrc_srq));
	MUST(rove_xrcd_close(program.xrcd));
	for (size_t i = 0; i < RTE_DIM(program.cqs); i++)
		MUST(rove_cq_destroy(program.cqs[i]));
	memory_close();
	stage_close();
}

void
program_modify_qp(void)
{
	static const uint32_t later_masks[] = {0, RC_ANY_TIME, ROVE_QP_QKEY, RC_DEPTHS,
					       RC_RETRIES | ROVE_QP_AV};
	struct pair *pair = TAKE_FROM(program.pairs);
	uint32_t state = take_below(ROVE_QPS_ERR + 1);
	uint32_t mask = take_rarely(2) ? mask_for(pair->init.type, state) : *TAKE_FROM(later_masks);
	struct rove_qp_attr was = {.size = sizeof(was)}, is = was;
	int ret;

	mask = take_around(mask);
	MUST(rove_qp_query(pair->qp, &was));
	ret = move(pair, take_attr(pair), state, mask);
	MUST(rove_qp_query(pair->qp, &is));
	RULE(ret < 0 ? memcmp(&was, &is, sizeof(is)) == 0 : is.state == state,
	     "a refused change has taken effect, or an accepted one has not");
	RULE((rove_qp_error(pair->qp) != NULL) == (is.state >= ROVE_QPS_SQE),
	     "the QP's error does not fit its state");
}

void
program_reconnect(void)
{
	struct pair *pair = TAKE_FROM(program.pairs);

	connect_up_to(pair, take_rarely(8) ? ROVE_QPS_RTR : ROVE_QPS_RTS);
	if (!take_rarely(4))
		connect_up_to(&program.pairs[(pair - program.pairs) ^ 1], ROVE_QPS_RTS);
}

void
program_replace_qp(void)
{
	struct pair *pair = TAKE_FROM(program.pairs);

	destroy_qp(pair, take_rarely(2));
	create_qp(pair, take_below(RTE_DIM(rv_transports)));
	connect_up_to(pair, ROVE_QPS_RTS);
}

void
program_replace_ah(void)
{
	struct rove_ah **place = TAKE_FROM(program.ahs), *ah;
	struct rove_av av = av_to(take_below(PLACES));

	av.sgid_index = take_around(av.sgid_index);
	if (rove_ah_create(domains[take_rarely(8)], &av, &ah) < 0)
		return;
	MUST(rove_ah_destroy(*place));
	*place = ah;
}

void
program_change_queue(void)
{
	struct rove_srq_attr attr = {.size = sizeof(attr), .max_wr = take_below(20)};
	struct rove_cq *cq = *TAKE_FROM(program.cqs);

	switch (take_below(4)) {
	case 0:
		attr.limit = take_below(8);
		rove_srq_modify(program.srq, &attr, take_below(5));
		break;
	case 1:
		rove_cq_resize(cq, attr.max_wr);
		break;
	case 2:
		MUST(rove_cq_arm(cq));
		MUST(rove_event_fd(stage.device));
		break;
	default:
		MUST(rove_cq_arm_solicited(cq));
	}
}

void
program_change_group(void)
{
	struct rove_qp *qp = TAKE_FROM(program.pairs)->qp;
	struct in6_addr group = stage_address(GROUP, take_below(2));

	(take_rarely(2) ? rove_qp_detach : rove_qp_attach)(qp, &group);
}
