/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints the nanoseconds that a cache line takes from one CPU to another. A hypervisor may move
 * virtual CPUs between core complexes at any time, which changes that several times over.
 *
 * Usage: distance CPU CPU
 */

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 20
#define TRIPS 200
#define TIMEOUT_SECONDS 60

static _Alignas(128) atomic_uint sequence;

static void
pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0) {
		perror("distance: cannot move to the CPU");
		exit(1);
	}
}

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
	pin(cpu);
	for (unsigned int trip = 0; trip < ROUNDS * TRIPS; trip++)
		take_and_increment(2 * trip + 1);
	return NULL;
}

static double
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

int
main(int argc, char **argv)
{
	double best = 1e18;
	pthread_t thread;

	if (argc != 3 || pthread_create(&thread, NULL, answer, argv[2]) != 0)
		return 2;
	alarm(TIMEOUT_SECONDS);
	pin(argv[1]);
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
