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

#endif
