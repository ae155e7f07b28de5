/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of the proxy through which an XRC target reaches another process, on a perfect network.
 */

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "network.h"
#include "rng.h"

#define STEPS 200
#define STEP_NS 10000

static struct network network;
static struct host *requester, *owner, *sibling;
static struct resources from, to;
static struct rove_qp *qp, *target;
static uint8_t memory[8];
static struct host *full;
static unsigned int refusals;

static struct rove_xrcd *
open_domain(const struct host *host, int file)
{
	struct rove_xrcd *xrcd;

	MUST(rove_xrcd_open(host->link.device, ATTR(rove_xrcd_attr, file, O_CREAT), &xrcd));
	return xrcd;
}

static struct rove_srq *
create_srq(struct rove_xrcd *xrcd)
{
	struct rove_srq *srq;

	MUST(rove_srq_create(to.pd, ATTR(rove_srq_attr, .max_wr = 1, .xrcd = xrcd, .cq = to.cq),
			     &srq));
	return srq;
}

static void
connect_to(struct rove_qp *own, const struct host *host, const struct rove_qp *peer)
{
	struct rove_qp_attr attr = {.access_flags = ROVE_ACCESS_REMOTE_WRITE,
				    .av.dgid = host->gids[0],
				    .path_mtu = RV_MIN_MTU,
				    .dest_qp_num = rove_qp_num(peer),
				    .timeout = 14,
				    .modes = ROVE_QP_FIXED_TIMER};

	MUST(qp_move(own, attr, ROVE_QPS_RESET, 0));
	MUST(qp_start(own, ROVE_QPT_RC, attr, ROVE_QP_MODES));
}

static void
run(void)
{
	for (int i = 0; i < STEPS; i++)
		network_step(&network, STEP_NS);
}

static void
reconnect(void)
{
	connect_to(qp, owner, target);
	connect_to(target, requester, qp);
	run();
}

static int
write_status(const struct rove_srq *srq)
{
	struct rove_sge sge = {(uintptr_t)memory, sizeof(memory), rove_mr_lkey(from.mr)};
	struct rove_send_wr wr = {.sg_list = &sge,
				  .num_sge = 1,
				  .flags = ROVE_SEND_SIGNALED,
				  .rkey = rove_mr_rkey(to.mr),
				  .remote_addr = sge.addr,
				  .remote_srqn = rove_srq_num(srq)};
	struct rove_wc wc;

	MUST(rove_post_send(qp, &wr, 1));
	run();
	return rove_cq_poll(from.cq, &wc, 1) == 1 ? wc.status : -1;
}

/* Makes the host's link refuse its next frames. */
static void
fill_link(struct host *host)
{
	full = host;
	refusals = 5;
}

static bool
admit(struct test_link *link, struct link_frame *frame __rte_unused)
{
	if (refusals == 0 || link != &full->link)
		return true;
	refusals--;
	return false;
}

static uint32_t
proxies(void)
{
	return worker_of(sibling->link.device)->qps.used;
}

static const struct delivery *
drop(const struct link_frame *frame __rte_unused)
{
	static const struct delivery dropped;

	return &dropped;
}

/* Replaces the target as if its process had been killed and restarted, and uses the new one. */
static void
restart_target(struct rove_xrcd *xrcd, const struct rove_srq *srq)
{
	network.intercept = drop;
	MUST(rove_qp_destroy(target));
	run();
	network.intercept = NULL;
	target = QP_CREATE(NULL, NULL, .type = ROVE_QPT_XRC_RECV, .xrcd = xrcd);
	reconnect();
	RULE(write_status(srq) == ROVE_WC_SUCCESS, "a new target does not work");
}

static void
report(bool ok, const char *name)
{
	static unsigned int number;

	RULE(ok, "%s", name);
	printf("ok %u - %s\n", ++number, name);
}

int
main(void)
{
	int file = memfd_create("domain", 0);
	struct rove_xrcd *own, *other, *shared;
	struct rove_srq *srq, *foreign;
	struct rove_qp *kept;

	rng_seed(1);
	network_create(&network, 2, &(struct impairments){.delay_ns = 1000});
	requester = &network.hosts[0];
	owner = &network.hosts[1];
	sibling = network_add_sibling(&network, owner);
	owner->link.admit = sibling->link.admit = admit;
	from = resources_create(requester->link.device, 4, memory, sizeof(memory), 0);
	to = resources_create(sibling->link.device, 4, memory, sizeof(memory),
			      ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE);
	own = open_domain(owner, file);
	other = open_domain(sibling, memfd_create("other", 0));
	foreign = create_srq(other);
	qp = QP_CREATE(from.pd, from.cq, .type = ROVE_QPT_XRC_SEND, .max_send_wr = 1,
		       .max_send_sge = 1);
	target = QP_CREATE(NULL, NULL, .type = ROVE_QPT_XRC_RECV, .xrcd = own);
	puts("1..11");

	reconnect();
	report(write_status(foreign) == ROVE_WC_REM_INV_REQ_ERR && proxies() == 0,
	       "a process outside the domain makes no proxy");
	reconnect();
	fill_link(sibling);
	report(write_status(foreign) == ROVE_WC_REM_INV_REQ_ERR && refusals == 0,
	       "its refusal waits for a full link");
	shared = open_domain(sibling, file);
	srq = create_srq(shared);
	reconnect();
	report(write_status(foreign) == ROVE_WC_REM_INV_REQ_ERR, "a proxy reaches no other domain");
	report(proxies() == 0, "a target that fails frees its proxy");
	reconnect();
	RULE(write_status(srq) == ROVE_WC_SUCCESS, "a relayed WRITE fails");
	report(write_status(srq) == ROVE_WC_SUCCESS && proxies() == 1,
	       "one proxy serves a connection");
	MUST(qp_move(target, (struct rove_qp_attr){0}, ROVE_QPS_RTS, ROVE_QP_ACCESS_FLAGS));
	report(write_status(srq) == ROVE_WC_REM_INV_REQ_ERR,
	       "a proxy follows its target's access flags");
	reconnect();
	fill_link(sibling);
	report(write_status(srq) == ROVE_WC_SUCCESS && refusals == 0,
	       "a proxy's answer waits for a full link");
	fill_link(owner);
	reconnect();
	report(proxies() == 0 && refusals == 0, "so does the message that frees it");
	RULE(write_status(srq) == ROVE_WC_SUCCESS, "the connection does not work again");
	for (int i = 0; i < 10; i++)
		restart_target(own, srq);
	report(proxies() == 1, "the proxies of killed targets are freed");
	kept = target;
	target = QP_CREATE(NULL, NULL, .type = ROVE_QPT_XRC_RECV, .xrcd = own);
	restart_target(own, srq);
	report(proxies() == 2, "that of a live target is not");
	MUST(rove_qp_destroy(target) ?: rove_qp_destroy(kept));
	run();
	report(proxies() == 0, "a target that is destroyed frees its proxy");

	MUST(rove_qp_destroy(qp) ?: rove_srq_destroy(srq) ?: rove_srq_destroy(foreign));
	MUST(rove_xrcd_close(own) ?: rove_xrcd_close(other) ?: rove_xrcd_close(shared));
	resources_destroy(&from);
	resources_destroy(&to);
	network_destroy(&network);
	return 0;
}
