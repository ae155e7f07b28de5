/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of transports. No other file outside a transport's folder names RC. */
#ifndef RV_TRANSPORT_TABLE_H
#define RV_TRANSPORT_TABLE_H

#include "transport/rc/rc.h"
#include "transport/ud/ud.h"

/* By enum rove_qp_type. */
static const struct rv_transport *const rv_transports[] = {
	[ROVE_QPT_RC] = &rv_rc_transport,
	[ROVE_QPT_UD] = &rv_ud_transport,
};

/* The members of a struct that can hold a QP of any transport. */
#define RV_ANY_QP                  \
	union {                    \
		struct rv_qp base; \
		struct rv_rc rc;   \
		struct rv_ud ud;   \
	}

/* Calls a packet-path function of the QP's transport. */
#define RV_TRANSPORT_CALL(qp, function, ...)                                                   \
	(likely((qp)->base.type == ROVE_QPT_RC) ? rv_rc_##function(&(qp)->rc, ##__VA_ARGS__) : \
						  rv_ud_##function(&(qp)->ud, ##__VA_ARGS__))

/* The same for a function that only reliable transports have. The others give false. */
#define RV_RELIABLE_CALL(qp, function, ...)                                                    \
	(likely((qp)->base.type == ROVE_QPT_RC) ? rv_rc_##function(&(qp)->rc, ##__VA_ARGS__) : \
						  false)

#endif
