/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The EAL loads DPDK's own mlx5 driver, which turns libibverbs' fork support on. Unless the kernel
 * says that it is not needed, each registration then parses /proc/self/smaps, and opening a port
 * takes ten times as long. These tests never fork.
 */

#include <infiniband/verbs.h>

int
ibv_fork_init(void)
{
	return 0;
}
