/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a worker up, and takes it down. */

#include <unistd.h>

#include "host/underlay.h"
#include "worker/cm/manager.h"
#include "worker/ports.h"
#include "worker/qp.h"
#include "worker/rails.h"
#include "worker/remote.h"

/* Each run of a QP that sprays costs a probe and an ACK, which take system calls on some links. */
#define RUN_NS 1000
#define KERNEL_RUN_NS 200000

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

void
rv_worker_init_host(struct rv_worker *worker, struct rv_host *host, struct rv_events *events)
{
	host->ctx = &worker->ctx;
	host->wheel = &worker->wheel;
	host->monitor.removed = fail_qps;
	rv_monitor_init(&host->monitor, events, rv_handle_of(worker));
	rv_routes_init(&host->routes);
	rv_neighbours_init(&host->neighbours);
}

int
rv_worker_init(struct rv_worker *worker, const uint64_t *virtual_clock, uint64_t hz)
{
	worker->virtual_clock = virtual_clock;
	worker->epoll_fd = worker->timer_fd = -1;
	worker->ctx.hz = hz;
	worker->ctx.stamp = &worker->ctx.now;
	worker->ctx.on_first_packet = rv_spray_plan_offer;
	worker->ctx.rail_ops = &rv_rail_ops;
	rv_worker_read_clock(worker);
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->bulk);
	TAILQ_INIT(&worker->next_poll);
	rv_wheel_init(&worker->wheel, hz, worker->ctx.now);
	rv_events_init(&worker->events);
	rv_worker_init_host(worker, &worker->host, &worker->events);
	return rv_table_init(&worker->qps, RV_MAX_QP) ?:
		       rv_table_init(&worker->ctx.handles, RV_MAX_AH);
}

void
rv_worker_use_link(struct rv_worker *worker, struct rv_link *link)
{
	struct rv_ctx *ctx = &worker->ctx;

	worker->link = link;
	worker->burst = link->long_bursts ? RV_LONG_BURST : RV_BURST;
	ctx->medium = rv_link_lowest(link)->medium;
	ctx->run_ticks = rv_ticks(ctx, ctx->medium == RV_MEDIUM_KERNEL ? KERNEL_RUN_NS : RUN_NS);
	ctx->tx_ops = &link->tx_ops;
	ctx->rx_burst = link->rx_burst;
	ctx->stamp = link->clock != NULL ? &link->clock->now : &ctx->now;
}

void
rv_worker_attach(struct rv_worker *worker, const struct rv_interface *interface,
		 struct rv_link *link)
{
	worker->host.interface = worker->host.gids->interface = *interface;
	worker->host.link = link;
	worker->ctx.ports[0] = &link->tx_ops;
	rv_worker_use_link(worker, link);
}

int
rv_worker_fini(struct rv_worker *worker)
{
	int ret = 0;

	rv_manager_close(worker);
	rv_remotes_free(worker);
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
	rv_ports_free(worker);
	rv_pool_unmap(&worker->rails);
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
