/* SPDX-License-Identifier: BSD-3-Clause */
/* What the longer examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rove.h>

#define CHECK(call) ((call) < 0 ? errx(1, "%s", rove_last_error()) : (void)0)
#define NEW(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})
#define FIRST_PORT 7471

/* Polls the device once, and if that finds no work, sleeps until it needs polling again. */
static inline void
doze(struct rove_device *device)
{
	if (rove_device_arm(device) == 0)
		poll(&(struct pollfd){.fd = rove_device_fd(device), .events = POLLIN}, 1, 100);
}

static inline void
listen_on(struct rove_device *device, uint16_t port)
{
	struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
	struct rove_cm_id *id;

	CHECK(rove_cm_create(device, NULL, &id));
	CHECK(rove_cm_bind(id, (struct sockaddr *)&any) ?: rove_cm_listen(id, 0));
}

/* The server's private data is the key to a zero-based region. */
static inline void
accept_with_key(struct rove_cm_id *id, struct rove_qp *qp, const struct rove_mr *mr)
{
	uint32_t key = htonl(rove_mr_rkey(mr));

	CHECK(rove_cm_attach(id, qp) ?: rove_cm_accept(id, NEW(rove_cm_param, &key, sizeof(key))));
}

static inline struct rove_cm_id *
start_connecting(struct rove_device *device, struct rove_qp *qp, const char *server, uint16_t port)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
	/* Eight timeouts of 1.07 s outlast a pause of the server. */
	struct rove_cm_param param = {sizeof(param), .mask = ROVE_QP_TIMEOUT, .timeout = 18};
	struct rove_cm_id *id;

	if (inet_pton(AF_INET, server, &address.sin_addr) != 1)
		errx(2, "'%s' is not an IPv4 address", server);
	CHECK(rove_cm_create(device, NULL, &id));
	CHECK(rove_cm_resolve(id, (struct sockaddr *)&address));
	CHECK(rove_cm_attach(id, qp) ?: rove_cm_connect(id, &param));
	return id;
}

/*
 * Returns true with the server's key once the connection is established. Any other event is fatal.
 */
static inline bool
is_connected(struct rove_device *device, uint32_t *key)
{
	struct rove_cm_info info = {.size = sizeof(info)};
	struct rove_cm_event event;

	if (rove_cm_poll(device, &event) == 0)
		return false;
	if (event.type != ROVE_CM_EVENT_ESTABLISHED)
		errx(1, "%s", rove_cm_error(event.id) ?: rove_cm_event_type_str(event.type));
	CHECK(rove_cm_query(event.id, &info));
	memcpy(key, info.private_data, sizeof(*key));
	*key = ntohl(*key);
	return true;
}

#endif
