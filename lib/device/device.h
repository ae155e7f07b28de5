/* SPDX-License-Identifier: BSD-3-Clause */
/* A device: an interface, its memory keys, and the worker that serves it. */
#ifndef RV_DEVICE_DEVICE_H
#define RV_DEVICE_DEVICE_H

#include "device/spec.h"
#include "device/telemetry.h"
#include "host/monitor.h"
#include "host/neighbour.h"
#include "worker/group.h"
#include "worker/worker.h"

struct rove_device {
	struct rv_worker worker;
	struct rv_owner owner;
	struct rv_guest *guest; /* its lowest link in guest mode, else NULL */
	struct rv_keys keys;
	struct rv_table handles;
	struct rv_events events;
	struct rv_manager *manager; /* of connections; NULL until it is needed */
	struct rv_heap heap;
	struct rv_interface interface;
	struct rv_underlay *underlay; /* NULL without a tunnel */
	LIST_HEAD(, rv_group) groups;
	uint32_t group_count;
	/* Protection domains, completion queues, connection IDs and device memory. */
	atomic_uint users;
	uint32_t modes_off; /* see struct rv_spec */
	char name[RV_NAME_SIZE];
	/* For sleeping; -1 until rove_device_fd() is called. */
	int epoll_fd, timer_fd;
	bool link_wakes;
	bool inspected; /* it has no port, and can have no objects */
	struct rv_monitor monitor;
	struct rv_telemetry telemetry;
	struct rv_routes routes;
	struct rv_neighbours neighbours;
};

extern const char *const rv_counter_names[RV_COUNTER_COUNT];

/*
 * A device is made in two steps, since its link needs its heap and counters. With a
 * `virtual_clock` it needs no EAL, which is how the simulator runs it.
 */
int rv_device_create(const struct rv_heap *heap, const uint64_t *virtual_clock, uint64_t hz,
		     struct rove_device **device);
/* From now on the device owns the link. */
void rv_device_attach(struct rove_device *device, const char *name,
		      const struct rv_interface *interface, struct rv_link *link);

/* The error of a call that would make an object on a device from rove_device_inspect(). */
int rv_refuse_inspected(const struct rove_device *device);

/* Worker 0, which has the device's protection domains and keys. */
static inline struct rove_device *
rv_device_first(struct rove_device *device)
{
	return device->owner.group != NULL ? device->owner.group->workers[0] : device;
}

static inline bool
rv_device_has_siblings(const struct rove_device *device)
{
	return device->owner.group != NULL && device->owner.group->count > 1;
}

/* rove_device_query(), on the calling thread. */
int rv_device_describe(const struct rove_device *device, struct rove_device_info *info);

/* In these two, `interface` is the device's own, or its tunnel's underlay. */
void rv_host_send(struct rove_device *device, const struct rv_interface *interface,
		  const uint8_t *frame, uint32_t len);
/* Takes a frame that is not RoCE, and returns its counter. */
__rte_cold enum rv_counter rv_host_input(struct rove_device *device,
					 const struct rv_interface *interface,
					 const struct rv_frame *frame);

/* A QP's modes as far as the device's options allow them. */
static inline uint32_t
rv_device_modes(const struct rove_device *device, uint32_t modes)
{
	return (modes | device->modes_off) & ~(device->modes_off & ROVE_QP_SELECTIVE_RECOVERY);
}

/* The most that headers and the ICRC add to a payload, within the Ethernet MTU. */
static inline uint32_t
rv_roce_overhead(bool ipv6)
{
	return RV_MAX_OVERHEAD -
	       (ipv6 ? 0 : sizeof(struct rte_ipv6_hdr) - sizeof(struct rte_ipv4_hdr));
}

/* The largest path MTU that the interface carries to a peer of this family. */
uint32_t rv_device_path_mtu(const struct rove_device *device, bool ipv6);

#endif
