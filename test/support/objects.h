/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes Rove's objects through the public API. A call that returns no error calls test_fail(). */
#ifndef RV_TEST_SUPPORT_OBJECTS_H
#define RV_TEST_SUPPORT_OBJECTS_H

#include <rove.h>

#include "support/fail.h"

/* Points to one of the API's structs that start with their size. */
#define ATTR(type, ...) (&(struct type){.size = sizeof(struct type), __VA_ARGS__})

struct rove_cq *cq_create(struct rove_device *device, uint32_t cqe);
struct rove_mr *mr_register(struct rove_pd *pd, void *addr, size_t length, uint32_t access);
/* Both of its queues complete to `cq`. */
struct rove_qp *qp_create(struct rove_pd *pd, struct rove_cq *cq, struct rove_qp_init_attr attr);
#define QP_CREATE(pd, cq, ...) qp_create(pd, cq, (struct rove_qp_init_attr){__VA_ARGS__})

struct rove_device_info device_info(struct rove_device *device);
struct rove_qp_attr qp_attr(struct rove_qp *qp);

/* The attributes that take a QP to `state` from the state before it. */
uint32_t qp_mask(uint32_t type, uint32_t state);
int qp_move(struct rove_qp *qp, struct rove_qp_attr attr, uint32_t state, uint32_t mask);
/* From RESET to RTS. `at_rtr` is a mask of optional attributes, such as ROVE_QP_MODES. */
int qp_start(struct rove_qp *qp, uint32_t type, struct rove_qp_attr attr, uint32_t at_rtr);

/* All that most programs need beside their QPs: a domain with one region, and one CQ. */
struct resources {
	struct rove_pd *pd;
	struct rove_cq *cq;
	struct rove_mr *mr;
};

struct resources resources_create(struct rove_device *device, uint32_t cqe, void *memory,
				  size_t length, uint32_t access);
void resources_destroy(const struct resources *resources);

#endif
