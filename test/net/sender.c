/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends empty datagrams to one address until it is ended, through address handles that it makes
 * once. They have the flow labels 1 to FLOWS. A GID of -1 leaves the choice to Rove.
 *
 * Usage: sender SPEC PEER GID TRAFFIC_CLASS HOP_LIMIT FLOWS
 */

#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include <rove.h>

#define ATTR(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})
#define MOST_FLOWS 64
#define PEER_QPN 0x123456
#define IDLE_US 2000
#define TIME_LIMIT_S 120

static int
check(int ret)
{
	if (ret < 0)
		errx(1, "%s", rove_last_error());
	return ret;
}

static struct rove_qp *
create_qp(struct rove_pd *pd, struct rove_cq *cq)
{
	static const uint32_t masks[] = {
		[ROVE_QPS_INIT] = ROVE_QP_QKEY, [ROVE_QPS_RTS] = ROVE_QP_SQ_PSN};
	struct rove_qp *qp;

	check(rove_qp_create(pd,
			     ATTR(rove_qp_init_attr, .type = ROVE_QPT_UD, .send_cq = cq,
				  .recv_cq = cq, .max_send_wr = 1),
			     &qp));
	for (uint32_t state = ROVE_QPS_INIT; state <= ROVE_QPS_RTS; state++)
		check(rove_qp_modify(qp, ATTR(rove_qp_attr, .state = state),
				     ROVE_QP_STATE | masks[state]));
	return qp;
}

int
main(int argc, char **argv)
{
	struct rove_send_wr wr = {
		.opcode = ROVE_WR_SEND, .flags = ROVE_SEND_SIGNALED, .ud.remote_qpn = PEER_QPN};
	struct rove_av av = {.dgid.s6_addr = {[10] = 0xff, 0xff}};
	long flows = argc == 7 ? strtol(argv[6], NULL, 0) : 0, gid;
	struct rove_ah *handles[MOST_FLOWS];
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_qp *qp;
	struct rove_wc wc;

	if (flows < 1 || flows > MOST_FLOWS ||
	    (inet_pton(AF_INET, argv[2], &av.dgid.s6_addr32[3]) != 1 &&
	     inet_pton(AF_INET6, argv[2], &av.dgid) != 1))
		errx(2, "usage: sender SPEC PEER GID TRAFFIC_CLASS HOP_LIMIT FLOWS");
	alarm(TIME_LIMIT_S);
	check(rove_device_open(ATTR(rove_device_attr, .spec = argv[1], .flags = ROVE_DEVICE_NO_EAL),
			       &device));
	check(rove_pd_create(device, &pd));
	check(rove_cq_create(device, ATTR(rove_cq_attr, .cqe = 2), &cq));
	qp = create_qp(pd, cq);
	gid = strtol(argv[3], NULL, 0);
	av.sgid_index = gid >= 0 ? gid : rove_device_select_gid(device, &av.dgid);
	av.traffic_class = strtol(argv[4], NULL, 0);
	av.hop_limit = strtol(argv[5], NULL, 0);
	for (long i = 0; i < flows; i++) {
		av.flow_label = i + 1;
		check(rove_ah_create(pd, &av, &handles[i]));
	}
	for (long i = 0;; i = (i + 1) % flows) {
		wr.ud.ah = handles[i];
		check(rove_post_send(qp, &wr, 1));
		do {
			usleep(IDLE_US);
			rove_poll(device);
		} while (check(rove_cq_poll(cq, &wc, 1)) == 0);
	}
}
