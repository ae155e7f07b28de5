/* SPDX-License-Identifier: BSD-3-Clause */
/* Precompiled. Most of DPDK's headers lead here, and it takes longer to parse than all the rest. */

#include <rte_vect.h>
