/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver on the PCI bus. DPDK's own mlx5 driver matches the same devices, and the bus gives a
 * device to the first driver that accepts it. This one goes first, and declines what is not for it.
 */

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <bus_pci_driver.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"
#include "prm.h"
#include "probe.h"

#define DECLINED 1
#define UPSTREAM_DRIVER "mlx5_pci"
#define PLUGIN RTE_EAL_PMD_PATH "/librte_net_mlx5dv.so"
#define ADAPTER(device)                        \
	{                                      \
		RTE_PCI_DEVICE(0x15b3, device) \
	}

/* clang-format off */
static const struct rte_pci_id adapters[] = {
	ADAPTER(0x1013), ADAPTER(0x1014), /* ConnectX-4, and its virtual function */
	ADAPTER(0x1015), ADAPTER(0x1016), /* ConnectX-4 Lx */
	ADAPTER(0x1017), ADAPTER(0x1018), /* ConnectX-5 */
	ADAPTER(0x1019), ADAPTER(0x101a), /* ConnectX-5 Ex */
	ADAPTER(0x101b), ADAPTER(0x101c), /* ConnectX-6 */
	ADAPTER(0x101d),                  /* ConnectX-6 Dx */
	ADAPTER(0x101e),                  /* The virtual function of that and of all later ones */
	ADAPTER(0x101f),                  /* ConnectX-6 Lx */
	ADAPTER(0x1021),                  /* ConnectX-7 */
	ADAPTER(0x1023),                  /* ConnectX-8 */
	ADAPTER(0x1025),                  /* ConnectX-9 */
	ADAPTER(0xa2d2), ADAPTER(0xa2d3), /* BlueField */
	ADAPTER(0xa2d6),                  /* BlueField-2 */
	ADAPTER(0xa2dc),                  /* BlueField-3 */
	{0},
};
/* clang-format on */

/*
 * Every DPDK program loads the plugin directory, so a copy there is no sign of the user's choice.
 */
static bool
is_in_plugin_directory(void)
{
	struct stat plugin, self;
	Dl_info library;

	return stat(PLUGIN, &plugin) == 0 && dladdr(adapters, &library) != 0 &&
	       stat(library.dli_fname, &self) == 0 && self.st_dev == plugin.st_dev &&
	       self.st_ino == plugin.st_ino;
}

static bool
arguments_choose_us(const struct rte_kvargs *list)
{
	const char *driver = rte_kvargs_get(list, RTE_DEVARGS_KEY_DRIVER);

	if (driver != NULL)
		return strcmp(driver, "mlx5dv") == 0 || strcmp(driver, "net_mlx5dv") == 0;
	for (unsigned int i = 0; i < list->count; i++)
		if (mdv_devargs_has_key(list->pairs[i].key))
			return true;
	return list->count == 0 && !is_in_plugin_directory();
}

/* A device that the EAL found by itself has no arguments, not even empty ones. */
static bool
is_for_us(const struct rte_devargs *devargs)
{
	struct rte_kvargs *list;
	bool chosen;

	if (devargs == NULL)
		return false;
	list = rte_kvargs_parse(devargs->args != NULL ? devargs->args : "", NULL);
	chosen = list != NULL && arguments_choose_us(list);
	rte_kvargs_free(list);
	return chosen;
}

static bool
is_at(const struct ibv_device *device, const char *address)
{
	char link[PATH_MAX], resolved[PATH_MAX];

	snprintf(link, sizeof(link), "%s/device", device->ibdev_path);
	return realpath(link, resolved) != NULL && strcmp(basename(resolved), address) == 0;
}

/* Fills in "ibdev", or checks it if the user gave one. */
static int
find_verbs_device(const char *address, struct mdv_devargs *args)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	bool named = args->ibdev[0] != '\0', found = false;

	for (struct ibv_device **at = list; at != NULL && *at != NULL && !found; at++) {
		found = is_at(*at, address) && (!named || strcmp((*at)->name, args->ibdev) == 0);
		if (found)
			strlcpy(args->ibdev, (*at)->name, sizeof(args->ibdev));
	}
	if (list != NULL)
		ibv_free_device_list(list);
	if (found)
		return 0;
	if (named)
		MDV_LOG(ERR, "%s is not at %s: leave ibdev out", args->ibdev, address);
	else
		MDV_LOG(ERR, "%s has no verbs device: bind it to mlx5_core, and modprobe mlx5_ib",
			address);
	return -ENODEV;
}

/* The bus would let the next driver make a port, and still ask this one to remove the device. */
static int
refuse_other_driver(const struct rte_device *device)
{
	MDV_LOG(ERR, "%s still belongs to this driver: detach it first, or add driver=mlx5dv",
		device->name);
	return -EEXIST;
}

static int
pci_probe(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	struct rte_device *device = &pci->device;
	bool probed = rte_dev_is_probed(device);
	struct mdv_devargs args;
	int ret;

	if (probed && device->driver != &driver->driver)
		return DECLINED;
	/* A device stays probed when its port is closed, and can then get a new port. */
	if (probed && rte_eth_find_next_of(0, device) < RTE_MAX_ETHPORTS)
		return -EEXIST;
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return mdv_port_is_shared(device) ? mdv_port_attach(device) : DECLINED;
	if (!is_for_us(device->devargs))
		return probed ? refuse_other_driver(device) : DECLINED;
	ret = mdv_devargs_parse(device->devargs->args, &args);
	if (ret == 0)
		ret = find_verbs_device(pci->name, &args);
	if (ret != 0)
		return ret;
	MDV_LOG(NOTICE, "taking %s (%s); driver=mlx5 would leave it to DPDK's own driver",
		device->name, args.ibdev);
	return mdv_probe(device, &args);
}

static int
pci_remove(struct rte_pci_device *pci)
{
	return mdv_remove(&pci->device);
}

static int
pci_dma_map(struct rte_pci_device *pci, void *addr, uint64_t iova __rte_unused, size_t len)
{
	return mdv_dma_map(&pci->device, addr, len);
}

static int
pci_dma_unmap(struct rte_pci_device *pci, void *addr, uint64_t iova __rte_unused, size_t len)
{
	return mdv_dma_unmap(&pci->device, addr, len);
}

static struct rte_pci_driver pci_driver = {
	.driver.name = "net_mlx5dv",
	.id_table = adapters,
	.probe = pci_probe,
	.remove = pci_remove,
	.dma_map = pci_dma_map,
	.dma_unmap = pci_dma_unmap,
	/* Without this flag, a probe for more representors would not reach DPDK's driver. */
	.drv_flags = RTE_PCI_DRV_PROBE_AGAIN,
};

RTE_PMD_REGISTER_PCI_TABLE(net_mlx5dv, adapters);
RTE_PMD_REGISTER_KMOD_DEP(net_mlx5dv, "* ib_uverbs & mlx5_core & mlx5_ib");

/* The bus can only append, so DPDK's driver is moved behind this one if it was loaded first. */
RTE_INIT(register_pci_driver)
{
	TAILQ_HEAD(driver_list, rte_pci_driver);
	struct rte_pci_driver *other = &pci_driver;

	rte_pci_register(&pci_driver);
	while (other != NULL && strcmp(other->driver.name, UPSTREAM_DRIVER) != 0)
		other = TAILQ_PREV(other, driver_list, next);
	if (other != NULL) {
		rte_pci_unregister(other);
		rte_pci_register(other);
	}
}
