/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver's log, pmd.net.rove. */
#ifndef NR_LOG_H
#define NR_LOG_H

#include <rte_log.h>

extern int nr_logtype;

#define NR_LOG(level, name, format, ...) \
	rte_log(RTE_LOG_##level, nr_logtype, "%s: " format "\n", name, ##__VA_ARGS__)

#endif
