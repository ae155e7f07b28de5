/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a test: a device with one QP, one CQ and one buffer. */
#ifndef RV_APP_PEER_ENDPOINT_H
#define RV_APP_PEER_ENDPOINT_H

#include <stdbool.h>

#include <jansson.h>

#include <rove.h>

/*
 * A QP's timeout of 1.07 s outlasts a peer's pause of 8 s. Probes recover from loss much sooner, so
 * only a QP without them needs the usual 67 ms.
 */
#define ENDPOINT_TIMEOUT 18
#define ENDPOINT_FIXED_TIMEOUT 14
#define ENDPOINT_RETRIES 7
#define ENDPOINT_MAX_TIMEOUT 20 /* 4.3 s, which is below SILENCE_SECONDS */

#define ENDPOINT_QKEY 0x11111111

/* What the other end must know of a QP. */
struct address {
	uint32_t lid, qpn, psn;
	struct in6_addr gid;
};

struct endpoint {
	uint32_t device_flags; /* to open it with */
	struct rove_device *device;
	struct rove_device_info info;
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_srq *srq; /* the caller's, for the QPs to come; or NULL */
	struct rove_qp *qp;
	struct rove_mr *mr;
	uint8_t *buffer;
	size_t mapped; /* the length of a buffer that is paged on demand */
	uint32_t gid_index;
	struct address local, remote;
};

enum paging {
	PAGING_NONE,
	PAGING_EXPLICIT,
	PAGING_IMPLICIT,
};

struct endpoint_attr {
	size_t buffer_size;
	uint32_t send_depth, recv_depth;
	uint32_t completions; /* for endpoint_create_memory() */
	uint32_t inline_size;
	uint32_t access; /* what the peer may do */
	uint32_t mtu;
	uint32_t modes; /* enum rove_qp_modes */
	uint8_t rd_atomic;
	uint8_t initiator_depth; /* 0 for `rd_atomic` */
	uint8_t timeout;	 /* 0 for ENDPOINT_TIMEOUT */
	uint8_t fewer_retries;	 /* than ENDPOINT_RETRIES */
	uint8_t sl, traffic_class, hop_limit;
	uint32_t flow_label;
	enum paging paging;
	bool prefetch;
	enum rove_qp_type type;
	struct rove_xrcd *xrcd; /* for ROVE_QPT_XRC_RECV */
};

static inline bool
endpoint_is_reliable(enum rove_qp_type type)
{
	return type != ROVE_QPT_UC && type != ROVE_QPT_UD;
}

/* Whether `spec`, or the default if it is NULL, puts both ends in this process. */
bool endpoint_is_loop(const char *spec);

/* Each of these returns an exit status. After any of them, the endpoint must be closed. */
int endpoint_open(struct endpoint *endpoint, const char *spec, const char *eal_args);
/* Leaves the QP in INIT. */
int endpoint_create(struct endpoint *endpoint, const struct endpoint_attr *attr);
int endpoint_use_gid(struct endpoint *endpoint, uint32_t index);
/* Connects to `remote`, with the retry counts of ibv_rc_pingpong. */
int endpoint_connect(struct endpoint *endpoint, const struct endpoint_attr *attr);
int endpoint_close(struct endpoint *endpoint);

/* The same steps separately, for a caller with its own QPs, which it destroys before closing. */
int endpoint_create_memory(struct endpoint *endpoint, const struct endpoint_attr *attr);
int endpoint_create_qp(struct endpoint *endpoint, const struct endpoint_attr *attr,
		       struct rove_qp **qp);
int endpoint_connect_qp(struct endpoint *endpoint, const struct endpoint_attr *attr,
			struct rove_qp *qp, uint32_t peer_qpn);

/* Whether the device of a QP in INIT allows selective recovery. */
bool endpoint_offers_selective(struct rove_qp *qp);

/* Records why a completion is an error. */
int endpoint_explain(const struct endpoint *endpoint, const struct rove_wc *wc);
/* All the device's counters, by name. */
json_t *endpoint_counters(const struct endpoint *endpoint);

#endif
