/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded, it gives a DPDK port the link of a PCI adapter with one interrupt vector. The link is
 * up while the file $LINK_FILE exists, and each time that it is found down is printed. With link
 * and receive interrupts both configured, its state stays as it was when it first came up.
 */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_ethdev.h>

#define NEXT(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

static bool both_interrupts, up;

int
rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info)
{
	int ret = NEXT(rte_eth_dev_info_get)(port, info);

	if (ret == 0)
		*(uint32_t *)info->dev_flags |= RTE_ETH_DEV_INTR_LSC;
	return ret;
}

int
rte_eth_dev_configure(uint16_t port, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf)
{
	both_interrupts = conf->intr_conf.lsc && conf->intr_conf.rxq;
	return NEXT(rte_eth_dev_configure)(port, rx, tx, conf);
}

int
rte_eth_link_get_nowait(uint16_t port __rte_unused, struct rte_eth_link *link)
{
	up = (up && both_interrupts) || access(getenv("LINK_FILE") ?: "", F_OK) == 0;
	*link = (struct rte_eth_link){.link_status = up};
	if (!up)
		fputs("the link is down\n", stderr);
	return 0;
}
