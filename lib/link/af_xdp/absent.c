/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for the AF_XDP link in a build without libxdp. */

#include <errno.h>

#include "diag/error.h"
#include "link/link.h"

int
rv_xdp_open(const struct rv_link_attr *attr __rte_unused,
	    const struct rv_interface *interface __rte_unused, uint32_t vni __rte_unused,
	    struct rv_link **link __rte_unused)
{
	return rv_fail(
		ENOTSUP,
		"this Rove was built without libxdp and libbpf: install them and build it again, or leave out xdp:");
}
