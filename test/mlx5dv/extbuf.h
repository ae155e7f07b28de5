/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends frames from memory that is not an mbuf's own. */

#ifndef TEST_MLX5DV_EXTBUF_H
#define TEST_MLX5DV_EXTBUF_H

#include "fixture.h"

#define EXTBUF_LEN 500

/* How many of these mbufs have yet to be freed. */
extern unsigned int attached_count;

struct rte_mbuf *attach(void *buffer, uint16_t len);

/* Both write a frame of EXTBUF_LEN bytes to the buffer, and try a burst of two from it. */
void pass_from(void *buffer);
void assert_unsendable(void *buffer);

#endif
