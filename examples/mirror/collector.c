/* SPDX-License-Identifier: BSD-3-Clause */
/* Exposes a ring of memory to one forwarder, and prints each packet written there, in hex. */

#include "mirror.h"

static uint8_t ring[SLOTS][SLOT_SIZE];

int
main(void)
{
	uint32_t access =
		ROVE_ACCESS_LOCAL_WRITE | ROVE_ACCESS_REMOTE_WRITE | ROVE_ACCESS_ZERO_BASED;
	const struct rove_recv_wr credit = {0};
	struct rove_cm_event event = {0};
	struct rove_device *device;
	struct rove_pd *pd;
	struct rove_mr *mr;
	struct rove_cq *cq;
	struct rove_qp *qp;
	struct rove_wc wc;

	setlinebuf(stdout);
	CHECK(rove_device_open(NULL, &device));
	CHECK(rove_pd_create(device, &pd));
	CHECK(rove_mr_register(pd, NEW(rove_mr_attr, ring, sizeof(ring), .access = access), &mr));
	CHECK(rove_cq_create(device, NEW(rove_cq_attr, .cqe = SLOTS), &cq));
	CHECK(rove_qp_create(pd, NEW(rove_qp_init_attr, cq, cq, .max_recv_wr = SLOTS), &qp));
	listen_on(device, FIRST_PORT);
	warnx("listening");
	while (rove_cm_poll(device, &event) == 0)
		doze(device);
	accept_with_key(event.id, qp, mr);

	/*
	 * Each WRITE consumes a receive. Posting SLOTS - 1 keeps unread packets from being
	 * overwritten.
	 */
	for (int i = 1; i < SLOTS; i++)
		CHECK(rove_post_recv(qp, &credit, 1));
	warnx("connected");
	for (;;) {
		while (rove_cq_poll(cq, &wc, 1) == 0)
			doze(device);
		if (wc.status != ROVE_WC_SUCCESS)
			errx(1, "%s", rove_qp_error(qp));
		for (uint32_t i = 0; i < wc.byte_len && i < SLOT_SIZE; i++)
			printf("%02x", ring[ntohl(wc.imm_data) % SLOTS][i]);
		putchar('\n');
		CHECK(rove_post_recv(qp, &credit, 1));
	}
}
