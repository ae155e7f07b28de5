/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists the machine's devices, without the EAL and without taking their ports. */

#include <stdio.h>

#include <rove.h>

#include "link/mlx5dv/sysfs.h"
#include "net/fib.h"
#include "net/kernel.h"

struct listing {
	struct rove_device_name *names;
	unsigned int max, count;
};

static void
list(struct listing *listing, const char *kind, const char *name)
{
	if (listing->count < listing->max)
		snprintf(listing->names[listing->count].spec, sizeof(listing->names->spec), "%s%s",
			 kind, name);
	listing->count++;
}

static void
list_interface(void *listing, const char *name)
{
	list(listing, "", name);
}

static void
list_adapter(void *listing, const char *ibdev)
{
	list(listing, "mlx5dv:", ibdev);
}

int
rove_device_list(struct rove_device_name *names, unsigned int max)
{
	struct listing listing = {names, max, 0};
	int ret;

	list(&listing, "shm", "");
	list(&listing, "loop", "");
	ret = rv_kernel_list(list_interface, &listing);
	rv_sysfs_list_adapters(list_adapter, &listing);
	return ret < 0 ? ret : (int)listing.count;
}

int
rove_device_find(const struct in6_addr *peer, struct rove_device_name *name)
{
	struct rv_interface local;

	rv_interface_make_local(&local);
	if (!rv_interface_owns(&local, peer))
		return rv_fib_egress(peer, name->spec);
	strcpy(name->spec, "shm");
	return 0;
}
