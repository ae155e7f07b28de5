/* SPDX-License-Identifier: BSD-3-Clause */
/** Asynchronous events: what happens without a completion to tell of it. Include <rove.h>. */
#include <rove.h>

#ifndef ROVE_EVENT_H
#define ROVE_EVENT_H

/** The values are those of verbs. */
enum rove_event_type {
	ROVE_EVENT_CQ_ERR = 0,	      /**< The queue has overrun. */
	ROVE_EVENT_QP_FATAL = 1,      /**< The QP has lost a completion. */
	ROVE_EVENT_QP_REQ_ERR = 2,    /**< The peer's request was invalid. */
	ROVE_EVENT_QP_ACCESS_ERR = 3, /**< The peer's request broke an access rule. */
	ROVE_EVENT_COMM_EST = 4,      /**< The first packet has come, in RTR. */
	ROVE_EVENT_SQ_DRAINED = 5,    /**< In SQD, every request begun has completed. */
	ROVE_EVENT_PATH_MIG = 6,      /**< The QP has left one of several ports, or is back. */
	ROVE_EVENT_DEVICE_FATAL = 8,  /**< The port is gone, and the device's QPs have failed. */
	ROVE_EVENT_PORT_ACTIVE = 9,   /**< These two alternate. The last gives the present state. */
	ROVE_EVENT_PORT_ERR = 10,     /**< The link is down. Connections go on retrying. */
	ROVE_EVENT_SRQ_LIMIT_REACHED = 15,   /**< The limit is then 0 again. */
	ROVE_EVENT_QP_LAST_WQE_REACHED = 16, /**< The failed QP takes no more from its SRQ. */
	ROVE_EVENT_GID_CHANGE = 18,	     /**< An address has come or gone. */
	ROVE_EVENT_DEVICE_SPEED_CHANGE = 20  /**< rove_device_query() gives the new speed. */
};

struct rove_event {
	uint32_t type; /**< enum rove_event_type */
	uint32_t reserved;
	union {
		struct rove_qp *qp;
		struct rove_cq *cq;
		struct rove_srq *srq;
		struct rove_device *device;
	};
	void *context; /**< That of the object's attributes. */
};

/**
 * Takes up to `max` events, and returns how many. An object holds one event of each type at most,
 * so none is ever lost for lack of room. Destroying an object discards its events.
 *
 * Threads: control.
 */
int rove_event_poll(struct rove_device *device, struct rove_event *events, unsigned int max);

/**
 * A descriptor that is readable while there are events. It belongs to the device.
 * Threads: control.
 */
int rove_event_fd(struct rove_device *device);

/** A few words for an enum rove_event_type. Threads: any. */
const char *rove_event_type_str(unsigned int type);

#endif
