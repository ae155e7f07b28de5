/* SPDX-License-Identifier: BSD-3-Clause */
/* Declarations shared by QP creation and modification. */
#ifndef RV_API_QP_H
#define RV_API_QP_H

#include "device/device.h"

extern const char *const rv_qp_state_names[ROVE_QPS_ERR + 1];

/* Sends any pending acknowledgement, stops the QP's scheduling and timer, and resets the QP. */
void rv_qp_disconnect(struct rove_qp *qp);

#endif
