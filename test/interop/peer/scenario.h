/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends do to each other, and what each must then see. */
#ifndef PEER_SCENARIO_H
#define PEER_SCENARIO_H

#include "endpoint.h"

/* The same at both ends, but for the addresses and keys. */
struct session {
	uint32_t size;	/* of a message */
	uint32_t count; /* of the messages in a round */
	uint32_t round; /* makes each round's bytes different */
	uint8_t *memory;
	uint32_t lkey;
	struct address remote;
};

struct scenario {
	const char *name;
	void (*requester)(const struct session *session, const struct scenario *scenario);
	void (*responder)(const struct session *session, const struct scenario *scenario);
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode sent;     /* in the requester's completions */
	enum ibv_wc_opcode received; /* in the responder's; 0 if it gets none */
	bool immediate;
};

/* NULL if there is none of that name. */
const struct scenario *scenario_find(const char *name);

#endif
