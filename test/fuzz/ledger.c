/* SPDX-License-Identifier: BSD-3-Clause */
/* Tracks posted requests in one table, indexed by `wr_id`, and checks their completions. */

#include "ledger.h"

struct request {
	struct account *account; /* NULL once it has ended */
	struct rove_sge list[MAX_SGE];
	uint32_t count; /* 0 unless the device writes to the list */
	uint64_t length;
	bool signalled;
};

static struct request requests[512];
static uint32_t next_id;

void
ledger_open(void)
{
	next_id = 1;
}

uint64_t
ledger_next_id(void)
{
	return next_id % RTE_DIM(requests);
}

void
ledger_add(struct account *account, const struct rove_sge *list, uint32_t count, bool writes,
	   bool signalled)
{
	struct request *request = &requests[next_id++];

	*request = (struct request){account, .count = writes ? count : 0, .signalled = signalled};
	for (uint32_t i = 0; i < count; i++) {
		request->list[i] = list[i];
		request->length += list[i].length;
	}
}

/* Unsignalled requests end without a completion, but no other request may be skipped. */
static void
end_before(const struct account *account, uint32_t id, bool strictly)
{
	for (uint32_t earlier = 1; earlier < id; earlier++) {
		if (requests[earlier].account != account)
			continue;
		RULE(!strictly || !requests[earlier].signalled, "request %u has not completed",
		     earlier);
		requests[earlier].account = NULL;
	}
}

void
ledger_complete(const struct rove_wc *wc)
{
	uint32_t id = wc->wr_id < next_id ? wc->wr_id : 0;
	struct request *request = &requests[id];
	struct account *account = request->account;

	RULE(account != NULL, "request %u completes twice, late, or was never posted", id);
	RULE(account->receives == (wc->opcode >= ROVE_WC_RECV), "request %u has opcode %u", id,
	     wc->opcode);
	if (wc->status == ROVE_WC_SUCCESS) {
		RULE(request->signalled, "request %u was not signalled", id);
		RULE(!account->failed, "request %u succeeds after an error", id);
		RULE(wc->opcode != ROVE_WC_RECV || wc->byte_len <= request->length,
		     "receive %u got more than it holds", id);
	} else {
		RULE(!account->failed || wc->status == ROVE_WC_WR_FLUSH_ERR,
		     "request %u is not flushed after an error", id);
		account->failed = account->reliable;
	}
	if (account->qp_num != 0) {
		RULE(account->qp_num == wc->qp_num, "request %u completes on another QP", id);
		end_before(account, id, true);
	}
	request->account = NULL;
}

void
ledger_close(struct account *account, bool flushed)
{
	end_before(account, next_id, flushed);
	account->failed = false;
}

uint64_t
room_in_list(const struct rove_sge *list, uint32_t count, uint32_t key, uint64_t addr)
{
	for (const struct rove_sge *sge = list; sge < list + count; sge++)
		if (sge->lkey == key && addr - sge->addr < sge->length)
			return sge->length - (addr - sge->addr);
	return 0;
}

uint64_t
ledger_room(uint32_t key, uint64_t addr)
{
	uint64_t room = 0;

	for (uint32_t id = 1; id < next_id && room == 0; id++)
		if (requests[id].account != NULL)
			room = room_in_list(requests[id].list, requests[id].count, key, addr);
	return room;
}
