/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes workers away from the lcores, for the alarm and for control calls. */

#include "owner.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "log.h"

/* A burst ends within this many spins, unless its thread needs our CPU. */
#define SPINS_BEFORE_SLEEPING 1000
#define SLEEP_US 50

int
nr_owners_init(struct nr_port *port)
{
	pthread_mutex_init(&port->control, NULL);
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0)
		return 0;
	NR_LOG(ERR, port->dev->data->name, "it needs the system call membarrier(): %s",
	       strerror(errno));
	return -ENOTSUP;
}

static void
await_burst(const struct nr_bursts *bursts, int thread)
{
	const unsigned int seen = bursts->count;

	if (seen % 2 == 0 || bursts->thread != thread)
		return;
	for (unsigned int spins = 0; bursts->count == seen; spins++) {
		if (spins < SPINS_BEFORE_SLEEPING)
			rte_pause();
		else
			rte_delay_us_sleep(SLEEP_US);
	}
}

void
nr_pause_workers(struct nr_port *port, uint16_t first, uint16_t end)
{
	int owners[NR_MAX_QUEUES];
	unsigned int count = 0;

	pthread_mutex_lock(&port->control);
	for (uint16_t i = first; i < end && i < port->worker_count; i++) {
		owners[count] = atomic_exchange(&port->workers[i].owner, NR_CONTROL_OWNER);
		count += owners[count] != NR_NO_OWNER;
	}
	if (count > 0)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	while (count-- > 0) {
		for (uint16_t i = 0; i < NR_MAX_QUEUES; i++) {
			await_burst(&port->rx_queues[i].bursts, owners[count]);
			await_burst(&port->tx_queues[i].bursts, owners[count]);
		}
	}
}

void
nr_resume(struct nr_port *port)
{
	for (uint16_t i = 0; i < port->worker_count; i++)
		if (port->workers[i].owner == NR_CONTROL_OWNER)
			port->workers[i].owner = NR_NO_OWNER;
	pthread_mutex_unlock(&port->control);
}
