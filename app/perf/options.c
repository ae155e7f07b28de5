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
#define MAX_DATAGRAM 4096
#define MAX_DEPTH 32768
#define MAX_QPS 131072
#define MAX_CQ_MOD 1024
#define ENDLESS_SECONDS 5

static const char usage[] =
	"Usage:\n"
	"  rove perf TEST [OPTIONS]        start a server and wait for a client\n"
	"  rove perf TEST [OPTIONS] HOST   connect to the server at HOST\n"
	"  rove perf TEST -d loop          run both ends in this process\n"
	"\n"
	"TEST is send-lat, write-lat, read-lat, atomic-lat, send-bw, write-bw, read-bw or atomic-bw.\n"
	"Give both ends the same test and options. perftest's names, such as ib_write_bw, work too,\n"
	"and each of its options works or is refused with the reason.\n";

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

static int
parse_output(const struct option_use *use)
{
	static const char *const keys[][2] = {
		{"bandwidth", "gbit_per_s"}, {"message_rate", "msg_per_s"}, {"latency", "mean_ns"}};

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		if (strcmp(use->text, keys[i][0]) == 0) {
			*(const char **)use->member = keys[i][1];
			return STATUS_OK;
		}
	}
	return wrong_call("%s is '%s'; it must be bandwidth, message_rate or latency", use->name,
			  use->text);
}

static const char *const type_names[] = {[ROVE_QPT_RC] = "RC",
					 [ROVE_QPT_UC] = "UC",
					 [ROVE_QPT_UD] = "UD",
					 [ROVE_QPT_XRC_SEND] = "XRC"};

const char *
perf_type_name(enum rove_qp_type type)
{
	return type_names[type];
}

static int
parse_connection(const struct option_use *use)
{
	enum rove_qp_type *type = use->member;

	for (*type = 0; *type < RTE_DIM(type_names); ++*type)
		if (strcmp(use->text, type_names[*type]) == 0)
			return STATUS_OK;
	return wrong_call("%s is '%s'; it must be RC, UC, UD or XRC", use->name, use->text);
}

static const struct option_row rows[] = {
	{'d', "ib-dev", "SPEC", "the device (default $ROVE_DEVICE, or else shm)", TEXT(device)},
	{'p', "port", "PORT", "the port on which the ends meet (default 18515)",
	 NUMBER(port, 1, UINT16_MAX)},
	{'x', "gid-index", "N", "our GID (default: the one that suits the peer)",
	 NUMBER(gid_index, 0, UINT8_MAX)},
	{'c', "connection", "TYPE", "RC (default), UC, UD or XRC",
	 PARSED(parse_connection, enum rove_qp_type, type)},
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
	{0, "retry_count", "N", "resends before a QP fails (default 7)",
	 NUMBER(retries, 0, ENDPOINT_RETRIES)},
	{'Q', "cq-mod", "N", "signal every Nth request (default: the last of each post)",
	 NUMBER(cq_mod, 1, MAX_CQ_MOD)},
	{'o', "outs", "N", "READs or atomics under way (default: the device's most)",
	 NUMBER(outs, 1, UINT8_MAX)},
	{'S', "sl", "N", "service level, which is the VLAN priority (default 0)",
	 NUMBER(sl, 0, 15)},
	{0, "tclass", "N", "traffic class: the DSCP times 4 (default 0)",
	 NUMBER(traffic_class, 0, UINT8_MAX)},
	{'T', "tos", "N", "the same as --tclass", NUMBER(traffic_class, 0, UINT8_MAX)},
	{'L', "hop_limit", "N", "hop limit (default: the route's)",
	 NUMBER(hop_limit, 1, UINT8_MAX)},
	{0, "flow_label", "N", "flow label of all the QPs (default 0)",
	 NUMBER(flow_label, 0, 0xfffff)},
	{'R', "rdma_cm", NULL, "meet, and connect the QPs, through the connection manager",
	 FLAG(managed)},
	{'z', "comm_rdma_cm", NULL, "only meet through the connection manager",
	 FLAG(meets_managed)},
	{'e', "events", NULL, "sleep while there is nothing to do", FLAG(events)},
	{0, "use-srq", NULL, "receive through one shared queue of -r requests", FLAG(srq)},
	{0, "odp", NULL, "page the buffers in on demand", FLAG(on_demand)},
	{0, "write_with_imm", NULL, "use WRITE with immediate, for write-bw", FLAG(immediate)},
	{0, "reversed", NULL, "the server sends, and the client answers", FLAG(reversed)},
	{0, "run_infinitely", NULL, "give a result every -D seconds (default 5), until Ctrl-C",
	 FLAG(endless)},
	{0, "report_gbits", NULL, "print Gb/s, and not MiB/s", FLAG(gbits)},
	{'C', "report-cycles", NULL, "print TSC cycles, and not microseconds", FLAG(cycles)},
	{'N', "noPeak", NULL, "print 0 for the peak bandwidth", FLAG(no_peak)},
	{'H', "report-histogram", NULL, "also print every latency, sorted", FLAG(all_samples)},
	{'U', "report-unsorted", NULL, "also print every latency, in order", FLAG(unsorted)},
	{0, "output", "WHAT", "print only one figure: bandwidth, message_rate or latency",
	 PARSED(parse_output, const char *, output)},
	{0, "rate", "N", "offer N messages a second, for latency under load",
	 NUMBER(rate, 1, 1000000000)},
	{0, "idle-qps", "N", "connect N more QPs that do nothing",
	 NUMBER(idle_qps, 0, MAX_QPS - 1)},
	{0, "verify", NULL, "check every byte", FLAG(verify)},
	{JSON_OPTION},
	{0, "csv", NULL, "write the results to standard output as CSV", FLAG(csv)},
	{0, "plot", "FILE.svg", "draw the latency distribution, or with -a the sweep", TEXT(plot)},
	{EAL_OPTION},
};

/* Also takes perftest's names: write_bw and ib_write_bw. */
static bool
names_test(const char *given, const char *test)
{
	char name[sizeof("atomic-lat") + 1], *underscore;

	snprintf(name, sizeof(name), "%s", strncmp(given, "ib_", 3) == 0 ? given + 3 : given);
	underscore = strchr(name, '_');
	if (underscore != NULL)
		*underscore = '-';
	return strcmp(name, test) == 0;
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
		if (!names_test(name, names[i / 2][i % 2]))
			continue;
		options->test = names[i / 2][i % 2];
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
find_output_conflict(const struct options *options)
{
	bool samples = options->all_samples || options->unsorted;

	if (!options->latency && (samples || options->cycles))
		return "-H, -U and -C are for the latency tests";
	if (samples && (options->seconds > 0 || options->endless))
		return "-H and -U keep every latency, so they need a count: leave out -D and --run_infinitely";
	if (options->output != NULL &&
	    options->latency != (strcmp(options->output, "mean_ns") == 0))
		return "--output is latency for the latency tests, and else bandwidth or message_rate";
	if (options->csv && (samples || options->output != NULL))
		return "--csv writes only the table: leave out -H, -U and --output";
	if (options->csv && report_text() != stdout)
		return "--csv and --json both want standard output: give one";
	if (options->plot != NULL && !options->latency && !options->sweep)
		return "--plot draws a latency test or a sweep: add -a";
	if (options->plot != NULL && (options->host == NULL && !endpoint_is_loop(options->device)))
		return "--plot is for the client";
	if (options->reversed && (options->plot != NULL || samples) && options->latency)
		return "with --reversed the server takes the latencies: leave out --plot, -H and -U";
	return NULL;
}

static const char *
find_qp_conflict(const struct options *options)
{
	if (options->latency && options->cq_mod > 1)
		return "-Q is for the bandwidth tests";
	if (options->outs > 0 && options->operation < OPERATION_READ)
		return "-o is for the read and atomic tests";
	if (options->immediate && (options->operation != OPERATION_WRITE || options->latency))
		return "--write_with_imm is for write-bw";
	if (options->events && options->rate > 0)
		return "--rate must watch the clock: leave out -e";
	if (options->srq && options->verify && options->qps > 1)
		return "--verify gives each QP its own buffers: leave out --use-srq or -q";
	if (options->managed && options->hop_limit > 0)
		return "with -R the hop limit is the route's: leave out -L";
	return NULL;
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
	if (options->endless && (options->sweep || options->iters != UNSET))
		return "--run_infinitely repeats one size for -D seconds at a time: leave out -a and -n";
	if (options->operation == OPERATION_ATOMIC &&
	    (options->sweep || (options->size != UNSET && options->size != 8)))
		return "an atomic is always of 8 bytes: leave out -s and -a";
	if (options->type == ROVE_QPT_UD &&
	    (options->operation != OPERATION_SEND || options->managed))
		return "-c UD is for the send tests, without -R";
	if (options->type == ROVE_QPT_XRC_SEND && options->srq)
		return "with -c XRC every QP has an SRQ already: leave out --use-srq";
	if (options->type == ROVE_QPT_UC && options->operation >= OPERATION_READ)
		return "-c UC is for the send and write tests";
	if (!endpoint_is_reliable(options->type) && options->verify && !options->latency)
		return "UC and UD drop what the receiver cannot take, so --verify needs a latency test";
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
	return find_qp_conflict(options) ?: find_output_conflict(options);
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
	bool receives = options->operation == OPERATION_SEND || options->immediate ||
			(options->operation == OPERATION_WRITE && options->verify);
	uint64_t depth = streams ? 128 : 1;

	if (options->endless && options->seconds == 0)
		options->seconds = ENDLESS_SECONDS;
	if (options->sweep)
		options->size = SWEEP_LAST;
	set_default(&options->size, options->operation == OPERATION_ATOMIC ? 8 :
				    options->latency			   ? 2 :
									     65536);
	if (options->type == ROVE_QPT_UD)
		options->size = RTE_MIN(options->size, (uint64_t)MAX_DATAGRAM);
	options->first_size = options->sweep ? SWEEP_FIRST : options->size;
	set_default(&options->iters,
		    options->operation == OPERATION_WRITE && !options->latency ? 5000 : 1000);
	while (options->verify && depth > 2 && depth * options->qps * options->size > 16 << 20)
		depth /= 2;
	set_default(&options->tx_depth, depth);
	set_default(&options->rx_depth, !receives ? 1 : options->verify ? 4 * depth : 512);
	set_default(&options->post_list, 32);
	options->post_list = RTE_MIN(options->post_list, options->tx_depth);
	options->cq_mod = RTE_MIN(options->cq_mod, options->tx_depth);
}

int
perf_parse(int argc, char **argv, struct options *options)
{
	struct option_row all_rows[RTE_DIM(rows) + MAX_PERFTEST_ROWS];
	const struct syntax syntax = {.usage = usage, .rows = all_rows};
	struct options given;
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
		.retries = ENDPOINT_RETRIES,
	};
	memcpy(mempcpy(all_rows, rows, sizeof(rows)), perftest_rows, sizeof(perftest_rows));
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
	given = *options;
	set_defaults(options);
	perftest_compare(&given, options);
	return STATUS_OK;
}
