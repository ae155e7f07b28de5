/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Asks whether another process on the same link is polling. A ping does not travel as a frame, so
 * a link that loses every frame is not mistaken for a process that is stopped.
 */
#ifndef RV_LINK_PING_H
#define RV_LINK_PING_H

/* What became of the previous ping to a slot. Unless it is still pending, another has been sent. */
enum rv_ping {
	RV_PING_ABSENT, /* nobody who answers pings has the slot */
	RV_PING_PENDING,
	RV_PING_ANSWERED,
};

#endif
