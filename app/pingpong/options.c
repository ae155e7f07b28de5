/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of rove pingpong: those of ibv_rc_pingpong, and Rove's own. */

#include "cli/argument.h"
#include "pingpong/pingpong.h"

#define MAX_SIZE (UINT64_C(1) << 31)
#define MAX_RX_DEPTH 65536

enum {
	OPTION_JSON = FIRST_LONG_OPTION,
	OPTION_EAL
};

static const char usage[] =
	"Usage:\n"
	"  rove pingpong [OPTIONS]        start a server and wait for a client\n"
	"  rove pingpong [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove pingpong -d loop          run both ends in this process\n"
	"\n"
	"Either end may be ibv_rc_pingpong. Both need the same -s, -m and -n.\n"
	"\n"
	"  -p, --port=PORT      TCP port on which the ends meet (default 18515)\n"
	"  -d, --ib-dev=SPEC    shm[:NAME], loop, [xdp:]IFNAME, mlx5dv:IBDEV or port:NAME,\n"
	"                       with any options (default $ROVE_DEVICE, or else shm)\n"
	"  -i, --ib-port=1      a device has one port\n"
	"  -s, --size=SIZE      message size, such as 4096, 4k or 4KiB, up to 2G (default 4096)\n"
	"  -m, --mtu=SIZE       path MTU: 256, 512, 1024, 2048 or 4096 (default 1024)\n"
	"  -r, --rx-depth=N     receives to keep posted (default 500)\n"
	"  -n, --iters=N        exchanges, the warm-up included (default 1000)\n"
	"  -l, --sl=SL          service level; its low three bits are the VLAN priority\n"
	"  -e, --events         sleep between messages instead of polling\n"
	"  -g, --gid-idx=N      our GID (default: the one that suits the peer)\n"
	"  -c, --chk            check every byte of every message\n"
	"  -o, --odp            register the buffer for on-demand paging\n"
	"  -O, --iodp           use the implicit on-demand region, of the whole address space\n"
	"  -P, --prefetch       with -o or -O, fault the buffer in before the first message\n"
	"  -t, --ts             show the clock cycles between receive completions\n"
	"  -j, --dm             send from device memory\n"
	"  -u, --qp-timeout=N   the QP resends after 4.096 us << N (default 18)\n"
	"  -N, --new_send       changes nothing: Rove has one way to post\n"
	"      --json           write one JSON object to standard output\n"
	"      --eal='ARGS'     add to or override the EAL arguments\n"
	"  -h, --help\n";

static const struct option table[] = {
	{"port", required_argument, NULL, 'p'},
	{"ib-dev", required_argument, NULL, 'd'},
	{"ib-port", required_argument, NULL, 'i'},
	{"size", required_argument, NULL, 's'},
	{"mtu", required_argument, NULL, 'm'},
	{"rx-depth", required_argument, NULL, 'r'},
	{"iters", required_argument, NULL, 'n'},
	{"sl", required_argument, NULL, 'l'},
	{"events", no_argument, NULL, 'e'},
	{"gid-idx", required_argument, NULL, 'g'},
	{"chk", no_argument, NULL, 'c'},
	{"odp", no_argument, NULL, 'o'},
	{"iodp", no_argument, NULL, 'O'},
	{"prefetch", no_argument, NULL, 'P'},
	{"ts", no_argument, NULL, 't'},
	{"dm", no_argument, NULL, 'j'},
	{"qp-timeout", required_argument, NULL, 'u'},
	{"new_send", no_argument, NULL, 'N'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"eal", required_argument, NULL, OPTION_EAL},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static int
read_port_number(void)
{
	uint64_t number;
	int status = option_number(0, UINT64_MAX, &number);

	if (status == STATUS_OK && number != 1)
		return wrong_call("-i (--ib-port) is %s; a device has only port 1", optarg);
	return status;
}

static int
apply(int option, struct options *options)
{
	switch (option) {
	case 'p':
		return option_number(1, UINT16_MAX, &options->port);
	case 'i':
		return read_port_number();
	case 's':
		return option_size(0, MAX_SIZE, &options->size);
	case 'm':
		return option_mtu(&options->mtu);
	case 'r':
		return option_number(1, MAX_RX_DEPTH, &options->rx_depth);
	case 'n':
		return option_number(1, UINT32_MAX, &options->iters);
	case 'l':
		return option_number(0, 15, &options->sl);
	case 'g':
		return option_number(0, UINT8_MAX, &options->gid_index);
	case 'u':
		return option_number(1, ENDPOINT_MAX_TIMEOUT, &options->timeout);
	case 'd':
		options->device = optarg;
		break;
	case OPTION_EAL:
		options->eal = optarg;
		break;
	case 'e':
		options->events = true;
		break;
	case 'c':
		options->check = true;
		break;
	case 'o':
		options->paging = options->paging ?: PAGING_EXPLICIT;
		break;
	case 'O':
		options->paging = PAGING_IMPLICIT;
		break;
	case 'P':
		options->prefetch = true;
		break;
	case 't':
		options->timestamps = true;
		break;
	case 'j':
		options->device_memory = true;
		break;
	case 'h':
		options->help = true;
		break;
	case '?':
		return STATUS_WRONG_CALL;
	}
	return STATUS_OK;
}

int
pingpong_parse(int argc, char **argv, struct options *options)
{
	int option;

	*options = (struct options){
		.port = 18515,
		.size = 4096,
		.mtu = 1024,
		.rx_depth = 500,
		.iters = 1000,
		.gid_index = ANY_GID,
	};
	while ((option = next_option(argc, argv, table)) != -1)
		if (apply(option, options) != STATUS_OK)
			return STATUS_WRONG_CALL;
	if (options->help) {
		fputs(usage, stdout);
		return STATUS_OK;
	}
	if (options->prefetch && options->paging == PAGING_NONE)
		return wrong_call("prefetch is valid only with an on-demand region: add -o or -O");
	if (options->device_memory && options->paging != PAGING_NONE)
		return wrong_call("device memory can't be on demand: leave out -j, or -o and -O");
	options->host = argv[optind];
	if (argc - optind > 1)
		return wrong_call("'%s' and '%s' are both given as the host: give one",
				  argv[optind], argv[optind + 1]);
	if (options->host != NULL && endpoint_is_loop(options->device))
		return wrong_call(
			"loop runs both ends in this process: leave out '%s', or choose another device",
			options->host);
	return STATUS_OK;
}
