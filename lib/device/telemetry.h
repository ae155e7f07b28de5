/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows open devices to telemetry's threads, without their workers ever waiting. */
#ifndef RV_DEVICE_TELEMETRY_H
#define RV_DEVICE_TELEMETRY_H

#include "device/device.h"
#include "device/telemetry_reply.h"

extern const char *const rv_counter_names[RV_COUNTER_COUNT];

/* With `serve`, the process answers on a socket of its own from now on, as the EAL would. */
void rv_telemetry_add(struct rv_device *device, bool serve);
/* Waits for any reader of the device. */
void rv_telemetry_remove(struct rv_device *device);

/* Returns 0, or a negative errno. `parameters` may be NULL. */
int rv_telemetry_run(const char *name, const char *parameters, struct rv_telemetry_reply *reply);
/* Starts the process's own server, once. If that fails, the process only lacks telemetry. */
void rv_telemetry_serve(void);

#endif
