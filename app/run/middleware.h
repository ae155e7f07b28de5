/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings with which Open MPI and UCX use rove0. */
#ifndef RV_APP_RUN_MIDDLEWARE_H
#define RV_APP_RUN_MIDDLEWARE_H

/* Both keep what the user has set, and return a status. */

/* In a rank of a job with several hosts, which shm cannot join, names an interface as the device.
 */
int middleware_choose_device(void);
/* Call it once the options of rove run are in the environment. */
int middleware_export(void);

#endif
