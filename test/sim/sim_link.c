/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates and ECN-marks simulated frames, and attaches devices to simulated links. */

#include "sim_link.h"

#include <stdlib.h>

#include "rng.h"

/* Each is exactly as long as its frame, so that a sanitizer sees any access beyond it. */
struct sim_frame *
sim_frame_create(uint32_t len)
{
	struct sim_frame *frame = malloc(offsetof(struct sim_frame, data) + len);

	if (frame == NULL)
		sim_fail("out of memory");
	frame->len = len;
	return frame;
}

/* The IPv4 checksum is left as it was, since no host here reads it. */
bool
sim_frame_mark(struct sim_frame *frame)
{
	uint16_t type = be16toh(rv_load16(frame->data + RTE_ETHER_HDR_LEN - RTE_ETHER_TYPE_LEN));
	uint8_t bits = type == RTE_ETHER_TYPE_IPV4 ? 0x03 : type == RTE_ETHER_TYPE_IPV6 ? 0x30 : 0;
	uint8_t *byte = &frame->data[RTE_ETHER_HDR_LEN + 1];

	if (!(*byte & bits))
		return false;
	*byte |= bits;
	return true;
}

void
sim_frames_free(struct sim_frames *frames)
{
	struct sim_frame *frame, *next;

	for (frame = TAILQ_FIRST(frames); frame != NULL; frame = next) {
		next = TAILQ_NEXT(frame, link);
		free(frame);
	}
	TAILQ_INIT(frames);
}

unsigned int
sim_frames_receive(struct sim_frames *in_flight, struct sim_frames *rx_burst, uint64_t now,
		   struct rv_frame *frames)
{
	unsigned int count = 0;
	struct sim_frame *frame;

	sim_frames_free(rx_burst);
	while (count < RV_BURST && (frame = TAILQ_FIRST(in_flight)) != NULL &&
	       frame->arrival <= now) {
		TAILQ_REMOVE(in_flight, frame, link);
		TAILQ_INSERT_TAIL(rx_burst, frame, link);
		frames[count++] = (struct rv_frame){frame->data, frame->len};
	}
	return count;
}

struct rove_device *
sim_device_create(struct rv_link *link, uint16_t number, const uint64_t *clock,
		  struct in6_addr gids[2])
{
	struct rv_interface interface = {
		.resolution = RV_RESOLVE_OWN,
		.mac = {{2, 0, 0, 0, number >> 8, number & 0xff}},
		.mtu = 9000,
		.address_count = 2,
		.addresses = {{.len = RV_MAPPED_PREFIX_LEN + 16}, {.len = 64}},
	};
	struct rove_device *device;

	for (int i = 0; i < 2; i++) {
		rv_address_parse(i == 0 ? "198.18.0.0" : "2001:db8::", &gids[i]);
		gids[i].s6_addr16[7] = htobe16(number);
		interface.addresses[i].address = gids[i];
	}
	MUST(rv_device_create(&(struct rv_heap){.node = RV_ANY_NODE}, clock, 1000000000, &device));
	rv_device_attach(device, "sim", &interface, link);
	return device;
}

void
sim_device_destroy(struct rove_device *device)
{
	for (unsigned int i = 0; i < RV_POOL_COUNT; i++)
		if (device->worker.ctx.pools[i].used != 0)
			sim_fail("pool %u has lost %u objects", i,
				 device->worker.ctx.pools[i].used);
	MUST(rove_device_close(device));
}

void
sim_connect_qp(struct rove_qp *qp, struct rove_qp_attr attr)
{
	attr.state = ROVE_QPS_INIT;
	MUST(rove_qp_modify(qp, &attr, ROVE_QP_STATE | ROVE_QP_ACCESS_FLAGS));
	attr.state = ROVE_QPS_RTR;
	MUST(rove_qp_modify(qp, &attr,
			    ROVE_QP_STATE | ROVE_QP_AV | ROVE_QP_PATH_MTU | ROVE_QP_DEST_QPN |
				    ROVE_QP_RQ_PSN | ROVE_QP_MIN_RNR_TIMER |
				    ROVE_QP_MAX_DEST_RD_ATOMIC | ROVE_QP_MODES));
	attr.state = ROVE_QPS_RTS;
	MUST(rove_qp_modify(qp, &attr,
			    ROVE_QP_STATE | ROVE_QP_SQ_PSN | ROVE_QP_TIMEOUT | ROVE_QP_RETRY_CNT |
				    ROVE_QP_RNR_RETRY | ROVE_QP_MAX_QP_RD_ATOMIC));
}
