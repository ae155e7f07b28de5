/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A few QPs, a region and a window: all that a back end gives the scenarios. Requests and
 * completions are verbs' own structs, so a new operation needs no new call.
 * Every function here ends the program if it fails.
 */
#ifndef PEER_ENDPOINT_H
#define PEER_ENDPOINT_H

#include <netinet/in.h>
#include <stdbool.h>

#include <infiniband/verbs.h>

#define MAX_MESSAGES 64 /* outstanding in each queue */
#define MAX_SGE 2
#define MAX_INLINE 64
#define RD_ATOMIC 4 /* fewer than the messages of most rounds */
#define QKEY 0x11111111
#define GRH_SIZE 40

/* Each QP is connected to the peer's QP of the same name. All share one CQ. */
enum qp_name {
	PLAIN,
	SHARING_ONE, /* these two take their receives from one SRQ */
	SHARING_OTHER,
	DATAGRAM,
	QP_COUNT
};

/* A quarter of a second between resends: an emulated guest can stall for a long time. */
#define ACK_TIMEOUT 16
#define RETRY_COUNT 7
#define RNR_RETRY 7
#define MIN_RNR_TIMER 12

struct device_name {
	const char *name;
	const char *eal_args; /* for Rove only */
};

/* What an end tells its peer. */
struct address {
	struct in6_addr gid;
	uint64_t memory;
	uint32_t rkey;
	uint32_t qpns[QP_COUNT];
	uint32_t psn;
};

/* Registers `memory`, and returns its local key. It reads `local->gid`, and sets rkey and qpns. */
uint32_t endpoint_open(struct device_name which, void *memory, size_t length,
		       struct address *local);
/* Resets the QPs, whatever their state, and connects them. */
void endpoint_connect(const struct address *local, const struct address *remote, uint32_t mtu);
void endpoint_close(void);

/* Creates the address handle for the datagrams that follow. */
void endpoint_set_ud_destination(const struct address *local, const struct in6_addr *to);
void endpoint_set_member(const struct in6_addr *group, bool member);
uint32_t endpoint_window_key(void);

/*
 * Each takes one request, not a list, and fills in the address handle, window and region.
 * ATOMIC WRITE has the operands of an atomic.
 */
void endpoint_post_send(enum qp_name name, struct ibv_send_wr *wr);
void endpoint_post_recv(enum qp_name name, struct ibv_recv_wr *wr);

/* Lets the transport work, and returns whether it had anything to do. */
bool endpoint_progress(void);
bool endpoint_poll(struct ibv_wc *wc);

#endif
