/* SPDX-License-Identifier: BSD-3-Clause */
/* The subcommands. Each takes its own name as argv[0], and returns an exit status. */
#ifndef RV_APP_COMMANDS_H
#define RV_APP_COMMANDS_H

int pingpong_main(int argc, char **argv);
int perf_main(int argc, char **argv);
int cmpost_main(int argc, char **argv);
int stat_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int run_main(int argc, char **argv);

#endif
