/* SPDX-License-Identifier: BSD-3-Clause */
/* librove-ibverbs.so, which has nothing but its two dependencies. See dlopen.c. */

#include <infiniband/verbs.h>

/* A function of each, without which the linker would leave it out. */
__attribute__((used)) static void *const needed[] = {ibv_open_device, ibv_get_device_name};
