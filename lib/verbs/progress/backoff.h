/* SPDX-License-Identifier: BSD-3-Clause */
/* Exponential backoff for a wait that may not pay: each failure skips twice as many chances. */
#ifndef RV_VERBS_PROGRESS_BACKOFF_H
#define RV_VERBS_PROGRESS_BACKOFF_H

#include <stdbool.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

struct vb_backoff_rule {
	unsigned int first, most; /* penalties: a failure doubles the penalty, and adds `first` */
	unsigned int decay;	  /* a success takes one part in so many off it */
};

#define VB_SPIN_BACKOFF ((struct vb_backoff_rule){.first = 1, .most = 255, .decay = 2})

struct vb_backoff {
	unsigned int skips, penalty;
};

/* Whether this chance is to be skipped. */
static inline bool
vb_backoff_skips(struct vb_backoff *backoff)
{
	if (likely(backoff->skips == 0))
		return false;
	backoff->skips--;
	return true;
}

static inline void
vb_backoff_succeed(struct vb_backoff *backoff, struct vb_backoff_rule rule)
{
	backoff->penalty = backoff->penalty * (rule.decay - 1) / rule.decay;
}

static inline void
vb_backoff_fail(struct vb_backoff *backoff, struct vb_backoff_rule rule)
{
	backoff->penalty = RTE_MIN(2 * backoff->penalty + rule.first, rule.most);
	backoff->skips = backoff->penalty - 1;
}

#endif
