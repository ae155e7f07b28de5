/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells ThreadSanitizer of the hand-offs that it cannot see, since DPDK is not built with it.
 * In any other build this is all empty.
 */
#ifndef RV_DIAG_RACE_H
#define RV_DIAG_RACE_H

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* For a function that is only one of DPDK's inline ones, which then counts as part of DPDK. */
#define RV_DPDK_INLINE static __attribute__((noinline, unused, no_sanitize_thread))
/* What a thread did before it let go of an object comes before what the next to take it does. */
#define rv_let_go(object) __tsan_release(object)
#define rv_take_over(object) __tsan_acquire(object)
#else
#define RV_DPDK_INLINE static inline __attribute__((always_inline))
#define rv_let_go(object) ((void)(object))
#define rv_take_over(object) ((void)(object))
#endif

#endif
