/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory in which a process's EAL keeps its telemetry socket. */
#ifndef RV_OS_RUNTIME_DIR_H
#define RV_OS_RUNTIME_DIR_H

#include <stddef.h>

/*
 * Makes a directory for this process alone, which is removed at exit. Returns the EAL's
 * --file-prefix for it, or NULL if there is no safe place.
 */
const char *rv_runtime_prepare(void);
/* After that, gives the path that the EAL's telemetry socket has there. */
void rv_runtime_socket(char *path, size_t size);
/* Runs rte_eal_init() with its runtime directory set to that directory. */
int rv_runtime_init_eal(int argc, char **argv);

#endif
