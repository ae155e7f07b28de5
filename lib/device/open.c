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
#include "os/dpdk_log.h"
#include "os/eal.h"
#include "os/tsc.h"

#define KNOWN_FLAGS (ROVE_DEVICE_ADAPTER_CLOCK | ROVE_DEVICE_NO_EAL | ROVE_DEVICE_OWN_TELEMETRY)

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

/* `attr->first` is set here, for the next worker. */
static int
open_link(struct rv_opening *opening, struct rv_worker *worker, struct rv_link_attr *attr,
	  struct rv_link **link)
{
	const struct rv_kind *kind = opening->spec.kind;
	int ret = attr->workers > 0 ? rv_owner_start(&worker->owner) : 0;

	attr->counters = worker->ctx.counters;
	attr->interface = &worker->host.interface;
	rv_dpdk_log_hold();
	ret = rv_dpdk_log_release(ret ?: kind->open(opening, attr, link));
	if (ret < 0)
		return ret;
	attr->first = attr->first ?: *link;
	worker->guest = kind->addressing == RV_GUEST ? rv_guest_of(*link) : NULL;
	worker->has_siblings = attr->workers > 1;
	return add_layers(&opening->spec, &worker->host, attr, link);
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
add_worker(struct rv_opening *opening, struct rv_device *device, struct rv_link_attr *attr)
{
	struct rv_link *link = &idle_link;
	struct rv_worker *worker;
	int ret = rv_device_add_worker(device, NULL, rv_tsc_hz(), &worker);

	if (ret == 0 && opening->attr != NULL)
		ret = open_link(opening, worker, attr, &link);
	if (ret != 0)
		return ret;
	worker->host.inspected = opening->attr == NULL;
	rv_worker_attach(worker, &opening->interface, link);
	device->keys.dma = link->dma;
	return start_host(opening, &device->spec, &worker->host);
}

static int
create(struct rv_opening *opening, bool hugepages, struct rove_device **result)
{
	struct rv_link_attr attr = {.workers = opening->attr != NULL ? opening->attr->workers : 0};
	struct rv_device *device;
	int ret = rv_device_create(&opening->spec, &(struct rv_heap){opening->port.node, hugepages},
				   &device);

	if (ret < 0)
		return ret;
	attr.heap = &device->heap;
	do
		ret = add_worker(opening, device, &attr);
	while (ret == 0 && ++attr.index < attr.workers);
	if (ret < 0) {
		rv_device_close(device);
		return ret;
	}
	if (opening->attr != NULL)
		rv_telemetry_add(device, opening->attr->flags & ROVE_DEVICE_OWN_TELEMETRY);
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

int
rv_device_open(const char *spec, const struct rove_device_attr *attr, struct rove_device **result)
{
	struct rv_opening opening = {.attr = attr, .port.node = RV_ANY_NODE};
	int ret = rv_spec_parse(rv_spec_or_default(spec), &opening.spec), lock_fd;
	const struct rv_kind *kind = opening.spec.kind;

	if (ret == 0 && attr != NULL)
		ret = check_attr(&opening.spec, attr);
	if (ret == 0)
		ret = kind->describe(&opening);
	if (ret != 0)
		return ret;
	if (attr != NULL && (attr->flags & ROVE_DEVICE_NO_EAL) && kind->needs_eal)
		return rv_fail(ENOTSUP, "%s needs the EAL", opening.spec.name);
	if (attr == NULL || (attr->flags & ROVE_DEVICE_NO_EAL))
		return create(&opening, false, result);

	lock_fd = rv_eal_lock_hugepages(rv_free_hugepage_bytes(RV_ANY_NODE));
	ret = rv_eal_start(kind->find_port != NULL ? opening.spec.target : NULL, attr,
			   rv_free_hugepage_bytes(opening.port.node));
	if (ret == 0 && kind->find_port != NULL) {
		rv_dpdk_log_hold();
		ret = rv_dpdk_log_release(kind->find_port(&opening));
	}
	if (ret == 0)
		ret = create(&opening, rte_eal_has_hugepages(), result);
	if (lock_fd >= 0)
		close(lock_fd);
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

int
rv_device_grow(struct rv_device *device, struct rv_worker **result)
{
	const struct rv_worker *first = device->workers[0];
	struct rv_link_attr attr = {.heap = &device->heap, .index = device->worker_count};
	struct rv_opening opening = {device->spec, &(struct rove_device_attr){0},
				     .port.node = RV_ANY_NODE};
	int ret;

	if (device->spec.kind->needs_eal || device->spec.interface.underlay ||
	    !first->link->shared || first->owner.threaded || first->host.inspected)
		return rv_fail(ENOTSUP, "%s cannot gain a worker", device->spec.name);
	if (attr.index == ROVE_MAX_WORKERS || count_slots(first->link) >= RV_USABLE_SLOTS / 2)
		return rv_fail(EUSERS, "%s has too many workers for another", device->spec.name);
	ret = device->spec.kind->describe(&opening);
	if (ret != 0)
		return ret;
	/* All workers must give an address the same GID index. */
	opening.interface = first->host.interface;
	opening.spec.faults.seed += attr.index;
	rv_telemetry_remove(device);
	ret = add_worker(&opening, device, &attr);
	if (ret == 0)
		*result = device->workers[attr.index];
	else if (device->worker_count > attr.index)
		rv_device_remove_worker(device);
	rv_telemetry_add(device, false);
	return ret;
}
