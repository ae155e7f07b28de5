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
notify(struct rv_host *host, struct rv_event_source *source, enum rove_event_type type,
       enum rv_counter counter)
{
	host->ctx->counters[counter]++;
	rv_event_raise(source, type);
}

/*
 * PORT_ACTIVE and PORT_ERR alternate, and the last one read must give the present state. So if the
 * event to raise is still unread from before, the opposite event, raised since, is discarded.
 */
static void
notify_state(struct rv_host *host, bool up)
{
	struct rv_monitor *monitor = &host->monitor;

	if ((up ? &monitor->up : &monitor->down)->pending != 0)
		rv_event_discard(up ? &monitor->down : &monitor->up);
	if (up)
		notify(host, &monitor->up, ROVE_EVENT_PORT_ACTIVE, RV_PORT_UPS);
	else
		notify(host, &monitor->down, ROVE_EVENT_PORT_ERR, RV_PORT_DOWNS);
}

static uint32_t
count_lanes(const struct rv_host *host, uint32_t speed_mbps)
{
	uint32_t lanes = 0;

	if (host->monitor.ibdev != NULL)
		lanes = rv_sysfs_lanes(host->monitor.ibdev, speed_mbps);
	return lanes ?: rv_lanes(speed_mbps);
}

static bool
went_down(struct rv_port_status before, struct rv_port_status now)
{
	return before.up && (!now.up || now.downs != before.downs);
}

static bool
came_up(struct rv_port_status before, struct rv_port_status now)
{
	return now.up && (went_down(before, now) || !before.up);
}

void
rv_monitor_report(struct rv_host *host, struct rv_port_status before, struct rv_port_status now)
{
	struct rv_monitor *monitor = &host->monitor;

	if (went_down(before, now))
		notify_state(host, false);
	if (came_up(before, now))
		notify_state(host, true);
	if (now.speed_mbps != before.speed_mbps)
		notify(host, &monitor->speed, ROVE_EVENT_DEVICE_SPEED_CHANGE, RV_SPEED_CHANGES);
	if (now.removed) {
		rv_event_raise(&monitor->removal, ROVE_EVENT_DEVICE_FATAL);
		monitor->removed(host);
	}
}

/* The speed is kept while the port is down, to tell whether it comes back with another. */
static void
take_status(struct rv_host *host, struct rv_port_status now)
{
	struct rv_monitor *monitor = &host->monitor;
	struct rv_port_status before = monitor->port;
	uint32_t lanes = monitor->lanes;

	if (before.removed)
		return;
	now.up &= !now.removed;
	if (!now.up)
		now.speed_mbps = before.speed_mbps;
	else if (!before.up || now.speed_mbps != before.speed_mbps)
		lanes = count_lanes(host, now.speed_mbps);
	rte_seqcount_write_begin(&monitor->changes);
	monitor->port = now;
	monitor->lanes = lanes;
	rte_seqcount_write_end(&monitor->changes);
	host->ctx->speed_mbps = now.speed_mbps;

	if (came_up(before, now))
		rv_neighbours_renew(host);
	if (monitor->port_changed != NULL)
		monitor->port_changed(host);
	else
		rv_monitor_report(host, before, now);
}

void
rv_monitor_read_gids(struct rv_host *host)
{
	const struct rv_interface *table = &host->gids->interface;
	struct rv_interface *interface = &host->interface;
	bool changed;

	pthread_mutex_lock(&host->gids->lock);
	changed = memcmp(interface->addresses, table->addresses, sizeof(table->addresses)) != 0;
	rte_seqcount_write_begin(&host->monitor.changes);
	memcpy(interface->addresses, table->addresses, sizeof(table->addresses));
	interface->address_count = table->address_count;
	rte_seqcount_write_end(&host->monitor.changes);
	pthread_mutex_unlock(&host->gids->lock);
	if (!changed)
		return;
	notify(host, &host->monitor.gids, ROVE_EVENT_GID_CHANGE, RV_GID_CHANGES);
	rv_routes_invalidate(host);
}

/*
 * Returns false if the kernel could not be asked. It is asked under the lock, so that no worker
 * puts an older answer into the GID table after another has put a newer one.
 */
static bool
follow_addresses(struct rv_host *host)
{
	struct rv_underlay *underlay = host->underlay;
	struct rv_interface now = {.ifindex = rv_port_interface(host)->ifindex};
	bool listed, outer_changed;

	pthread_mutex_lock(&host->gids->lock);
	listed = rv_kernel_addresses(&now);
	outer_changed =
		listed && underlay != NULL && rv_interface_follow(&underlay->interface, &now);
	if (underlay != NULL ? outer_changed && underlay->shares_addresses : listed)
		rv_interface_follow(&host->gids->interface, &now);
	pthread_mutex_unlock(&host->gids->lock);
	if (outer_changed)
		rv_routes_invalidate(host);
	rv_monitor_read_gids(host);
	return listed;
}

static void
follow_interface(struct rv_host *host, const struct rv_kernel_events *news)
{
	struct rv_link *link = rv_link_lowest(host->link);
	struct rv_monitor *monitor = &host->monitor;
	struct rv_interface *interface = rv_port_interface(host);
	bool moved = news->has_mac && !rte_is_same_ether_addr(&news->mac, &interface->mac);

	if (moved && link->set_mac != NULL)
		link->set_mac(link, &news->mac);
	rte_seqcount_write_begin(&monitor->changes);
	if (news->mtu != 0)
		interface->mtu = RTE_MIN(news->mtu, monitor->mtu_limit ?: UINT32_MAX);
	if (moved)
		interface->mac = news->mac;
	if (host->underlay != NULL)
		rv_underlay_follow_mtu(host);
	rte_seqcount_write_end(&monitor->changes);
	if (news->routes)
		rv_routes_invalidate(host);
	monitor->addresses_stale = news->addresses && !follow_addresses(host);
}

static void
take_neighbour(void *host, const struct in6_addr *address, const struct rte_ether_addr *mac)
{
	rv_neighbour_update(host, rv_port_interface(host), address, mac);
}

static struct rv_port_status
read_status(struct rv_host *host)
{
	struct rv_monitor *monitor = &host->monitor;
	struct rv_link *link = rv_link_lowest(host->link);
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
follow_port(struct rv_host *host, const struct rv_kernel_events *news)
{
	struct rv_monitor *monitor = &host->monitor;
	bool from_kernel = rv_link_lowest(host->link)->status == NULL;
	struct rv_port_status status;

	if (news->name[0] != '\0')
		strcpy(monitor->netdev, news->name);
	/* Querying the kernel is slow, so an open device does so only after a link message. */
	if (monitor->port_unknown || (from_kernel && !news->links && !host->inspected))
		return;
	status = read_status(host);
	status.removed |= news->removed;
	if (from_kernel)
		status.downs = monitor->port.downs + news->went_down;
	take_status(host, status);
}

static void
check_for_changes(struct rv_timer *timer)
{
	struct rv_host *host = container_of(timer, struct rv_host, monitor.timer);
	struct rv_monitor *monitor = &host->monitor;
	struct rv_link *link = monitor->bond ?: rv_link_lowest(host->link);
	struct rv_kernel_events news = {
		.ifindex = monitor->ifindex,
		.addresses = monitor->addresses_stale,
		.take_neighbour = take_neighbour,
		.context = host,
	};

	if (monitor->news != NULL)
		rv_kernel_read_news(monitor->news, &news);
	/* After an overflow, the older messages in the socket are read before recovering. */
	monitor->news_lost |= news.lost;
	if (monitor->news_lost && !news.more) {
		rv_kernel_recover_news(&news);
		rv_neighbours_renew(host);
		monitor->news_lost = false;
	}
	if (rv_port_interface(host)->resolution == RV_RESOLVE_KERNEL)
		follow_interface(host, &news);
	if (atomic_exchange(&monitor->gids_stale, false))
		rv_monitor_read_gids(host);
	follow_port(host, &news);
	if (monitor->count_wanted) {
		if (link->count != NULL && !monitor->port.removed)
			link->count(link);
		monitor->count_wanted = false;
	}
	rv_host_fire_in(host, &monitor->timer, news.more ? BACKLOG_PERIOD_NS : PERIOD_NS);
}

void
rv_monitor_init(struct rv_monitor *monitor, struct rv_events *events, void *object)
{
	monitor->port.up = true;
	monitor->timer = (struct rv_timer){.expires = RV_NEVER, .fire = check_for_changes};
	monitor->up = monitor->down = monitor->gids = monitor->speed = monitor->removal =
		(struct rv_event_source){.events = events, .object = object};
}

int
rv_monitor_start(struct rv_host *host, const struct rv_monitor_attr *attr)
{
	struct rv_monitor *monitor = &host->monitor;
	const struct rv_interface *interface = rv_port_interface(host);
	struct rv_link *link = rv_link_lowest(host->link);
	const char *netdev = attr->netdev;

	monitor->ibdev = attr->ibdev;
	/* A DPDK port keeps the MTU that it was started with. */
	monitor->mtu_limit = link->status != NULL ? interface->mtu : attr->mtu_limit;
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
		monitor->port = read_status(host);
	monitor->lanes = count_lanes(host, monitor->port.speed_mbps);
	host->ctx->speed_mbps = monitor->port.speed_mbps;
	monitor->running = true;
	rv_host_fire_in(host, &monitor->timer, PERIOD_NS);
	return 0;
}

void
rv_monitor_stop(struct rv_host *host)
{
	rv_kernel_unsubscribe(host->monitor.news);
}

void
rv_monitor_read_hop_limits(struct rv_host *host)
{
	struct rv_interface *interface = rv_port_interface(host), now = *interface;

	rv_fib_read_hop_limits(&now);
	rte_seqcount_write_begin(&host->monitor.changes);
	memcpy(interface->hop_limits, now.hop_limits, sizeof(now.hop_limits));
	rte_seqcount_write_end(&host->monitor.changes);
}
