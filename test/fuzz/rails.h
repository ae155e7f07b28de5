/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer has several ports: it sends and answers rail probes, and uses its further addresses. */
#ifndef RV_TEST_FUZZ_RAILS_H
#define RV_TEST_FUZZ_RAILS_H

#include "frame.h"

void rails_reset(void);
/* Aborts if an address that the peer has only named gets anything but a probe. */
void rails_watch_sent(const uint8_t *data, uint32_t len);
void rails_watch_given(const struct frame *frame);

/* The peer may probe or answer on the first rail, then on another, and then migrate to that. */
void rails_probe(bool ipv6);
/* Makes a datagram of the peer's come from a further address, with the GIDs after its payload. */
void rails_divert(struct frame *frame, bool ipv6);

#endif
