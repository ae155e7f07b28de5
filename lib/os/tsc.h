/* SPDX-License-Identifier: BSD-3-Clause */
/* The rate of the time-stamp counter, with or without the EAL. */
#ifndef RV_OS_TSC_H
#define RV_OS_TSC_H

#include <stdint.h>

/* Without the EAL, the first call takes two milliseconds. */
uint64_t rv_tsc_hz(void);

#endif
