/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends do to each other, and what each must then see. */
#ifndef PEER_SCENARIO_H
#define PEER_SCENARIO_H

#include "endpoint.h"

/* The same at both ends, but for the addresses and keys. */
struct session {
	uint32_t size;	 /* of a message */
	uint32_t count;	 /* of the messages in a round */
	uint32_t round;	 /* makes each round's bytes different */
	uint8_t *memory; /* the slots, and then room for a GRH for each */
	uint32_t lkey;
	uint32_t mtu;
	struct address local, remote;
};

struct scenario;
typedef void half(const struct session *session, const struct scenario *scenario);

struct scenario {
	const char *name;
	half *requester, *responder;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode sent;     /* in the requester's completions */
	enum ibv_wc_opcode received; /* in the responder's; 0 if it gets none */
	bool immediate;
};

/* NULL if there is none of that name. */
const struct scenario *scenario_find(const char *name);

#endif
