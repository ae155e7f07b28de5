/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the device, reconnects after failures, and reports link changes to the application. */

#include <rte_alarm.h>
#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "interrupt.h"
#include "log.h"
#include "port.h"

#define RETRY_MS 100
/* A stop gives up on a peer that takes no frame for this long, or that does not reconnect. */
#define STALL_MS 10000
#define RECONNECT_MS 1000
#define IDLE_SLEEP_US 50
#define MAX_IDLE_POLLS 64

static void
update_speed(struct nr_port *port)
{
	bool up = port->ready && port->info.port_state == ROVE_PORT_ACTIVE;

	port->speed_mbps = up ? port->info.speed_mbps ?: RTE_ETH_SPEED_NUM_UNKNOWN : 0;
}

void
nr_set_ready(struct nr_port *port, bool ready)
{
	port->ready = ready;
	if (ready)
		port->last_error[0] = '\0';
	update_speed(port);
}

static void
log_retry(const struct nr_port *port, const char *reason)
{
	NR_LOG(NOTICE, port->dev->data->name, "the link is down, and will be retried: %s", reason);
}

/* A cause that lasts is logged once, and not at each attempt. */
void
nr_fail(struct nr_port *port, const char *reason)
{
	if (port->broken)
		return;
	if (!port->starting && strncmp(reason, port->last_error, sizeof(port->last_error) - 1) != 0)
		log_retry(port, reason);
	strlcpy(port->last_error, reason, sizeof(port->last_error));
	port->counters[NR_FAILURES]++;
	port->broken = true;
	nr_set_ready(port, false);
}

int
nr_qp_create(struct nr_port *port, enum rove_qp_type type)
{
	uint32_t sends = rte_align32pow2(RTE_MAX(port->tx.size, (uint32_t)NR_MAX_FRAGMENTS));
	struct rove_cq_attr cq = {.size = sizeof(cq), .cqe = sends + port->rx_descriptors};
	int ret = rove_cq_create(port->device, &cq, &port->cq);
	struct rove_qp_init_attr qp = {
		.size = sizeof(qp),
		.send_cq = port->cq,
		.recv_cq = port->cq,
		.max_send_wr = sends,
		.max_recv_wr = port->rx_descriptors,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.flags = type == ROVE_QPT_UD ? ROVE_QP_NO_OWN_MULTICAST : 0,
		.type = type,
		.mbuf_pool = port->pool,
	};

	return ret ?: rove_qp_create(port->pd, &qp, &port->qp);
}

/* The device is not polled after the CQ is drained, so every acknowledged frame is delivered. */
static void
close_mode(struct nr_port *port)
{
	port->broken = true;
	nr_set_ready(port, false);
	nr_poll_cq(port);
	port->mode->close(port);
	if (port->qp != NULL)
		rove_qp_destroy(port->qp);
	if (port->cq != NULL)
		rove_cq_destroy(port->cq);
	port->qp = NULL;
	port->cq = NULL;
	port->receives = 0;
	port->open = port->broken = false;
	port->open_at = port->now + NR_TICKS(RETRY_MS);
}

static int
open_mode(struct nr_port *port)
{
	int ret;

	rove_device_query(port->device, &port->info);
	port->open = true;
	ret = port->mode->open(port);
	if (ret < 0)
		nr_fail(port, rove_last_error());
	return ret;
}

static __rte_noinline void
tick(struct nr_port *port)
{
	struct rove_event event;

	port->now = port->ticks;
	while (rove_event_poll(port->device, &event, 1) == 1) {
		rove_device_query(port->device, &port->info);
		update_speed(port);
		if (event.type == ROVE_EVENT_DEVICE_FATAL)
			port->removed = true;
		/* Address handles go on sending from an address that has gone. */
		if (event.type == ROVE_EVENT_GID_CHANGE && port->args.datagram && port->open)
			nr_fail(port, "the device's addresses have changed");
	}
	if (port->ready)
		port->mode->tick(port);
	else if (port->wanted && !port->open && !port->removed && nr_is_due(port, port->open_at))
		open_mode(port);
}

unsigned int
nr_poll(struct nr_port *port)
{
	unsigned int work = rove_poll(port->device);

	if (port->mode->poll_events != NULL)
		port->mode->poll_events(port);
	nr_poll_cq(port);
	nr_transmit(port);
	if (unlikely(atomic_load_explicit(&port->ticks, memory_order_relaxed) != port->now))
		tick(port);
	if (unlikely(port->broken))
		close_mode(port);
	return work;
}

static void
poll_until_idle(struct nr_port *port)
{
	nr_post_receives(port);
	for (unsigned int i = 0; i < MAX_IDLE_POLLS && nr_poll(port) > 0; i++)
		nr_post_receives(port);
	nr_interrupt_rearm(port);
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
	return publish_link(dev, nr_port_of(dev)->speed_mbps);
}

/*
 * The EAL alarm. It takes the lock only if no lcore has polled for a whole tick, since the alarm
 * thread may be preempted. An application callback may close the port, so at most one is called, as
 * the last step.
 */
static void
on_alarm(void *context)
{
	struct nr_port *port = context;
	struct rte_eth_dev *dev = port->dev;
	uint32_t speed_mbps;

	port->ticks++;
	if (!atomic_exchange(&port->polled, false) && rte_spinlock_trylock(&port->lock)) {
		poll_until_idle(port);
		rte_spinlock_unlock(&port->lock);
	}
	if (rte_eal_alarm_set(NR_TICK_US, on_alarm, port) != 0)
		NR_LOG(ERR, dev->data->name, "cannot set the alarm: stop and start the port");
	speed_mbps = port->speed_mbps;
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

int
nr_carrier_set(struct nr_port *port, bool wanted)
{
	int ret = 0;

	rte_spinlock_lock(&port->lock);
	port->wanted = wanted;
	if (wanted && !port->open)
		ret = open_mode(port);
	else if (!wanted && port->open)
		close_mode(port);
	poll_until_idle(port);
	rte_spinlock_unlock(&port->lock);
	return ret;
}

int
nr_carrier_start(struct nr_port *port)
{
	int ret;

	port->last_error[0] = '\0';
	port->starting = true;
	ret = nr_carrier_set(port, true);
	port->starting = false;
	/* A missing route may appear when the link comes up. Any other failure is fatal. */
	if (ret == -ENETUNREACH && port->info.port_state != ROVE_PORT_ACTIVE)
		ret = 0;
	if (ret == 0 && port->last_error[0] != '\0')
		log_retry(port, port->last_error);
	port->reported.speed_mbps = 0;
	ret = ret ?: rte_eal_alarm_set(NR_TICK_US, on_alarm, port);
	if (ret < 0) {
		NR_LOG(ERR, port->dev->data->name, "cannot start: %s", port->last_error);
		nr_carrier_set(port, false);
	}
	return ret;
}

static uint32_t
ticks_since(uint64_t cycles)
{
	return (rte_get_timer_cycles() - cycles) / (rte_get_timer_hz() * NR_TICK_US / US_PER_S);
}

/* Whether a new connection could still resume the session. */
static bool
may_reconnect(const struct nr_port *port)
{
	return port->wanted && !port->removed && !port->args.datagram &&
	       port->connected.session != 0;
}

/*
 * Sends what is left in the transmit queues. Receiving continues, since the peer may be stopping
 * too.
 */
static void
drain(struct nr_port *port)
{
	uint64_t start = rte_get_timer_cycles();
	uint32_t first_tick = port->ticks, progress_at = first_tick, ready_at = first_tick;

	while (nr_tx_backlog(port) > 0 && (port->ready || may_reconnect(port))) {
		uint32_t tail = port->tx.tail, now = first_tick + ticks_since(start);

		port->ticks = now;
		nr_rx_drop_unread(port);
		nr_post_receives(port);
		if (nr_poll(port) == 0)
			rte_delay_us_sleep(IDLE_SLEEP_US);
		if (port->tx.tail != tail)
			progress_at = now;
		if (port->ready)
			ready_at = now;
		if (now - progress_at > NR_TICKS(STALL_MS) ||
		    now - ready_at > NR_TICKS(RECONNECT_MS))
			break;
	}
	if (nr_tx_backlog(port) > 0)
		NR_LOG(NOTICE, port->dev->data->name, "stopping with %u frames undelivered: %s",
		       nr_tx_backlog(port),
		       port->ready ? "the peer has stopped reading" : "the link is down");
}

void
nr_carrier_stop(struct nr_port *port)
{
	rte_eal_alarm_cancel(on_alarm, port);
	rte_spinlock_lock(&port->lock);
	drain(port);
	rte_spinlock_unlock(&port->lock);
	nr_carrier_set(port, false);

	rte_spinlock_lock(&port->lock);
	while (nr_tx_backlog(port) > 0) {
		nr_tx_gather(port);
		nr_tx_abandon(port, port->tx.head);
	}
	nr_rx_drop_unread(port);
	if (!port->args.datagram)
		port->connected.session = 0;
	rte_spinlock_unlock(&port->lock);
	publish_link(port->dev, 0);
}
