/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a spec into a device: finds its interface, starts the EAL, and stacks its link. */

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "device/kind.h"
#include "device/telemetry.h"
#include "diag/error.h"
#include "host/underlay.h"
#include "link/ethdev/guest.h"
#include "mem/watch.h"
#include "os/dpdk_log.h"
#include "os/eal.h"
#include "os/tsc.h"
#include "worker/ports.h"

#define SLOT_TRIES 16
#define KNOWN_FLAGS                                                                   \
	(ROVE_DEVICE_ADAPTER_CLOCK | ROVE_DEVICE_NO_EAL | ROVE_DEVICE_OWN_TELEMETRY | \
	 ROVE_DEVICE_WATCH_UNMAPPING)

static unsigned int
receive_nothing(struct rv_link *link __rte_unused, struct rv_frame *frames __rte_unused)
{
	return 0;
}

static uint8_t *
reserve_nothing(struct rv_tx_ops *tx_ops __rte_unused, uint32_t qpn __rte_unused,
		uint32_t len __rte_unused)
{
	return NULL;
}

static bool
flush_nothing(struct rv_link *link __rte_unused)
{
	return false;
}

static int
close_nothing(struct rv_link *link __rte_unused)
{
	return 0;
}

/* The link of every device that is only inspected. */
static struct rv_link idle_link = {
	{.reserve = reserve_nothing}, receive_nothing, flush_nothing, .close = close_nothing};

/*
 * Stacks the link's layers. Capture lies below fault injection, so that it shows what was really
 * sent, and above a tunnel, whose header the adapter may add.
 */
static int
add_layers(struct rv_spec *spec, struct rv_host *host, const struct rv_link_attr *attr,
	   struct rv_link **link)
{
	struct rv_faults *faults = &spec->faults;
	char path[sizeof(spec->capture) + sizeof(".65535")];
	int ret = spec->interface.underlay ? rv_underlay_wrap(host, attr, link) : 0;

	snprintf(path, sizeof(path), attr->index > 0 ? "%s.%u" : "%s", spec->capture, attr->index);
	faults->seed += attr->index > 0;
	if (ret == 0 && spec->capture[0] != '\0')
		ret = rv_capture_wrap(attr, path, link);
	if (ret == 0 && faults->loss + faults->reorder + faults->dup + faults->corrupt > 0)
		ret = rv_faults_wrap(attr, faults, link);
	if (ret < 0)
		(*link)->close(*link);
	return ret;
}

/* A device that is being opened. */
struct plan {
	struct rv_specs specs;
	const struct rove_device_attr *attr; /* NULL if it is only inspected */
	struct rv_opening ports[RV_MAX_PORTS];
	struct rv_link *first_links[RV_MAX_PORTS]; /* worker 0's, for the later workers */
};

static int
open_link(struct plan *plan, unsigned int port, struct rv_worker *worker, struct rv_host *host,
	  struct rv_link **link)
{
	struct rv_opening *opening = &plan->ports[port];
	const struct rv_kind *kind = opening->spec.kind;
	const struct rv_link_attr attr = {
		.heap = host->heap,
		.counters = worker->ctx.counters,
		.workers = plan->attr->workers,
		.interface = &host->interface,
		.index = worker->index,
		.slot = port > 0 ? worker->link->slot : 0,
		.first = plan->first_links[port],
	};
	int ret;

	rv_dpdk_log_hold();
	ret = rv_dpdk_log_release(kind->open(opening, &attr, link));
	if (ret < 0)
		return ret;
	if (worker->index == 0)
		plan->first_links[port] = *link;
	worker->guest = kind->addressing == RV_GUEST ? rv_guest_of(*link) : NULL;
	worker->has_siblings = attr.workers > 1;
	return add_layers(&opening->spec, host, &attr, link);
}

static int
start_host(const struct rv_opening *opening, const struct rv_spec *spec, struct rv_host *host)
{
	enum rv_addressing addressing = spec->kind->addressing;
	int ret = spec->interface.underlay ? rv_underlay_start(host, &spec->tunnel) : 0;

	if (ret < 0 || addressing == RV_LOCAL ||
	    (addressing == RV_GUEST && rv_link_lowest(host->link)->status == NULL))
		return ret;
	ret = rv_monitor_start(host,
			       &(struct rv_monitor_attr){opening->port.netdev,
							 opening->adapter ? spec->target : NULL,
							 spec->interface.mtu});
	if (opening->adapter && host->inspected)
		host->monitor.make = opening->port.make;
	/* The neighbours may know our addresses from a run on another port. */
	if (ret == 0 && spec->kind->find_port != NULL && !host->inspected)
		rv_neighbours_renew(host);
	return ret;
}

static int
add_port(struct plan *plan, unsigned int index, struct rv_worker *worker)
{
	const struct rv_spec *spec = &worker->device->specs.at[index];
	struct rv_port *port = rv_port_create(worker, spec->name);
	struct rv_link *link = &idle_link;
	int ret = port != NULL ? 0 : -ENOMEM;

	if (ret == 0 && plan->attr != NULL)
		ret = open_link(plan, index, worker, &port->host, &link);
	if (ret != 0) {
		rv_free(port);
		return ret;
	}
	rv_port_attach(worker, port, &plan->ports[index].interface, link);
	return start_host(&plan->ports[index], spec, &port->host);
}

static int
try_worker(struct plan *plan, struct rv_device *device)
{
	struct rv_link *link = &idle_link;
	struct rv_worker *worker;
	int ret = rv_device_add_worker(device, NULL, rv_tsc_hz(), &worker);

	if (ret == 0 && plan->attr != NULL && plan->attr->workers > 0)
		ret = rv_owner_start(&worker->owner);
	if (ret == 0 && plan->attr != NULL)
		ret = open_link(plan, 0, worker, &worker->host, &link);
	if (ret != 0)
		return ret;
	worker->host.inspected = plan->attr == NULL;
	rv_worker_attach(worker, &plan->ports->interface, link);
	ret = start_host(plan->ports, device->specs.at, &worker->host);
	for (unsigned int i = 1; ret == 0 && i < plan->specs.count; i++)
		ret = add_port(plan, i, worker);
	if (ret == 0 && worker->ports != NULL)
		rv_ports_start(worker);
	device->keys.dma = worker->link->dma;
	return ret;
}

/* The first port draws the worker's slot at random, and another process may have it on the next. */
static int
add_worker(struct plan *plan, struct rv_device *device)
{
	uint32_t before = device->worker_count;
	int ret = -EAGAIN;

	for (int i = 0; ret == -EAGAIN && i < (plan->specs.count > 1 ? SLOT_TRIES : 1); i++) {
		ret = try_worker(plan, device);
		if (ret < 0 && device->worker_count > before)
			rv_device_remove_worker(device);
		if (ret < 0 && before == 0)
			memset(plan->first_links, 0, sizeof(plan->first_links));
	}
	return ret;
}

static int
create(struct plan *plan, bool hugepages, struct rove_device **result)
{
	uint32_t workers = plan->attr != NULL ? plan->attr->workers : 0;
	struct rv_device *device;
	int ret = rv_device_create(&plan->specs,
				   &(struct rv_heap){plan->ports->port.node, hugepages}, &device);

	if (ret < 0)
		return ret;
	do
		ret = add_worker(plan, device);
	while (ret == 0 && device->worker_count < workers);
	if (ret < 0) {
		rv_device_close(device);
		return ret;
	}
	if (plan->attr != NULL)
		rv_telemetry_add(device, plan->attr->flags & ROVE_DEVICE_OWN_TELEMETRY);
	if (plan->attr != NULL && (plan->attr->flags & ROVE_DEVICE_WATCH_UNMAPPING))
		rv_watch_start();
	*result = rv_handle_of(device->workers[0]);
	return 0;
}

static int
check_attr(const struct rv_spec *spec, const struct rove_device_attr *attr)
{
	bool guest = spec->kind->addressing == RV_GUEST;

	if (attr->flags & ~KNOWN_FLAGS)
		return rv_fail(EINVAL, "unknown device flags %#x", attr->flags & ~KNOWN_FLAGS);
	if ((attr->flags & ROVE_DEVICE_OWN_TELEMETRY) && !(attr->flags & ROVE_DEVICE_NO_EAL))
		return rv_fail(EINVAL,
			       "the EAL serves telemetry: leave out ROVE_DEVICE_OWN_TELEMETRY");
	if (attr->workers > ROVE_MAX_WORKERS)
		return rv_fail(EINVAL, "%u workers are over the limit of %u", attr->workers,
			       ROVE_MAX_WORKERS);
	if (guest && attr->guest == NULL)
		return rv_fail(EINVAL,
			       "%s needs a struct rove_guest_attr, and a program that feeds it",
			       spec->name);
	if (!guest && attr->guest != NULL)
		return rv_fail(EINVAL, "a struct rove_guest_attr is only for the spec 'guest'");
	return 0;
}

static int
describe_ports(struct plan *plan)
{
	const struct rove_device_attr *attr = plan->attr;

	for (unsigned int i = 0; i < plan->specs.count; i++) {
		struct rv_opening *opening = &plan->ports[i];
		const struct rv_kind *kind = plan->specs.at[i].kind;
		int ret;

		*opening = (struct rv_opening){plan->specs.at[i], attr, .port.node = RV_ANY_NODE};
		ret = kind->describe(opening);
		if (ret != 0)
			return ret;
		if (attr != NULL && (attr->flags & ROVE_DEVICE_NO_EAL) && kind->needs_eal)
			return rv_fail(ENOTSUP, "%s needs the EAL", opening->spec.name);
	}
	return 0;
}

/* The EAL starts with the first DPDK port, and probes the others later. */
static int
start_eal(struct plan *plan)
{
	const char *target = NULL;
	int ret;

	for (unsigned int i = plan->specs.count; i-- > 0;)
		if (plan->specs.at[i].kind->find_port != NULL)
			target = plan->specs.at[i].target;
	ret = rv_eal_start(target, plan->attr, rv_free_hugepage_bytes(plan->ports->port.node));
	for (unsigned int i = 0; ret == 0 && i < plan->specs.count; i++) {
		if (plan->specs.at[i].kind->find_port == NULL)
			continue;
		rv_dpdk_log_hold();
		ret = rv_dpdk_log_release(plan->specs.at[i].kind->find_port(&plan->ports[i]));
	}
	return ret;
}

static int
open_planned(struct plan *plan, struct rove_device **result)
{
	const struct rove_device_attr *attr = plan->attr;
	int ret = (attr != NULL ? check_attr(plan->specs.at, attr) : 0) ?: describe_ports(plan);
	int lock_fd;

	if (ret != 0)
		return ret;
	if (attr == NULL || (attr->flags & ROVE_DEVICE_NO_EAL))
		return create(plan, false, result);

	lock_fd = rv_eal_lock_hugepages(rv_free_hugepage_bytes(RV_ANY_NODE));
	ret = start_eal(plan) ?: create(plan, rte_eal_has_hugepages(), result);
	if (lock_fd >= 0)
		close(lock_fd);
	return ret;
}

/* A plan is too large for the stack of a program's thread. */
static struct plan *
create_plan(const struct rove_device_attr *attr)
{
	struct plan *plan =
		rv_alloc(&(struct rv_heap){.node = RV_ANY_NODE}, sizeof(*plan), "a device");

	if (plan != NULL)
		plan->attr = attr;
	return plan;
}

int
rv_device_open(const char *spec, const struct rove_device_attr *attr, struct rove_device **result)
{
	struct plan *plan = create_plan(attr);
	int ret;

	if (plan == NULL)
		return -ENOMEM;
	ret = rv_specs_parse(rv_spec_or_default(spec), &plan->specs) ?: open_planned(plan, result);
	rv_free(plan);
	return ret;
}

static uint32_t
count_slots(const struct rv_link *link)
{
	uint32_t count = 1;

	for (uint32_t slot = RV_FIRST_SLOT; slot < RV_FIRST_SLOT + RV_USABLE_SLOTS; slot++)
		count += slot != link->slot && rv_is_claimed(&link->claims, slot);
	return count;
}

static bool
can_grow(const struct rv_device *device)
{
	struct rv_worker *first = device->workers[0];

	for (unsigned int i = 0; i < device->specs.count; i++)
		if (device->specs.at[i].kind->needs_eal || device->specs.at[i].interface.underlay ||
		    !rv_worker_host(first, i)->link->shared)
			return false;
	return !first->owner.threaded && !first->host.inspected;
}

int
rv_device_grow(struct rv_device *device, struct rv_worker **result)
{
	const struct rv_worker *first = device->workers[0];
	const struct rove_device_attr attr = {0};
	const uint32_t index = device->worker_count;
	struct plan *plan;
	int ret;

	if (!can_grow(device))
		return rv_fail(ENOTSUP, "%s cannot gain a worker", device->specs.name);
	if (index == ROVE_MAX_WORKERS || count_slots(first->link) >= RV_USABLE_SLOTS / 2)
		return rv_fail(EUSERS, "%s has too many workers for another", device->specs.name);
	plan = create_plan(&attr);
	if (plan == NULL)
		return -ENOMEM;
	plan->specs = device->specs;
	for (unsigned int i = 0; i < plan->specs.count; i++)
		plan->specs.at[i].faults.seed += index;
	ret = describe_ports(plan);
	if (ret == 0) {
		/* All workers must give an address the same GID index. */
		plan->ports->interface = first->host.interface;
		rv_telemetry_remove(device);
		ret = add_worker(plan, device);
		rv_telemetry_add(device, false);
	}
	if (ret == 0)
		*result = device->workers[index];
	rv_free(plan);
	return ret;
}
