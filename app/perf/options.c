/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the test name and options of rove perf: perftest's common flags, and Rove's own. */

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "cli/argument.h"
#include "perf/perf.h"

#define MAX_SIZE (UINT64_C(1) << 31)
#define SWEEP_FIRST 2
#define SWEEP_LAST (1 << 23)
#define MAX_DEPTH 32768
#define MAX_QPS 131072
#define UNSET UINT64_MAX

enum {
	OPTION_JSON = FIRST_LONG_OPTION,
	OPTION_CSV,
	OPTION_EAL,
	OPTION_VERIFY,
	OPTION_RATE,
	OPTION_PLOT,
	OPTION_IDLE_QPS
};

static const char usage[] =
	"Usage:\n"
	"  rove perf TEST [OPTIONS]        start a server and wait for a client\n"
	"  rove perf TEST [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove perf TEST -d loop          run both ends in this process\n"
	"\n"
	"TEST is send-lat, write-lat, read-lat, atomic-lat, send-bw, write-bw, read-bw or atomic-bw.\n"
	"Give both ends the same test and options.\n"
	"\n"
	"  -d, --ib-dev=SPEC        the device (default $ROVE_DEVICE, or else shm)\n"
	"  -p, --port=PORT          TCP port on which the ends meet (default 18515)\n"
	"  -x, --gid-index=N        our GID (default: the one that suits the peer)\n"
	"  -s, --size=SIZE          message size (default 2 for latency, 64k for bandwidth)\n"
	"  -a, --all                every power of two from 2 to 8M\n"
	"  -n, --iters=N            messages for each QP (default 1000; 5000 for write-bw)\n"
	"  -D, --duration=SECONDS   run for a time instead\n"
	"  -m, --mtu=SIZE           path MTU (default: the largest that both devices carry)\n"
	"  -q, --qp=N               QPs, for bandwidth (default 1)\n"
	"  -t, --tx-depth=N         requests under way on each QP (default 128)\n"
	"  -r, --rx-depth=N         receives posted on each QP (default 512)\n"
	"  -l, --post_list=N        requests in one post, for bandwidth (default 32)\n"
	"  -b, --bidirectional      both ends send, for bandwidth\n"
	"  -I, --inline_size=SIZE   send messages up to this size inline (default 0)\n"
	"  -A, --atomic_type=TYPE   FETCH_AND_ADD (default) or CMP_AND_SWAP\n"
	"  -u, --qp-timeout=N       the QPs resend after 4.096 us << N (default 18)\n"
	"  -R, --rdma_cm            connect the QPs through the connection manager\n"
	"      --rate=N             offer N messages a second, for latency under load\n"
	"      --idle-qps=N         connect N more QPs that do nothing\n"
	"      --verify             check every byte\n"
	"      --json, --csv        write the results to standard output in that form\n"
	"      --plot=FILE.svg      draw the latency distribution, or with -a the sweep\n"
	"      --eal='ARGS'         add to or override the EAL arguments\n"
	"  -h, --help\n";

static const struct option table[] = {
	{"ib-dev", required_argument, NULL, 'd'},
	{"port", required_argument, NULL, 'p'},
	{"gid-index", required_argument, NULL, 'x'},
	{"size", required_argument, NULL, 's'},
	{"all", no_argument, NULL, 'a'},
	{"iters", required_argument, NULL, 'n'},
	{"duration", required_argument, NULL, 'D'},
	{"mtu", required_argument, NULL, 'm'},
	{"qp", required_argument, NULL, 'q'},
	{"tx-depth", required_argument, NULL, 't'},
	{"rx-depth", required_argument, NULL, 'r'},
	{"post_list", required_argument, NULL, 'l'},
	{"bidirectional", no_argument, NULL, 'b'},
	{"inline_size", required_argument, NULL, 'I'},
	{"atomic_type", required_argument, NULL, 'A'},
	{"qp-timeout", required_argument, NULL, 'u'},
	{"rdma_cm", no_argument, NULL, 'R'},
	{"CPU-freq", no_argument, NULL, 'F'}, /* ignored, for perftest users */
	{"rate", required_argument, NULL, OPTION_RATE},
	{"idle-qps", required_argument, NULL, OPTION_IDLE_QPS},
	{"verify", no_argument, NULL, OPTION_VERIFY},
	{"json", no_argument, NULL, OPTION_JSON},
	{"csv", no_argument, NULL, OPTION_CSV},
	{"plot", required_argument, NULL, OPTION_PLOT},
	{"eal", required_argument, NULL, OPTION_EAL},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static int
read_atomic_type(struct options *options)
{
	options->compare_swap = strcmp(optarg, "CMP_AND_SWAP") == 0;
	if (!options->compare_swap && strcmp(optarg, "FETCH_AND_ADD") != 0)
		return wrong_call(
			"-A (--atomic_type) is '%s'; it must be FETCH_AND_ADD or CMP_AND_SWAP",
			optarg);
	return STATUS_OK;
}

static int
apply_value(int option, struct options *options)
{
	switch (option) {
	case 'p':
		return option_number(1, UINT16_MAX, &options->port);
	case 'x':
		return option_number(0, UINT8_MAX, &options->gid_index);
	case 's':
		return option_size(0, MAX_SIZE, &options->size);
	case 'n':
		return option_number(1, UINT32_MAX, &options->iters);
	case 'D':
		return option_number(1, 1000000, &options->seconds);
	case 'm':
		return option_mtu(&options->mtu);
	case 'q':
		return option_number(1, MAX_QPS, &options->qps);
	case 't':
		return option_number(1, MAX_DEPTH, &options->tx_depth);
	case 'r':
		return option_number(1, MAX_DEPTH, &options->rx_depth);
	case 'l':
		return option_number(1, MAX_POST_LIST, &options->post_list);
	case 'I':
		return option_size(0, 1024, &options->inline_size);
	case 'A':
		return read_atomic_type(options);
	case 'u':
		return option_number(1, ENDPOINT_MAX_TIMEOUT, &options->timeout);
	case OPTION_RATE:
		return option_number(1, 1000000000, &options->rate);
	case OPTION_IDLE_QPS:
		return option_number(0, MAX_QPS - 1, &options->idle_qps);
	default:
		return option == '?' ? STATUS_WRONG_CALL : STATUS_OK;
	}
}

static int
apply(int option, struct options *options)
{
	options->device = option == 'd' ? optarg : options->device;
	options->eal = option == OPTION_EAL ? optarg : options->eal;
	options->plot = option == OPTION_PLOT ? optarg : options->plot;
	options->first_size = option == 'a' ? SWEEP_FIRST : options->first_size;
	options->bidirectional |= option == 'b';
	options->managed |= option == 'R';
	options->verify |= option == OPTION_VERIFY;
	options->csv |= option == OPTION_CSV;
	options->help |= option == 'h';
	return apply_value(option, options);
}

static int
read_test(const char *name, struct options *options)
{
	static const char *const names[][2] = {
		[OPERATION_SEND] = {"send-bw", "send-lat"},
		[OPERATION_WRITE] = {"write-bw", "write-lat"},
		[OPERATION_READ] = {"read-bw", "read-lat"},
		[OPERATION_ATOMIC] = {"atomic-bw", "atomic-lat"},
	};

	for (size_t i = 0; name != NULL && i < 2 * RTE_DIM(names); i++) {
		if (strcmp(name, names[i / 2][i % 2]) != 0)
			continue;
		options->test = name;
		options->operation = i / 2;
		options->latency = i % 2;
		return STATUS_OK;
	}
	return wrong_call(
		"%s%sgive a test first: send-lat, write-lat, read-lat, atomic-lat, send-bw, write-bw, read-bw or atomic-bw",
		name ?: "", name != NULL ? " is unknown; " : "");
}

/* Checked before the run, which may be long. */
static bool
can_write(const char *path)
{
	return access(path, W_OK) == 0 || access(dirname(strdupa(path)), W_OK) == 0;
}

static const char *
find_conflict(const struct options *options)
{
	bool sweeps = options->first_size != UNSET, loop = endpoint_is_loop(options->device);

	if (options->host != NULL && loop)
		return "loop runs both ends in this process: leave out the host, or choose another device";
	if (sweeps && options->size != UNSET)
		return "-a runs every size: leave out -s";
	if (options->seconds > 0 && options->iters != UNSET)
		return "-D and -n both say how long to run: give one";
	if (options->operation == OPERATION_ATOMIC &&
	    (sweeps || (options->size != UNSET && options->size != 8)))
		return "an atomic is always of 8 bytes: leave out -s and -a";
	if (options->operation != OPERATION_ATOMIC && options->compare_swap)
		return "-A is for the atomic tests";
	if (options->inline_size > 0 && options->operation != OPERATION_SEND &&
	    options->operation != OPERATION_WRITE)
		return "-I is for the send and write tests";
	if (options->latency &&
	    (options->qps > 1 || options->bidirectional || options->post_list != UNSET))
		return "-q, -b and -l are for the bandwidth tests";
	if (options->latency && options->rate == 0 && options->tx_depth != UNSET)
		return "a latency test has one message under way: leave out -t, or add --rate";
	if (options->latency && options->operation == OPERATION_WRITE && options->size == 0)
		return "write-lat waits for a message's last byte, so -s must be at least 1";
	if (!options->latency && options->rate > 0)
		return "--rate is for the latency tests";
	if (options->qps + options->idle_qps > MAX_QPS)
		return "-q and --idle-qps add up to more than a device's 131072 QPs";
	if (options->plot != NULL && !options->latency && !sweeps)
		return "--plot draws a latency test or a sweep: add -a";
	if (options->plot != NULL && options->host == NULL && !loop)
		return "--plot is for the client";
	if (options->csv && report_text() != stdout)
		return "--csv and --json both want standard output: give one";
	return NULL;
}

static void
set_default(uint64_t *option, uint64_t value)
{
	if (*option == UNSET)
		*option = value;
}

/* With --verify every message under way has its own memory, so long ones get shallow queues. */
static void
set_defaults(struct options *options)
{
	bool streams = !options->latency || options->rate > 0;
	bool receives = options->operation == OPERATION_SEND ||
			(options->operation == OPERATION_WRITE && options->verify);
	uint64_t depth = streams ? 128 : 1;

	if (options->first_size != UNSET)
		options->size = SWEEP_LAST;
	set_default(&options->size, options->operation == OPERATION_ATOMIC ? 8 :
				    options->latency			   ? 2 :
									     65536);
	set_default(&options->first_size, options->size);
	set_default(&options->iters,
		    options->operation == OPERATION_WRITE && !options->latency ? 5000 : 1000);
	while (options->verify && depth > 2 && depth * options->qps * options->size > 16 << 20)
		depth /= 2;
	set_default(&options->tx_depth, depth);
	set_default(&options->rx_depth, !receives ? 1 : options->verify ? 4 * depth : 512);
	set_default(&options->post_list, 32);
	options->post_list = RTE_MIN(options->post_list, options->tx_depth);
}

int
perf_parse(int argc, char **argv, struct options *options)
{
	const char *conflict;
	int option;

	*options = (struct options){
		.port = 18515,
		.gid_index = ANY_GID,
		.first_size = UNSET,
		.size = UNSET,
		.iters = UNSET,
		.qps = 1,
		.tx_depth = UNSET,
		.rx_depth = UNSET,
		.post_list = UNSET,
	};
	while ((option = next_option(argc, argv, table)) != -1)
		if (apply(option, options) != STATUS_OK)
			return STATUS_WRONG_CALL;
	if (options->help) {
		fputs(usage, stdout);
		return STATUS_OK;
	}
	if (read_test(argv[optind], options) != STATUS_OK)
		return STATUS_WRONG_CALL;
	options->host = argv[optind + 1];
	conflict =
		argc - optind > 2 ? "give one test, and at most one host" : find_conflict(options);
	if (conflict != NULL)
		return wrong_call("%s", conflict);
	if (options->plot != NULL && !can_write(options->plot))
		return fail("cannot write %s: %s", options->plot, strerror(errno));
	set_defaults(options);
	return STATUS_OK;
}
