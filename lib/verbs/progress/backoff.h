/* SPDX-License-Identifier: BSD-3-Clause */
/* Exponential backoff for a wait that may not pay: each failure skips twice as many chances. */
#ifndef RV_VERBS_PROGRESS_BACKOFF_H
#define RV_VERBS_PROGRESS_BACKOFF_H

#include <stdbool.h>

#include <rte_common.h>

#define VB_MAX_SKIPS 255u

struct vb_backoff {
	unsigned int skips, penalty;
};

/* Whether this chance is to be skipped. */
static inline bool
vb_backoff_skips(struct vb_backoff *backoff)
{
	if (backoff->skips == 0)
		return false;
	backoff->skips--;
	return true;
}

static inline void
vb_backoff_succeed(struct vb_backoff *backoff)
{
	backoff->penalty /= 2;
}

static inline void
vb_backoff_fail(struct vb_backoff *backoff)
{
	backoff->penalty = RTE_MIN(2 * backoff->penalty + 1, VB_MAX_SKIPS);
	backoff->skips = backoff->penalty - 1;
}

#endif
