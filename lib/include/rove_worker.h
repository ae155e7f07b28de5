/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * Many lcores, and control from another thread. Include <rove.h>.
 *
 * A device that is opened with `workers` has that many, and each is a struct rove_device with
 * its own poll loop, descriptor, events, counters and connection manager. The device itself is
 * worker 0. Protection domains and regions serve all. A completion queue belongs to the worker
 * that it was made from, and a QP to that of its completion queues.
 */
#include <rove.h>

#ifndef ROVE_WORKER_H
#define ROVE_WORKER_H

#define ROVE_MAX_WORKERS 64

/** Gives one of a device's workers. They are closed with worker 0. Threads: any. */
int rove_device_worker(struct rove_device *device, uint32_t index, struct rove_device **worker);

/**
 * Gives one more worker to a device that was opened without `workers`, on "shm" or over UDP
 * sockets. Rove hands no calls between such workers, and so the program must keep the threads
 * apart: one at a time may use a worker and its objects, and none may use any during this call or
 * a control call on a region, a window or a GID.
 *
 * Threads: control.
 * @return 0; -ENOTSUP for any other device, or a tunnel; -EUSERS if that would leave other
 * processes fewer than half of the 126 workers that can share an address.
 */
int rove_device_add_worker(struct rove_device *device, struct rove_device **worker);

/**
 * Makes the calling thread the one that runs a worker. It must then go on calling rove_poll(), or
 * sleep only after rove_device_arm(), since other threads' control calls wait for its polls.
 * A call that has waited for 10 s fails with -ETIMEDOUT. A thread may run several workers.
 *
 * Threads: any.
 * @return 0; -EBUSY if a thread runs it already; -EINVAL for a device without `workers`.
 */
int rove_worker_enter(struct rove_device *worker);

/**
 * Stops running the worker. A thread that ends leaves its workers.
 * @return 0; -EPERM from another thread.
 * Threads: worker.
 */
int rove_worker_leave(struct rove_device *worker);

/**
 * Runs a function as the worker's own thread would between two polls, and waits for its result.
 * It is how another thread posts a request, or gives a new QP to the worker's loop. While no
 * thread runs the worker, and on a device without `workers`, the caller runs the function itself.
 *
 * Threads: control.
 */
int rove_worker_call(struct rove_device *worker, int (*function)(void *argument), void *argument);

#endif
