/* SPDX-License-Identifier: BSD-3-Clause */
/* What creating and modifying a QP share. */
#ifndef RV_API_QP_H
#define RV_API_QP_H

#include "device/device.h"

extern const char *const rv_qp_state_names[ROVE_QPS_ERR + 1];

/* Sends the answer that is due, takes the QP out of the worker's hands, and resets it. */
void rv_qp_disconnect(struct rove_qp *qp);

#endif
