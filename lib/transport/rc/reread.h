/* SPDX-License-Identifier: BSD-3-Clause */
/* Digests and serial numbers of READ responses, which keep READs in order. */
#ifndef RV_TRANSPORT_RC_REREAD_H
#define RV_TRANSPORT_RC_REREAD_H

#include "transport/rc/rc.h"

/* They are kept while loss is likely. */
struct rv_digests {
	uint64_t seed, expires;
	uint32_t trial; /* responses until the digests are dropped, or 0 after a loss */
	uint32_t by_psn[RV_RC_SPAN]; /* of each response as it was first sent */
};

/* The serial numbers of a QP that sprays. */
struct rv_response_order {
	/* The responder numbers the responses shortly before this PSN. */
	uint32_t numbered_end;
	uint32_t last_sent;
	/* Of the last response that the requester took while it was rereading. */
	uint32_t last_taken;
	bool was_numbered;
};

/* Call before the connection's first READ is answered. */
void rv_rc_try_digests(struct rv_rc *rc);
/* The peer has asked for a READ response again. */
void rv_rc_keep_digests(struct rv_rc *rc);
void rv_rc_expire_digests(struct rv_rc *rc);
void rv_rc_drop_digests(struct rv_rc *rc);
/* For a response's first transmission. */
void rv_rc_record_digest(struct rv_rc *rc, uint32_t psn, const uint8_t *payload, uint32_t len);
/* False if a repeated response is known to hold the bytes that it first did. */
bool rv_rc_may_have_changed(const struct rv_rc *rc, uint32_t psn, const uint8_t *payload,
			    uint32_t len);
/* Call before a flagged response is sent. */
void rv_rc_begin_numbering(struct rv_rc *rc);

/* `order` is that of a QP that sprays. */
static inline bool
rv_response_is_numbered(const struct rv_response_order *order, uint32_t psn)
{
	return order->numbered_end - psn - 1 < 2 * RV_RC_SPAN;
}

/*
 * For the response that is due, if it is flagged or the requester is rereading. Returns false if
 * its data may be older than that of the last one.
 */
__rte_cold bool rv_rc_admit_reread(struct rv_rc *rc, const struct rv_packet *packet);

#endif
