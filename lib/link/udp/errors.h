/* SPDX-License-Identifier: BSD-3-Clause */
/* The latest errors of the sending sockets, by which a link says why a QP cannot be reached. */
#ifndef RV_LINK_UDP_ERRORS_H
#define RV_LINK_UDP_ERRORS_H

#include "net/interface.h"

#define RV_UDP_ERRORS 64

struct rv_udp_error {
	struct in6_addr peer;
	struct in6_addr reporter; /* of an ICMP error; all zeros if our kernel refused to send */
	uint64_t at_ms;
	uint32_t qpn;
	uint32_t mtu; /* with EMSGSIZE from ICMP */
	int code;     /* an errno; EACCES for every ICMP error that says "prohibited" */
	bool unread;  /* a "port unreachable" that rv_udp_errors_next_refusal() has not given yet */
};

struct rv_udp_errors {
	unsigned int next;
	struct rv_udp_error latest[RV_UDP_ERRORS];
	char text[256];
};

/* Takes the ICMP errors that a socket has queued, and returns whether there were any. */
bool rv_udp_errors_read(struct rv_udp_errors *errors, int fd);
/* Notes that a send has failed. */
void rv_udp_errors_add(struct rv_udp_errors *errors, const struct in6_addr *peer, uint32_t qpn,
		       int code);

/* These implement the link's next_refusal() and diagnose(). */
bool rv_udp_errors_next_refusal(struct rv_udp_errors *errors, struct in6_addr *host);
const char *rv_udp_errors_explain(struct rv_udp_errors *errors, uint32_t qpn, uint16_t udp_port);

#endif
