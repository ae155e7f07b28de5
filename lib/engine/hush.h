/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds back what DPDK prints while it starts or probes. Its failures come as many lines, some
 * on standard output, and the user is owed one.
 */
#ifndef RV_ENGINE_HUSH_H
#define RV_ENGINE_HUSH_H

struct rv_hush {
	int file;
	int saved[2];
};

void rv_hush_begin(struct rv_hush *hush);

/*
 * After a negative `result`, adds DPDK's first complaint to the last error. Otherwise passes what
 * was printed on to standard error.
 */
void rv_hush_end(struct rv_hush *hush, int result);

#endif
