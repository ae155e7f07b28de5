/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads net_mlx5dv when a device first needs it, so that no other program pays for libibverbs. */

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>

#include "diag/error.h"
#include "link/mlx5dv/adapter.h"

#define LIBRARY "librte_net_mlx5dv.so"

/* It is never unloaded: the EAL keeps a list of drivers. */
static int
load(struct rv_driver *driver)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
	bool whole = library != NULL;
	int ret = 0;

#define FIND(name) \
	whole = whole && (driver->name = dlsym(library, "rte_pmd_mlx5dv_" #name)) != NULL;
	RV_DRIVER_CALLS(FIND)
#undef FIND
	if (!whole)
		ret = rv_fail(
			ENODEV,
			"cannot load the ConnectX driver (%s): build Rove with -Ddrivers=enabled, and install it",
			dlerror());
	if (library != NULL)
		dlclose(library);
	return ret;
}

int
rv_driver_probe(struct rv_driver *driver, const char *ibdev, uint16_t *port)
{
	static atomic_uint serial;
	char name[RTE_ETH_NAME_MAX_LEN], devargs[256];
	int ret = load(driver);

	if (ret < 0)
		return ret;
	snprintf(name, sizeof(name), "net_mlx5dv_rove%u", serial++);
	snprintf(devargs, sizeof(devargs), "%s,ibdev=%s", name, ibdev);
	if (rte_dev_probe(devargs) != 0 || rte_eth_dev_get_port_by_name(name, port) != 0)
		return rv_fail(ENODEV, "cannot open the adapter %s", ibdev);
	return 0;
}
