/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows changes to a device's port, and to the kernel's addresses, routes and neighbours. */
#ifndef RV_HOST_MONITOR_H
#define RV_HOST_MONITOR_H

#include <net/if.h>
#include <stdatomic.h>

#include <rte_seqcount.h>

#include "device/spec.h"
#include "net/netdev.h"
#include "os/timer_wheel.h"
#include "queue/event.h"

#define RV_MONITOR_PERIOD_MS 100

struct rv_monitor {
	/* Lets another thread read the four members below, and the device's interface. */
	rte_seqcount_t changes;
	struct rv_port_status port;
	uint32_t lanes;
	bool port_unknown;
	struct rv_port_identity make;

	/* Set by another thread, and cleared once the port's own counters have been read. */
	atomic_bool count_wanted;
	bool running;
	bool addresses_stale, news_lost;
	char netdev[IF_NAMESIZE]; /* gives the port's state if the link cannot; or empty */
	int ifindex;		  /* whose netlink messages are read */
	bool adapter;
	uint32_t mtu_limit;	 /* or 0 */
	struct mnl_socket *news; /* the netlink subscription, or NULL */
	struct rv_timer timer;
	/* One for each type, so that events keep the order in which they happened. */
	struct rv_event_source up, down, gids, speed, removal;
};

/* Until rv_monitor_start(), the port counts as up. */
void rv_monitor_init(struct rove_device *device);
/* For an attached device. `netdev` names the kernel interface that is its port, or is empty. */
int rv_monitor_start(struct rove_device *device, const struct rv_spec *spec, const char *netdev);
void rv_monitor_stop(struct rove_device *device);

/* Reads the kernel's default hop limits again. */
void rv_monitor_read_hop_limits(struct rove_device *device);
/* Changes an address that is not the kernel's. An all-zero `prefix` deletes the address. */
void rv_monitor_set_address(struct rove_device *device, uint32_t index, struct rv_prefix prefix);

#endif
