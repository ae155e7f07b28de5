/* SPDX-License-Identifier: BSD-3-Clause */
/** Address handles and multicast, for Unreliable Datagram QPs. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_UD_H
#define ROVE_UD_H

/** The QP number to which multicast datagrams are sent. */
#define ROVE_MULTICAST_QPN 0xffffffu

/**
 * Each datagram lands this far into its receive, after its IP header. An IPv4 header takes the
 * last 20 of these bytes, after zeros.
 */
#define ROVE_GRH_SIZE 40

/**
 * Creates an address handle. It does not block: sends wait for the neighbour's MAC address, and
 * are dropped and counted once that has stayed unknown for three seconds.
 *
 * Threads: control.
 * @return 0; -ENETUNREACH without a route; -ENOSPC beyond max_ah.
 */
int rove_ah_create(struct rove_pd *pd, const struct rove_av *av, struct rove_ah **ah);

/**
 * Gives the MAC address that the handle's frames go to: the peer's, or its gateway's.
 *
 * Threads: control.
 * @return 0; -EAGAIN while it is unresolved, so poll the device and ask again.
 */
int rove_ah_mac(const struct rove_ah *ah, uint8_t mac[6]);

/**
 * A request that still waits to use the handle completes with ROVE_WC_LOC_QP_OP_ERR.
 * Threads: control.
 */
int rove_ah_destroy(struct rove_ah *ah);

/**
 * Makes an address vector for the sender, from the ROVE_GRH_SIZE bytes before a datagram.
 * Threads: control.
 */
int rove_av_from_grh(const struct rove_device *device, const void *grh, struct rove_av *av);

/**
 * Lets a QP receive what is sent to an IPv6 or IPv4-mapped multicast address. The first QP
 * joins the group, with IGMP or MLD. Attaching twice is the same as once.
 *
 * Threads: control.
 * @return 0; -ENOSPC beyond max_mcast_grp or max_mcast_qp_attach.
 */
int rove_qp_attach(struct rove_qp *qp, const struct in6_addr *group);

/** @return 0; -EINVAL if the QP is not attached to the group. Threads: control. */
int rove_qp_detach(struct rove_qp *qp, const struct in6_addr *group);

/**
 * The Q_Key of path probes. A polling worker answers a probe that is sent as a datagram to QP 1,
 * or to the source QP of an earlier reply. `rove doctor` tests a path with them.
 */
#define ROVE_PROBE_QKEY 0x524f5650u

enum rove_probe_type {
	ROVE_PROBE_REQUEST = 1,
	/**
	 * From an ordinary UDP socket, with no padding and a wrong ICRC. The reply goes to its
	 * source port, and so passes NAT.
	 */
	ROVE_PROBE_PLAIN_REQUEST = 2,
	ROVE_PROBE_REPLY = 3,
};

/** The start of a path probe's payload, in network byte order. Padding may follow. */
struct rove_probe {
	uint32_t type;	 /**< enum rove_probe_type */
	uint32_t serial; /**< Comes back in the reply. */
	uint32_t
		long_reply; /**< If not 0, the reply is as long. It is not for a request to QP 1. */
	/** In a request, the one that the reply is to have. In a reply, as the request arrived. */
	uint8_t traffic_class;
	/* The rest is for replies: first how the request arrived, and then who answers. */
	uint8_t hop_limit;
	uint16_t source_port;
	struct in6_addr source, destination;
	uint32_t version; /**< As ROVE_VERSION. */
	uint32_t max_path_mtu;
};

#endif
