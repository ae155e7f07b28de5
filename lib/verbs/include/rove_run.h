/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between the rove command and the library that it preloads: the library's name, the
 * environment that carries the options, and the guardian's arguments. It is not installed.
 */
#ifndef ROVE_RUN_H
#define ROVE_RUN_H

#define VB_LIBRARY "librove-verbs.so"

/* The library starts `rove run` with this as its guardian, and with a pipe as standard input. */
#define VB_GUARDIAN_OPTION "--guardian"
#define VB_GUARDIAN_JOURNAL_FD 3

#define VB_COMMAND_VARIABLE "ROVE_RUN_COMMAND"
#define VB_COUNTERS_VARIABLE "ROVE_RUN_COUNTERS"
#define VB_EAL_VARIABLE "ROVE_RUN_EAL"
/* PID:PATH, of the program and of a file that exists until rove0 is used. */
#define VB_UNUSED_VARIABLE "ROVE_RUN_UNUSED"
#define VB_VERBOSE_VARIABLE "ROVE_RUN_VERBOSE"

#endif
