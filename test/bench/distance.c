/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints the nanoseconds that a cache line takes from one CPU to another. A hypervisor may move
 * virtual CPUs between core complexes at any time, which changes that several times over.
 *
 * Usage: distance CPU CPU
 */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "support/system.h"

#define ROUNDS 20
#define TRIPS 200
#define TIMEOUT_SECONDS 60

static _Alignas(128) atomic_uint sequence;

static void
take_and_increment(unsigned int number)
{
	while (atomic_load_explicit(&sequence, memory_order_relaxed) != number)
		;
	atomic_store_explicit(&sequence, number + 1, memory_order_relaxed);
}

static void *
answer(void *cpu)
{
	pin_to_cpu(cpu);
	for (unsigned int trip = 0; trip < ROUNDS * TRIPS; trip++)
		take_and_increment(2 * trip + 1);
	return NULL;
}

int
main(int argc, char **argv)
{
	double best = 1e18;
	pthread_t thread;

	if (argc != 3 || pthread_create(&thread, NULL, answer, argv[2]) != 0)
		return 2;
	alarm(TIMEOUT_SECONDS);
	pin_to_cpu(argv[1]);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		double start = now_ns(), time;

		for (unsigned int trip = 0; trip < TRIPS; trip++)
			take_and_increment(2 * (round * TRIPS + trip));
		time = now_ns() - start;
		best = time < best ? time : best;
	}
	pthread_join(thread, NULL);
	printf("%.1f\n", best / TRIPS / 2);
	return 0;
}
