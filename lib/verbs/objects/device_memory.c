/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory on the adapter, where the device has one. */

#include "objects/objects.h"

/* What Rove's allocations are aligned to. */
#define LOG_ALIGNMENT 6

static int
release(struct vb_object *object)
{
	return rove_dm_free(((struct vb_dm *)object)->rove);
}

static int
copy_to(struct ibv_dm *ibv, uint64_t offset, const void *from, size_t length)
{
	struct vb_dm *dm = VB(dm, ibv);

	return VB_CALL(dm, rove_dm_write(dm->rove, offset, from, length));
}

static int
copy_from(void *to, struct ibv_dm *ibv, uint64_t offset, size_t length)
{
	struct vb_dm *dm = VB(dm, ibv);

	return VB_CALL(dm, rove_dm_read(dm->rove, offset, to, length));
}

static struct ibv_dm *
alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	static const struct vb_class class = {.release = release};
	struct vb_dm *dm;
	int ret;

	if (attr->comp_mask != 0 || attr->log_align_req > LOG_ALIGNMENT)
		return vb_refuse_object(EINVAL, "device memory is aligned to 64 bytes at most");
	dm = vb_object_begin(sizeof(*dm), &class, NULL);
	if (dm == NULL)
		return NULL;
	dm->ibv = (struct ibv_dm){context, .memcpy_to_dm = copy_to, .memcpy_from_dm = copy_from};
	ret = vb_check(rove_dm_alloc(vb_process.device, attr->length, &dm->rove));
	return vb_object_end(&dm->object, &dm->ibv, ret);
}

static int
free_dm(struct ibv_dm *dm)
{
	return vb_object_destroy(&VB(dm, dm)->object);
}

void
vb_device_memory_ops(struct verbs_context *verbs)
{
	verbs->alloc_dm = alloc_dm;
	verbs->free_dm = free_dm;
}
