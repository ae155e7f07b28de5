/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer that knows the QP numbers, PSNs and keys, and ignores the protocol's rules. */
#ifndef RV_TEST_FUZZ_FORGE_H
#define RV_TEST_FUZZ_FORGE_H

#include "frame.h"

/* A RoCE packet for one of the program's QPs, as the input says. */
void forge(struct frame *frame);

#endif
