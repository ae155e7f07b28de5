/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the ICMP errors by which another host's kernel says that nothing holds the RoCE port. */
#ifndef RV_NET_UNREACHABLE_H
#define RV_NET_UNREACHABLE_H

#include <netinet/in.h>
#include <stdbool.h>

/* Returns a raw socket for one family's errors on an interface, or -1. It needs CAP_NET_RAW. */
int rv_unreachable_open(bool ipv6, int ifindex);
/* Gives the next host that has refused the port, if there is one. `fd` may be -1. */
bool rv_unreachable_read(int fd, bool ipv6, struct in6_addr *host);

#endif
