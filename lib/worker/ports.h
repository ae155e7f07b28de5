/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker with several ports. Each has its own link and IP host. The first port's host is the
 * worker's own, and has the device's GIDs. The others carry only RC, XRC and the CM, to Rove.
 */
#ifndef RV_WORKER_PORTS_H
#define RV_WORKER_PORTS_H

#include "link/layer/bond.h"
#include "worker/worker.h"

/* A port after the first. */
struct rv_port {
	struct rv_host host;
	struct rv_gids gids;
	struct rv_events events; /* of its addresses, which are no GIDs, so nobody reads them */
};

struct rv_ports {
	struct rv_bond bond;
	struct rv_port_status status; /* of them all */
	uint32_t lanes;
	struct rv_port *others[RV_MAX_PORTS - 1];
};

/* Returns a new port, or NULL. The caller attaches it, or else frees it with rv_free(). */
struct rv_port *rv_port_create(struct rv_worker *worker, const char *name);
/* From now on the worker owns the port and the link, which must have the worker's slot. */
void rv_port_attach(struct rv_worker *worker, struct rv_port *port,
		    const struct rv_interface *interface, struct rv_link *link);
/* Call once the monitors of all the ports have started. */
void rv_ports_start(struct rv_worker *worker);
/* Call after the worker's link is closed. */
void rv_ports_free(struct rv_worker *worker);

static inline unsigned int
rv_worker_port_count(const struct rv_worker *worker)
{
	return worker->ports != NULL ? worker->ports->bond.count : 1;
}

static inline struct rv_host *
rv_worker_host(struct rv_worker *worker, unsigned int port)
{
	return port > 0 ? &worker->ports->others[port - 1]->host : &worker->host;
}

/* The host of the port that the frames being delivered came from. */
static inline struct rv_host *
rv_worker_receiving_host(struct rv_worker *worker)
{
	return rv_worker_host(worker, worker->ports != NULL ? worker->ports->bond.receiving : 0);
}

/* With several ports: up if any is, removed if all are, and as fast as all that are up. */
static inline const struct rv_port_status *
rv_worker_port_status(const struct rv_worker *worker)
{
	return worker->ports != NULL ? &worker->ports->status : &worker->host.monitor.port;
}

#endif
