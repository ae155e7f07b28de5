/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices that leave the EAL alone. */

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_lcore.h>

#include "support/unit.h"

static int
open_without_eal(const char *spec, struct rove_device **device)
{
	return rove_device_open(&(struct rove_device_attr){sizeof(struct rove_device_attr), spec,
							   .flags = ROVE_DEVICE_NO_EAL},
				device);
}

static double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

TEST(shm_opens_without_the_eal_and_knows_its_clock)
{
	struct rove_device_info info = {.size = sizeof(info)};
	double earliest = seconds(), latest, shortest;
	uint64_t ticks = rte_rdtsc_precise();
	struct rove_device *device;

	latest = seconds();
	assert_ok(open_without_eal("shm:without-eal", &device));
	assert_ok(rove_device_query(device, &info));
	assert_ok(rove_device_close(device));
	assert_int_equal(rte_lcore_count(), 0);
	assert_int_equal(info.hugepages, 0);

	shortest = seconds() - latest;
	ticks = rte_rdtsc_precise() - ticks;
	assert_in_range(ticks, 0.99 * shortest * info.clock_hz,
			1.01 * (seconds() - earliest) * info.clock_hz);
}

TEST(a_dpdk_port_is_refused_without_the_eal)
{
	struct rove_device *device;

	assert_refused(open_without_eal("loop", &device), ENOTSUP, "needs the EAL");
	assert_int_equal(rte_lcore_count(), 0);
}
