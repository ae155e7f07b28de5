/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory on the adapter, from which frames can be sent. */

#ifndef MDV_DEVICE_MEMORY_H
#define MDV_DEVICE_MEMORY_H

#include "mr.h"

struct mdv_device_memory {
	const struct mdv_adapter *adapter;
	struct mdv_mr_table *mrs;
	pthread_mutex_t lock;
	LIST_HEAD(, mdv_dm_block) blocks;
};

void mdv_dm_init(struct mdv_device_memory *dm, const struct mdv_adapter *adapter,
		 struct mdv_mr_table *mrs);
void mdv_dm_fini(struct mdv_device_memory *dm);

/* The contracts are those of rte_pmd_mlx5dv_dm_*(). */
int mdv_dm_alloc(struct mdv_device_memory *dm, size_t len, void **addr);
int mdv_dm_free(struct mdv_device_memory *dm, void *addr);
int mdv_dm_write(struct mdv_device_memory *dm, void *dst, const void *src, size_t len);
int mdv_dm_read(struct mdv_device_memory *dm, void *dst, const void *src, size_t len);

#endif
