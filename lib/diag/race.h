/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells ThreadSanitizer of the hand-offs that it cannot see, since DPDK is not built with it. In
 * any other build the annotations do nothing.
 */
#ifndef RV_DIAG_RACE_H
#define RV_DIAG_RACE_H

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* Marks a wrapper of a DPDK inline function, which is then left uninstrumented like DPDK. */
#define RV_DPDK_INLINE static __attribute__((noinline, unused, no_sanitize_thread))
/* Orders what a thread did before releasing an object before what its next owner does. */
#define rv_tsan_release(object) __tsan_release(object)
#define rv_tsan_acquire(object) __tsan_acquire(object)
#else
#define RV_DPDK_INLINE static inline __attribute__((always_inline))
#define rv_tsan_release(object) ((void)(object))
#define rv_tsan_acquire(object) ((void)(object))
#endif

#endif
