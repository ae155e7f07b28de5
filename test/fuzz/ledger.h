/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests that are posted, and the rules for their completions. */
#ifndef RV_TEST_FUZZ_LEDGER_H
#define RV_TEST_FUZZ_LEDGER_H

#include "stage.h"

#define MAX_SGE 3

/* One work queue. Its requests complete in order, unless it is shared. */
struct account {
	uint32_t qp_num; /* 0 for a shared queue */
	bool receives;
	bool reliable; /* so nothing succeeds after an error */
	bool failed;
};

void ledger_open(void);
/* The `wr_id` for the next request. After 0 the ledger is full, so post no more. */
uint64_t ledger_next_id(void);
/* Records the request just posted with that ID. */
void ledger_add(struct account *account, const struct rove_sge *list, uint32_t count, bool writes,
		bool signalled);
/* Aborts unless the completion keeps the rules. */
void ledger_complete(const struct rove_wc *wc);
/* Ends a queue's requests. If it was `flushed`, it aborts if a completion is missing. */
void ledger_close(struct account *account, bool flushed);

/* How many bytes from `addr` on a pending request, or a list, lets the device write. */
uint64_t ledger_room(uint32_t key, uint64_t addr);
uint64_t room_in_list(const struct rove_sge *list, uint32_t count, uint32_t key, uint64_t addr);

#endif
