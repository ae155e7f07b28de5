/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A real device in virtual time, on a link whose frames the test takes and supplies. The unit
 * tests, the fuzzers and the simulators all use it.
 */
#ifndef RV_TEST_SUPPORT_LINK_H
#define RV_TEST_SUPPORT_LINK_H

#include "device/device.h"
#include "support/objects.h"
#include "transport/rc/slow_path.h"

/* Its allocation ends with its last byte, so that a sanitizer sees any access beyond it. */
struct link_frame {
	TAILQ_ENTRY(link_frame) link;
	uint64_t arrival;
	uint32_t len;
	uint8_t data[];
};

TAILQ_HEAD(link_frames, link_frame);

struct test_link {
	struct rv_link link;
	struct rove_device *device;
	const uint64_t *clock; /* in nanoseconds */
	/* Sees each frame before the device fills it in. Returns false if the link is full. */
	bool (*admit)(struct test_link *link, struct link_frame *frame);
	/* Optional. Runs when the device has filled in all the frames in `sent`. */
	void (*on_flush)(struct test_link *link);
	struct link_frames sent;     /* by the device, for the test to take */
	struct link_frames arriving; /* at the device, in order of arrival */
	struct link_frames rx_burst;
};

/* Creates the device. The caller has set `clock` and the callbacks. */
void test_link_open(struct test_link *link, const char *name, const struct rv_interface *interface);
/* Makes `port`, with its clock and callbacks set, a further port of the device of `link`. */
void test_link_add_port(struct test_link *link, struct test_link *port, const char *name,
			const struct rv_interface *interface);
/* Closes the device and frees all frames. Fails if the device's QPs have leaked a pool object. */
void test_link_close(struct test_link *link);
/* Queues a copy of a frame for the device, behind those that arrive no later. */
struct link_frame *test_link_give(struct test_link *link, const void *data, uint32_t len,
				  uint64_t arrival);
/* When the device next has a timer or a frame to handle, or RV_NEVER. */
uint64_t test_link_next_event(const struct test_link *link);

/* Moves the first frame's bytes to `data`, and returns its length, or 0 if there is none. */
uint32_t link_frames_take(struct link_frames *frames, void *data);
unsigned int link_frames_count(const struct link_frames *frames);
void link_frames_free(struct link_frames *frames);

/* The first worker of a device. Tests reach a worker only through this. */
static inline struct rv_worker *
worker_of(struct rove_device *device)
{
	return &device->worker;
}

/* The objects that are taken from one of RC's pools. */
static inline unsigned int
pool_use(struct rove_device *device, enum rv_pool_kind kind)
{
	const struct rv_ctx *ctx = &worker_of(device)->ctx;

	return rv_rc_shared(ctx) != NULL ? rv_rc_pool(ctx, kind)->used : 0;
}

#endif
