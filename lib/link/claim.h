/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Claims on numbers, among the processes that share a link. A slot (a range of QP numbers) has one
 * holder, and a CM port may have several. The kernel records the claims, so each ends with its
 * process.
 */
#ifndef RV_LINK_CLAIM_H
#define RV_LINK_CLAIM_H

#include <stdbool.h>
#include <stdint.h>

/* One file for each network namespace, which all its processes can open, whoever runs them. */
#define RV_NAMESPACE_FILE "/proc/thread-self/ns/net"

struct rv_claims {
	enum {
		RV_CLAIMS_NONE,	  /* the link has one worker */
		RV_CLAIMS_LOCKS,  /* on the bytes of the file `where` */
		RV_CLAIMS_SOCKETS /* abstract socket names, which include the number `where` */
	} kind;
	int where;
};

/* Returns the handle for rv_claim_release(), or a negative errno. It sets no error message. */
int rv_claim(const struct rv_claims *claims, uint32_t number);
void rv_claim_release(const struct rv_claims *claims, uint32_t number, int claim);
/*
 * As rv_claim(), for the slot `wanted`, or with 0 for any. It sets an error message, and gives
 * -EUSERS if none is free, or -EAGAIN if the wanted one is taken.
 */
int rv_claim_slot(const struct rv_claims *claims, uint32_t wanted, uint32_t *slot);
/* Test a number that the caller does not hold. rv_claim_test() gives 1, 0 or a negative errno. */
int rv_claim_test(const struct rv_claims *claims, uint32_t number);
bool rv_is_claimed(const struct rv_claims *claims, uint32_t number);

/* Claims that several may hold. All are read locks on one file, so they cost no descriptor each. */
struct rv_shared_claims {
	bool open, owns_file;
	int file;      /* -1 if the link has one worker */
	uint64_t salt; /* keeps the interfaces of a network namespace apart */
};

/* Does nothing if `shared` is already open. None of these calls sets an error message. */
int rv_shared_claims_open(struct rv_shared_claims *shared, const struct rv_claims *claims);
void rv_shared_claims_close(struct rv_shared_claims *shared);
/* `number` has at most 63 bits, and must be greater than every slot number. */
int rv_shared_claim(const struct rv_shared_claims *shared, uint64_t number);
void rv_shared_claim_release(const struct rv_shared_claims *shared, uint64_t number);
/* Whether another worker or process holds the number. */
bool rv_shared_claim_test(const struct rv_shared_claims *shared, uint64_t number);

#endif
