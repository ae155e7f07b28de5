/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An end that only sleeps on idle connections, with the default terms, and prints their events.
 *
 *     native SPEC EAL_ARGS accept|ignore|dismiss COUNT     listens
 *     native SPEC EAL_ARGS ADDRESS COUNT                   connects
 *
 * It prints a line whenever COUNT events of one type have come. To dismiss is to accept, and then
 * to disconnect.
 */

#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/objects.h"
#include "support/system.h"

#define PORT "7174"
#define HANDSHAKES_AT_ONCE 64
#define EVENT_TYPES 32

static struct rove_device *device;
static unsigned int count, begun, seen[EVENT_TYPES];

/* No packet goes to these QPs, so they need not exist. Two processes must not share numbers. */
static struct rove_cm_param *
next_terms(void)
{
	static struct rove_cm_param param = {.size = sizeof(param)};

	if (param.qp_num == 0)
		param.qp_num = 2 + arc4random() % (1 << 23);
	param.qp_num++;
	return &param;
}

static struct rove_cm_id *
create_id(const char *host, int (*step)(struct rove_cm_id *, const struct sockaddr *))
{
	struct addrinfo *found;
	struct rove_cm_id *id;

	if (getaddrinfo(host, PORT, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
		errx(2, "%s is no address", host);
	MUST(rove_cm_create(device, NULL, &id) ?: step(id, found->ai_addr));
	freeaddrinfo(found);
	return id;
}

static void
take(const struct rove_cm_event *event, const char *role)
{
	if (event->type == ROVE_CM_EVENT_CONNECT_REQUEST && strcmp(role, "ignore") != 0)
		MUST(rove_cm_accept(event->id, next_terms()));
	if (event->type == ROVE_CM_EVENT_ESTABLISHED && strcmp(role, "dismiss") == 0)
		MUST(rove_cm_disconnect(event->id));
	if (event->type == ROVE_CM_EVENT_CONNECT_RESPONSE)
		MUST(rove_cm_establish(event->id));
	if (++seen[event->type % EVENT_TYPES] % count == 0)
		warnx("%s: %s", rove_cm_event_type_str(event->type),
		      rove_cm_error(event->id) ?: "no error");
}

int
main(int argc, char **argv)
{
	struct rove_device_attr attr = {.size = sizeof(attr)};
	struct rove_cm_event event;
	int listens;

	if (argc != 5)
		errx(2, "usage: native SPEC EAL_ARGS accept|ignore|dismiss|ADDRESS COUNT");
	attr.spec = argv[1];
	attr.eal_args = argv[2];
	attr.flags = argv[2][0] == '\0' ? ROVE_DEVICE_NO_EAL : 0;
	count = strtoul(argv[4], NULL, 10);
	listens = strcmp(argv[3], "accept") == 0 || strcmp(argv[3], "ignore") == 0 ||
		  strcmp(argv[3], "dismiss") == 0;
	MUST(rove_device_open(&attr, &device));
	if (listens)
		MUST(rove_cm_listen(create_id("::", rove_cm_bind), 0));
	warnx("ready");
	for (;;) {
		for (; !listens && begun < count &&
		       begun < seen[ROVE_CM_EVENT_ESTABLISHED] + HANDSHAKES_AT_ONCE;
		     begun++)
			MUST(rove_cm_connect(create_id(argv[3], rove_cm_resolve), next_terms()));
		if (rove_cm_poll(device, &event) == 1)
			take(&event, argv[3]);
		else if (rove_device_arm(device) == 0)
			is_readable(rove_device_fd(device), -1);
	}
}
