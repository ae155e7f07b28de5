/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of rove pingpong: those of ibv_rc_pingpong, and Rove's own. */

#include "cli/option.h"
#include "pingpong/pingpong.h"

#define MAX_SIZE (UINT64_C(1) << 31)
#define MAX_RX_DEPTH 65536

static const char usage[] =
	"Usage:\n"
	"  rove pingpong [OPTIONS]        start a server and wait for a client\n"
	"  rove pingpong [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove pingpong -d loop          run both ends in this process\n"
	"\n"
	"Either end may be ibv_rc_pingpong. Both need the same -s, -m and -n.\n";

static int
parse_ib_port(const struct option_use *use)
{
	int status = option_number(use);

	if (status == STATUS_OK && *(uint64_t *)use->member != 1)
		return wrong_call("%s is %s; a device has only port 1", use->name, use->text);
	return status;
}

static const struct option_row rows[] = {
	{'p', "port", "PORT", "TCP port on which the ends meet (default 18515)",
	 NUMBER(port, 1, UINT16_MAX)},
	{'d', "ib-dev", "SPEC",
	 "shm[:NAME], loop, [udp:|xdp:]IFNAME, mlx5dv:IBDEV or port:NAME,\n"
	 "with any options (default $ROVE_DEVICE, or else shm)",
	 TEXT(device)},
	{'i', "ib-port", "1", "a device has one port", PARSED(parse_ib_port, uint64_t, ib_port),
	 .most = UINT64_MAX},
	{'s', "size", "SIZE", "message size, such as 4096, 4k or 4KiB, up to 2G (default 4096)",
	 SIZE(size, 0, MAX_SIZE)},
	{'m', "mtu", "SIZE", "path MTU: 256, 512, 1024, 2048 or 4096 (default 1024)",
	 PATH_MTU(mtu)},
	{'r', "rx-depth", "N", "receives to keep posted (default 500)",
	 NUMBER(rx_depth, 1, MAX_RX_DEPTH)},
	{'n', "iters", "N", "exchanges, the warm-up included (default 1000)",
	 NUMBER(iters, 1, UINT32_MAX)},
	{'l', "sl", "SL", "service level; its low three bits are the VLAN priority",
	 NUMBER(sl, 0, 15)},
	{'e', "events", NULL, "sleep between messages instead of polling", FLAG(events)},
	{'g', "gid-idx", "N", "our GID (default: the one that suits the peer)",
	 NUMBER(gid_index, 0, UINT8_MAX)},
	{'c', "chk", NULL, "check every byte of every message", FLAG(check)},
	{'o', "odp", NULL, "register the buffer for on-demand paging", FLAG(odp)},
	{'O', "iodp", NULL, "use the implicit on-demand region, of the whole address space",
	 FLAG(implicit_odp)},
	{'P', "prefetch", NULL, "with -o or -O, fault the buffer in before the first message",
	 FLAG(prefetch)},
	{'t', "ts", NULL, "show the clock cycles between receive completions", FLAG(timestamps)},
	{'j', "dm", NULL, "send from device memory", FLAG(device_memory)},
	{'u', "qp-timeout", "N", "the QP resends after 4.096 us << N (default 18)",
	 NUMBER(timeout, 1, ENDPOINT_MAX_TIMEOUT)},
	{'N', "new_send", NULL, "changes nothing: Rove has one way to post", IGNORED},
	{JSON_OPTION},
	{EAL_OPTION},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows};

int
pingpong_parse(int argc, char **argv, struct options *options)
{
	char **operands;
	int status;

	*options = (struct options){
		.port = 18515,
		.size = 4096,
		.mtu = 1024,
		.rx_depth = 500,
		.iters = 1000,
		.gid_index = ANY_GID,
	};
	status = options_parse(&syntax, argc, argv, options, &operands);
	if (status != STATUS_OK)
		return status;
	if (options->prefetch && !options->odp && !options->implicit_odp)
		return wrong_call("prefetch is valid only with an on-demand region: add -o or -O");
	if (options->device_memory && (options->odp || options->implicit_odp))
		return wrong_call("device memory can't be on demand: leave out -j, or -o and -O");
	options->host = operands[0];
	if (operands[0] != NULL && operands[1] != NULL)
		return wrong_call("'%s' and '%s' are both given as the host: give one", operands[0],
				  operands[1]);
	if (options->host != NULL && endpoint_is_loop(options->device))
		return wrong_call(
			"loop runs both ends in this process: leave out '%s', or choose another device",
			options->host);
	return STATUS_OK;
}
