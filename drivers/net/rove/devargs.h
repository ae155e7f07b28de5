/* SPDX-License-Identifier: BSD-3-Clause */
/* The device arguments. */
#ifndef NR_DEVARGS_H
#define NR_DEVARGS_H

#include <netinet/in.h>
#include <stdbool.h>

#include <rte_ether.h>

#define NR_DEVARGS_USAGE                                                                  \
	"device=<spec> port=<name> mode=connected|datagram mac=<address> peer=<address> " \
	"cm_port=<number> timeout=<number> workers=<number> group=<address> age=<seconds>"

/* IPv4 addresses are mapped, as in a GID. */
struct nr_devargs {
	char spec[1024];
	bool datagram;
	struct rte_ether_addr mac;
	struct in6_addr peer; /* unspecified at the end that listens */
	struct in6_addr group;
	unsigned int cm_port;
	unsigned int timeout;
	unsigned int workers; /* 0 if the driver adds them as it needs them */
	unsigned int age_s;
};

/* Logs what is wrong. */
int nr_devargs_parse(const char *name, const char *text, struct nr_devargs *args);

#endif
