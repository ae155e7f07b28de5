/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows open devices to DPDK's telemetry threads, without their workers ever waiting. */
#ifndef RV_DEVICE_TELEMETRY_H
#define RV_DEVICE_TELEMETRY_H

#include <stdatomic.h>

#include "worker/worker.h"

struct rv_telemetry {
	bool listed;
	uint32_t id;
	TAILQ_ENTRY(rove_device) link;
	/* A hazard pointer: the QP that is being read, whose memory must stay. */
	struct rove_qp *_Atomic reading;
	struct rove_qp *retired; /* destroyed while it was being read */
};

void rv_telemetry_add(struct rove_device *device);
/* Waits for any reader of the device. */
void rv_telemetry_remove(struct rove_device *device);

/*
 * Call after removing a QP from its table. Returns the QP to free: this, an earlier one, or NULL.
 */
struct rove_qp *rv_telemetry_retire_qp(struct rove_qp *qp);

#endif
