/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A UD QP in a multicast group. It names the sender of each datagram that it gets, sends one on
 * SIGUSR1, and leaves the group and ends on SIGTERM.
 *
 * Usage: member SPEC EAL GROUP hear-own|skip-own
 */

#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rove.h>

#define ATTR(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})
#define DEPTH 16
#define QKEY 0x11111111
#define IDLE_US 500
#define TIME_LIMIT_S 120

static struct rove_device *device;
static struct rove_pd *pd;
static struct rove_mr *mr;
static struct rove_cq *cq;
static struct rove_qp *qp;
static struct rove_ah *ah;
static uint8_t buffer[ROVE_GRH_SIZE];

static int
check(int ret)
{
	if (ret < 0)
		errx(1, "%s", rove_last_error());
	return ret;
}

static void
set_up(const struct in6_addr *group, uint32_t flags)
{
	static const uint32_t masks[] = {
		[ROVE_QPS_INIT] = ROVE_QP_QKEY, [ROVE_QPS_RTS] = ROVE_QP_SQ_PSN};
	struct rove_av av = {*group, .sgid_index = check(rove_device_select_gid(device, group))};
	struct rove_sge sge = {(uintptr_t)buffer, sizeof(buffer), 0};

	check(rove_pd_create(device, &pd));
	check(rove_mr_register(pd,
			       ATTR(rove_mr_attr, .addr = buffer, .length = sizeof(buffer),
				    .access = ROVE_ACCESS_LOCAL_WRITE),
			       &mr));
	check(rove_cq_create(device, ATTR(rove_cq_attr, .cqe = 2 * DEPTH), &cq));
	check(rove_qp_create(pd,
			     ATTR(rove_qp_init_attr, .type = ROVE_QPT_UD, .send_cq = cq,
				  .recv_cq = cq, .max_send_wr = DEPTH, .max_recv_wr = DEPTH,
				  .max_recv_sge = 1, .flags = flags),
			     &qp));
	for (uint32_t state = ROVE_QPS_INIT; state <= ROVE_QPS_RTS; state++)
		check(rove_qp_modify(qp, ATTR(rove_qp_attr, .state = state, .qkey = QKEY),
				     ROVE_QP_STATE | masks[state]));
	sge.lkey = rove_mr_lkey(mr);
	for (int i = 0; i < DEPTH; i++)
		check(rove_post_recv(qp, &(struct rove_recv_wr){.sg_list = &sge, .num_sge = 1}, 1));
	check(rove_ah_create(pd, &av, &ah));
}

static void
take_down(void)
{
	check(rove_ah_destroy(ah));
	check(rove_qp_destroy(qp));
	check(rove_cq_destroy(cq));
	check(rove_mr_deregister(mr));
	check(rove_pd_destroy(pd));
	check(rove_device_close(device));
}

static void
serve(const sigset_t *signals)
{
	struct rove_send_wr wr = {.opcode = ROVE_WR_SEND, .ud = {ah, ROVE_MULTICAST_QPN, QKEY}};
	struct rove_wc wc;
	int number;

	do {
		number =
			sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = IDLE_US * 1000L});
		if (number == SIGUSR1)
			check(rove_post_send(qp, &wr, 1));
		rove_poll(device);
		while (check(rove_cq_poll(cq, &wc, 1)) > 0) {
			if (wc.status != ROVE_WC_SUCCESS)
				errx(1, "%s", rove_wc_status_str(wc.status));
			printf("heard %u\n", wc.src_qp);
		}
	} while (number != SIGTERM);
}

int
main(int argc, char **argv)
{
	struct in6_addr group = {.s6_addr = {[10] = 0xff, 0xff}};
	sigset_t signals;

	if (argc != 5 || (inet_pton(AF_INET, argv[3], &group.s6_addr32[3]) != 1 &&
			  inet_pton(AF_INET6, argv[3], &group) != 1))
		errx(2, "usage: member SPEC EAL GROUP hear-own|skip-own");
	alarm(TIME_LIMIT_S);
	setlinebuf(stdout);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	check(rove_device_open(ATTR(rove_device_attr, .spec = argv[1], .eal_args = argv[2]),
			       &device));
	set_up(&group, strcmp(argv[4], "skip-own") == 0 ? ROVE_QP_NO_OWN_MULTICAST : 0);
	check(rove_qp_attach(qp, &group));
	printf("attached %u\n", rove_qp_num(qp));
	serve(&signals);
	check(rove_qp_detach(qp, &group));
	take_down();
	return 0;
}
