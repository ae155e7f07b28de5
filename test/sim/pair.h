/* SPDX-License-Identifier: BSD-3-Clause */
/* A fixture: two hosts with one connection that sprays. The first host is the requester. */
#ifndef RV_TEST_SIM_PAIR_H
#define RV_TEST_SIM_PAIR_H

#include "network.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
#define MTU 1024

struct pair_attr {
	uint32_t delay_ns;
	bool two_ports;
	void *memory; /* that both hosts register */
	size_t size;
	uint32_t depth; /* of the send queue, and for READs */
	uint32_t qp_flags;
	uint8_t timeout;
};

extern struct network network;
extern struct resources owns[2];
extern struct rove_qp *qps[2];

/* No frame has been delivered when this returns. */
void pair_set_up(const struct pair_attr *attr);
int pair_tear_down(void **state);

/* Makes the QPs behave as on a kernel interface. */
void pair_send_bundles(void);
void pair_post(enum rove_wr_opcode opcode, uint32_t flags, void *local, void *remote, uint32_t len);
uint64_t pair_counter(unsigned int host, enum rv_counter which);

#endif
