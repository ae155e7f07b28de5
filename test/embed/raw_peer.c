/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects a QP to the echo service with any private data. */

#include "raw_peer.h"

#include <rte_cycles.h>

struct rove_qp *qp;
struct rove_cm_info answer;
static struct rove_cm_id *id;

void
hang_up(void)
{
	if (id != NULL)
		assert_ok(rove_cm_destroy(id));
	id = NULL;
	rove_cq_discard(B->cqs[0], qp != NULL ? rove_qp_num(qp) : 0);
	qp = NULL;
}

int
raw_peer_teardown(void **state)
{
	hang_up();
	return ends_teardown(state);
}

uint32_t
call_service(const void *hello, uint32_t len, unsigned int receives)
{
	struct rove_cm_event event;

	hang_up();
	qp = CREATE_QP(B, 0, 0);
	assert_ok(rove_cm_create(B->device, NULL, &id));
	assert_ok(rove_cm_resolve(id, service_address()));
	assert_ok(rove_cm_attach(id, qp));
	for (uint64_t i = 0; i < receives; i++)
		assert_ok(rove_post_recv(
			qp, &(struct rove_recv_wr){i, SGE(B, INBOX(i), 4096), .num_sge = 1}, 1));
	assert_ok(rove_cm_connect(id, ATTR(rove_cm_param, hello, .private_data_len = len)));
	STEP_UNTIL(rove_cm_poll(B->device, &event) == 1);
	answer.size = sizeof(answer);
	assert_ok(rove_cm_query(id, &answer));
	return event.type;
}
