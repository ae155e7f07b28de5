/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbers that one of the processes on a shared link can hold: slots, and above them the
 * connection manager's ports. The kernel keeps the record, so a claim ends with its process.
 */
#ifndef RV_LINK_CLAIM_H
#define RV_LINK_CLAIM_H

#include <stdbool.h>
#include <stdint.h>

struct rv_claims {
	enum {
		RV_CLAIMS_NONE,	  /* the link has one worker */
		RV_CLAIMS_LOCKS,  /* on the bytes of the file `where` */
		RV_CLAIMS_SOCKETS /* abstract names, for the interface index `where` */
	} kind;
	int where;
};

/* Returns what rv_claim_release() needs, or a negative errno that is not yet explained. */
int rv_claim(const struct rv_claims *claims, uint32_t number);
void rv_claim_release(const struct rv_claims *claims, uint32_t number, int claim);
/* For a number that the caller does not hold. */
bool rv_is_claimed(const struct rv_claims *claims, uint32_t number);

#endif
