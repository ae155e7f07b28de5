/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fixture of every harness: a device that does its own ARP, on virtual time, and on a link that
 * the harness reads and writes. Each frame that the device sends is validated.
 */
#ifndef RV_TEST_FUZZ_STAGE_H
#define RV_TEST_FUZZ_STAGE_H

#include "frame.h"
#include "input.h"
#include "support/link.h"

/* Each place has an IPv4 and an IPv6 address. The device's GID indexes are 0 and 1. */
enum place {
	HERE,
	PEER,
	GROUP,
	NOBODY, /* on our subnet, but silent */
	PLACES
};

struct stage {
	struct rove_device *device;
	uint64_t now;	   /* in nanoseconds */
	unsigned int room; /* for so many more frames on the link */
};

extern struct stage stage;

void stage_open(uint16_t vlan);
/* Aborts if the harness has left anything on the device. */
void stage_close(void);
struct in6_addr stage_address(enum place place, bool ipv6);

/* Adds a frame to the next burst, unless that is full. */
void stage_give(const struct frame *frame);
/* The oldest RoCE frame that the device has sent, or NULL. It lasts until the next call. */
struct frame *stage_take(void);
unsigned int stage_poll(void);
/* Gives the link room, and runs the device until it is idle. */
void stage_settle(void);

/* The peer's frames. For RoCE, `extension` has as many bytes as the opcode needs. */
void stage_roce(struct frame *frame, enum place to, bool ipv6, struct rv_head head,
		const uint8_t *extension);
void stage_discovery(struct frame *frame, bool ipv6, bool request);
void stage_discovery_from(struct frame *frame, struct in6_addr sender, bool request);

#endif
