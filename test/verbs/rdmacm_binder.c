/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rdmacm-binder ADDRESS PORT [reuse] [afonly] [listen] [connect] [spare=N] [tos=N]: binds an ID,
 * or connects it, and prints the outcome and then each event. spare=N leaves it only N free
 * descriptors. tos=N sets the type of service, and prints the route's service level.
 */

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define TIMEOUT_MS 10000
#define MAX_FD 64

static char **words;

static const char *
find_word(const char *start)
{
	for (char **word = words; *word != NULL; word++)
		if (strncmp(*word, start, strlen(start)) == 0)
			return *word + strlen(start);
	return NULL;
}

static void
spare_descriptors(long count)
{
	int copies[MAX_FD], made = 0;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_FD, MAX_FD});
	while (made < MAX_FD && (copies[made] = dup(STDOUT_FILENO)) >= 0)
		made++;
	while (count-- > 0 && made > 0)
		close(copies[--made]);
}

static int
set_flag(struct rdma_cm_id *id, const char *word, int option)
{
	return find_word(word) ?
		       rdma_set_option(id, RDMA_OPTION_ID, option, &(int){1}, sizeof(int)) :
		       0;
}

static int
start(struct rdma_cm_id *id, struct sockaddr *address)
{
	if (find_word("spare=")) {
		/* librdmacm gives ENODEV for any failure to open a device, on Linux too. */
		rdma_free_devices(rdma_get_devices(NULL));
		spare_descriptors(strtol(find_word("spare="), NULL, 10));
	}
	if (find_word("tos="))
		rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
				&(uint8_t){strtol(find_word("tos="), NULL, 10)}, 1);
	if (find_word("connect"))
		return rdma_resolve_addr(id, NULL, address, TIMEOUT_MS);
	return set_flag(id, "reuse", RDMA_OPTION_ID_REUSEADDR) ||
	       set_flag(id, "afonly", RDMA_OPTION_ID_AFONLY) || rdma_bind_addr(id, address) ||
	       (find_word("listen") && rdma_listen(id, 0));
}

static int
follow(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED)
		return rdma_resolve_route(event->id, TIMEOUT_MS);
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED && find_word("tos="))
		dprintf(STDOUT_FILENO, "service level %u\n", event->id->route.path_rec->sl);
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		return rdma_connect(event->id, &(struct rdma_conn_param){.qp_num = getpid()});
	return event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? rdma_reject(event->id, NULL, 0) : 0;
}

int
main(int argc, char **argv)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_event *event;
	struct addrinfo *address;
	struct rdma_cm_id *id;
	bool ended = false;
	int ret;

	if (argc < 3 || channel == NULL || rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) != 0 ||
	    getaddrinfo(argv[1], argv[2], &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &address))
		return 2;
	words = argv + 3;
	ret = start(id, address->ai_addr);
	dprintf(STDOUT_FILENO, "outcome: %s\n", ret == 0 ? "OK" : strerrorname_np(errno));
	while (ret == 0 && !ended && rdma_get_cm_event(channel, &event) == 0) {
		dprintf(STDOUT_FILENO, "%s %d\n", rdma_event_str(event->event), event->status);
		ended = event->status != 0;
		ret = follow(event);
		rdma_ack_cm_event(event);
	}
	_exit(0);
}
