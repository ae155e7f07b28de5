/* SPDX-License-Identifier: BSD-3-Clause */
/* The device arguments. doc/mlx5dv.md explains them. */

#ifndef MDV_DEVARGS_H
#define MDV_DEVARGS_H

#include <stdbool.h>

#include <limits.h>

#include <infiniband/verbs.h>

#define MDV_DEVARGS_USAGE                                                        \
	"ibdev=<name> allow_roce=<0|1> rx_compress=<0|1> rx_multi_packet=<0|1> " \
	"rx_vector=<0|1> tx_blueflame=<0|1> tx_inline=<0..256> tx_multi_packet=<0|1>"

#define MDV_DEVARG_UNSET UINT_MAX

struct mdv_devargs {
	char ibdev[IBV_SYSFS_NAME_MAX];
	unsigned int allow_roce;
	unsigned int rx_compress;
	unsigned int rx_multi_packet;
	unsigned int rx_vector;
	unsigned int tx_blueflame;
	unsigned int tx_inline; /* Or MDV_DEVARG_UNSET. */
	unsigned int tx_multi_packet;
};

/* Logs what is wrong, and what would be right. */
int mdv_devargs_parse(const char *text, struct mdv_devargs *args);
bool mdv_devargs_has_key(const char *key);

#endif
