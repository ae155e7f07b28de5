/* SPDX-License-Identifier: BSD-3-Clause */
/* How rove perf differs from perftest: the options that it has no use for, and its defaults. */

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "perf/perf.h"

/* perftest's defaults. It signals every request of a message above the size. */
#define PERFTEST_TIMEOUT 14
#define PERFTEST_CQ_MOD 100
#define PERFTEST_CQ_MOD_SIZE 8192
#define PERFTEST_TX_DEPTH 128
#define PERFTEST_RX_DEPTH 512
#define PERFTEST_INLINE_SEND 236
#define PERFTEST_INLINE_WRITE 220

#define NO_RAW REFUSED("it is for perftest's raw Ethernet tests")
#define NO_ACCELERATOR \
	REFUSED("Rove's CPU moves the data, and cannot reach an accelerator's memory")
#define NO_VENDOR REFUSED("it needs a feature of one vendor's RDMA hardware")
#define NO_MULTICAST \
	REFUSED("rove perf has no multicast test: run perftest itself under 'rove run'")
#define NO_RATE REFUSED("rove perf paces only the latency tests, with --rate")
#define NO_BUFFERS \
	REFUSED("rove perf has one region of its own buffers: run perftest itself under 'rove run'")
#define NO_JSON REFUSED("--json writes the results and the counters, for a script to keep or judge")
#define NO_PORTS REFUSED("a device has one port")
#define NO_VERIFY REFUSED("--verify checks every byte")
#define NO_PLACE REFUSED("start rove perf under taskset or numactl")
/* An option that is accepted with the one value that describes Rove. */
#define ONLY(text, why) .parse = accept_only, .reason = (why), .only = (text)

static int
accept_only(const struct option_use *use)
{
	if (strcasecmp(use->text, use->row->only) == 0)
		return STATUS_OK;
	return wrong_call("%s is '%s'; it can only be %s: %s", use->name, use->text, use->row->only,
			  use->row->reason);
}

static int
print_version(const struct option_use *use __rte_unused)
{
	printf("rove %s\n", rove_version());
	return STATUS_HELPED;
}

const struct option_row perftest_rows[MAX_PERFTEST_ROWS] = {
	{'V', "version", NULL, NULL, .parse = print_version},
	/* Other spellings, from perftest's parser and from its older help. */
	{0, "com_rdma_cm", NULL, NULL, FLAG(meets_managed)},
	{0, "report-histogrm", NULL, NULL, FLAG(all_samples)},
	{'i', "ib-port", "N", NULL, ONLY("1", "a device has one port, so choose it with -d")},
	{'X', "vector", "N", NULL, ONLY("0", "a device has one completion vector")},
	{'f', "margin", "N", NULL, ONLY("0", "all of -D is measured")},
	{0, "pkey_index", "N", NULL, ONLY("0", "RoCE has one partition")},
	{0, "force-link", "TYPE", NULL, ONLY("Ethernet", "Rove speaks RoCEv2")},

	/* These ask for what rove perf does anyway. */
	{'F', "CPU-freq", NULL, NULL, IGNORED},
	{0, "ipv6-addr", NULL, NULL, IGNORED},
	{0, "no_lock", NULL, NULL, IGNORED},
	{0, "use_hugepages", NULL, NULL, IGNORED},
	{0, "use_old_post_send", NULL, NULL, IGNORED},
	{0, "disable_pcie_relaxed", NULL, NULL, IGNORED},
	{0, "disable_dynamic_polling", NULL, NULL, IGNORED},
	{0, "disable_numa", NULL, NULL, IGNORED},
	{0, "no_enhanced_reorder", NULL, NULL, IGNORED},

	{0, "dlid", "VALUE", NULL, REFUSED("RoCE has no LIDs")},
	{0, "inline_recv", "VALUE", NULL, NO_VENDOR},
	{0, "ipv6", NULL, NULL,
	 REFUSED("the GID follows the host's address: give an IPv6 one, or -x")},
	{0, "bind_source_ip", "VALUE", NULL, REFUSED("choose the source address with -x")},
	{0, "recv_post_list", "VALUE", NULL,
	 REFUSED("the receives that a poll has completed are always posted again as one list")},
	{0, "cqe_poll", "VALUE", NULL, REFUSED("a poll always takes up to 64 completions")},
	{0, "report-both", NULL, NULL,
	 REFUSED("-b reports the sum: measure the other direction alone with --reversed")},
	{0, "perform_warm_up", NULL, NULL,
	 REFUSED("only the latency tests warm up: for bandwidth, run for longer with -D")},
	{0, "cpu_util", NULL, NULL,
	 REFUSED("a polling end uses all of its CPU: with -e, measure it with time(1)")},
	{0, "send_with_imm", NULL, NULL, REFUSED("a SEND with immediate marks the end of a run")},
	{0, "wait_destroy", "VALUE", NULL,
	 REFUSED("the QPs end with the run: to look at them, use -D and 'rove stat -p'")},
	{0, "dont_xchg_versions", NULL, NULL, REFUSED("the ends always compare their options")},
	{0, "pin_cores", "VALUE", NULL, NO_PLACE},
	{0, "numa_node", "VALUE", NULL, NO_PLACE},
	{0, "data_validation", NULL, NULL, NO_VERIFY},
	{0, "data_validation_debug", NULL, NULL, NO_VERIFY},
	{'O', "dualport", NULL, NULL, NO_PORTS},
	{0, "report-per-port", NULL, NULL, NO_PORTS},
	{0, "out_json", NULL, NULL, NO_JSON},
	{0, "out_json_file", "VALUE", NULL, NO_JSON},
	{'W', "report-counters", "VALUE", NULL, NO_JSON},
	{'w', "limit_bw", "VALUE", NULL, NO_JSON},
	{'y', "limit_msgrate", "VALUE", NULL, NO_JSON},
	{0, "mmap", "VALUE", NULL, NO_BUFFERS},
	{0, "mmap-offset", "VALUE", NULL, NO_BUFFERS},
	{0, "mr_per_qp", NULL, NULL, NO_BUFFERS},
	{0, "use-null-mr", NULL, NULL, NO_BUFFERS},
	{0, "payload_file_path", "VALUE", NULL, NO_BUFFERS},
	{0, "rate_limit", "VALUE", NULL, NO_RATE},
	{0, "rate_limit_type", "VALUE", NULL, NO_RATE},
	{0, "rate_units", "VALUE", NULL, NO_RATE},
	{0, "burst_size", "VALUE", NULL, NO_RATE},
	{0, "typical_pkt_size", "VALUE", NULL, NO_RATE},
	{0, "latency_gap", "VALUE", NULL, NO_RATE},
	{'g', "mcg", NULL, NULL, NO_MULTICAST},
	{'M', "MGID", "VALUE", NULL, NO_MULTICAST},
	{0, "connectionless", NULL, NULL, NO_MULTICAST},
	{0, "aes_xts", NULL, NULL, NO_VENDOR},
	{0, "encrypt_on_tx", NULL, NULL, NO_VENDOR},
	{0, "sig_before", NULL, NULL, NO_VENDOR},
	{0, "aes_block_size", "VALUE", NULL, NO_VENDOR},
	{0, "kek_path", "VALUE", NULL, NO_VENDOR},
	{0, "credentials_path", "VALUE", NULL, NO_VENDOR},
	{0, "data_enc_keys_number", "VALUE", NULL, NO_VENDOR},
	{0, "data_enc_key_app_path", "VALUE", NULL, NO_VENDOR},
	{0, "sig_offload", NULL, NULL, NO_VENDOR},
	{0, "log_dci_streams", "VALUE", NULL, NO_VENDOR},
	{0, "log_active_dci_streams", "VALUE", NULL, NO_VENDOR},
	{0, "use_ooo", NULL, NULL, NO_VENDOR},
	{0, "no_ddp", NULL, NULL, NO_VENDOR},
	{0, "congest_type", "VALUE", NULL, NO_VENDOR},
	{0, "unsolicited_write", NULL, NULL, NO_VENDOR},
	{0, "tph_mem", "VALUE", NULL, NO_VENDOR},
	{0, "cpu_id", "VALUE", NULL, NO_VENDOR},
	{0, "ph", "VALUE", NULL, NO_VENDOR},
	{0, "use_cuda", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_cuda_bus_id", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_cuda_dmabuf", NULL, NULL, NO_ACCELERATOR},
	{0, "use_cuda_pcie_mapping", NULL, NULL, NO_ACCELERATOR},
	{0, "use_data_direct", NULL, NULL, NO_ACCELERATOR},
	{0, "cuda_mem_type", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_musa", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_musa_bus_id", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_musa_dmabuf", NULL, NULL, NO_ACCELERATOR},
	{0, "use_musa_pcie_mapping", NULL, NULL, NO_ACCELERATOR},
	{0, "use_rocm", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_rocm_dmabuf", NULL, NULL, NO_ACCELERATOR},
	{0, "use_neuron", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_neuron_dmabuf", NULL, NULL, NO_ACCELERATOR},
	{0, "use_hl", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_mlu", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_mlu_dmabuf", NULL, NULL, NO_ACCELERATOR},
	{0, "use_opencl", "VALUE", NULL, NO_ACCELERATOR},
	{0, "opencl_platform_id", "VALUE", NULL, NO_ACCELERATOR},
	{0, "use_ib_dm_dmabuf", "VALUE", NULL, NO_ACCELERATOR},
	{0, "gpu_touch", "VALUE", NULL, NO_ACCELERATOR},
	{'B', "source_mac", "VALUE", NULL, NO_RAW},
	{'E', "dest_mac", "VALUE", NULL, NO_RAW},
	{'J', "dest_ip", "VALUE", NULL, NO_RAW},
	{'j', "source_ip", "VALUE", NULL, NO_RAW},
	{'K', "dest_port", "VALUE", NULL, NO_RAW},
	{'k', "source_port", "VALUE", NULL, NO_RAW},
	{'Y', "ethertype", "VALUE", NULL, NO_RAW},
	{'Z', "server", NULL, NULL, NO_RAW},
	{'P', "client", NULL, NULL, NO_RAW},
	{'v', "mac_fwd", NULL, NULL, NO_RAW},
	{'G', "use_rss", NULL, NULL, NO_RAW},
	{0, "remote_mac", "VALUE", NULL, NO_RAW},
	{0, "local_mac", "VALUE", NULL, NO_RAW},
	{0, "remote_ip", "VALUE", NULL, NO_RAW},
	{0, "local_ip", "VALUE", NULL, NO_RAW},
	{0, "remote_port", "VALUE", NULL, NO_RAW},
	{0, "local_port", "VALUE", NULL, NO_RAW},
	{0, "tcp", NULL, NULL, NO_RAW},
	{0, "raw_ipv6", NULL, NULL, NO_RAW},
	{0, "promiscuous", NULL, NULL, NO_RAW},
	{0, "sniffer", NULL, NULL, NO_RAW},
	{0, "raw_mcast", NULL, NULL, NO_RAW},
	{0, "flows", "VALUE", NULL, NO_RAW},
	{0, "flows_burst", "VALUE", NULL, NO_RAW},
	{0, "reply_every", "VALUE", NULL, NO_RAW},
	{0, "vlan_en", NULL, NULL, NO_RAW},
	{0, "vlan_pcp", "VALUE", NULL, NO_RAW},
};

static __attribute__((format(printf, 2, 3))) void
add_difference(struct options *options, const char *format, ...)
{
	char *list = options->unlike_perftest, text[64];
	size_t len = strlen(list);
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	snprintf(list + len, sizeof(options->unlike_perftest) - len, "%s%s", len > 0 ? ", " : "",
		 text);
}

static void
compare(struct options *options, const char *flag, uint64_t ours, uint64_t perftests)
{
	if (ours != perftests)
		add_difference(options, "%s %" PRIu64 " (perftest: %" PRIu64 ")", flag, ours,
			       perftests);
}

static void
compare_bandwidth(const struct options *given, struct options *options)
{
	uint64_t cq_mod =
		options->size > PERFTEST_CQ_MOD_SIZE && !options->sweep ? 1 : PERFTEST_CQ_MOD;

	if (given->post_list == UNSET)
		compare(options, "-l", options->post_list, 1);
	/* With a list, perftest too signals its last request. */
	if (given->cq_mod == 0 && (given->post_list == UNSET || given->post_list == 1))
		compare(options, "-Q", options->post_list, RTE_MIN(cq_mod, options->tx_depth));
	if (given->tx_depth == UNSET)
		compare(options, "-t", options->tx_depth, PERFTEST_TX_DEPTH);
}

void
perftest_compare(const struct options *given, struct options *options)
{
	bool sends = options->operation == OPERATION_SEND;

	if (!options->latency)
		compare_bandwidth(given, options);
	else if (given->inline_size == 0 && options->operation <= OPERATION_WRITE)
		compare(options, "-I", 0, sends ? PERFTEST_INLINE_SEND : PERFTEST_INLINE_WRITE);
	if (given->rx_depth == UNSET && sends)
		compare(options, "-r", options->rx_depth, PERFTEST_RX_DEPTH);
	if (given->timeout == 0)
		compare(options, "-u", ENDPOINT_TIMEOUT, PERFTEST_TIMEOUT);
	if (options->seconds > 0 && !options->endless)
		compare(options, "-f", 0, options->seconds / 4);
	if (options->latency)
		add_difference(options, "a warm-up is left out");
}
