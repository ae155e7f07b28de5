/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets the two ends of a connection up, and takes them down. */

#include "end.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rng.h"

#define ALL_RIGHTS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)
#define ALL_MODES (ROVE_QP_SELECTIVE_RECOVERY | ROVE_QP_FIXED_TIMER | ROVE_QP_NO_CONGESTION_CONTROL)

/* Makes the region and the window for one arena, and returns the attributes for its own regions. */
static struct rove_mr_attr
prepare_arena(struct end *end, struct arena *arena, unsigned int index)
{
	struct rove_mr_attr attr = {sizeof(attr), arena->real, arena->size,
				    .access = ALL_RIGHTS | ROVE_ACCESS_MW_BIND};

	if (rng_chance(0.2))
		attr.access |= ROVE_ACCESS_ON_DEMAND;
	MUST(rove_mr_register(end->pd, &attr, &end->window_mrs[index]));
	MUST(rove_mw_create(end->pd, ROVE_MW_TYPE_2, &end->mws[index]));
	if (rng_chance(0.3))
		attr.iova = arena->iova = UINT64_C(8) * rng_between(1, UINT32_MAX);
	else if (rng_chance(0.3))
		attr.access |= ROVE_ACCESS_ZERO_BASED;
	else
		arena->iova = (uintptr_t)arena->real;
	return attr;
}

/* Each further place of an XRC end is in the host's next process, if it has one. */
static void
create_places(struct end *end, bool xrc)
{
	int file = xrc ? memfd_create("domain", MFD_CLOEXEC) : -1;
	struct host *host = end->host;

	end->place_count = xrc ? rng_between(1, MAX_PLACES) : 1;
	for (struct place *place = end->places; place < end->places + end->place_count; place++) {
		struct rove_srq_attr srq = {sizeof(srq), .max_wr = rng_between(1, MAX_OPERATIONS)};

		srq.max_sge = MAX_PIECES + rng_between(0, 2);
		MUST(rove_pd_create(host->link.device, &place->pd));
		place->cq = cq_create(host->link.device, MAX_OPERATIONS + 1);
		if (xrc) {
			MUST(rove_xrcd_open(host->link.device, ATTR(rove_xrcd_attr, file, O_CREAT),
					    &place->xrcd));
			srq.xrcd = place->xrcd;
			srq.cq = place->cq;
		}
		if (xrc || rng_chance(0.3))
			MUST(rove_srq_create(place->pd, &srq, &place->srq));
		host = host->sibling ?: host;
	}
	if (xrc)
		close(file);
}

static void
create_end(struct end *end, struct end *peer, struct host *host, uint32_t mtu, bool xrc)
{
	struct rove_qp_init_attr init = {
		.size = sizeof(init),
		.type = xrc ? ROVE_QPT_XRC_SEND : ROVE_QPT_RC,
		.max_send_sge = MAX_PIECES,
		.max_recv_sge = MAX_PIECES,
		.max_inline_data = MAX_INLINE,
	};

	init.max_send_wr = rng_between(1, MAX_OPERATIONS);
	init.max_recv_wr = rng_between(1, MAX_OPERATIONS);
	init.flags = rng_next() & (ROVE_QP_REPLY_FIRST | ROVE_QP_LAZY_ACKS);
	*end = (struct end){.host = host, .peer = peer, .first_sprayed = MAX_OPERATIONS};
	end->psn = rng_chance(0.5) ? RV_PSN_MASK - rng_between(0, 60) : rng_next() & RV_PSN_MASK;
	/* At the greatest depth, the ends may agree on more. */
	end->depth = rng_chance(0.15) ? RV_MAX_RD_ATOMIC :
					rng_between(1, rng_chance(0.8) ? 5 : RV_MAX_RD_ATOMIC);
	end->post_chance = 0.1 + 0.9 * rng_fraction();
	create_places(end, xrc);
	end->pd = end->places[0].pd;
	init.send_cq = end->send_cq = cq_create(host->link.device, MAX_OPERATIONS + 1);
	init.recv_cq = end->places[0].cq;
	init.srq = end->places[0].srq;
	MUST(rove_qp_create(end->pd, &init, &end->qp));
	end->responder = end->qp;
	if (xrc) {
		init.type = ROVE_QPT_XRC_RECV;
		init.xrcd = end->places[rng_next() % end->place_count].xrcd;
		MUST(rove_qp_create(NULL, &init, &end->responder));
	}
	script_create(&end->script, mtu,
		      !xrc && mtu == RV_MIN_MTU &&
			      worker_of(host->link.device)->spraying == RV_SPRAY_OFFERS &&
			      rng_chance(0.25));
}

/* In place of modes: the QP is given none, and finds out what its peer can do. */
#define DISCOVERS UINT32_MAX

static uint32_t
any_modes(void)
{
	return rng_chance(0.3) ? DISCOVERS : rng_next() & ALL_MODES;
}

static void
connect_end(struct end *end, uint32_t mtu, bool ipv6, uint32_t modes)
{
	struct rove_qp_attr attr = {
		.access_flags = ALL_RIGHTS,
		.av = {.dgid = end->peer->host->gids[ipv6], .sgid_index = ipv6},
		.path_mtu = mtu,
		.dest_qp_num = rove_qp_num(end->peer->responder),
		.rq_psn = end->peer->psn,
		.sq_psn = end->psn,
		.timeout = rng_between(9, 11),
		.retry_cnt = 7,
		.max_rd_atomic = end->peer->depth,
		.max_dest_rd_atomic = end->depth,
		.rnr_retry = 7,
		.min_rnr_timer = rng_between(1, 8),
		.modes = modes,
	};

	MUST(qp_start(end->qp, ROVE_QPT_RC, attr, modes == DISCOVERS ? 0 : ROVE_QP_MODES));
	attr.dest_qp_num = rove_qp_num(end->peer->qp);
	if (end->responder != end->qp)
		MUST(qp_start(end->responder, ROVE_QPT_RC, attr,
			      modes == DISCOVERS ? 0 : ROVE_QP_MODES));
}

static void
prepare_script(struct end *end, uint32_t mtu)
{
	struct script *script = &end->script;
	struct end *peer = end->peer;
	struct rove_send_wr bind = {
		.opcode = ROVE_WR_BIND_MW,
		.flags = ROVE_SEND_SIGNALED,
		.remote_addr = (uintptr_t)script->remote.real,
		.bind = {TARGET_SIZE(script), .access = RV_ACCESS_REMOTE | ROVE_ACCESS_ZERO_BASED},
	};
	struct rove_mr_attr attr = prepare_arena(end, &script->local, 0);

	MUST(rove_mr_register(end->pd, &attr, &end->mr));
	script->local.key = rove_mr_rkey(end->mr);
	attr = prepare_arena(peer, &script->remote, 1);
	script->place_count = peer->place_count;
	for (unsigned int i = 0; i < peer->place_count; i++) {
		struct place *place = &peer->places[i];

		MUST(rove_mr_register(place->pd, &attr, &place->mr));
		script->remote_keys[i] = rove_mr_rkey(place->mr);
		script->srq_numbers[i] = place->srq != NULL ? rove_srq_num(place->srq) : 0;
	}
	script->own_window_key = rove_mw_rkey(end->mws[0]);
	script->own_region_key = rove_mr_lkey(end->window_mrs[0]);
	bind.rkey = script->window_key = rove_mw_rkey(peer->mws[1]) ^ 1;
	bind.bind.lkey = rove_mr_lkey(peer->window_mrs[1]);
	MUST(rove_post_send(peer->qp, &bind, 1));
	/* A window of type 2 serves the QP that bound it, and an XRC target binds none. */
	script->window_valid = peer->responder == peer->qp;
	script_write(script, mtu);
}

void
ends_connect(struct host *hosts[2], struct end *one, struct end *other)
{
	uint32_t mtu = RV_MIN_MTU << (rng_chance(0.8) ? 0 : rng_between(1, 4));
	bool xrc = rng_chance(hosts[0]->sibling != NULL ? 0.7 : 0.2);
	bool ipv6 = rng_chance(0.5);
	uint32_t modes = rng_chance(0.4) ? ROVE_QP_SELECTIVE_RECOVERY : any_modes();

	create_end(one, other, hosts[0], mtu, xrc);
	create_end(other, one, hosts[1], mtu, xrc);
	connect_end(one, mtu, ipv6, modes);
	connect_end(other, mtu, ipv6, rng_chance(0.7) ? modes : any_modes());
	prepare_script(one, mtu);
	prepare_script(other, mtu);
}

static void
destroy_end(struct end *end)
{
	MUST(rove_qp_destroy(end->qp));
	if (end->responder != end->qp)
		MUST(rove_qp_destroy(end->responder));
	for (size_t i = 0; i < RTE_DIM(end->mws); i++) {
		MUST(rove_mw_destroy(end->mws[i]));
		MUST(rove_mr_deregister(end->window_mrs[i]));
	}
	MUST(rove_mr_deregister(end->mr));
	MUST(rove_cq_destroy(end->send_cq));
	for (struct place *place = end->places; place < end->places + end->place_count; place++) {
		MUST(rove_mr_deregister(place->mr));
		if (place->srq != NULL)
			MUST(rove_srq_destroy(place->srq));
		if (place->xrcd != NULL)
			MUST(rove_xrcd_close(place->xrcd));
		MUST(rove_cq_destroy(place->cq));
		MUST(rove_pd_destroy(place->pd));
	}
}

/* A script's remote arena is registered at its peer, which may still owe a READ response. */
void
ends_destroy(struct end *one, struct end *other)
{
	destroy_end(one);
	destroy_end(other);
	script_destroy(&one->script);
	script_destroy(&other->script);
}
