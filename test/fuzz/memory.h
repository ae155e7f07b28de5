/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions and windows of a run, and the rule of which bytes the device may touch. */
#ifndef RV_TEST_FUZZ_MEMORY_H
#define RV_TEST_FUZZ_MEMORY_H

#include "stage.h"

#define ALL_RIGHTS (ROVE_ACCESS_LOCAL_WRITE | RV_ACCESS_REMOTE | ROVE_ACCESS_FLUSH_GLOBAL)

/* QPs belong to the first domain, so the regions of domains[1] must never be touched. */
extern struct rove_pd *domains[2];

/* Creates the domains, and regions and windows of each kind. */
void memory_open(void);
void memory_close(void);
/* Aborts if a byte has changed that no key or request lets change. */
void memory_check(void);

/* These act as the input says. */
void memory_change_region(void);
void memory_change_window(void);
void memory_prefetch(void);
/* Bytes that are mostly in some region, with its key; `remote` allows windows too. */
struct rove_sge memory_take_range(bool remote, uint32_t length);
void memory_take_bind(struct rove_send_wr *wr);
/* Records a bind that has been posted. */
void memory_note_bind(const struct rove_send_wr *wr);

#endif
