/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment through which rove run tells the library of its options. */
#ifndef RV_VERBS_SETTINGS_H
#define RV_VERBS_SETTINGS_H

#define VB_LIBRARY "librove-verbs.so"

/* The library starts `rove run` with this as its guardian, and with a pipe as standard input. */
#define VB_GUARDIAN_OPTION "--guardian"
#define VB_GUARDIAN_JOURNAL_FD 3

#define VB_COMMAND_VARIABLE "ROVE_RUN_COMMAND"
#define VB_COUNTERS_VARIABLE "ROVE_RUN_COUNTERS"
#define VB_EAL_VARIABLE "ROVE_RUN_EAL"
#define VB_VERBOSE_VARIABLE "ROVE_RUN_VERBOSE"

#endif
