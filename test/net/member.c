/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A UD QP in a multicast group. It names the sender of each datagram that it gets, sends one on
 * SIGUSR1, and leaves the group and ends on SIGTERM.
 *
 * Usage: member SPEC EAL GROUP hear-own|skip-own
 */

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/objects.h"
#include "support/system.h"

#define DEPTH 16
#define QKEY 0x11111111
#define IDLE_US 500
#define TIME_LIMIT_S 120

static struct rove_device *device;
static struct resources own;
static struct rove_qp *qp;
static struct rove_ah *ah;
static uint8_t buffer[ROVE_GRH_SIZE];

static void
set_up(const struct in6_addr *group, uint32_t flags)
{
	struct rove_av av = {*group, .sgid_index = rove_device_select_gid(device, group)};
	struct rove_sge sge = {(uintptr_t)buffer, sizeof(buffer), 0};

	own = resources_create(device, 2 * DEPTH, buffer, sizeof(buffer), ROVE_ACCESS_LOCAL_WRITE);
	qp = QP_CREATE(own.pd, own.cq, .type = ROVE_QPT_UD, .max_send_wr = DEPTH,
		       .max_recv_wr = DEPTH, .max_recv_sge = 1, .flags = flags);
	MUST(qp_start(qp, ROVE_QPT_UD, (struct rove_qp_attr){.qkey = QKEY}, 0));
	sge.lkey = rove_mr_lkey(own.mr);
	for (int i = 0; i < DEPTH; i++)
		MUST(rove_post_recv(qp, &(struct rove_recv_wr){.sg_list = &sge, .num_sge = 1}, 1));
	MUST(rove_ah_create(own.pd, &av, &ah));
}

static void
take_down(void)
{
	MUST(rove_ah_destroy(ah));
	MUST(rove_qp_destroy(qp));
	resources_destroy(&own);
	MUST(rove_device_close(device));
}

static void
serve(const sigset_t *signals)
{
	struct rove_send_wr wr = {.opcode = ROVE_WR_SEND, .ud = {ah, ROVE_MULTICAST_QPN, QKEY}};
	struct rove_wc wc;
	int number, count;

	do {
		number =
			sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = IDLE_US * 1000L});
		if (number == SIGUSR1)
			MUST(rove_post_send(qp, &wr, 1));
		rove_poll(device);
		while ((count = rove_cq_poll(own.cq, &wc, 1)) > 0) {
			if (wc.status != ROVE_WC_SUCCESS)
				errx(1, "%s", rove_wc_status_str(wc.status));
			printf("heard %u\n", wc.src_qp);
		}
		MUST(count);
	} while (number != SIGTERM);
}

int
main(int argc, char **argv)
{
	struct in6_addr group;
	sigset_t signals;

	if (argc != 5)
		errx(2, "usage: member SPEC EAL GROUP hear-own|skip-own");
	group = parse_gid(argv[3]);
	alarm(TIME_LIMIT_S);
	setlinebuf(stdout);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	MUST(rove_device_open(ATTR(rove_device_attr, .spec = argv[1], .eal_args = argv[2]),
			      &device));
	set_up(&group, strcmp(argv[4], "skip-own") == 0 ? ROVE_QP_NO_OWN_MULTICAST : 0);
	MUST(rove_qp_attach(qp, &group));
	printf("attached %u\n", rove_qp_num(qp));
	serve(&signals);
	MUST(rove_qp_detach(qp, &group));
	take_down();
	return 0;
}
