/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Asks whether another process on the same link is polling. A ping does not travel as a frame, so
 * a link that loses every frame is not mistaken for a process that is stopped.
 */
#ifndef RV_LINK_PING_H
#define RV_LINK_PING_H

#include <stdint.h>

/* What became of the previous ping to a slot. Unless it is still pending, another has been sent. */
enum rv_ping {
	RV_PING_ABSENT, /* nobody who answers pings has the slot */
	RV_PING_PENDING,
	RV_PING_ANSWERED,
};

/* On a kernel interface, a ping is a datagram to a local socket, and reading it is the answer. */

/* Returns the socket of a slot's owner, or -1 with errno set. */
int rv_ping_listen(int ifindex, uint32_t slot);
void rv_ping_answer(int listener);
/* `*fd` starts as -1. The caller must close it when done. */
enum rv_ping rv_ping_send(int *fd, int ifindex, uint32_t slot);

#endif
