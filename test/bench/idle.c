/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Creates and connects QPs with queues of one request. It prints the time that each took, and the
 * memory that each added to the process.
 *
 * Usage: idle QPS
 */

#include <stdlib.h>
#include <sys/resource.h>

#include "cli/report.h"
#include "peer/endpoint.h"
#include "peer/waiter.h"

static double
resident_bytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss * 1024.0;
}

int
main(int argc, char **argv)
{
	const struct endpoint_attr attr = {64, 1, 1, .mtu = 1024};
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	struct endpoint end = {0};
	double started, before;
	int status;

	report_begin(argc, argv);
	if (count <= 0)
		return report_end(wrong_call("usage: idle QPS"));
	status = endpoint_open(&end, "loop", NULL) ?: endpoint_use_gid(&end, 0);
	status = status ?: endpoint_create(&end, &attr);
	end.remote = end.local;
	before = resident_bytes();
	started = seconds_now();
	for (long i = 0; i < count && status == STATUS_OK; i++)
		status = endpoint_create_qp(&end, &attr, &end.qp) ?: endpoint_connect(&end, &attr);
	if (status == STATUS_OK)
		printf("{\"each_ns\": %.0f, \"each_bytes\": %.0f}\n",
		       (seconds_now() - started) * 1e9 / count,
		       (resident_bytes() - before) / count);
	return report_end(status);
}
