/* SPDX-License-Identifier: BSD-3-Clause */
/* Digests of READ responses, which keep READs in order under selective recovery. */
#ifndef RV_TRANSPORT_RC_REREAD_H
#define RV_TRANSPORT_RC_REREAD_H

#include "transport/rc/rc.h"

/* They are kept while loss is likely. */
struct rv_digests {
	uint64_t seed, expires;
	uint32_t trial; /* responses until the digests are dropped, or 0 after a loss */
	uint32_t by_psn[RV_RC_SPAN]; /* of each response as it was first sent */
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

#endif
