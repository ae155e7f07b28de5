/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One direction of a UC connection, and its reference model. The model learns which PSNs arrive in
 * what order, and nothing else from the packets. From that it works out every byte and completion.
 */
#ifndef RV_TEST_SIM_UNRELIABLE_H
#define RV_TEST_SIM_UNRELIABLE_H

#include "network.h"

#define UC_MESSAGES 32
#define UC_LONGEST (5 * RV_MIN_MTU)
/* One area for the WRITEs, and one for each receive. Duplicates can use up receives too. */
#define UC_RECEIVES UC_MESSAGES
#define UC_MEMORY ((1 + UC_RECEIVES) * UC_LONGEST)

struct uc_message {
	struct rove_send_wr wr;
	struct rove_sge sge;
	uint32_t target;	 /* the offset of a WRITE */
	uint32_t first, packets; /* counted from the flow's first PSN */
};

struct uc_flow {
	struct host *receiver;
	struct resources from, to;
	struct rove_qp *requester, *responder;
	struct rove_srq *srq; /* or NULL */
	uint32_t psn;
	bool drained; /* the requester is in SQD */
	unsigned int count, posted, completed;
	struct uc_message messages[UC_MESSAGES];
	unsigned int receives_posted, received;
	uint32_t receive_lengths[UC_RECEIVES];
	uint8_t source[2 * UC_LONGEST], real[UC_MEMORY];

	/* The model. */
	uint32_t next; /* the packet that would continue a message, or 0 */
	unsigned int receives_used;
	struct rove_wc completions[UC_RECEIVES];
	uint8_t model[UC_MEMORY];
};

/* The hosts must differ, since the model watches the receiver's link. */
void uc_flow_create(struct uc_flow *flow, struct host *sender, struct host *receiver);
/* Call after each step of the network. Returns true once all is sent. */
bool uc_flow_run(struct uc_flow *flow);
/* Compares all the memory with the model's, and returns the number of receives that completed. */
unsigned int uc_flow_destroy(struct uc_flow *flow);

#endif
