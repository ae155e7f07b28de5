/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices that leave the EAL alone. */

#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_lcore.h>

#include "support/objects.h"
#include "support/system.h"
#include "support/unit.h"

static int
open_without_eal(const char *spec, struct rove_device **device)
{
	return rove_device_open(ATTR(rove_device_attr, spec, .flags = ROVE_DEVICE_NO_EAL), device);
}

TEST(shm_opens_without_the_eal_and_knows_its_clock)
{
	struct rove_device_info info = {.size = sizeof(info)};
	double earliest = now_ns(), latest, shortest;
	uint64_t ticks = rte_rdtsc_precise();
	struct rove_device *device;

	latest = now_ns();
	assert_ok(open_without_eal("shm:without-eal", &device));
	assert_ok(rove_device_query(device, &info));
	assert_ok(rove_device_close(device));
	assert_int_equal(rte_lcore_count(), 0);
	assert_int_equal(info.hugepages, 0);

	shortest = now_ns() - latest;
	ticks = rte_rdtsc_precise() - ticks;
	assert_in_range(ticks, 0.99e-9 * shortest * info.clock_hz,
			1.01e-9 * (now_ns() - earliest) * info.clock_hz);
}

TEST(a_dpdk_port_is_refused_without_the_eal)
{
	struct rove_device *device;

	assert_refused(open_without_eal("loop", &device), ENOTSUP, "needs the EAL");
	assert_int_equal(rte_lcore_count(), 0);
}
