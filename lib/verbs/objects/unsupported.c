/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls that rove0 does not support, which say so. In the exported ones, libibverbs would take
 * rove0's objects for a provider's, and crash. Some are newer than the header that this is built
 * with, so each is declared here under another name, with as many words as any of them takes.
 */

#include "objects/objects.h"

#define WORDS uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f

/* Every object starts with its context. */
#define OF_CONTEXT(first) ((struct ibv_context *)(first))
#define OF_OBJECT(first) (*(struct ibv_context **)(first))

#define UNSUPPORTED(name, context_of, failure)                                                   \
	VB_EXPORT intptr_t refuse_##name(void *first, WORDS) __asm__(#name);                     \
	intptr_t refuse_##name(void *first, WORDS)                                               \
	{                                                                                        \
		if (!vb_is_ours(context_of(first)))                                              \
			return VB_LOOK_UP_ONCE(refuse_##name, vb_real(#name))(first, b, c, d, e, \
									      f);                \
		vb_refuse(EOPNOTSUPP, "rove0 does not support " #name "()");                     \
		return failure;                                                                  \
	}

UNSUPPORTED(ibv_import_pd, OF_CONTEXT, 0)
UNSUPPORTED(ibv_import_mr, OF_OBJECT, 0)
UNSUPPORTED(ibv_import_dm, OF_CONTEXT, 0)
UNSUPPORTED(ibv_unimport_pd, OF_OBJECT, 0)
UNSUPPORTED(ibv_unimport_mr, OF_OBJECT, 0)
UNSUPPORTED(ibv_unimport_dm, OF_OBJECT, 0)
UNSUPPORTED(ibv_resolve_eth_l2_from_gid, OF_CONTEXT, -EOPNOTSUPP)
UNSUPPORTED(ibv_alloc_dmah, OF_CONTEXT, 0)
UNSUPPORTED(ibv_reg_mr_ex, OF_OBJECT, 0)
UNSUPPORTED(ibv_dm_export_dmabuf_fd, OF_OBJECT, -1)
UNSUPPORTED(ibv_alloc_buf, OF_OBJECT, 0)
UNSUPPORTED(ibv_reg_buf_mr, OF_OBJECT, 0)
UNSUPPORTED(_ibv_query_comp_cntr_caps, OF_CONTEXT, EOPNOTSUPP)
UNSUPPORTED(ibv_create_comp_cntr, OF_CONTEXT, 0)
UNSUPPORTED(ibv_qp_attach_comp_cntr, OF_OBJECT, EOPNOTSUPP)

/* librdmacm tries these two for every connection, and does without them. So they say nothing. */
VB_EXPORT int
ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VB_FORWARD(qp->context, ibv_query_ece, qp, ece);
	return errno = EOPNOTSUPP;
}

VB_EXPORT int
ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VB_FORWARD(qp->context, ibv_set_ece, qp, ece);
	return errno = EOPNOTSUPP;
}

/* UCX and NCCL ask whether a device has this call by giving it no descriptor. */
VB_EXPORT struct ibv_mr *
ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		  int access)
{
	VB_FORWARD(pd->context, ibv_reg_dmabuf_mr, pd, offset, length, iova, fd, access);
	if (fd >= 0)
		return vb_refuse_object(EOPNOTSUPP, "rove0 does not support ibv_reg_dmabuf_mr()");
	errno = EOPNOTSUPP;
	return NULL;
}

/* verbs.h calls these through the context, and would fail in silence if one were NULL. */
#define UNSUPPORTED_OP(name, failure)                                            \
	static intptr_t refuse_##name(void)                                      \
	{                                                                        \
		vb_refuse(EOPNOTSUPP, "rove0 does not support ibv_" #name "()"); \
		return failure;                                                  \
	}
#define REFUSE(member, name) \
	verbs->member = (__typeof__(verbs->member))(void (*)(void))refuse_##name

UNSUPPORTED_OP(alloc_null_mr, 0)
UNSUPPORTED_OP(create_counters, 0)
UNSUPPORTED_OP(create_flow, 0)
UNSUPPORTED_OP(create_flow_action_esp, 0)
UNSUPPORTED_OP(create_rwq_ind_table, 0)
UNSUPPORTED_OP(create_wq, 0)
UNSUPPORTED_OP(modify_cq, EOPNOTSUPP)
UNSUPPORTED_OP(modify_qp_rate_limit, EOPNOTSUPP)

void
vb_unsupported_ops(struct verbs_context *verbs)
{
	REFUSE(alloc_null_mr, alloc_null_mr);
	REFUSE(create_counters, create_counters);
	REFUSE(ibv_create_flow, create_flow);
	REFUSE(create_flow_action_esp, create_flow_action_esp);
	REFUSE(create_rwq_ind_table, create_rwq_ind_table);
	REFUSE(create_wq, create_wq);
	REFUSE(modify_cq, modify_cq);
	REFUSE(modify_qp_rate_limit, modify_qp_rate_limit);
}
