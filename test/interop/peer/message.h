/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that scenarios are made of. A message's `wr_id` is its index in the round. */
#ifndef PEER_MESSAGE_H
#define PEER_MESSAGE_H

#include "control.h"
#include "slots.h"

void expect(const char *what, uint64_t actual, uint64_t wanted);
#define EXPECT(actual, wanted) expect(#actual, actual, wanted)

struct ibv_wc expect_completion(uint32_t index, enum ibv_wc_opcode opcode);
void expect_error(uint32_t index, enum ibv_wc_status status);
void expect_no_completion(void);
/* Of all the round's signalled messages. */
void expect_sent(const struct session *session, enum ibv_wc_opcode opcode);
/* `header_len` bytes come before the message. */
struct ibv_wc expect_received(const struct session *session, const struct scenario *scenario,
			      uint32_t index, uint32_t header_len);

/* A request that moves a slot to or from the peer's. Its list lasts until the next call. */
struct ibv_send_wr make_message(const struct session *session, enum ibv_wr_opcode opcode,
				uint32_t index);
void post_receive(const struct session *session, enum qp_name qp, uint32_t index);

#endif
