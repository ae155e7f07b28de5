/* SPDX-License-Identifier: BSD-3-Clause */
/* A device: its workers, and the name, heap, addresses and memory keys that they share. */
#ifndef RV_DEVICE_DEVICE_H
#define RV_DEVICE_DEVICE_H

#include "device/spec.h"
#include "worker/remote.h"

struct rv_device {
	struct rv_specs specs;
	struct rv_heap heap;
	struct rv_keys keys;
	struct rv_gids gids;
	struct rv_address_cache address_cache;
	/* Protection domains, completion queues, connection IDs and device memory. */
	atomic_uint users;
	uint32_t worker_count;
	struct rv_worker *workers[ROVE_MAX_WORKERS];
	/* Telemetry knows worker N by `first_id + N`. */
	bool listed;
	uint32_t first_id;
	TAILQ_ENTRY(rv_device) link;
};

/* As rove_device_open(), with whole structs; or without `attr`, as rove_device_inspect(). */
int rv_device_open(const char *spec, const struct rove_device_attr *attr,
		   struct rove_device **result);

int rv_device_create(const struct rv_specs *specs, const struct rv_heap *heap,
		     struct rv_device **device);
/*
 * Adds a worker, which then needs rv_worker_attach(). With a `virtual_clock` it needs no EAL, which
 * is how the simulator runs it. After a failure the device can only be closed.
 */
int rv_device_add_worker(struct rv_device *device, const uint64_t *virtual_clock, uint64_t hz,
			 struct rv_worker **worker);
/* Closes the worker that was added last, and returns the result of closing its link. */
int rv_device_remove_worker(struct rv_device *device);
/* As rove_device_add_worker(). */
int rv_device_grow(struct rv_device *device, struct rv_worker **worker);
int rv_device_close(struct rv_device *device);

int rv_device_worker(const struct rv_device *device, uint32_t index, struct rv_worker **worker);
/* What rove_device_query() gives, on the calling thread. */
struct rove_device_info rv_device_describe(const struct rv_worker *worker);

static inline struct rv_device *
rv_device_of(const struct rove_pd *pd)
{
	return container_of(pd->keys, struct rv_device, keys);
}

#endif
