/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps READs in order under selective recovery. A response that is sent again reads the memory
 * anew, so it could be newer than later responses that wait in the requester's reorder buffer.
 *
 * While responses are being lost, the responder therefore keeps a digest of each. It flags a
 * repeated response unless the digest shows that the bytes are those that it first sent. After a
 * flagged one, the requester takes only responses that arrive later, as with go-back-N.
 *
 * When a QP sprays, a response that arrives later may have left earlier, by a slower path. So from
 * a flagged response on, the responder numbers its responses in the order in which it reads them,
 * and the requester takes only rising numbers.
 */

#include "transport/rc/reread.h"
#include "transport/rc/requester.h"
#include "transport/rc/slow_path.h"
#include "transport/rc/spray.h"
#include "transport/rc/timer.h"

/* Digests cost a pass over each payload, so they end this long after the last loss. */
#define DIGESTS_LAST_NS 1000000000
/* Any odd number with well-mixed bits would do. This is the fraction of phi. */
#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
/* The hash works on blocks of one AVX2 vector. */
#define BLOCK_WORDS 8
#define BLOCK_LEN (BLOCK_WORDS * sizeof(uint32_t))

/* One for each word of the longest payload, and of a last block that is filled with zeros. */
static _Alignas(BLOCK_LEN) uint32_t keys[RV_MAX_MTU / sizeof(uint32_t) + BLOCK_WORDS];

static __attribute__((constructor)) void
draw_keys(void)
{
	uint64_t state = MULTIPLIER;

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		state = (state ^ state >> 32) * MULTIPLIER;
		keys[i] = state >> 32;
	}
}

#ifdef __x86_64__
typedef uint32_t word_vector __attribute__((vector_size(BLOCK_LEN), aligned(1), may_alias));
typedef int32_t factor_vector __attribute__((vector_size(BLOCK_LEN)));
typedef uint64_t pair_vector __attribute__((vector_size(BLOCK_LEN)));

/* Tuned for an older CPU, the compiler would split each load in two. */
static __attribute__((target("avx2,tune=haswell"))) uint64_t
nh_avx2(const uint8_t *data, const uint32_t *key, size_t blocks)
{
	const word_vector *words = (const word_vector *)data;
	const word_vector *addends = __builtin_assume_aligned(key, BLOCK_LEN);
	pair_vector sums = {0};

#pragma GCC unroll 8
	for (size_t i = 0; i < blocks; i++) {
		pair_vector pairs = (pair_vector)(words[i] + addends[i]);

		sums += (pair_vector)__builtin_ia32_pmuludq256((factor_vector)pairs,
							       (factor_vector)(pairs >> 32));
	}
	return sums[0] + sums[1] + sums[2] + sums[3];
}
#endif

/* The NH hash of UMAC: adds a key to each word, and sums the products of pairs of words. */
static uint64_t
nh(const uint8_t *data, const uint32_t *key, size_t blocks)
{
	uint64_t sum = 0;

#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return nh_avx2(data, key, blocks);
#endif
	for (size_t i = 0; i < blocks * BLOCK_WORDS; i += 2)
		sum += (uint64_t)(rv_load32(data + i * sizeof(*key)) + key[i]) *
		       (rv_load32(data + (i + 1) * sizeof(*key)) + key[i + 1]);
	return sum;
}

/* The ICRC would not do: a record that ends in its own CRC can change and keep the same ICRC. */
static uint32_t
digest_of(const uint8_t *data, uint32_t len, uint64_t seed)
{
	const size_t blocks = len / BLOCK_LEN;
	uint64_t sum = seed + nh(data, keys, blocks);

	if (len % BLOCK_LEN != 0) {
		uint8_t tail[BLOCK_LEN] = {0};

		memcpy(tail, data + blocks * BLOCK_LEN, len % BLOCK_LEN);
		sum += nh(tail, keys + blocks * BLOCK_WORDS, 1);
	}
	return sum * MULTIPLIER >> 32;
}

void
rv_rc_keep_digests(struct rv_rc *rc)
{
	struct rv_ctx *ctx = rc->qp.ctx;
	struct rv_digests *digests = rc->slow.digests;

	if (digests == NULL) {
		digests = rc->slow.digests = rv_pool_take(rv_rc_pool(ctx, RV_POOL_DIGESTS));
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
	if (!(rc->qp.modes & ROVE_QP_SELECTIVE_RECOVERY) || rc->qp.path.own_slot != RV_SLOTS)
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
	rv_pool_give(rv_rc_pool(rc->qp.ctx, RV_POOL_DIGESTS), rc->slow.digests);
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

void
rv_rc_record_digest(struct rv_rc *rc, uint32_t psn, const uint8_t *payload, uint32_t len)
{
	struct rv_digests *digests = rc->slow.digests;

	if (digests == NULL)
		return;
	digests->by_psn[psn % RV_RC_SPAN] = digest_of(payload, len, digests->seed + psn);
	if (digests->trial > 0 && --digests->trial == 0)
		rv_rc_drop_digests(rc);
}

/* A digest covers the seed and the PSN, so a stale or uninitialized entry does not match. */
bool
rv_rc_may_have_changed(const struct rv_rc *rc, uint32_t psn, const uint8_t *payload, uint32_t len)
{
	const struct rv_digests *digests = rc->slow.digests;

	return digests == NULL ||
	       digests->by_psn[psn % RV_RC_SPAN] != digest_of(payload, len, digests->seed + psn);
}

/* That covers all that the requester can have asked for by the time it takes the response. */
void
rv_rc_begin_numbering(struct rv_rc *rc)
{
	if (rc->slow.spray != NULL)
		rc->slow.spray->order.numbered_end = rc->resp.expected + RV_RC_SPAN;
}

/*
 * As verbs defines the timeout, no packet outlives it. So after one any response will do, and a
 * peer that has stopped spraying cannot hold the QP up.
 */
bool
rv_rc_admit_reread(struct rv_rc *rc, const struct rv_packet *packet)
{
	struct rv_spray *spray = rc->slow.spray;

	if (spray != NULL && packet->payload_len > 0) {
		struct rv_response_order *order = &spray->order;
		bool numbered = packet->ack_req && (packet->flags & RV_OP_FIRST);
		uint32_t serial = numbered ? be32toh(rv_load32(packet->extension)) : 0;

		if (rv_rc_is_rereading(rc) && order->was_numbered && !rv_rc_is_stalled(rc) &&
		    (!numbered || rv_psn_distance(order->last_taken, serial) >= RV_PSN_HALF))
			return false;
		order->was_numbered = numbered;
		order->last_taken = serial;
	}
	if (packet->solicited)
		rc->slow.reread_end = rc->req.unsent;
	return true;
}
