/* SPDX-License-Identifier: BSD-3-Clause */
/* Two connected ends in one thread, whose clock the program advances. */
#ifndef RV_TEST_BENCH_VIRTUAL_TIME_H
#define RV_TEST_BENCH_VIRTUAL_TIME_H

#include "cli/report.h"
#include "peer/endpoint.h"
#include "worker/worker.h"

/* From then on, both workers take the time from `*now`. */
static inline int
connect_in_virtual_time(struct endpoint ends[2], const char *const specs[2],
			struct endpoint_attr *attr, uint64_t *now)
{
	int status = STATUS_OK;

	for (int i = 0; i < 2; i++) {
		status = status ?: endpoint_open(&ends[i], specs[i], NULL);
		status = status ?: endpoint_use_gid(&ends[i], 0);
		status = status ?: endpoint_create(&ends[i], attr);
	}
	for (int i = 0; i < 2; i++) {
		ends[i].remote = ends[!i].local;
		status = status ?: endpoint_connect(&ends[i], attr);
	}
	if (status != STATUS_OK)
		return status;
	*now = rte_rdtsc();
	ends[0].device->worker.virtual_clock = ends[1].device->worker.virtual_clock = now;
	return STATUS_OK;
}

#endif
