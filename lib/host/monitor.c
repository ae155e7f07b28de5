/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks for changes on a timer, off the packet path, and raises the device's events. */

#include <rte_string_fns.h>

#include "host/underlay.h"
#include "link/mlx5dv/sysfs.h"
#include "net/fib.h"
#include "net/kernel.h"

#define PERIOD_NS (RV_MONITOR_PERIOD_MS * UINT64_C(1000000))
#define BACKLOG_PERIOD_NS 1000000

static void
notify(struct rove_device *device, struct rv_event_source *source, enum rove_event_type type,
       enum rv_counter counter)
{
	device->worker.ctx.counters[counter]++;
	rv_event_raise(source, type);
}

/*
 * PORT_ACTIVE and PORT_ERR alternate, and the last one read must give the present state. So if the
 * event to raise is still unread from before, the opposite event, raised since, is discarded.
 */
static void
notify_state(struct rove_device *device, bool up)
{
	struct rv_monitor *monitor = &device->monitor;

	if ((up ? &monitor->up : &monitor->down)->pending != 0)
		rv_event_discard(up ? &monitor->down : &monitor->up);
	if (up)
		notify(device, &monitor->up, ROVE_EVENT_PORT_ACTIVE, RV_PORT_UPS);
	else
		notify(device, &monitor->down, ROVE_EVENT_PORT_ERR, RV_PORT_DOWNS);
}

static void
fail_qps(struct rv_worker *worker)
{
	struct rove_qp_attr failed = {.size = sizeof(failed), .state = ROVE_QPS_ERR};

	for (uint32_t i = 0; i < worker->qps.size; i++) {
		struct rove_qp *qp = worker->qps.objects[i];

		if (qp == NULL || qp->base.state == ROVE_QPS_RESET ||
		    qp->base.state == ROVE_QPS_ERR)
			continue;
		rove_qp_modify(qp, &failed, ROVE_QP_STATE);
		qp->base.failure = "the device was removed, or has failed: close it";
	}
}

static uint32_t
count_lanes(const struct rove_device *device, uint32_t speed_mbps)
{
	uint32_t lanes = 0;

	if (device->monitor.adapter)
		lanes = rv_sysfs_lanes(strchr(device->name, ':') + 1, speed_mbps);
	return lanes ?: rv_lanes(speed_mbps);
}

/* The speed is kept while the port is down, to tell whether it comes back with another. */
static void
take_status(struct rove_device *device, struct rv_port_status now)
{
	struct rv_monitor *monitor = &device->monitor;
	struct rv_port_status before = monitor->port;
	uint32_t lanes = monitor->lanes;
	bool went_down;

	if (before.removed)
		return;
	now.up &= !now.removed;
	if (!now.up)
		now.speed_mbps = before.speed_mbps;
	else if (!before.up || now.speed_mbps != before.speed_mbps)
		lanes = count_lanes(device, now.speed_mbps);
	rte_seqcount_write_begin(&monitor->changes);
	monitor->port = now;
	monitor->lanes = lanes;
	rte_seqcount_write_end(&monitor->changes);
	device->worker.ctx.speed_mbps = now.speed_mbps;

	went_down = before.up && (!now.up || now.downs != before.downs);
	if (went_down)
		notify_state(device, false);
	if (now.up && (went_down || !before.up)) {
		notify_state(device, true);
		rv_neighbours_renew(device);
	}
	if (now.speed_mbps != before.speed_mbps)
		notify(device, &monitor->speed, ROVE_EVENT_DEVICE_SPEED_CHANGE, RV_SPEED_CHANGES);
	if (now.removed) {
		rv_event_raise(&monitor->removal, ROVE_EVENT_DEVICE_FATAL);
		fail_qps(&device->worker);
	}
}

/* Returns false if the kernel could not be asked. */
static bool
follow_interface(struct rove_device *device, const struct rv_kernel_events *news)
{
	struct rv_monitor *monitor = &device->monitor;
	struct rv_interface *interface = rv_port_interface(device);
	struct rv_interface now = {.ifindex = interface->ifindex};
	struct rv_link *link = device->worker.link;
	bool listed = news->addresses && rv_kernel_addresses(&now), changed, gids_changed;
	bool moved = news->has_mac && !rte_is_same_ether_addr(&news->mac, &interface->mac);

	if (moved && link->set_mac != NULL)
		link->set_mac(link, &news->mac);
	rte_seqcount_write_begin(&monitor->changes);
	gids_changed = changed = listed && rv_interface_follow(interface, &now);
	if (news->mtu != 0)
		interface->mtu = RTE_MIN(news->mtu, monitor->mtu_limit ?: UINT32_MAX);
	if (moved)
		interface->mac = news->mac;
	if (device->underlay != NULL && (changed || news->mtu != 0))
		gids_changed = rv_underlay_follow(device);
	rte_seqcount_write_end(&monitor->changes);
	if (gids_changed)
		notify(device, &monitor->gids, ROVE_EVENT_GID_CHANGE, RV_GID_CHANGES);
	if (changed || news->routes)
		rv_routes_invalidate(device);
	return listed || !news->addresses;
}

static void
take_neighbour(void *device, const struct in6_addr *address, const struct rte_ether_addr *mac)
{
	rv_neighbour_update(device, rv_port_interface(device), address, mac);
}

static struct rv_port_status
read_status(struct rove_device *device)
{
	struct rv_monitor *monitor = &device->monitor;
	struct rv_link *link = device->worker.link;
	struct rv_port_status status;

	if (link->status != NULL)
		return link->status(link);
	status = rv_netdev_status(monitor->netdev);
	/* The name may have changed since the last netlink message. */
	if (status.removed && if_indextoname(monitor->ifindex, monitor->netdev) != NULL)
		status = rv_netdev_status(monitor->netdev);
	return status;
}

static void
follow_port(struct rove_device *device, const struct rv_kernel_events *news)
{
	struct rv_monitor *monitor = &device->monitor;
	bool from_kernel = device->worker.link->status == NULL;
	struct rv_port_status status;

	if (news->name[0] != '\0')
		strcpy(monitor->netdev, news->name);
	/* Querying the kernel is slow, so an open device does so only after a link message. */
	if (monitor->port_unknown || (from_kernel && !news->links && !device->inspected))
		return;
	status = read_status(device);
	status.removed |= news->removed;
	if (from_kernel)
		status.downs = monitor->port.downs + news->went_down;
	take_status(device, status);
}

static void
set_timer(struct rove_device *device, uint64_t delay_ns)
{
	struct rv_worker *worker = &device->worker;

	rv_timer_set(&worker->wheel, &device->monitor.timer,
		     worker->ctx.now + rv_ticks(&worker->ctx, delay_ns));
}

static void
check_for_changes(struct rv_timer *timer)
{
	struct rove_device *device = container_of(timer, struct rove_device, monitor.timer);
	struct rv_monitor *monitor = &device->monitor;
	struct rv_link *link = device->worker.link;
	struct rv_kernel_events news = {
		.ifindex = monitor->ifindex,
		.addresses = monitor->addresses_stale,
		.take_neighbour = take_neighbour,
		.context = device,
	};

	if (monitor->news != NULL)
		rv_kernel_read_news(monitor->news, &news);
	/* After an overflow, the older messages in the socket are read before recovering. */
	monitor->news_lost |= news.lost;
	if (monitor->news_lost && !news.more) {
		rv_kernel_recover_news(&news);
		rv_neighbours_renew(device);
		monitor->news_lost = false;
	}
	if (rv_port_interface(device)->resolution == RV_RESOLVE_KERNEL)
		monitor->addresses_stale = !follow_interface(device, &news);
	follow_port(device, &news);
	if (monitor->count_wanted) {
		if (link->count != NULL && !monitor->port.removed)
			link->count(link);
		monitor->count_wanted = false;
	}
	set_timer(device, news.more ? BACKLOG_PERIOD_NS : PERIOD_NS);
}

void
rv_monitor_init(struct rove_device *device)
{
	struct rv_monitor *monitor = &device->monitor;

	monitor->port.up = true;
	monitor->timer = (struct rv_timer){.expires = RV_NEVER, .fire = check_for_changes};
	monitor->up = monitor->down = monitor->gids = monitor->speed = monitor->removal =
		(struct rv_event_source){.events = &device->events, .object = device};
}

int
rv_monitor_start(struct rove_device *device, const struct rv_spec *spec, const char *netdev)
{
	struct rv_monitor *monitor = &device->monitor;
	const struct rv_interface *interface = rv_port_interface(device);
	struct rv_link *link = device->worker.link;

	if (spec->kind == RV_SHM || spec->kind == RV_LOOP ||
	    (spec->kind == RV_GUEST && link->status == NULL))
		return 0;
	monitor->adapter = spec->kind == RV_MLX5DV;
	/* A DPDK port keeps the MTU that it was started with. */
	monitor->mtu_limit = link->status != NULL ? interface->mtu : spec->interface.mtu;
	monitor->ifindex = netdev[0] != '\0' ? (int)if_nametoindex(netdev) : interface->ifindex;
	rte_strscpy(monitor->netdev, netdev, sizeof(monitor->netdev));
	if (link->make != NULL)
		monitor->make = link->make(link);
	else if (netdev[0] != '\0')
		monitor->make = rv_netdev_make(netdev);
	if (monitor->ifindex != 0) {
		int ret = rv_kernel_subscribe(&monitor->news);

		if (ret < 0)
			return ret;
		/* The addresses were read before the EAL started, and may have changed. */
		monitor->addresses_stale = interface->resolution == RV_RESOLVE_KERNEL;
	}
	monitor->port_unknown = link->status == NULL && netdev[0] == '\0';
	if (!monitor->port_unknown)
		monitor->port = read_status(device);
	monitor->lanes = count_lanes(device, monitor->port.speed_mbps);
	device->worker.ctx.speed_mbps = monitor->port.speed_mbps;
	monitor->running = true;
	set_timer(device, PERIOD_NS);
	/* The neighbours may know our addresses from a run on another port. */
	if (spec->kind == RV_PORT && !device->inspected)
		rv_neighbours_renew(device);
	return 0;
}

void
rv_monitor_stop(struct rove_device *device)
{
	rv_kernel_unsubscribe(device->monitor.news);
}

void
rv_monitor_read_hop_limits(struct rove_device *device)
{
	struct rv_interface *interface = rv_port_interface(device), now = *interface;

	rv_fib_read_hop_limits(&now);
	rte_seqcount_write_begin(&device->monitor.changes);
	memcpy(interface->hop_limits, now.hop_limits, sizeof(now.hop_limits));
	rte_seqcount_write_end(&device->monitor.changes);
}

void
rv_monitor_set_address(struct rove_device *device, uint32_t index, struct rv_prefix prefix)
{
	rte_seqcount_write_begin(&device->monitor.changes);
	rv_interface_set(&device->interface, index, prefix);
	rte_seqcount_write_end(&device->monitor.changes);
	notify(device, &device->monitor.gids, ROVE_EVENT_GID_CHANGE, RV_GID_CHANGES);
	rv_routes_invalidate(device);
}
