/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads options and their values, and explains what is wrong with them. */
#ifndef RV_APP_CLI_ARGUMENT_H
#define RV_APP_CLI_ARGUMENT_H

#include <getopt.h>
#include <stdint.h>

/* The values of long options that have no letter start here. */
#define FIRST_LONG_OPTION 256

/*
 * As getopt_long(), with the letters taken from `options`. Returns '?' after recording a usage
 * error.
 */
int next_option(int argc, char **argv, const struct option *options);
/* As next_option(), but stops at the first argument that is not an option. */
int next_leading_option(int argc, char **argv, const struct option *options);

/* Each reads the value of the option that next_option() has just returned. */
int option_number(uint64_t least, uint64_t most, uint64_t *value);
/* A number of bytes: 4096, 4k, 4KB or 4KiB, and so with M and G. All are powers of 1024. */
int option_size(uint64_t least, uint64_t most, uint64_t *value);
int option_mtu(uint64_t *value);

#endif
