/* SPDX-License-Identifier: BSD-3-Clause */
/* One uverbs ioctl, and the handlers of its commands. Each returns 0 or a negative errno. */
#ifndef HCA_KERNEL_UVERBS_H
#define HCA_KERNEL_UVERBS_H

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kernel/context.h"

struct call {
	struct context *context;
	struct port *port;
	struct ib_uverbs_ioctl_hdr *header;
};

int uverbs_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header);

/* Returns NULL if the call lacks the attribute. */
struct ib_uverbs_attr *call_attr(struct call *call, uint16_t id);
/* Returns an input attribute's bytes, or NULL and a length of 0. */
const void *call_data(struct call *call, uint16_t id, size_t *len);
/* Copies an input attribute, filling what it lacks with zeros. */
void call_read(struct call *call, uint16_t id, void *to, size_t size);
/* Returns a number, handle or descriptor, or 0 if the call lacks it. */
uint64_t call_number(struct call *call, uint16_t id);
/* Returns the context's object of that kind whose handle the attribute holds, or NULL. */
void *call_object(struct call *call, uint16_t id, enum kind kind);
void *call_object_by_handle(struct call *call, uint64_t handle, enum kind kind);
void *call_create(struct call *call, enum kind kind, size_t size);
void call_reply(struct call *call, uint16_t id, const void *from, size_t size);
void call_reply_number(struct call *call, uint16_t id, uint64_t number);
void call_reply_handle(struct call *call, uint16_t id, uint64_t handle);
/* Reports something that the model does not know, and returns -EOPNOTSUPP. */
int call_unknown(struct call *call, const char *what);

/* What several handlers share. */
struct cq;
struct work_queue;
void work_queue_bind(struct work_queue *queue, struct object *owner, struct object *pd,
		     struct cq *cq);
int rq_check_ring(uint64_t address, uint32_t size, uint32_t log_stride);
/* Returns -EFAULT unless the page of a queue's doorbell records can be pinned. */
int doorbell_record_check(uint64_t address);
void qp_release(void *object);
struct ib_uverbs_modify_qp;
struct qp;
int rc_qp_create(struct call *call);
int rc_qp_modify(struct call *call, struct qp *qp, const struct ib_uverbs_modify_qp *request);
/* Returns NULL if the firmware has no room for another header. */
struct reformat *reformat_create(struct call *call, enum kind kind, const void *header, size_t len);

int uverbs_get_context(struct call *call);
int uverbs_query_context(struct call *call);
int uverbs_alloc_async_file(struct call *call);
int uverbs_query_device(struct call *call);
int uverbs_query_device_ex(struct call *call);
int uverbs_query_port(struct call *call);
int uverbs_query_port_speed(struct call *call);
int uverbs_query_vport(struct call *call);
int uverbs_query_gid(struct call *call);
int uverbs_alloc_pd(struct call *call);
int uverbs_reg_mr(struct call *call);
int uverbs_alloc_dm(struct call *call);
int uverbs_reg_dm_mr(struct call *call);
int uverbs_reg_umem(struct call *call);
int uverbs_alloc_uar(struct call *call);
int uverbs_create_channel(struct call *call);
int uverbs_create_cq(struct call *call);
int uverbs_create_wq(struct call *call);
int uverbs_modify_wq(struct call *call);
int uverbs_create_rq_table(struct call *call);
int uverbs_create_qp(struct call *call);
int uverbs_modify_qp(struct call *call);
int uverbs_query_qp(struct call *call);
int uverbs_create_flow(struct call *call);
int uverbs_create_matcher(struct call *call);
int uverbs_create_matcher_flow(struct call *call);
int uverbs_create_reformat_action(struct call *call);
int uverbs_create_rewrite_action(struct call *call);
int uverbs_devx_other(struct call *call);
int uverbs_devx_create(struct call *call);
int uverbs_devx_on_object(struct call *call);
int uverbs_devx_query_eqn(struct call *call);
int uverbs_devx_alloc_answer_file(struct call *call);

#endif
