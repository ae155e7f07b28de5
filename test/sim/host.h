/* SPDX-License-Identifier: BSD-3-Clause */
/* What both simulated networks need: numbered hosts, and ECN marks. */
#ifndef RV_TEST_SIM_HOST_H
#define RV_TEST_SIM_HOST_H

#include "support/link.h"

/* Opens the link. The host's MAC, IPv4 and IPv6 addresses all end with its number. */
void host_open(struct test_link *link, uint16_t number, struct in6_addr gids[2]);
/* Gives a host a second port, on another network. */
void host_add_port(struct test_link *link, struct test_link *port, uint16_t number);
/* Sets the ECN congestion mark, if the frame is ECN-capable. */
void mark_congestion(struct link_frame *frame);

#endif
