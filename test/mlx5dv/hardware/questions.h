/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Experiments that ask an adapter what the model has to assume. Each is a test on the driver's
 * fixture, and prints a line for on-hardware. It fails only if it could not be carried out.
 */

#ifndef TEST_MLX5DV_HARDWARE_QUESTIONS_H
#define TEST_MLX5DV_HARDWARE_QUESTIONS_H

#include "rules.h"

enum finding {
	AS_ASSUMED,
	DIFFERS,
	OBSERVED, /* Nothing was assumed. */
	NOT_SETTLED,
};

static inline enum finding
assumed(bool holds)
{
	return holds ? AS_ASSUMED : DIFFERS;
}

void answer(const char *question, enum finding finding, const char *format, ...)
	__rte_format_printf(3, 4);
/* Waits for long enough that a frame that has not come by now was dropped. */
void linger(void);
/* Takes and frees all that port's frames, and returns how many were this one. */
unsigned int copies_at(uint16_t port, const struct frame *frame);

#endif
