/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What it costs to copy one packet to or from memory that may not be there: under the fault
 * handler, and through system calls instead. It prints the median of interleaved rounds.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <rte_common.h>

#include "mem/fault_handler.h"
#include "support/system.h"

#define MAX_PACKET 4096
#define ROUNDS 101
#define COPIES 500

struct copy {
	struct iovec packet, region;
	pid_t pid;
};

static __rte_noinline void
copy_bytes(void *argument)
{
	const struct copy *copy = argument;

	memcpy(copy->region.iov_base, copy->packet.iov_base, copy->packet.iov_len);
}

static bool
plain(struct copy *copy)
{
	copy_bytes(copy);
	return true;
}

static bool
with_fault_handler(struct copy *copy)
{
	return RV_CATCH_FAULT(copy_bytes, copy);
}

static bool
call_to_write(struct copy *copy)
{
	return process_vm_writev(copy->pid, &copy->packet, 1, &copy->region, 1, 0) > 0;
}

static bool
call_to_read(struct copy *copy)
{
	return process_vm_readv(copy->pid, &copy->packet, 1, &copy->region, 1, 0) > 0;
}

static const struct way {
	const char *name;
	bool (*copy)(struct copy *copy);
} ways[] = {
	{"memcpy", plain},
	{"handler", with_fault_handler},
	{"process_vm_writev", call_to_write},
	{"process_vm_readv", call_to_read},
};

static double
time_round(const struct way *way, struct copy *copy, bool there)
{
	double start = now_ns();

	for (int i = 0; i < COPIES; i++)
		if (way->copy(copy) != there)
			err(1, "%s", way->name);
	return (now_ns() - start) / COPIES;
}

static int
compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void
print_row(void *region, size_t len, bool there)
{
	static _Alignas(64) uint8_t packet[MAX_PACKET];
	struct copy copy = {{packet, len}, {region, len}, getpid()};
	double times[RTE_DIM(ways)][ROUNDS] = {0};

	/* The first way would crash on memory that is not there. */
	for (int round = 0; round < ROUNDS; round++)
		for (size_t way = !there; way < RTE_DIM(ways); way++)
			times[way][round] = time_round(&ways[way], &copy, there);
	printf("%4zu bytes%s:", len, there ? "" : ", refused");
	for (size_t way = !there; way < RTE_DIM(ways); way++) {
		qsort(times[way], ROUNDS, sizeof(double), compare);
		printf("  %s %.0f ns", ways[way].name, times[way][ROUNDS / 2]);
	}
	putchar('\n');
}

int
main(void)
{
	void *region =
		mmap(NULL, MAX_PACKET, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (region == MAP_FAILED || rv_fault_handler_install() < 0)
		err(1, "cannot set up");
	print_row(region, 64, true);
	print_row(region, 1024, true);
	print_row(region, MAX_PACKET, true);
	if (mprotect(region, MAX_PACKET, PROT_NONE) < 0)
		err(1, "mprotect");
	print_row(region, 64, false);
	return 0;
}
