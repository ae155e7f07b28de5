/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps READs in order under selective recovery. A response that is sent again reads the memory
 * anew, so it could be newer than later responses that wait in the requester's reorder buffer.
 *
 * While responses are being lost, the responder therefore keeps a digest of each. It flags a
 * repeated response unless the digest shows that the bytes are those that it first sent. After a
 * flagged one, the requester takes only responses that arrive later, as with go-back-N.
 */

#include "transport/rc/slow_path.h"

/* Digests cost a pass over each payload, so they end this long after the last loss. */
#define DIGESTS_LAST_NS 1000000000
/* Any odd numbers with well-mixed bits would do. These are the fractions of phi and of pi. */
#define KEY_STEP UINT64_C(0x9e3779b97f4a7c15)
#define KEY_MASK UINT64_C(0x243f6a8885a308d3)

static uint64_t
mix(const uint8_t *block, uint64_t key)
{
	__uint128_t product = (__uint128_t)(rv_load64(block) ^ key) *
			      (rv_load64(block + sizeof(key)) ^ key ^ KEY_MASK);

	return product ^ product >> 64;
}

/* The ICRC would not do: a record that ends in its own CRC can change and keep the same ICRC. */
static uint32_t
digest_of(const uint8_t *data, uint32_t len, uint64_t seed)
{
	uint8_t tail[2 * sizeof(uint64_t)] = {0};
	uint64_t key = seed * KEY_STEP, sum = 0;

	for (; len >= sizeof(tail); data += sizeof(tail), len -= sizeof(tail), key += KEY_STEP)
		sum += mix(data, key);
	memcpy(tail, data, len);
	sum += mix(tail, key);
	return sum ^ sum >> 32;
}

void
rv_rc_keep_digests(struct rv_rc *rc)
{
	struct rv_ctx *ctx = rc->qp.ctx;
	struct rv_digests *digests = rc->slow.digests;

	if (digests == NULL) {
		digests = rc->slow.digests = rv_pool_take(&ctx->pools[RV_POOL_DIGESTS]);
		if (digests == NULL)
			return;
		digests->seed = ctx->now << 32 ^ ctx->now ^ rc->qp.num;
	}
	digests->trial = 0;
	digests->expires = ctx->now + rv_ticks(ctx, DIGESTS_LAST_NS);
	rv_rc_wake_at(rc, digests->expires);
}

/* Nothing is known of a new path through a network, and its first bursts are the likeliest lost. */
void
rv_rc_try_digests(struct rv_rc *rc)
{
	if (!(rc->modes & ROVE_QP_SELECTIVE_RECOVERY) || rc->path.own_slot != RV_SLOTS)
		return;
	rv_rc_keep_digests(rc);
	if (rc->slow.digests != NULL)
		rc->slow.digests->trial = RV_RC_SPAN;
}

void
rv_rc_drop_digests(struct rv_rc *rc)
{
	if (rc->slow.digests == NULL)
		return;
	rv_pool_give(&rc->qp.ctx->pools[RV_POOL_DIGESTS], rc->slow.digests);
	rc->slow.digests = NULL;
}

void
rv_rc_expire_digests(struct rv_rc *rc)
{
	if (rc->slow.digests != NULL && rc->qp.ctx->now < rc->slow.digests->expires)
		rv_rc_wake_at(rc, rc->slow.digests->expires);
	else
		rv_rc_drop_digests(rc);
}

/* A digest covers the seed and the PSN, so a stale or uninitialized entry does not match. */
bool
rv_rc_may_have_changed(struct rv_rc *rc, uint32_t psn, bool repeated, const uint8_t *payload,
		       uint32_t len)
{
	struct rv_digests *digests = rc->slow.digests;
	uint32_t digest;

	if (digests == NULL)
		return repeated;
	digest = digest_of(payload, len, digests->seed + psn);
	if (repeated)
		return digests->by_psn[psn % RV_RC_SPAN] != digest;
	digests->by_psn[psn % RV_RC_SPAN] = digest;
	if (digests->trial > 0 && --digests->trial == 0)
		rv_rc_drop_digests(rc);
	return false;
}
