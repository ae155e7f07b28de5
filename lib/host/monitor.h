/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows changes to a device's port, and to the kernel's addresses, routes and neighbours. */
#ifndef RV_HOST_MONITOR_H
#define RV_HOST_MONITOR_H

#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>

#include <rte_seqcount.h>

#include "link/link.h"
#include "os/timer_wheel.h"
#include "queue/event.h"

#define RV_MONITOR_PERIOD_MS 100

struct rv_host;

/* The GID table that a device's workers share, so that an address has the same index on all. */
struct rv_gids {
	pthread_mutex_t lock;
	struct rv_interface interface; /* only its addresses count */
};

struct rv_monitor_attr {
	const char *netdev; /* the kernel interface that gives the port's state, or "" */
	const char *ibdev;  /* the adapter, or NULL */
	uint32_t mtu_limit; /* from the spec, or 0 */
};

struct rv_monitor {
	/* Lets another thread read the four members below, and the host's interface. */
	rte_seqcount_t changes;
	struct rv_port_status port;
	uint32_t lanes;
	bool port_unknown;
	struct rv_port_identity make;

	/* Set by another thread, and cleared once the port's own counters have been read. */
	atomic_bool count_wanted;
	atomic_bool gids_stale; /* another thread has changed the GID table, and could not say so */
	bool running;
	bool addresses_stale, news_lost;
	char netdev[IF_NAMESIZE]; /* gives the port's state if the link cannot; or empty */
	int ifindex;		  /* whose netlink messages are read */
	const char *ibdev;	  /* or NULL */
	uint32_t mtu_limit;	  /* or 0 */
	struct mnl_socket *news;  /* the netlink subscription, or NULL */
	struct rv_timer timer;
	void (*removed)(struct rv_host *host); /* the port is gone for good */
	/* Only with several ports. The callback replaces the port's events, and the bond counts. */
	void (*port_changed)(struct rv_host *host);
	struct rv_link *bond;
	/* One for each type, so that events keep the order in which they happened. */
	struct rv_event_source up, down, gids, speed, removal;
};

/* Until rv_monitor_start(), the port counts as up. Its events are about `object`. */
void rv_monitor_init(struct rv_monitor *monitor, struct rv_events *events, void *object);
/* For an attached host that has a port. */
int rv_monitor_start(struct rv_host *host, const struct rv_monitor_attr *attr);
void rv_monitor_stop(struct rv_host *host);

/* Raises the device's events for a change in the state of its port. */
void rv_monitor_report(struct rv_host *host, struct rv_port_status before,
		       struct rv_port_status now);
/* Reads the kernel's default hop limits again. */
void rv_monitor_read_hop_limits(struct rv_host *host);
/* Brings the host's addresses up to date with the device's GID table. */
void rv_monitor_read_gids(struct rv_host *host);

#endif
