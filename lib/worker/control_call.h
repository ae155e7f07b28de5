/* SPDX-License-Identifier: BSD-3-Clause */
/* Control calls: runs a function on its worker's thread, with the caller's arguments. */
#ifndef RV_WORKER_CONTROL_CALL_H
#define RV_WORKER_CONTROL_CALL_H

#include "worker/worker.h"

/*
 * Goes before a control function touches the worker. Unless this thread owns the worker, it has the
 * owner run the function, and returns the result from the enclosing function.
 */
#define RV_CONTROL_CALL(worker, function, ...)                                               \
	do {                                                                                 \
		if (rv_needs_control_call(&(worker)->owner))                                 \
			return rv_worker_call((struct rv_worker *)(worker), function##_stub, \
					      &(struct function##_arguments){__VA_ARGS__});  \
	} while (0)

/* As RV_CONTROL_CALL(), for a function that returns a count and has no errors. */
#define RV_CONTROL_COUNT(worker, function, ...)                                                  \
	do {                                                                                     \
		if (rv_needs_control_call(&(worker)->owner))                                     \
			return RTE_MAX(                                                          \
				0, rv_worker_call((struct rv_worker *)(worker), function##_stub, \
						  &(struct function##_arguments){__VA_ARGS__})); \
	} while (0)

/* Defines the struct that carries a function's arguments, and the stub that unpacks them. */
#define RV_STUB(function, members, ...)                              \
	struct function##_arguments {                                \
		members;                                             \
	};                                                           \
	static inline int function##_stub(void *arguments)           \
	{                                                            \
		const struct function##_arguments *args = arguments; \
                                                                     \
		return function(__VA_ARGS__);                        \
	}
#define RV_STUB_1(function, A) RV_STUB(function, A a, args->a)
#define RV_STUB_2(function, A, B) RV_STUB(function, A a; B b, args->a, args->b)
#define RV_STUB_3(function, A, B, C) RV_STUB(function, A a; B b; C c, args->a, args->b, args->c)

RV_STUB_1(rove_poll, struct rove_device *)
RV_STUB_2(rove_device_query, const struct rove_device *, struct rove_device_info *)
RV_STUB_3(rove_device_gid, const struct rove_device *, uint32_t, struct in6_addr *)
RV_STUB_2(rove_device_select_gid, const struct rove_device *, const struct in6_addr *)
RV_STUB_3(rove_device_counters, const struct rove_device *, struct rove_counter *, unsigned int)
RV_STUB_1(rove_device_fd, struct rove_device *)
RV_STUB_1(rove_device_arm, struct rove_device *)
RV_STUB_3(rove_event_poll, struct rove_device *, struct rove_event *, unsigned int)
RV_STUB_1(rove_event_fd, struct rove_device *)

RV_STUB_2(rove_cq_resize, struct rove_cq *, uint32_t)

RV_STUB_3(rove_qp_modify, struct rove_qp *, const struct rove_qp_attr *, uint32_t)
RV_STUB_2(rove_qp_query, const struct rove_qp *, struct rove_qp_attr *)
RV_STUB_1(rove_qp_peer_is_paused, const struct rove_qp *)
RV_STUB_2(rove_qp_attach, struct rove_qp *, const struct in6_addr *)
RV_STUB_2(rove_qp_detach, struct rove_qp *, const struct in6_addr *)
RV_STUB_3(rove_srq_modify, struct rove_srq *, const struct rove_srq_attr *, uint32_t)
RV_STUB_2(rove_srq_query, const struct rove_srq *, struct rove_srq_attr *)
RV_STUB_1(rove_srq_destroy, struct rove_srq *)
RV_STUB_3(rove_xrcd_open, struct rove_device *, const struct rove_xrcd_attr *, struct rove_xrcd **)
RV_STUB_1(rove_xrcd_close, struct rove_xrcd *)
RV_STUB_3(rove_qp_open, struct rove_xrcd *, uint32_t, struct rove_qp **)
RV_STUB_3(rove_ah_create, struct rove_pd *, const struct rove_av *, struct rove_ah **)
RV_STUB_2(rove_ah_mac, const struct rove_ah *, uint8_t *)
RV_STUB_1(rove_ah_destroy, struct rove_ah *)
RV_STUB_3(rove_av_from_grh, const struct rove_device *, const void *, struct rove_av *)

RV_STUB_3(rove_cm_create, struct rove_device *, const struct rove_cm_id_attr *,
	  struct rove_cm_id **)
RV_STUB_1(rove_cm_destroy, struct rove_cm_id *)
RV_STUB_2(rove_cm_set_flags, struct rove_cm_id *, uint32_t)
RV_STUB_2(rove_cm_bind, struct rove_cm_id *, const struct sockaddr *)
RV_STUB_2(rove_cm_listen, struct rove_cm_id *, uint32_t)
RV_STUB_2(rove_cm_resolve, struct rove_cm_id *, const struct sockaddr *)
RV_STUB_2(rove_cm_resolve_mac, struct rove_cm_id *, uint32_t)
RV_STUB_2(rove_cm_attach, struct rove_cm_id *, struct rove_qp *)
RV_STUB_2(rove_cm_connect, struct rove_cm_id *, const struct rove_cm_param *)
RV_STUB_2(rove_cm_accept, struct rove_cm_id *, const struct rove_cm_param *)
RV_STUB_3(rove_cm_reject, struct rove_cm_id *, const void *, uint32_t)
RV_STUB_3(rove_cm_reject_ece, struct rove_cm_id *, const void *, uint32_t)
RV_STUB_3(rove_cm_qp_attr, const struct rove_cm_id *, struct rove_qp_attr *, uint32_t *)
RV_STUB_1(rove_cm_establish, struct rove_cm_id *)
RV_STUB_1(rove_cm_disconnect, struct rove_cm_id *)
RV_STUB_2(rove_cm_set_keepalive, struct rove_cm_id *, uint32_t)
RV_STUB_1(rove_cm_queue_destroy, struct rove_cm_queue *)
RV_STUB_2(rove_cm_poll, struct rove_device *, struct rove_cm_event *)
RV_STUB_1(rove_cm_fd, struct rove_device *)
RV_STUB_2(rove_cm_query, const struct rove_cm_id *, struct rove_cm_info *)

#endif
