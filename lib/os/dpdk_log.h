/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK gives the cause of a failure only in its log. This moves it into rove_last_error(). */
#ifndef RV_OS_DPDK_LOG_H
#define RV_OS_DPDK_LOG_H

/*
 * Puts Rove's stream in front of DPDK's present one, before Rove starts the EAL. A program that
 * starts the EAL itself keeps its log as it is, and finds DPDK's messages there.
 */
void rv_dpdk_log_open(void);

/* Holds back what the calling thread logs from now on. Calls may nest. */
void rv_dpdk_log_hold(void);

/*
 * Stops holding back, and returns `result`. If it is negative, the first message that was held is
 * added to rove_last_error(). Otherwise all of them go on to the log.
 */
int rv_dpdk_log_release(int result);

#endif
