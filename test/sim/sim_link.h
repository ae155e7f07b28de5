/* SPDX-License-Identifier: BSD-3-Clause */
/* What every simulated network needs: frames in transit, and real devices in virtual time. */
#ifndef RV_TEST_SIM_SIM_LINK_H
#define RV_TEST_SIM_SIM_LINK_H

#include "device/device.h"

struct sim_frame {
	TAILQ_ENTRY(sim_frame) link;
	uint64_t arrival;
	uint32_t len;
	uint8_t data[];
};

TAILQ_HEAD(sim_frames, sim_frame);

struct sim_frame *sim_frame_create(uint32_t len);
/* Sets the ECN congestion mark. Returns false if the frame is not ECN-capable. */
bool sim_frame_mark(struct sim_frame *frame);
void sim_frames_free(struct sim_frames *frames);
/* A link's receive(): frees the previous burst, and returns a burst of the frames now due. */
unsigned int sim_frames_receive(struct sim_frames *in_flight, struct sim_frames *rx_burst,
				uint64_t now, struct rv_frame *frames);

/* The host's MAC, IPv4 and IPv6 addresses all end with its number. The clock counts nanoseconds. */
struct rove_device *sim_device_create(struct rv_link *link, uint16_t number, const uint64_t *clock,
				      struct in6_addr gids[2]);
/* Closes the device. Fails the run if its QPs have leaked any pool object. */
void sim_device_destroy(struct rove_device *device);
/* Takes an RC QP from RESET to RTS. */
void sim_connect_qp(struct rove_qp *qp, struct rove_qp_attr attr);

#endif
