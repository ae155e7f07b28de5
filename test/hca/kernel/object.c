/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands out handles, tracks which object uses which, and finds leaks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/context.h"

/* Lower numbers are special, such as the key that ends a scatter list. */
#define FIRST_HANDLE 0x40

static const char *const kind_names[KINDS] = {
	[KIND_CONTEXT] = "context",
	[KIND_UAR] = "UAR",
	[KIND_PD] = "PD",
	[KIND_MR] = "MR",
	[KIND_DM] = "device memory",
	[KIND_UMEM] = "umem",
	[KIND_CHANNEL] = "completion channel",
	[KIND_CQ] = "CQ",
	[KIND_WQ] = "WQ",
	[KIND_RQ_TABLE] = "indirection table",
	[KIND_QP] = "QP",
	[KIND_LOOPBACK_QP] = "RC QP",
	[KIND_MATCHER] = "flow matcher",
	[KIND_RULE] = "flow",
	[KIND_FLOW_ACTION] = "flow action",
	[KIND_FLOW_TABLE] = "flow table",
	[KIND_FLOW_GROUP] = "flow group",
	[KIND_FLOW_ENTRY] = "flow table entry",
	[KIND_SAMPLER] = "sampler",
	[KIND_REFORMAT] = "reformat object",
	[KIND_COUNTERS] = "flow counter",
	[KIND_QUEUE_COUNTERS] = "queue counter",
	[KIND_TRANSPORT_DOMAIN] = "transport domain",
	[KIND_TIS] = "TIS",
};

static struct object *table[OBJECT_LIMIT];
static struct object_list lists[KINDS];

/* Handles are not reused soon, so that a stale key or queue number finds nothing. */
static uint32_t
free_handle(void)
{
	static uint32_t last = FIRST_HANDLE;

	for (int tries = 0; tries < OBJECT_LIMIT; tries++) {
		last = last + 1 < OBJECT_LIMIT ? last + 1 : FIRST_HANDLE;
		if (!table[last])
			return last;
	}
	return 0;
}

static bool
told_to_fail(struct port *port)
{
	return port_read(port, SET_FAIL_CREATE) && --port->values[SET_FAIL_CREATE] == 0;
}

void *
object_create(struct context *context, struct port *port, enum kind kind, size_t size)
{
	uint32_t handle = free_handle();
	struct object *object;

	if (!handle || told_to_fail(port))
		return NULL;
	object = calloc(1, size);
	if (!object)
		return NULL;
	object->kind = kind;
	object->handle = handle;
	object->context = context;
	object->port = port;
	table[handle] = object;
	LIST_INSERT_HEAD(&lists[kind], object, of_kind);
	port_add(port, COUNT_OBJECTS, 1);
	return object;
}

void
object_use(void *user, void *used)
{
	struct object *object = user;
	struct object **grown = reallocarray(object->used, object->used_count + 1, sizeof(*grown));

	if (!grown)
		model_fail("out of memory");
	object->used = grown;
	grown[object->used_count] = used;
	grown[object->used_count++]->users++;
}

void
object_stop_using(void *user, void *used)
{
	struct object *object = user;

	for (unsigned int i = 0; i < object->used_count; i++) {
		if (object->used[i] != used)
			continue;
		object->used[i]->users--;
		object->used[i] = object->used[--object->used_count];
		return;
	}
}

void
object_destroy(void *object)
{
	struct object *dying = object;

	if (dying->release)
		dying->release(dying);
	for (unsigned int i = 0; i < dying->used_count; i++)
		dying->used[i]->users--;
	port_add(dying->port, COUNT_OBJECTS, -1);
	LIST_REMOVE(dying, of_kind);
	table[dying->handle] = NULL;
	free(dying->used);
	free(dying);
}

void *
object_find(const struct port *port, enum kind kind, uint64_t handle)
{
	struct object *object = handle < OBJECT_LIMIT ? table[handle] : NULL;

	return object && object->kind == kind && object->port == port ? object : NULL;
}

struct object *
object_owned(const struct context *context, uint64_t handle)
{
	struct object *object = handle < OBJECT_LIMIT ? table[handle] : NULL;

	return object && object->context == context ? object : NULL;
}

void *
object_first(enum kind kind)
{
	return LIST_FIRST(&lists[kind]);
}

void *
object_next(const void *object)
{
	return LIST_NEXT((const struct object *)object, of_kind);
}

void
objects_check_leaks(const struct context *context, const char *when)
{
	char text[KINDS * 32];
	int len = 0;

	/* libmlx5 allocates UARs by itself, and keeps them for as long as the context. */
	for (enum kind kind = KIND_UAR + 1; kind < KINDS; kind++) {
		const struct object *object;
		int count = 0;

		OBJECT_FOREACH(object, kind)
			count += object->context == context;
		if (count)
			len += sprintf(text + len, "%s%d %s", len ? ", " : "", count,
				       kind_names[kind]);
	}
	if (len && port_read(context->object.port, SET_LEAK_CHECK))
		violation(context->object.port, "leaked at %s: %s", when, text);
}

void
objects_destroy_all(const struct context *context)
{
	bool destroyed;

	do {
		destroyed = false;
		for (uint32_t handle = FIRST_HANDLE; handle < OBJECT_LIMIT; handle++) {
			struct object *object = object_owned(context, handle);

			if (object && !object->users) {
				object_destroy(object);
				destroyed = true;
			}
		}
	} while (destroyed);
}

void
objects_forget(void)
{
	memset(table, 0, sizeof(table));
	memset(lists, 0, sizeof(lists));
}
