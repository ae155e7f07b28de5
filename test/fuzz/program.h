/* SPDX-License-Identifier: BSD-3-Clause */
/* The program that uses the device: its queues, and the calls that the input can make on them. */
#ifndef RV_TEST_FUZZ_PROGRAM_H
#define RV_TEST_FUZZ_PROGRAM_H

#include "ledger.h"
#include "memory.h"

#define QKEY 0x11223344
#define PAIRS 4

struct pair {
	struct rove_qp *qp;
	struct rove_qp_init_attr init;
	struct account sends, receives;
};

struct program {
	/* At first the two ends of a connection, by way of the peer, and two UD QPs. */
	struct pair pairs[PAIRS];
	struct rove_cq *cqs[2];
	struct rove_srq *srq;
	struct rove_xrcd *xrcd;
	struct rove_srq *xrc_srq;
	struct account shared;
	struct rove_ah *ahs[2];
	bool ipv6;
};

extern struct program program;

/* These two also open and close the stage, the memory and the ledger. */
void program_open(void);
void program_close(void);

/* Mostly the XRC SRQ's number. Else it is near that, or in another process, which is relayed. */
uint32_t program_take_srqn(void);

/* The calls. Each takes its arguments from the input. */
void program_post_send(void);
void program_post_recv(void);
void program_poll(void);
void program_modify_qp(void);
void program_reconnect(void);
void program_replace_qp(void);
void program_replace_ah(void);
void program_change_queue(void);
void program_change_group(void);

#endif
