/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps, in a file that outlives the process, the message that would end each connection. Another
 * process sends them after this one has died, as the kernel does for its programs.
 */
#ifndef RV_WORKER_CM_JOURNAL_H
#define RV_WORKER_CM_JOURNAL_H

#include "cm/cm.h"

/* Raise the last byte with any change to the layout. */
#define RV_JOURNAL_MAGIC 0x524f5601

struct rv_journal_record {
	_Atomic uint16_t type; /* stored last; 0 while the record is free or being written */
	uint16_t reason;
	uint8_t subject;
	uint32_t next_free;
	uint32_t sender, receiver, qpn;
	uint64_t transaction;
	struct rv_path path;
};

struct rv_journal {
	uint32_t magic;
	int ifindex; /* of the kernel interface that can send the frames, or 0 */
	uint64_t guid;
	uint32_t last_used, first_free;
	struct rv_journal_record records[1 + RV_CM_MAX_IDS]; /* index 0 stands for none */
};

/* Brings the ID's record up to date with its state. Both do nothing without a journal. */
void rv_journal_follow(struct rove_cm_id *id);
void rv_journal_forget(struct rove_cm_id *id);
/* `journal` may be NULL. */
void rv_journal_close(struct rv_journal *journal);

#endif
