/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receive interrupts. A sleeping lcore wakes when another thread has put a frame into its queue,
 * and also when its worker needs a poll, since no other thread may be there to make it.
 */
#ifndef NR_INTERRUPT_H
#define NR_INTERRUPT_H

#include "port.h"

/* Makes the descriptors if the port is configured for them. After a failure too, stop them. */
int nr_interrupts_start(struct nr_port *port);
void nr_interrupts_stop(struct nr_port *port);
int nr_interrupt_enable(struct rte_eth_dev *dev, uint16_t queue);
int nr_interrupt_disable(struct rte_eth_dev *dev, uint16_t queue);

/* Wakes those of a set of queues that sleep. */
void nr_interrupt_wake(struct nr_port *port, uint32_t queues);
/* The owner calls it after a poll that no receive burst follows, since a poll disarms the worker.
 */
void nr_interrupt_rearm(struct nr_worker *worker);

#endif
