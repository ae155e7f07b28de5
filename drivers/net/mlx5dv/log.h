/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver's log, pmd.net.mlx5dv. */

#ifndef MDV_LOG_H
#define MDV_LOG_H

#include <rte_log.h>

extern int mdv_logtype;

#define MDV_LOG(level, format, ...) \
	rte_log(RTE_LOG_##level, mdv_logtype, "net_mlx5dv: " format "\n", ##__VA_ARGS__)

#endif
