/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each receive queue a descriptor for rte_epoll_wait(), and arms it. */

#include "interrupt.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "log.h"
#include "owner.h"

/* A device that is still busy after so many polls wakes the sleepers instead. */
#define MAX_ARMING_POLLS 4

static int
watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static int
start_queue(struct nr_port *port, uint16_t index)
{
	struct rte_intr_handle *handle = port->dev->intr_handle;
	struct nr_rx_queue *queue = &port->rx_queues[index];

	queue->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	queue->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	port->interrupt_count++;
	if (queue->event_fd < 0 || queue->epoll_fd < 0 ||
	    watch(queue->epoll_fd, queue->event_fd) < 0)
		return -errno;
	for (uint16_t i = index; i < port->worker_count; i += port->rx_queue_count) {
		int fd = rove_device_fd(port->workers[i].device);

		if (fd < 0 || watch(queue->epoll_fd, fd) < 0)
			return fd < 0 ? fd : -errno;
	}
	return rte_intr_vec_list_index_set(handle, index, RTE_INTR_VEC_RXTX_OFFSET + index) ?:
		       rte_intr_efds_index_set(handle, index, queue->epoll_fd);
}

/* The handle's counter size stays 0, so that the EAL does not read the descriptors. */
int
nr_interrupts_start(struct nr_port *port)
{
	struct rte_intr_handle *handle;
	int ret;

	if (!port->dev->data->dev_conf.intr_conf.rxq)
		return 0;
	handle = port->dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	ret = handle == NULL ? -ENOMEM : 0;
	ret = ret ?: rte_intr_type_set(handle, RTE_INTR_HANDLE_VDEV);
	ret = ret ?: rte_intr_vec_list_alloc(handle, "net_rove", port->rx_queue_count);
	ret = ret ?: rte_intr_nb_efd_set(handle, port->rx_queue_count);
	ret = ret ?: rte_intr_max_intr_set(handle, RTE_INTR_VEC_RXTX_OFFSET + port->rx_queue_count);
	for (uint16_t i = 0; i < port->rx_queue_count && ret == 0; i++)
		ret = start_queue(port, i);
	if (ret < 0)
		NR_LOG(ERR, port->dev->data->name, "cannot set up receive interrupts: %s",
		       strerror(-ret));
	return ret;
}

void
nr_interrupts_stop(struct nr_port *port)
{
	struct rte_intr_handle *handle = port->dev->intr_handle;

	if (handle == NULL)
		return;
	rte_intr_free_epoll_fd(handle);
	while (port->interrupt_count > 0) {
		struct nr_rx_queue *queue = &port->rx_queues[--port->interrupt_count];

		queue->sleeping = false;
		close(queue->epoll_fd);
		close(queue->event_fd);
	}
	rte_intr_vec_list_free(handle);
	rte_intr_instance_free(handle);
	port->dev->intr_handle = NULL;
}

static void
raise_interrupt(struct nr_rx_queue *queue)
{
	queue->sleeping = false;
	eventfd_write(queue->event_fd, 1);
}

/* Either the fence shows us that a queue sleeps, or that of its enabling shows it the frames. */
void
nr_interrupt_wake(struct nr_port *port, uint32_t queues)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (uint16_t i = 0; i < port->interrupt_count; i++)
		if ((queues & RTE_BIT32(i)) && port->rx_queues[i].sleeping)
			raise_interrupt(&port->rx_queues[i]);
}

void
nr_interrupt_rearm(struct nr_worker *worker)
{
	struct nr_port *port = worker->port;
	struct nr_rx_queue *queue;

	if (likely(port->interrupt_count == 0))
		return;
	queue = &port->rx_queues[worker->index % port->rx_queue_count];
	for (int polls = 0; queue->sleeping && rove_device_arm(worker->device) != 0; polls++) {
		if (polls == MAX_ARMING_POLLS)
			raise_interrupt(queue);
		nr_poll(worker);
	}
}

/* While the lcore sleeps, any transmit burst may run the worker. */
static void
leave_worker(struct nr_rx_queue *queue, struct nr_worker *worker)
{
	if (!nr_own(worker)) {
		raise_interrupt(queue); /* its owner may not have seen that we sleep */
		return;
	}
	worker->rx_polled = false;
	nr_poll(worker);
	nr_interrupt_rearm(worker);
	nr_disown(worker);
}

/* A frame that came after the application's last burst raises the interrupt at once. */
int
nr_interrupt_enable(struct rte_eth_dev *dev, uint16_t index)
{
	struct nr_port *port = nr_port_of(dev);
	struct nr_rx_queue *queue = &port->rx_queues[index];

	if (index >= port->interrupt_count)
		return -EINVAL;
	eventfd_read(queue->event_fd, &(eventfd_t){0});
	queue->sleeping = true;
	nr_burst_begin(&queue->bursts);
	for (uint16_t i = index; i < port->worker_count; i += port->rx_queue_count)
		leave_worker(queue, &port->workers[i]);
	nr_burst_end(&queue->bursts);
	atomic_thread_fence(memory_order_seq_cst);
	if (!nr_rx_is_empty(queue))
		raise_interrupt(queue);
	return 0;
}

int
nr_interrupt_disable(struct rte_eth_dev *dev, uint16_t index)
{
	nr_port_of(dev)->rx_queues[index].sleeping = false;
	return 0;
}
