/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbers that the processes on a shared link can hold: slots, which have one holder, and the
 * connection manager's claims to ports, which may have several. The kernel keeps the record, so a
 * claim ends with its process.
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
/* For a number that the caller does not hold. The first returns 1, 0, or a negative errno. */
int rv_claim_test(const struct rv_claims *claims, uint32_t number);
bool rv_is_claimed(const struct rv_claims *claims, uint32_t number);

/* Claims that several may hold. All are read locks on one file, so they cost no descriptor each. */
struct rv_shared_claims {
	bool open, owns_file;
	int file;      /* -1 if the link has one worker */
	uint64_t salt; /* keeps the interfaces of a network namespace apart */
};

/* It does nothing if they are open. The errors of these calls are not yet explained. */
int rv_shared_claims_open(struct rv_shared_claims *shared, const struct rv_claims *claims);
void rv_shared_claims_close(struct rv_shared_claims *shared);
/* A number has 63 bits, and is above those of the slots. */
int rv_shared_claim(const struct rv_shared_claims *shared, uint64_t number);
void rv_shared_claim_release(const struct rv_shared_claims *shared, uint64_t number);
/* Whether another worker or process holds it. */
bool rv_shared_claim_test(const struct rv_shared_claims *shared, uint64_t number);

#endif
