/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers ping, over IPv4 and IPv6. It keeps no state. */
#ifndef RV_NET_ECHO_H
#define RV_NET_ECHO_H

#include "net/interface.h"
#include "wire/parse.h"

/*
 * Takes a frame that rv_parse_from_link() found not to be RoCE. If it is a whole echo request to
 * one of the interface's addresses, it builds the reply and returns its length; otherwise 0.
 */
uint32_t rv_echo_answer(const struct rv_interface *interface, const uint8_t *frame, uint32_t len,
			const struct rv_packet *packet, uint8_t reply[RV_MAX_FRAME]);

#endif
