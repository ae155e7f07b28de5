/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of hca-model, the program that sets up a run. Each ends the process if it fails. */
#ifndef HCA_LAUNCHER_LAUNCHER_H
#define HCA_LAUNCHER_LAUNCHER_H

#include "port/port.h"

/*
 * Makes the run's directory, or joins that of the runs with the same `name` if it is not NULL.
 * Returns true if it is new. Other launchers wait until directory_ready().
 */
bool directory_enter(const char *name);
void directory_ready(void);

/* Gives both ports the defaults, and then the profile's settings. */
void profile_apply(const char *name);
/* Applies "NAME=VALUE". */
void setting_apply(struct port *port, const char *assignment);
/* Returns the port of a name such as "mlx5_0". */
struct port *adapter_named(const char *name);

/* Builds the sysfs tree, and points libibverbs and DPDK at it. */
void sysfs_create(const struct port *port);
void sysfs_announce(void);

/* Creates a TAP device, and carries the port's frames to and from it for as long as we run. */
void tap_attach(struct port *port, const char *name);

#endif
