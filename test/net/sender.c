/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends empty datagrams to one address until it is ended, through address handles that it makes
 * once. They have the flow labels 1 to FLOWS. A GID of -1 leaves the choice to Rove.
 *
 * Usage: sender SPEC PEER GID TRAFFIC_CLASS HOP_LIMIT FLOWS
 */

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/objects.h"
#include "support/system.h"

#define MOST_FLOWS 64
/* It is in no slot, so any device at the address takes it in. */
#define PEER_QPN 0xfe0000
#define IDLE_US 2000
#define TIME_LIMIT_S 120

int
main(int argc, char **argv)
{
	struct rove_send_wr wr = {
		.opcode = ROVE_WR_SEND, .flags = ROVE_SEND_SIGNALED, .ud.remote_qpn = PEER_QPN};
	struct rove_av av = {0};
	long flows = argc == 7 ? strtol(argv[6], NULL, 0) : 0, gid;
	struct rove_ah *handles[MOST_FLOWS];
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_qp *qp;
	struct rove_wc wc;
	int count;

	if (flows < 1 || flows > MOST_FLOWS)
		errx(2, "usage: sender SPEC PEER GID TRAFFIC_CLASS HOP_LIMIT FLOWS");
	av.dgid = parse_gid(argv[2]);
	alarm(TIME_LIMIT_S);
	MUST(rove_device_open(ATTR(rove_device_attr, .spec = argv[1], .flags = ROVE_DEVICE_NO_EAL),
			      &device));
	MUST(rove_pd_create(device, &pd));
	cq = cq_create(device, 2);
	qp = QP_CREATE(pd, cq, .type = ROVE_QPT_UD, .max_send_wr = 1);
	MUST(qp_start(qp, ROVE_QPT_UD, (struct rove_qp_attr){0}, 0));
	gid = strtol(argv[3], NULL, 0);
	av.sgid_index = gid >= 0 ? gid : rove_device_select_gid(device, &av.dgid);
	av.traffic_class = strtol(argv[4], NULL, 0);
	av.hop_limit = strtol(argv[5], NULL, 0);
	for (long i = 0; i < flows; i++) {
		av.flow_label = i + 1;
		MUST(rove_ah_create(pd, &av, &handles[i]));
	}
	for (long i = 0;; i = (i + 1) % flows) {
		wr.ud.ah = handles[i];
		MUST(rove_post_send(qp, &wr, 1));
		do {
			usleep(IDLE_US);
			rove_poll(device);
			MUST(count = rove_cq_poll(cq, &wc, 1));
		} while (count == 0);
	}
}
