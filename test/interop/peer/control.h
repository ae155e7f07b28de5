/* SPDX-License-Identifier: BSD-3-Clause */
/* The TCP connection between the two ends, and waiting in a way that keeps the transport going. */
#ifndef PEER_CONTROL_H
#define PEER_CONTROL_H

#include "endpoint.h"

/* Connects to `host`, for as long as it may take to start. Listens if it is NULL. */
void control_open(const struct in6_addr *host, uint16_t port);

/* Both ends run on one machine, so the struct goes as it is. */
void control_exchange(const struct address *local, struct address *remote);

/* Returns once the peer has called it too. */
void control_barrier(void);

struct ibv_wc control_next_completion(void);

#endif
