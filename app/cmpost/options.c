/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of rove cmpost: those of ucmatose, and Rove's own. */

#include "cli/option.h"
#include "cmpost/cmpost.h"

#define MAX_CONNECTIONS 131072
#define MAX_COUNT 65536
#define MAX_MESSAGES (1 << 21) /* sent and received, they fill the largest CQ */
#define MAX_SIZE (1 << 30)

static const char usage[] = "Usage:\n"
			    "  rove cmpost [OPTIONS]        listen for one client's connections\n"
			    "  rove cmpost [OPTIONS] HOST   connect to the server at HOST\n"
			    "  rove cmpost -d loop          run both ends in this process\n"
			    "\n"
			    "Either end may be ucmatose. Both need the same -c, -C and -S.\n";

static int
set_host(const char **host, const char *text)
{
	if (*host != NULL)
		return wrong_call("'%s' and '%s' are both given as the host: give one", *host,
				  text);
	*host = text;
	return STATUS_OK;
}

static int
parse_server(const struct option_use *use)
{
	return set_host(use->member, use->text);
}

static const struct option_row rows[] = {
	{'d', "ib-dev", "SPEC", "the device (default $ROVE_DEVICE, or else shm)", TEXT(device)},
	{'c', "connections", "N", "all open at once (default 1)",
	 NUMBER(connections, 1, MAX_CONNECTIONS)},
	{'C', "count", "N", "messages each way on each connection (default 10)",
	 NUMBER(count, 0, MAX_COUNT)},
	{'S', "size", "SIZE", "message size (default 100)", SIZE(size, 0, MAX_SIZE)},
	{'p', "port", "PORT", "the connection manager's port (default 7471)",
	 NUMBER(port, 1, UINT16_MAX)},
	{'s', "server", "HOST", "the same as HOST", PARSED(parse_server, const char *, host)},
	{'b', "bind", "ADDRESS", "our own address (default: any of the device's)", TEXT(bind)},
	{'t', "tos", "N", "traffic class of both directions, for the client",
	 NUMBER(tos, 0, UINT8_MAX)},
	{'a', "ack-timeout", "N", "the QPs resend after 4.096 us << N (default 18)",
	 NUMBER(ack_timeout, 0, 31)},
	{'w', "wait", "SECONDS", "how long to wait for a silent peer (default 10)",
	 NUMBER(seconds, 1, 86400)},
	{JSON_OPTION},
	{EAL_OPTION},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows};

int
cmpost_parse(int argc, char **argv, struct options *options)
{
	char **operands;
	int status;

	*options = (struct options){
		.port = 7471,
		.connections = 1,
		.count = 10,
		.size = 100,
		.ack_timeout = UNSET,
		.seconds = 10,
	};
	status = options_parse(&syntax, argc, argv, options, &operands);
	if (status != STATUS_OK)
		return status;
	for (; *operands != NULL; operands++)
		if (set_host(&options->host, *operands) != STATUS_OK)
			return STATUS_WRONG_CALL;
	if (options->host != NULL && endpoint_is_loop(options->device))
		return wrong_call(
			"loop runs both ends in this process: leave out '%s', or choose another device",
			options->host);
	if (options->connections * options->count > MAX_MESSAGES)
		return wrong_call("-c times -C is over %d: lower one of them", MAX_MESSAGES);
	return STATUS_OK;
}
