/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames as the fuzzer builds and validates them. */
#ifndef RV_TEST_FUZZ_FRAME_H
#define RV_TEST_FUZZ_FRAME_H

#include "wire/build.h"

struct frame {
	uint32_t len;
	uint8_t data[RV_MAX_FRAME + 64];
};

enum fix {
	FIX_LENGTHS = 1 << 0,
	FIX_CHECKSUMS = 1 << 1, /* of IPv4, ICMP, IGMP and ICMPv6, and the ICRC */
	FIX_ALL = FIX_LENGTHS | FIX_CHECKSUMS,
};

/* Makes those fields right, as far as the frame has them. No fuzzer would guess them. */
void frame_fix(struct frame *frame, unsigned int what);
/* Swaps the IP addresses of a RoCE frame, unless it is a multicast. */
void frame_reflect(struct frame *frame);
/* Changes a few bytes, as the input says. */
void frame_damage(struct frame *frame);
/* Aborts unless a frame that the device has sent is well formed. Returns whether it is RoCE. */
bool frame_validate(const uint8_t *data, uint32_t len);

#endif
