/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of transports. */
#ifndef RV_TRANSPORT_TABLE_H
#define RV_TRANSPORT_TABLE_H

#include "transport/rc/xrc.h"
#include "transport/uc/uc.h"
#include "transport/ud/ud.h"

/* By enum rove_qp_type. */
static const struct rv_transport *const rv_transports[] = {
	[ROVE_QPT_RC] = &rv_rc_transport,
	[ROVE_QPT_UD] = &rv_ud_transport,
	[ROVE_QPT_UC] = &rv_uc_transport,
	[ROVE_QPT_XRC_SEND] = &rv_xrc_send_transport,
	[ROVE_QPT_XRC_RECV] = &rv_xrc_recv_transport,
};

/* The members of a struct that can hold a QP of any transport. */
#define RV_ANY_QP                  \
	union {                    \
		struct rv_qp base; \
		struct rv_rc rc;   \
		struct rv_xrc xrc; \
		struct rv_uc uc;   \
		struct rv_ud ud;   \
	}

#define RV_UNRELIABLE_CALL(qp, function, ...)                                          \
	((qp)->base.type == ROVE_QPT_UD ? rv_ud_##function(&(qp)->ud, ##__VA_ARGS__) : \
					  rv_uc_##function(&(qp)->uc, ##__VA_ARGS__))

/* Calls a packet-path function of the QP's transport, and RC's for XRC. */
#define RV_TRANSPORT_CALL(qp, function, ...)                                        \
	(likely((qp)->base.reliable) ? rv_rc_##function(&(qp)->rc, ##__VA_ARGS__) : \
				       RV_UNRELIABLE_CALL(qp, function, ##__VA_ARGS__))

/* The same for a function that only reliable transports have. The others give false. */
#define RV_RELIABLE_CALL(qp, function, ...) \
	(likely((qp)->base.reliable) ? rv_rc_##function(&(qp)->rc, ##__VA_ARGS__) : false)

/* The same for a function of which XRC has its own. */
#define RV_SERVICE_CALL(qp, function, ...)                                                       \
	(likely((qp)->base.type == ROVE_QPT_RC) ? rv_rc_##function(&(qp)->rc, ##__VA_ARGS__) :   \
	 (qp)->base.reliable			? rv_xrc_##function(&(qp)->xrc, ##__VA_ARGS__) : \
						  RV_UNRELIABLE_CALL(qp, function, ##__VA_ARGS__))

#endif
