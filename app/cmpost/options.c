/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of rove cmpost: those of ucmatose, and Rove's own. */

#include "cli/argument.h"
#include "cmpost/cmpost.h"

#define MAX_CONNECTIONS 131072
#define MAX_COUNT 65536
#define MAX_MESSAGES (1 << 21) /* sent and received, they fill the largest CQ */
#define MAX_SIZE (1 << 30)

enum {
	OPTION_JSON = FIRST_LONG_OPTION,
	OPTION_EAL
};

static const char usage[] =
	"Usage:\n"
	"  rove cmpost [OPTIONS]        listen for one client's connections\n"
	"  rove cmpost [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove cmpost -d loop          run both ends in this process\n"
	"\n"
	"Either end may be ucmatose. Both need the same -c, -C and -S.\n"
	"\n"
	"  -d, --ib-dev=SPEC        the device (default $ROVE_DEVICE, or else shm)\n"
	"  -c, --connections=N      all open at once (default 1)\n"
	"  -C, --count=N            messages each way on each connection (default 10)\n"
	"  -S, --size=SIZE          message size (default 100)\n"
	"  -p, --port=PORT          the connection manager's port (default 7471)\n"
	"  -s, --server=HOST        the same as HOST\n"
	"  -b, --bind=ADDRESS       our own address (default: any of the device's)\n"
	"  -t, --tos=N              traffic class of both directions, for the client\n"
	"  -a, --ack-timeout=N      the QPs resend after 4.096 us << N (default 18)\n"
	"  -w, --wait=SECONDS       how long to wait for a silent peer (default 10)\n"
	"      --json               write one JSON object to standard output\n"
	"      --eal='ARGS'         add to or override the EAL arguments\n"
	"  -h, --help\n";

static const struct option table[] = {
	{"ib-dev", required_argument, NULL, 'd'},
	{"connections", required_argument, NULL, 'c'},
	{"count", required_argument, NULL, 'C'},
	{"size", required_argument, NULL, 'S'},
	{"port", required_argument, NULL, 'p'},
	{"server", required_argument, NULL, 's'},
	{"bind", required_argument, NULL, 'b'},
	{"tos", required_argument, NULL, 't'},
	{"ack-timeout", required_argument, NULL, 'a'},
	{"wait", required_argument, NULL, 'w'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"eal", required_argument, NULL, OPTION_EAL},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static int
set_host(struct options *options, const char *host)
{
	if (options->host != NULL)
		return wrong_call("'%s' and '%s' are both given as the host: give one",
				  options->host, host);
	options->host = host;
	return STATUS_OK;
}

static int
apply(int option, struct options *options)
{
	options->device = option == 'd' ? optarg : options->device;
	options->bind = option == 'b' ? optarg : options->bind;
	options->eal = option == OPTION_EAL ? optarg : options->eal;
	options->help |= option == 'h';
	switch (option) {
	case 'c':
		return option_number(1, MAX_CONNECTIONS, &options->connections);
	case 'C':
		return option_number(0, MAX_COUNT, &options->count);
	case 'S':
		return option_size(0, MAX_SIZE, &options->size);
	case 'p':
		return option_number(1, UINT16_MAX, &options->port);
	case 's':
		return set_host(options, optarg);
	case 't':
		return option_number(0, UINT8_MAX, &options->tos);
	case 'a':
		return option_number(0, 31, &options->ack_timeout);
	case 'w':
		return option_number(1, 86400, &options->seconds);
	default:
		return option == '?' ? STATUS_WRONG_CALL : STATUS_OK;
	}
}

int
cmpost_parse(int argc, char **argv, struct options *options)
{
	int option;

	*options = (struct options){
		.port = 7471,
		.connections = 1,
		.count = 10,
		.size = 100,
		.ack_timeout = UNSET,
		.seconds = 10,
	};
	while ((option = next_option(argc, argv, table)) != -1)
		if (apply(option, options) != STATUS_OK)
			return STATUS_WRONG_CALL;
	if (options->help) {
		fputs(usage, stdout);
		return STATUS_OK;
	}
	for (int i = optind; i < argc; i++)
		if (set_host(options, argv[i]) != STATUS_OK)
			return STATUS_WRONG_CALL;
	if (options->host != NULL && endpoint_is_loop(options->device))
		return wrong_call(
			"loop runs both ends in this process: leave out '%s', or choose another device",
			options->host);
	if (options->connections * options->count > MAX_MESSAGES)
		return wrong_call("-c times -C is over %d: lower one of them", MAX_MESSAGES);
	return STATUS_OK;
}
