/* SPDX-License-Identifier: BSD-3-Clause */
/* The test link's operations and its lists of frames. */

#include "support/link.h"

#include <stdlib.h>

#include <rte_string_fns.h>

#include "worker/ports.h"

static struct link_frame *
create_frame(uint32_t len, uint64_t arrival)
{
	struct link_frame *frame = malloc(offsetof(struct link_frame, data) + len);

	RULE(frame != NULL, "out of memory");
	frame->arrival = arrival;
	frame->len = len;
	return frame;
}

uint32_t
link_frames_take(struct link_frames *frames, void *data)
{
	struct link_frame *frame = TAILQ_FIRST(frames);
	uint32_t len;

	if (frame == NULL)
		return 0;
	len = frame->len;
	memcpy(data, frame->data, len);
	TAILQ_REMOVE(frames, frame, link);
	free(frame);
	return len;
}

unsigned int
link_frames_count(const struct link_frames *frames)
{
	const struct link_frame *frame;
	unsigned int count = 0;

	TAILQ_FOREACH(frame, frames, link)
		count++;
	return count;
}

void
link_frames_free(struct link_frames *frames)
{
	struct link_frame *frame, *next;

	for (frame = TAILQ_FIRST(frames); frame != NULL; frame = next) {
		next = TAILQ_NEXT(frame, link);
		free(frame);
	}
	TAILQ_INIT(frames);
}

static uint8_t *
link_reserve(struct rv_tx_ops *tx_ops, uint32_t qpn __rte_unused, uint32_t len)
{
	struct test_link *link = container_of(tx_ops, struct test_link, link.tx_ops);
	struct link_frame *frame = create_frame(len, 0);

	RULE(len <= RV_MAX_FRAME, "the device sends a frame of %u bytes", len);
	if (!link->admit(link, frame)) {
		free(frame);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&link->sent, frame, link);
	return frame->data;
}

static bool
link_flush(struct rv_link *base)
{
	struct test_link *link = container_of(base, struct test_link, link);

	if (link->on_flush != NULL)
		link->on_flush(link);
	return false;
}

static unsigned int
link_receive(struct rv_link *base, struct rv_frame *frames)
{
	struct test_link *link = container_of(base, struct test_link, link);
	unsigned int count = 0;
	struct link_frame *frame;

	link_frames_free(&link->rx_burst);
	while (count < RV_BURST && (frame = TAILQ_FIRST(&link->arriving)) != NULL &&
	       frame->arrival <= *link->clock) {
		TAILQ_REMOVE(&link->arriving, frame, link);
		TAILQ_INSERT_TAIL(&link->rx_burst, frame, link);
		frames[count++] = (struct rv_frame){frame->data, frame->len};
	}
	return count;
}

static int
link_close(struct rv_link *base)
{
	struct test_link *link = container_of(base, struct test_link, link);

	link_frames_free(&link->sent);
	link_frames_free(&link->arriving);
	link_frames_free(&link->rx_burst);
	return 0;
}

static void
link_init(struct test_link *link)
{
	link->link = (struct rv_link){
		.tx_ops.reserve = link_reserve,
		.receive = link_receive,
		.flush = link_flush,
		.close = link_close,
		.slot = RV_FIRST_SLOT,
	};
	TAILQ_INIT(&link->sent);
	TAILQ_INIT(&link->arriving);
	TAILQ_INIT(&link->rx_burst);
}

void
test_link_add_port(struct test_link *link, struct test_link *port, const char *name,
		   const struct rv_interface *interface)
{
	struct rv_worker *worker = worker_of(link->device);
	struct rv_port *added = rv_port_create(worker, name);

	RULE(added != NULL, "out of memory");
	link_init(port);
	port->device = link->device;
	rv_port_attach(worker, added, interface, &port->link);
	rv_ports_start(worker);
}

void
test_link_open(struct test_link *link, const char *name, const struct rv_interface *interface)
{
	struct rv_specs specs = {.count = 1};
	struct rv_device *device;
	struct rv_worker *worker;

	link_init(link);
	rte_strscpy(specs.name, name, sizeof(specs.name));
	rte_strscpy(specs.at->name, name, sizeof(specs.at->name));
	MUST(rv_device_create(&specs, &(struct rv_heap){.node = RV_ANY_NODE}, &device));
	MUST(rv_device_add_worker(device, link->clock, 1000000000, &worker));
	rv_worker_attach(worker, interface, &link->link);
	link->device = rv_handle_of(worker);
}

void
test_link_close(struct test_link *link)
{
	for (unsigned int i = 0; i < RV_POOL_COUNT; i++) {
		unsigned int used = pool_use(link->device, i);

		RULE(used == 0, "pool %u has lost %u objects", i, used);
	}
	RULE(worker_of(link->device)->rails.used == 0, "a QP's rails have leaked");
	MUST(rove_device_close(link->device));
}

struct link_frame *
test_link_give(struct test_link *link, const void *data, uint32_t len, uint64_t arrival)
{
	struct link_frame *frame = create_frame(len, arrival);
	struct link_frame *before = TAILQ_LAST(&link->arriving, link_frames);

	memcpy(frame->data, data, len);
	while (before != NULL && before->arrival > arrival)
		before = TAILQ_PREV(before, link_frames, link);
	if (before != NULL)
		TAILQ_INSERT_AFTER(&link->arriving, before, frame, link);
	else
		TAILQ_INSERT_HEAD(&link->arriving, frame, link);
	return frame;
}

uint64_t
test_link_next_event(const struct test_link *link)
{
	const struct link_frame *first = TAILQ_FIRST(&link->arriving);

	return RTE_MIN(worker_of(link->device)->wheel.due,
		       first != NULL ? first->arrival : RV_NEVER);
}
