/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive interrupts: each queue's completion channel is its descriptor. */

#include <rte_interrupts.h>

#include "rxq.h"

int
mdv_rx_interrupts_open(struct rte_eth_dev *dev)
{
	uint16_t count = dev->data->nb_rx_queues;
	struct rte_intr_handle *handle;

	if (!dev->data->dev_conf.intr_conf.rxq || count == 0)
		return 0;
	handle = dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	/* The EAL leaves the reading of an external descriptor to us. */
	if (handle == NULL || rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) != 0 ||
	    rte_intr_vec_list_alloc(handle, NULL, count) != 0 ||
	    rte_intr_nb_efd_set(handle, count) != 0)
		return -rte_errno;
	for (uint16_t i = 0; i < count; i++) {
		const struct mdv_rxq *rxq = dev->data->rx_queues[i];

		if (rte_intr_vec_list_index_set(handle, i, RTE_INTR_VEC_RXTX_OFFSET + i) != 0 ||
		    rte_intr_efds_index_set(handle, i, rxq->cq.channel->fd) != 0)
			return -rte_errno;
	}
	return 0;
}

void
mdv_rx_interrupts_close(struct rte_eth_dev *dev)
{
	if (dev->intr_handle == NULL)
		return;
	rte_intr_free_epoll_fd(dev->intr_handle);
	rte_intr_vec_list_free(dev->intr_handle);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
}

/* Arming cannot be undone, so one more event may follow. The next enable takes it. */
int
mdv_rx_interrupt_disable(struct rte_eth_dev *dev, uint16_t index)
{
	struct mdv_rxq *rxq = dev->data->rx_queues[index];

	if (rxq->cq.channel == NULL)
		return -EINVAL;
	mdv_cq_take_events(&rxq->cq);
	return 0;
}

int
mdv_rx_interrupt_enable(struct rte_eth_dev *dev, uint16_t index)
{
	struct mdv_rxq *rxq = dev->data->rx_queues[index];
	int ret = mdv_rx_interrupt_disable(dev, index);

	if (ret == 0)
		mdv_cq_arm(&rxq->cq);
	return ret;
}
