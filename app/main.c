/* SPDX-License-Identifier: BSD-3-Clause */
/* The rove command: finds the subcommand and runs it. */

#include <string.h>

#include <rte_common.h>

#include <rove.h>

#include "cli/report.h"
#include "commands.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{"pingpong", pingpong_main,
	 "measure SEND latency, with Rove or ibv_rc_pingpong as the peer"},
	{"perf", perf_main, "measure latency or bandwidth of SEND, WRITE, READ or atomics"},
	{"cmpost", cmpost_main, "time connections by address, with Rove or ucmatose as the peer"},
	{"stat", stat_main, "show devices, and the QPs, counters and events of running processes"},
	{"doctor", doctor_main, "check this machine, and say how to mend what is wrong"},
	{"run", run_main, "run a libibverbs or librdmacm program on Rove"},
};

static void
print_usage(FILE *to)
{
	fputs("Usage: rove COMMAND [OPTIONS]\n\nRDMA in a DPDK poll loop. The commands:\n", to);
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		fprintf(to, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\n'rove COMMAND --help' lists a command's options. 'rove --version' prints the version.\n",
	      to);
}

int
main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return STATUS_WRONG_CALL;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0) {
		print_usage(stdout);
		return STATUS_OK;
	}
	if (strcmp(argv[1], "--version") == 0) {
		printf("rove %s\n", rove_version());
		return STATUS_OK;
	}
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		int status;

		if (strcmp(argv[1], commands[i].name) != 0)
			continue;
		report_begin(argc - 1, argv + 1);
		status = commands[i].run(argc - 1, argv + 1);
		return report_end(status == STATUS_HELPED ? STATUS_OK : status);
	}
	fprintf(stderr, "rove: there is no command '%s': 'rove --help' lists them\n", argv[1]);
	return STATUS_WRONG_CALL;
}
