/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets two Rove QPs that were connected without the CM agree on selective recovery. */
#ifndef RV_TRANSPORT_RC_DISCOVERY_H
#define RV_TRANSPORT_RC_DISCOVERY_H

#include "transport/rc/rc.h"

/* Queues an offer, if one may still be sent. Call when selective recovery would have helped. */
void rv_rc_plan_offer(struct rv_rc *rc);
bool rv_rc_send_offer(struct rv_rc *rc);
/* Offers spraying, and with it selective recovery. Returns false if the link has no room. */
bool rv_rc_offer_spraying(struct rv_rc *rc);
/* Turns selective recovery on at the peer's wish, if the QP may. Returns whether it is on. */
bool rv_rc_accept_selective(struct rv_rc *rc);
/* Returns false if the duplicate request is no offer, or is one that this QP declines. */
bool rv_rc_take_offer(struct rv_rc *rc, const struct rv_packet *packet);
/* Call for each SACK, probe and READ retry. Returns false if it is to be dropped. */
bool rv_rc_confirm_selective(struct rv_rc *rc);

#endif
