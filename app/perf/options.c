/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the test name and options of rove perf: perftest's common flags, and Rove's own. */

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "cli/option.h"
#include "perf/perf.h"

#define MAX_SIZE (UINT64_C(1) << 31)
#define SWEEP_FIRST 2
#define SWEEP_LAST (1 << 23)
#define MAX_DEPTH 32768
#define MAX_QPS 131072
#define UNSET UINT64_MAX

static const char usage[] =
	"Usage:\n"
	"  rove perf TEST [OPTIONS]        start a server and wait for a client\n"
	"  rove perf TEST [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove perf TEST -d loop          run both ends in this process\n"
	"\n"
	"TEST is send-lat, write-lat, read-lat, atomic-lat, send-bw, write-bw, read-bw or atomic-bw.\n"
	"Give both ends the same test and options.\n";

static int
parse_atomic_type(const struct option_use *use)
{
	bool *compare_swap = use->member;

	*compare_swap = strcmp(use->text, "CMP_AND_SWAP") == 0;
	if (!*compare_swap && strcmp(use->text, "FETCH_AND_ADD") != 0)
		return wrong_call("%s is '%s'; it must be FETCH_AND_ADD or CMP_AND_SWAP", use->name,
				  use->text);
	return STATUS_OK;
}

static const struct option_row rows[] = {
	{'d', "ib-dev", "SPEC", "the device (default $ROVE_DEVICE, or else shm)", TEXT(device)},
	{'p', "port", "PORT", "TCP port on which the ends meet (default 18515)",
	 NUMBER(port, 1, UINT16_MAX)},
	{'x', "gid-index", "N", "our GID (default: the one that suits the peer)",
	 NUMBER(gid_index, 0, UINT8_MAX)},
	{'s', "size", "SIZE", "message size (default 2 for latency, 64k for bandwidth)",
	 SIZE(size, 0, MAX_SIZE)},
	{'a', "all", NULL, "every power of two from 2 to 8M", FLAG(sweep)},
	{'n', "iters", "N", "messages for each QP (default 1000; 5000 for write-bw)",
	 NUMBER(iters, 1, UINT32_MAX)},
	{'D', "duration", "SECONDS", "run for a time instead", NUMBER(seconds, 1, 1000000)},
	{'m', "mtu", "SIZE", "path MTU (default: the largest that both devices carry)",
	 PATH_MTU(mtu)},
	{'q', "qp", "N", "QPs, for bandwidth (default 1)", NUMBER(qps, 1, MAX_QPS)},
	{'t', "tx-depth", "N", "requests under way on each QP (default 128)",
	 NUMBER(tx_depth, 1, MAX_DEPTH)},
	{'r', "rx-depth", "N", "receives posted on each QP (default 512)",
	 NUMBER(rx_depth, 1, MAX_DEPTH)},
	{'l', "post_list", "N", "requests in one post, for bandwidth (default 32)",
	 NUMBER(post_list, 1, MAX_POST_LIST)},
	{'b', "bidirectional", NULL, "both ends send, for bandwidth", FLAG(bidirectional)},
	{'I', "inline_size", "SIZE", "send messages up to this size inline (default 0)",
	 SIZE(inline_size, 0, 1024)},
	{'A', "atomic_type", "TYPE", "FETCH_AND_ADD (default) or CMP_AND_SWAP",
	 PARSED(parse_atomic_type, bool, compare_swap)},
	{'u', "qp-timeout", "N", "the QPs resend after 4.096 us << N (default 18)",
	 NUMBER(timeout, 1, ENDPOINT_MAX_TIMEOUT)},
	{'R', "rdma_cm", NULL, "connect the QPs through the connection manager", FLAG(managed)},
	{'F', "CPU-freq", NULL, NULL, IGNORED},
	{0, "rate", "N", "offer N messages a second, for latency under load",
	 NUMBER(rate, 1, 1000000000)},
	{0, "idle-qps", "N", "connect N more QPs that do nothing",
	 NUMBER(idle_qps, 0, MAX_QPS - 1)},
	{0, "verify", NULL, "check every byte", FLAG(verify)},
	{JSON_OPTION},
	{0, "csv", NULL, "write the results to standard output as CSV", FLAG(csv)},
	{0, "plot", "FILE.svg", "draw the latency distribution, or with -a the sweep", TEXT(plot)},
	{EAL_OPTION},
	{0},
};

static const struct syntax syntax = {.usage = usage, .rows = rows};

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
	bool loop = endpoint_is_loop(options->device);

	if (options->host != NULL && loop)
		return "loop runs both ends in this process: leave out the host, or choose another device";
	if (options->sweep && options->size != UNSET)
		return "-a runs every size: leave out -s";
	if (options->seconds > 0 && options->iters != UNSET)
		return "-D and -n both say how long to run: give one";
	if (options->operation == OPERATION_ATOMIC &&
	    (options->sweep || (options->size != UNSET && options->size != 8)))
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
	if (options->plot != NULL && !options->latency && !options->sweep)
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

	if (options->sweep)
		options->size = SWEEP_LAST;
	set_default(&options->size, options->operation == OPERATION_ATOMIC ? 8 :
				    options->latency			   ? 2 :
									     65536);
	options->first_size = options->sweep ? SWEEP_FIRST : options->size;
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
	char **operands;
	int status;

	*options = (struct options){
		.port = 18515,
		.gid_index = ANY_GID,
		.size = UNSET,
		.iters = UNSET,
		.qps = 1,
		.tx_depth = UNSET,
		.rx_depth = UNSET,
		.post_list = UNSET,
	};
	status = options_parse(&syntax, argc, argv, options, &operands);
	if (status != STATUS_OK)
		return status;
	if (read_test(operands[0], options) != STATUS_OK)
		return STATUS_WRONG_CALL;
	options->host = operands[1];
	conflict = operands[1] != NULL && operands[2] != NULL ?
			   "give one test, and at most one host" :
			   find_conflict(options);
	if (conflict != NULL)
		return wrong_call("%s", conflict);
	if (options->plot != NULL && !can_write(options->plot))
		return fail("cannot write %s: %s", options->plot, strerror(errno));
	set_defaults(options);
	return STATUS_OK;
}
