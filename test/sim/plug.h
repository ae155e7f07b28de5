/* SPDX-License-Identifier: BSD-3-Clause */
/* What every simulated network needs: frames in transit, and real devices in virtual time. */
#ifndef RV_TEST_SIM_PLUG_H
#define RV_TEST_SIM_PLUG_H

#include "device/device.h"

struct parcel {
	TAILQ_ENTRY(parcel) link;
	uint64_t arrival;
	uint32_t len;
	uint8_t data[];
};

TAILQ_HEAD(parcels, parcel);

struct parcel *parcel_create(uint32_t len);
/* As a switch does. Returns false if the frame is not ECN-capable. */
bool parcel_mark(struct parcel *parcel);
void parcels_free(struct parcels *parcels);
/* A link's receive(): frees what was lent, and lends a burst of what has arrived. */
unsigned int parcels_lend(struct parcels *travelling, struct parcels *lent, uint64_t now,
			  struct rv_frame *frames);

/* The host's MAC, IPv4 and IPv6 addresses all end with its number. The clock counts nanoseconds. */
struct rove_device *plug_in(struct rv_link *link, uint16_t number, const uint64_t *clock,
			    struct in6_addr gids[2]);
/* It fails the run if the device's QPs have not given back all that they borrowed. */
void unplug(struct rove_device *device);
/* Takes an RC QP from RESET to RTS. */
void plug_connect(struct rove_qp *qp, struct rove_qp_attr attr);

#endif
