/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps, in a file that outlives the process, the message that would end each connection. Another
 * process sends them after this one has died, as the kernel does for its programs.
 */
#ifndef RV_WORKER_CM_JOURNAL_H
#define RV_WORKER_CM_JOURNAL_H

struct rove_cm_id;
struct rv_journal;

/* Brings the ID's record up to date with its state. Both do nothing without a journal. */
void rv_journal_follow(struct rove_cm_id *id);
void rv_journal_forget(struct rove_cm_id *id);
/* `journal` may be NULL. */
void rv_journal_close(struct rv_journal *journal);

#endif
