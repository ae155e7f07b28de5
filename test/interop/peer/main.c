/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of an interoperability test, linked with either back end. It runs each scenario named
 * twice, first with the client as the requester and then with the server.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "control.h"
#include "slots.h"
#include "support/system.h"

#define USAGE "-d DEVICE [-e EAL] -a ADDRESS [-c SERVER] [-m MTU] [-s SIZE] [-n COUNT] SCENARIO..."
#define TCP_PORT 18515
#define TIME_LIMIT_S 120
/* So that the PSN wraps early in every run, and at a different place in each direction. */
#define CLIENT_PSN 0xfffffd
#define SERVER_PSN 0xfffffa

struct options {
	struct device_name device;
	const char *address, *server;
	uint32_t mtu, size, count;
};

static struct options
parse_options(int argc, char **argv)
{
	struct options options = {.mtu = 1024, .size = 4096, .count = 4};
	int option;

	while ((option = getopt(argc, argv, "d:e:a:c:m:s:n:")) != -1) {
		switch (option) {
		case 'd':
			options.device.name = optarg;
			break;
		case 'e':
			options.device.eal_args = optarg;
			break;
		case 'a':
			options.address = optarg;
			break;
		case 'c':
			options.server = optarg;
			break;
		case 'm':
			options.mtu = strtoul(optarg, NULL, 10);
			break;
		case 's':
			options.size = strtoul(optarg, NULL, 10);
			break;
		case 'n':
			options.count = strtoul(optarg, NULL, 10);
			break;
		default:
			errx(2, USAGE);
		}
	}
	if (options.device.name == NULL || options.address == NULL || optind == argc ||
	    options.count == 0 || options.count > MAX_MESSAGES)
		errx(2, USAGE);
	return options;
}

static void
set_up(const struct options *options, struct session *session)
{
	struct address *local = &session->local;
	struct in6_addr server;

	*session = (struct session){
		.size = options->size, .count = options->count, .mtu = options->mtu};
	session->memory = malloc(region_length(session));
	if (session->memory == NULL)
		err(1, "malloc");
	slots_clear(session);
	local->gid = parse_gid(options->address);
	local->memory = (uintptr_t)session->memory;
	local->psn = options->server != NULL ? CLIENT_PSN : SERVER_PSN;
	session->lkey =
		endpoint_open(options->device, session->memory, region_length(session), local);

	if (options->server != NULL)
		server = parse_gid(options->server);
	control_open(options->server != NULL ? &server : NULL, TCP_PORT);
	control_exchange(local, &session->remote);
	endpoint_connect(local, &session->remote, options->mtu);
}

static void
run(struct session *session, const char *name, bool client)
{
	const struct scenario *scenario = scenario_find(name);

	if (scenario == NULL)
		errx(2, "there is no scenario '%s'", name);
	for (int direction = 0; direction < 2; direction++, session->round++) {
		bool requester = client == (direction == 0);

		(requester ? scenario->requester : scenario->responder)(session, scenario);
	}
	printf("verified %s\n", name);
}

int
main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	int first_scenario = optind;
	struct session session;

	alarm(TIME_LIMIT_S);
	set_up(&options, &session);
	for (int i = first_scenario; i < argc; i++)
		run(&session, argv[i], options.server != NULL);
	endpoint_close();
	free(session.memory);
	return 0;
}
