/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment through which rove run tells the library of its options. */
#ifndef RV_VERBS_SETTINGS_H
#define RV_VERBS_SETTINGS_H

#define VB_LIBRARY "librove-verbs.so"

#define VB_COUNTERS_VARIABLE "ROVE_RUN_COUNTERS"
#define VB_EAL_VARIABLE "ROVE_RUN_EAL"
#define VB_VERBOSE_VARIABLE "ROVE_RUN_VERBOSE"

#endif
