/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of the echo service that has only a connection ID and a QP, on guest B. */
#ifndef RV_TEST_EMBED_RAW_PEER_H
#define RV_TEST_EMBED_RAW_PEER_H

#include "ends.h"

/* The place in B's memory of the receive with that wr_id. */
#define INBOX(wr_id) (MEMORY_SIZE / 2 + (size_t)(wr_id)*4096)

extern struct rove_qp *qp;
extern struct rove_cm_info answer;

/* Hangs up, and connects anew. Returns the event that ends the handshake. */
uint32_t call_service(const void *hello, uint32_t len, unsigned int receives);
void hang_up(void);

int raw_peer_teardown(void **state);
#define WIRE_TEST(name) TEST_WITH(name, ends_setup, raw_peer_teardown)

#endif
