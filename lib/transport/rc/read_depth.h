/* SPDX-License-Identifier: BSD-3-Clause */
/* How many READs and atomics may be outstanding, and the agreement on more for a long path. */
#ifndef RV_TRANSPORT_RC_READ_DEPTH_H
#define RV_TRANSPORT_RC_READ_DEPTH_H

#include "transport/rc/rc.h"

/* READs of 8 packets then fill the longest window. */
#define RV_RC_LONG_PATH_DEPTH (RV_RC_SPAN / 8)

/* Makes room for the replies of `max_dest_rd_atomic` requests. Returns 0 or -ENOMEM. */
int rv_rc_reserve_replies(struct rv_rc *rc, uint32_t max_dest_rd_atomic);
/* Call after rv_rc_reserve_replies(). The newest replies stay, as many as fit. */
void rv_rc_set_depth(struct rv_responder *resp, uint32_t max_dest_rd_atomic);
/* Call after an RTT sample. Asks the peer for more depth if that would help. */
void rv_rc_check_depth(struct rv_rc *rc);
/* Call with the headers of a READ request that has just been sent, if the peer has granted depth.
 */
void rv_rc_send_spare(struct rv_rc *rc, struct rv_head head, struct rv_staging *staging);
/* Handles RV_DEPTH_REQUEST and RV_DEPTH_GRANT. */
void rv_rc_take_depth(struct rv_rc *rc, const struct rv_packet *packet);

#endif
