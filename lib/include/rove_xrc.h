/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * XRC domains. Include <rove.h>.
 *
 * An XRC connection runs one way, from a QP of type ROVE_QPT_XRC_SEND to a target QP of type
 * ROVE_QPT_XRC_RECV. Each request names a shared receive queue of the target's domain. That queue
 * supplies the receive, the completion queue, and the protection domain for the request's rkey.
 */
#include <rove.h>

#ifndef ROVE_XRC_H
#define ROVE_XRC_H

struct rove_qp;
struct rove_xrcd;

struct rove_xrcd_attr {
	size_t size;
	/**
	 * All the workers and processes that open one file on one device share its domain. With -1
	 * the domain is new and private. The descriptor may be closed after the call.
	 */
	int32_t fd;
	uint32_t oflags; /**< O_CREAT, O_CREAT | O_EXCL or 0, as for open(). */
	uint64_t reserved;
};

/**
 * Opens a domain on the worker that `device` stands for.
 *
 * Threads: control.
 * @return 0; -EINVAL if the domain exists with O_EXCL; -EAGAIN if it does not, without O_CREAT.
 */
int rove_xrcd_open(struct rove_device *device, const struct rove_xrcd_attr *attr,
		   struct rove_xrcd **xrcd);

/** @return 0; -EBUSY if this is its worker's last close, and it has queues or QPs. Threads:
 * control. */
int rove_xrcd_close(struct rove_xrcd *xrcd);

/**
 * Gives another handle to a target QP of the domain. The QP lasts until rove_qp_destroy() has been
 * called for all its handles, or the worker that created it closes the domain. Only that worker can
 * modify or query it: in another, those calls give -EOPNOTSUPP. Only the first handle gets events.
 *
 * Threads: control.
 * @return 0; -EINVAL if the domain has no such QP.
 */
int rove_qp_open(struct rove_xrcd *xrcd, uint32_t qp_num, struct rove_qp **qp);

#endif
