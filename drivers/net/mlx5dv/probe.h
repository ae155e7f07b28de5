/* SPDX-License-Identifier: BSD-3-Clause */
/* What the PCI bus and the vdev bus both ask of the driver. A port has the name of its device. */

#ifndef MDV_PROBE_H
#define MDV_PROBE_H

#include <dev_driver.h>
#include <ethdev_driver.h>

#include "devargs.h"

/* probe.c */
int mdv_probe(struct rte_device *device, const struct mdv_devargs *args);
int mdv_remove(struct rte_device *device);
/* As the buses expect, these return -1 and set rte_errno. */
int mdv_dma_map(struct rte_device *device, const void *addr, size_t len);
int mdv_dma_unmap(struct rte_device *device, const void *addr, size_t len);

/* secondary.c. The primary process shares each of its ports, and secondary ones attach to them. */
int mdv_port_share(const struct rte_eth_dev *dev);
void mdv_port_unshare(const struct rte_eth_dev *dev);
bool mdv_port_is_shared(const struct rte_device *device);
int mdv_port_attach(struct rte_device *device);

#endif
