/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes calls that rove0 does not support, each twice, and the probes that libraries make. */

#include <infiniband/verbs.h>

int
main(void)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_qp_init_attr raw = {.qp_type = IBV_QPT_RAW_PACKET};
	int succeeded = ibv_reg_dmabuf_mr(pd, 0, 1, 0, -1, 0) != NULL;

	for (int i = 0; i < 2; i++) {
		succeeded += ibv_alloc_null_mr(pd) != NULL;
		succeeded += ibv_import_pd(context, 0) != NULL;
		succeeded += ibv_create_qp(pd, &raw) != NULL;
		succeeded += ibv_create_cq(context, 1, NULL, NULL, -1) != NULL;
	}
	return succeeded;
}
