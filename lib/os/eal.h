/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts DPDK's environment for a program that has not. */
#ifndef RV_OS_EAL_H
#define RV_OS_EAL_H

#include <rove.h>

#include "device/spec.h"

/*
 * While hugepages are scarce, waits for other processes that are opening a device. Returns a
 * descriptor to close once the device is open, or -1.
 */
int rv_eal_lock_hugepages(void);

/* Does nothing if the EAL runs already. `node` is the port's NUMA node, if known. */
int rv_eal_start(const struct rv_spec *spec, const struct rove_device_attr *attr, int node);

#endif
