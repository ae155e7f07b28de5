/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows open devices to DPDK's telemetry threads, without their workers ever waiting. */
#ifndef RV_DEVICE_TELEMETRY_H
#define RV_DEVICE_TELEMETRY_H

#include "device/device.h"

extern const char *const rv_counter_names[RV_COUNTER_COUNT];

void rv_telemetry_add(struct rv_device *device);
/* Waits for any reader of the device. */
void rv_telemetry_remove(struct rv_device *device);

#endif
