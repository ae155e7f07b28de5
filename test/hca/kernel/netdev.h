/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's network interface of each adapter. */
#ifndef HCA_KERNEL_NETDEV_H
#define HCA_KERNEL_NETDEV_H

#include <net/if.h>

#include "port/port.h"

/* Far above any real interface, so that a netlink request with it changes nothing. */
#define NETDEV_FIRST_INDEX 0x7fffc600

/* Returns 0 unless the name is that of an adapter's interface, or of the bond that has it. */
unsigned int netdev_index(const char *name);
/* Returns NULL unless the index is one of those. */
struct port *netdev_port(unsigned int index);
void netdev_name(unsigned int index, char name[IF_NAMESIZE]);

bool netdev_knows_request(unsigned long request);
/* Returns 0 or a negative errno. */
int netdev_ioctl(struct port *port, unsigned long request, struct ifreq *ifr);

#endif
