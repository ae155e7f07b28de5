/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds ports to a worker, and presents their states as that of one port. */

#include "worker/ports.h"

#include "worker/remote.h"

struct rv_port *
rv_port_create(struct rv_worker *worker, const char *name)
{
	const struct rv_heap *heap = worker->host.heap;
	struct rv_port *port;

	if (worker->ports == NULL) {
		worker->ports = rv_alloc(heap, sizeof(*worker->ports), "a device's ports");
		if (worker->ports == NULL)
			return NULL;
		rv_bond_init(&worker->ports->bond, worker->link);
	}
	port = rv_alloc(heap, sizeof(*port), "a port");
	if (port == NULL)
		return NULL;
	port->host.name = name;
	port->host.heap = heap;
	port->host.gids = &port->gids;
	pthread_mutex_init(&port->gids.lock, NULL);
	rv_events_init(&port->events);
	rv_worker_init_host(worker, &port->host, &port->events);
	return port;
}

void
rv_port_attach(struct rv_worker *worker, struct rv_port *port, const struct rv_interface *interface,
	       struct rv_link *link)
{
	struct rv_bond *bond = &worker->ports->bond;

	port->host.interface = port->gids.interface = *interface;
	port->host.link = link;
	port->host.inspected = worker->host.inspected;
	worker->ports->others[bond->count - 1] = port;
	worker->ctx.ports[bond->count] = &link->tx_ops;
	rv_bond_add(bond, link);
	rv_worker_use_link(worker, &bond->link);
}

/* As with one port, the speed is kept while all are down. */
static void
add_up(struct rv_worker *worker)
{
	struct rv_ports *ports = worker->ports;
	struct rv_port_status all = {.removed = true};
	uint32_t lanes = 0;

	for (unsigned int i = 0; i < ports->bond.count; i++) {
		const struct rv_monitor *monitor = &rv_worker_host(worker, i)->monitor;

		all.removed &= monitor->port.removed;
		all.up |= monitor->port.up;
		all.speed_mbps += monitor->port.up ? monitor->port.speed_mbps : 0;
		lanes += monitor->port.up ? monitor->lanes : 0;
	}
	if (!all.up)
		all.speed_mbps = ports->status.speed_mbps;
	rte_seqcount_write_begin(&worker->host.monitor.changes);
	ports->status = all;
	ports->lanes = lanes;
	rte_seqcount_write_end(&worker->host.monitor.changes);
	worker->ctx.speed_mbps = all.speed_mbps;
}

static void
follow_port(struct rv_host *host)
{
	struct rv_worker *worker = container_of(host->ctx, struct rv_worker, ctx);
	struct rv_port_status before = worker->ports->status;

	add_up(worker);
	if (!before.removed)
		rv_monitor_report(&worker->host, before, worker->ports->status);
}

void
rv_ports_start(struct rv_worker *worker)
{
	for (unsigned int i = 0; i < worker->ports->bond.count; i++)
		rv_worker_host(worker, i)->monitor.port_changed = follow_port;
	worker->host.monitor.bond = worker->link;
	worker->host.has_alternate = rv_remote_has_alternate;
	add_up(worker);
}

void
rv_ports_free(struct rv_worker *worker)
{
	for (unsigned int i = 1; i < rv_worker_port_count(worker); i++) {
		struct rv_port *port = worker->ports->others[i - 1];

		rv_monitor_stop(&port->host);
		rv_free(port->host.loopback);
		rv_free(port);
	}
	rv_free(worker->ports);
}
