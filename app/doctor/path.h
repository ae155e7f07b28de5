/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of rove doctor's path test share. */
#ifndef RV_APP_DOCTOR_PATH_H
#define RV_APP_DOCTOR_PATH_H

#include <arpa/inet.h>

#include "doctor/doctor.h"
#include "peer/endpoint.h"

#define ROCE_PORT 4791
/* Every probe has the DSCP that RoCE networks commonly use, and says that it is ECN-capable. */
#define PROBE_DSCP 26
#define PROBE_ECN 2
#define PROBE_CLASS (PROBE_DSCP << 2 | PROBE_ECN)

/* An ordinary socket. It shows what a QP cannot: ICMP errors, and a peer behind NAT. */
enum socket_kind {
	SOCKET_PLAIN_PROBE, /* to RoCE's port, which Rove answers */
	SOCKET_CLOSED_PORT, /* to traceroute's port, which a host refuses by ICMP */
	SOCKET_PING,	    /* only where the system lets users ping */
	SOCKET_KINDS
};

/* The latest that a socket has seen. */
struct outcome {
	bool replied;
	uint8_t traffic_class;	 /* of the reply */
	struct rove_probe probe; /* the reply to a plain probe */
	int error;		 /* an errno; EACCES for every ICMP error that says "prohibited" */
	bool icmp;		 /* else our own kernel has refused to send */
	struct in6_addr reporter;
	uint32_t mtu; /* with EMSGSIZE */
};

struct path {
	const struct subject *subject;
	struct endpoint *endpoint; /* with the two GIDs, and a UD QP */
	struct rove_ah *ah;
	char peer[INET6_ADDRSTRLEN];
	bool ipv6;
	uint32_t serial; /* of the next probe */

	/* From the first reply of a Rove peer. */
	uint32_t peer_qpn;
	struct rove_probe reply;
	uint8_t reply_class;

	int sockets[SOCKET_KINDS]; /* -1 unless the device uses the kernel's addresses and routes */
	uint16_t plain_port;	   /* the source port of plain probes */
	struct outcome outcomes[SOCKET_KINDS];
};

/* The IP, UDP and transport headers and the ICRC: of a probe, and of the longest RoCE packet. */
static inline uint32_t
probe_overhead(const struct path *path)
{
	return path->ipv6 ? 72 : 52;
}

static inline uint32_t
roce_overhead(const struct path *path)
{
	return path->ipv6 ? 84 : 64;
}

const char *format_address(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
#define ADDRESS_TEXT(address) format_address(address, (char[INET6_ADDRSTRLEN]){0})

/* Probes through the device. Those that return int give an exit status. */
int probe_open(struct path *path);
void probe_close(struct path *path);
/* Runs the device, or sleeps for a moment. Returns false after the deadline, or after Ctrl-C. */
bool probe_wait(const struct path *path, double deadline);
uint64_t probe_counter(const struct path *path, const char *name);
/* Looks for a Rove peer, and fills in `peer_qpn` and the reply if there is one. */
void probe_find_rove(struct path *path, double seconds);
/* Whether a Rove peer gets a payload of this length, and with `both_ways` can send one back. */
bool probe_passes(struct path *path, uint32_t len, bool both_ways);

struct losses {
	unsigned int sent, answered;
	double best_round_trip; /* in seconds */
};

struct losses probe_rove(struct path *path, unsigned int count);
/*
 * Asks for connections to port 0, which every RoCE stack rejects. `sent` includes the resends. It
 * stops at the first that stays unanswered.
 */
struct losses probe_manager(struct path *path, unsigned int count, double seconds);

/* Probes through the kernel. A socket that cannot be had stays -1, and sees nothing. */
void sockets_open(struct path *path);
void sockets_close(struct path *path);
/* Sends an IP packet of this length, or with 0 a short one. */
void socket_send(struct path *path, enum socket_kind kind, uint32_t len);
void sockets_read(struct path *path);
/* Whether the peer's host itself has answered on that socket. */
bool socket_reached_peer(const struct path *path, enum socket_kind kind);

/* Reports NAT, and returns true, if the reply to a plain probe shows it. */
bool report_nat(const struct path *path);
void explain_no_next_hop(const struct path *path);
/* Names why RoCE gets no answer. `began` is when the first probes left. */
void explain_silence(struct path *path, double began);
void check_path_mtu(struct path *path);

#endif
