/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that the kernel keeps for a process. All access is under device_lock(). */
#ifndef HCA_KERNEL_OBJECT_H
#define HCA_KERNEL_OBJECT_H

#include <stddef.h>
#include <sys/queue.h>

#include "port/port.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A handle doubles as the object's number on the adapter, and UAR numbers have 16 bits. */
#define OBJECT_LIMIT 65536

enum kind {
	KIND_CONTEXT,
	KIND_UAR,
	KIND_PD,
	KIND_MR,
	KIND_DM,
	KIND_UMEM,
	KIND_CHANNEL,
	KIND_CQ,
	KIND_WQ,
	KIND_RQ_TABLE,
	KIND_QP,
	KIND_LOOPBACK_QP,
	KIND_MATCHER,
	KIND_RULE,
	KIND_FLOW_ACTION,
	KIND_FLOW_TABLE,
	KIND_FLOW_GROUP,
	KIND_FLOW_ENTRY,
	KIND_SAMPLER,
	KIND_REFORMAT,
	KIND_COUNTERS,
	KIND_QUEUE_COUNTERS,
	KIND_TRANSPORT_DOMAIN,
	KIND_TIS,
	KINDS
};

struct context;

/* The first member of every object. */
struct object {
	LIST_ENTRY(object) of_kind;
	enum kind kind;
	uint32_t handle;
	struct context *context;
	struct port *port;
	unsigned int users;
	unsigned int used_count;
	struct object **used;
	void (*release)(void *object);
};

LIST_HEAD(object_list, object);

#define OBJECT_FOREACH(variable, kind) \
	for ((variable) = object_first(kind); (variable); (variable) = object_next(variable))

/* Returns a zeroed object, or NULL if the adapter is out of them. A context passes NULL. */
void *object_create(struct context *context, struct port *port, enum kind kind, size_t size);
/* Keeps `used` from being destroyed before `user`. */
void object_use(void *user, void *used);
/* Undoes one object_use(). */
void object_stop_using(void *user, void *used);
void object_destroy(void *object);
/* Returns NULL unless the adapter has an object of that kind and number. */
void *object_find(const struct port *port, enum kind kind, uint64_t handle);
/* Returns NULL unless the context owns the handle. */
struct object *object_owned(const struct context *context, uint64_t handle);
/* The newest comes first. */
void *object_first(enum kind kind);
void *object_next(const void *object);
/* Reports what a context still owns as a leak. */
void objects_check_leaks(const struct context *context, const char *when);
void objects_destroy_all(const struct context *context);
/* For the child of a fork, which does not get the parent's adapters. */
void objects_forget(void);

#endif
