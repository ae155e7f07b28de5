/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The exported calls that rove0 does not support. libibverbs would take its objects for a
 * provider's, and crash. Some are newer than the header that this is built with, so each is
 * declared here under another name, with as many words as any of them takes.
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
UNSUPPORTED(ibv_query_ece, OF_OBJECT, EOPNOTSUPP)
UNSUPPORTED(ibv_set_ece, OF_OBJECT, EOPNOTSUPP)
UNSUPPORTED(ibv_reg_dmabuf_mr, OF_OBJECT, 0)
UNSUPPORTED(ibv_resolve_eth_l2_from_gid, OF_CONTEXT, -EOPNOTSUPP)
UNSUPPORTED(ibv_alloc_dmah, OF_CONTEXT, 0)
UNSUPPORTED(ibv_reg_mr_ex, OF_OBJECT, 0)
UNSUPPORTED(ibv_dm_export_dmabuf_fd, OF_OBJECT, -1)
UNSUPPORTED(ibv_alloc_buf, OF_OBJECT, 0)
UNSUPPORTED(ibv_reg_buf_mr, OF_OBJECT, 0)
UNSUPPORTED(_ibv_query_comp_cntr_caps, OF_CONTEXT, EOPNOTSUPP)
UNSUPPORTED(ibv_create_comp_cntr, OF_CONTEXT, 0)
UNSUPPORTED(ibv_qp_attach_comp_cntr, OF_OBJECT, EOPNOTSUPP)
