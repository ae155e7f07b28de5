/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts DPDK's environment for a program that has not. */
#ifndef RV_OS_EAL_H
#define RV_OS_EAL_H

#include <rove.h>

/*
 * While hugepages are scarce, waits for other processes that are opening a device. Returns a
 * descriptor to close once the device is open, or -1.
 */
int rv_eal_lock_hugepages(size_t free_bytes);

/*
 * Does nothing if the EAL runs already. `port` names the DPDK port that will be opened, or is NULL.
 * `free_bytes` are those in hugepages on its NUMA node.
 */
int rv_eal_start(const char *port, const struct rove_device_attr *attr, size_t free_bytes);

#endif
