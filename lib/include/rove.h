/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * Rove: RoCEv2 in a DPDK poll loop. This is the one header that a program includes.
 *
 * Errors: a function that can fail returns a negative errno, and rove_last_error() then names
 * the cause. A failed call has changed nothing, unless its comment says otherwise.
 *
 * Pointers: a call that makes or ends an object returns -EINVAL if a pointer that it needs is NULL,
 * and so does rove_worker_call(). Other calls trust their pointers. The data path checks none: not
 * its objects, its arrays, a request's list, nor the address of inline data.
 *
 * Progress: only rove_poll() receives, acknowledges and retransmits, so call it often.
 *
 * Threads: different devices are independent. One thread at a time may use a device and the
 * objects made from it, unless the device has workers. Then each function has one of these rules:
 *
 *     any      Any thread may call it.
 *     control  The same, but the caller may wait until one worker, or each, has polled.
 *     worker   Only the thread that has entered the worker, or any one thread while none has.
 *
 * Under no rule may an object be destroyed while another thread uses it.
 *
 * Growth: a struct that starts with `size` may gain members at its end. Zero it, and set `size`
 * to its sizeof. A member that is added keeps the old behaviour at zero. Members named `reserved`
 * must be zero.
 *
 * Descriptors: each rove_*_fd() call creates its descriptor at first use, and returns a negative
 * errno if it cannot.
 *
 * fork(): a child must not use its parent's objects, nor open a device once its parent has.
 */
#ifndef ROVE_H
#define ROVE_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A program that uses these includes DPDK's headers for them. */
struct rte_mbuf;
struct rte_mempool;
struct rte_node;

#pragma GCC visibility push(default)

/* Each includes this header before its own guard, so that a program may name any of them. */
#include <rove_device.h>

#include <rove_cq.h>
#include <rove_dm.h>
#include <rove_mr.h>
#include <rove_qp.h>
#include <rove_wr.h>

#include <rove_channel.h>
#include <rove_cm.h>
#include <rove_event.h>
#include <rove_graph.h>
#include <rove_guest.h>
#include <rove_srq.h>
#include <rove_ud.h>
#include <rove_worker.h>
#include <rove_xrc.h>

/** The version of these headers. A program may run with a later library. */
#define ROVE_VERSION_MAJOR 0
#define ROVE_VERSION_MINOR 1
#define ROVE_VERSION_PATCH 1

/** For the preprocessor: `#if ROVE_VERSION >= ROVE_VERSION_NUM(1, 2, 0)`. */
#define ROVE_VERSION_NUM(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define ROVE_VERSION ROVE_VERSION_NUM(ROVE_VERSION_MAJOR, ROVE_VERSION_MINOR, ROVE_VERSION_PATCH)

/** The version of the library in use, such as "1.2.3". Threads: any. */
const char *rove_version(void);

/**
 * One line on why this thread's last failed call failed, with the remedy if there is one.
 * Threads: any.
 */
const char *rove_last_error(void);

/**
 * Sets the text of rove_last_error() as printf() would, so that a library which is built on Rove
 * can report its failures in the same way. The arguments may include the previous text.
 *
 * Threads: any.
 */
void rove_set_last_error(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
