/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts and stops the workers, polls those that no lcore does, and reports link changes. */

#include <rte_alarm.h>
#include <rte_cycles.h>

#include "interrupt.h"
#include "log.h"
#include "owner.h"

/* A stop gives up on a peer that takes no frame for this long. */
#define STALL_MS 10000
/* One that has left gets only this long to come back. */
#define RECONNECT_MS 1000
#define IDLE_SLEEP_US 50
#define MAX_IDLE_POLLS 64

void
nr_read_port_state(struct nr_port *port)
{
	rove_device_query(port->device, &port->info);
	if (port->info.port_state == ROVE_PORT_ACTIVE)
		port->speed_mbps = port->info.speed_mbps ?: RTE_ETH_SPEED_NUM_UNKNOWN;
	else
		port->speed_mbps = 0;
}

/* The first worker agrees on the number before it becomes ready. */
static bool
is_ready(const struct nr_port *port)
{
	if (!port->workers[0].ready)
		return false;
	for (unsigned int i = 1; i < port->agreed_workers; i++)
		if (!port->workers[i].ready)
			return false;
	return true;
}

/* 0 while the link is down. */
static uint32_t
link_speed(const struct nr_port *port)
{
	return is_ready(port) ? port->speed_mbps : 0;
}

static void
poll_until_idle(struct nr_worker *worker)
{
	for (unsigned int i = 0; i < MAX_IDLE_POLLS && nr_poll(worker) > 0; i++)
		;
	nr_interrupt_rearm(worker);
}

/* Leaves the other workers with their lcores, since the alarm thread may be preempted. */
static void
poll_neglected(struct nr_port *port)
{
	for (uint16_t i = 0; i < port->worker_count; i++) {
		if (atomic_exchange(&port->workers[i].polled, false))
			continue;
		nr_pause_workers(port, i, i + 1);
		poll_until_idle(&port->workers[i]);
		nr_resume(port);
	}
}

static int
publish_link(struct rte_eth_dev *dev, uint32_t speed_mbps)
{
	struct rte_eth_link link = {
		.link_speed = speed_mbps,
		.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
		.link_status = speed_mbps != 0,
	};

	return rte_eth_linkstatus_set(dev, &link);
}

int
nr_link_update(struct rte_eth_dev *dev, int wait __rte_unused)
{
	return publish_link(dev, link_speed(nr_port_of(dev)));
}

/* The EAL alarm. An application callback may close the port, so at most one is called, as the last
 * step. */
static void
on_alarm(void *context)
{
	struct nr_port *port = context;
	struct rte_eth_dev *dev = port->dev;
	uint32_t speed_mbps;

	port->ticks++;
	poll_neglected(port);
	if (rte_eal_alarm_set(NR_TICK_US, on_alarm, port) != 0)
		NR_LOG(ERR, dev->data->name, "cannot set the alarm: stop and start the port");
	speed_mbps = link_speed(port);
	if (speed_mbps != port->reported.speed_mbps) {
		port->reported.speed_mbps = speed_mbps;
		publish_link(dev, speed_mbps);
		if (dev->data->dev_conf.intr_conf.lsc)
			rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_LSC, NULL);
	} else if (port->removed && !port->reported.removed) {
		port->reported.removed = true;
		if (dev->data->dev_conf.intr_conf.rmv)
			rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_RMV, NULL);
	}
}

/* Returns the first worker that has failed to open, or NULL. */
static struct nr_worker *
set_wanted(struct nr_port *port, bool wanted)
{
	struct nr_worker *failed = NULL;

	port->wanted = wanted;
	nr_read_port_state(port);
	for (struct nr_worker *worker = port->workers; worker < port->workers + port->worker_count;
	     worker++) {
		if (worker->open)
			port->mode->tick(worker);
		else if (nr_open(worker) < 0)
			failed = failed ?: worker;
		poll_until_idle(worker);
	}
	return failed;
}

int
nr_carrier_set(struct nr_port *port, bool wanted)
{
	struct nr_worker *failed;
	int ret;

	nr_pause(port);
	failed = set_wanted(port, wanted);
	ret = failed != NULL ? failed->last_status : 0;
	nr_resume(port);
	return ret;
}

/* The polls after the close tell the peer. */
static void
close_workers(struct nr_port *port)
{
	port->wanted = false;
	for (uint16_t i = 0; i < port->worker_count; i++)
		nr_close(&port->workers[i]);
	nr_tx_drop_unsent(port);
	nr_rx_drop_unread(port);
	for (uint16_t i = 0; i < port->worker_count; i++)
		poll_until_idle(&port->workers[i]);
}

/* A missing route may appear when the link comes up. Any other failure to open is fatal. */
int
nr_carrier_start(struct nr_port *port)
{
	struct nr_worker *first = &port->workers[0], *failed;
	int ret;

	nr_pause(port);
	first->last_status = 0;
	port->reported.speed_mbps = 0;
	port->starting = true;
	failed = set_wanted(port, true);
	port->starting = false;
	if (first->last_status == -ENETUNREACH)
		failed = port->info.port_state == ROVE_PORT_ACTIVE ? first : NULL;
	ret = failed != NULL ? failed->last_status : rte_eal_alarm_set(NR_TICK_US, on_alarm, port);
	if (ret < 0) {
		NR_LOG(ERR, port->dev->data->name, "cannot start: %s",
		       failed != NULL ? failed->last_error : "cannot set an alarm");
		close_workers(port);
	} else if (first->last_status < 0) {
		nr_log_retry(first);
	}
	nr_resume(port);
	return ret;
}

static uint32_t
ticks_since(uint64_t cycles)
{
	return (rte_get_timer_cycles() - cycles) / (rte_get_timer_hz() * NR_TICK_US / US_PER_S);
}

/* Whether a new connection could still resume a session. */
static bool
may_reconnect(const struct nr_port *port)
{
	return port->wanted && !port->removed && !port->args.datagram &&
	       port->workers[0].connected.has_session;
}

/*
 * Sends what is left in the transmit queues. Receiving continues, since the peer may be stopping
 * too.
 */
static void
drain(struct nr_port *port)
{
	uint64_t start = rte_get_timer_cycles();
	uint32_t first_tick = port->ticks, progress_at = first_tick, present_at = first_tick;
	uint32_t backlog;

	while ((backlog = nr_tx_backlog(port)) > 0 && (is_ready(port) || may_reconnect(port))) {
		uint32_t now = first_tick + ticks_since(start), work = 0;

		port->ticks = now;
		nr_rx_drop_unread(port);
		for (uint16_t i = 0; i < port->worker_count; i++)
			work += nr_poll(&port->workers[i]);
		if (work == 0)
			rte_delay_us_sleep(IDLE_SLEEP_US);
		if (nr_tx_backlog(port) != backlog)
			progress_at = now;
		if (is_ready(port) || !port->workers[0].connected.peer_left)
			present_at = now;
		if (now - progress_at > NR_TICKS(STALL_MS) ||
		    now - present_at > NR_TICKS(RECONNECT_MS))
			break;
	}
	if (nr_tx_backlog(port) > 0)
		NR_LOG(NOTICE, port->dev->data->name, "stopping with %u frames undelivered: %s",
		       nr_tx_backlog(port),
		       is_ready(port) ? "the peer has stopped reading" : "the link is down");
}

void
nr_carrier_stop(struct nr_port *port)
{
	rte_eal_alarm_cancel(on_alarm, port);
	nr_pause(port);
	drain(port);
	close_workers(port);
	nr_resume(port);
	publish_link(port->dev, 0);
}
