/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a worker up, and takes it down. */

#include <unistd.h>

#include "host/underlay.h"
#include "worker/cm/manager.h"
#include "worker/qp.h"

static void
fail_qps(struct rv_host *host)
{
	const struct rv_table *qps = &container_of(host, struct rv_worker, host)->qps;

	for (uint32_t i = 0; i < qps->size; i++) {
		struct rove_qp *qp = qps->objects[i];

		if (qp != NULL && qp->base.state != ROVE_QPS_RESET)
			rv_qp_abort(qp, "the device was removed, or has failed: close it");
	}
}

int
rv_worker_init(struct rv_worker *worker, const uint64_t *virtual_clock, uint64_t hz)
{
	struct rv_host *host = &worker->host;

	worker->virtual_clock = virtual_clock;
	worker->epoll_fd = worker->timer_fd = -1;
	worker->ctx.hz = hz;
	worker->ctx.stamp = &worker->ctx.now;
	rv_worker_read_clock(worker);
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->bulk);
	TAILQ_INIT(&worker->next_poll);
	rv_wheel_init(&worker->wheel, hz, worker->ctx.now);
	rv_events_init(&worker->events);

	host->ctx = &worker->ctx;
	host->wheel = &worker->wheel;
	host->monitor.removed = fail_qps;
	rv_monitor_init(&host->monitor, &worker->events, rv_handle_of(worker));
	rv_routes_init(&host->routes);
	rv_neighbours_init(&host->neighbours);
	return rv_table_init(&worker->qps, RV_MAX_QP) ?:
		       rv_table_init(&worker->ctx.handles, RV_MAX_AH);
}

void
rv_worker_attach(struct rv_worker *worker, const struct rv_interface *interface,
		 struct rv_link *link)
{
	worker->host.interface = worker->host.gids->interface = *interface;
	worker->link = worker->host.link = link;
	worker->burst = link->long_bursts ? RV_LONG_BURST : RV_BURST;
	worker->ctx.tx_ops = &link->tx_ops;
	worker->ctx.rx_burst = link->rx_burst;
	worker->ctx.medium = rv_link_lowest(link)->medium;
	if (link->clock != NULL)
		worker->ctx.stamp = &link->clock->now;
}

int
rv_worker_fini(struct rv_worker *worker)
{
	int ret = 0;

	rv_manager_close(worker);
	rv_monitor_stop(&worker->host);
	rv_underlay_close(&worker->host);
	rv_owner_stop(&worker->owner);
	if (worker->epoll_fd >= 0)
		close(worker->epoll_fd);
	if (worker->timer_fd >= 0)
		close(worker->timer_fd);
	if (worker->link != NULL) {
		rv_worker_flush(worker);
		ret = worker->link->close(worker->link);
	}
	for (size_t type = 0; type < RTE_DIM(rv_transports); type++)
		if (worker->ctx.transport_state[type] != NULL)
			rv_transports[type]->close(worker->ctx.transport_state[type]);
	rv_table_fini(&worker->qps);
	rv_table_fini(&worker->ctx.handles);
	rv_table_fini(&worker->ctx.srqs);
	rv_events_fini(&worker->events);
	rv_free(worker->host.loopback);
	rv_qp_free(worker->retired);
	return ret;
}
