/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates UARs, completion channels and completion queues. */
#include <errno.h>
#include <rdma/mlx5-abi.h>
#include <unistd.h>

#include "device/queue.h"
#include "kernel/memory.h"
#include "kernel/uverbs.h"

static void
release_uar(void *object)
{
	struct uar *uar = object;

	context_unmap(uar->object.context, PAGE_FIRST_UAR + uar->object.handle, uar->page,
		      getpagesize());
}

int
uverbs_alloc_uar(struct call *call)
{
	uint64_t type = call_number(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE), page;
	struct uar *uar;

	if (type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF && type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return -EOPNOTSUPP;
	uar = call_create(call, KIND_UAR, sizeof(*uar));
	if (!uar)
		return -ENOMEM;
	page = PAGE_FIRST_UAR + uar->object.handle;
	uar->page = context_map(call->context, page, getpagesize());
	if (!uar->page) {
		object_destroy(uar);
		return -ENOMEM;
	}
	uar->object.release = release_uar;
	uar->write_combining = type == MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF;
	call_reply_handle(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, uar->object.handle);
	call_reply_number(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, page * getpagesize());
	call_reply_number(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, getpagesize());
	call_reply_number(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uar->object.handle);
	return 0;
}

static void
release_channel(void *object)
{
	struct channel *channel = object;

	descriptor_assign(channel->file.program_fd, NULL);
	close(channel->file.model_fd);
}

int
uverbs_create_channel(struct call *call)
{
	struct channel *channel = call_create(call, KIND_CHANNEL, sizeof(*channel));
	int ret;

	if (!channel)
		return -ENOMEM;
	ret = event_file_open(&channel->file);
	if (ret == 0) {
		channel->object.release = release_channel;
		ret = descriptor_assign(channel->file.program_fd, &channel->object);
		if (ret)
			close(channel->file.program_fd);
	}
	if (ret)
		object_destroy(channel);
	else
		call_reply_number(call, UVERBS_ATTR_CORE_OUT, channel->file.program_fd);
	return ret;
}

static int
check_cq(struct call *call, const struct mlx5_ib_create_cq *request, uint64_t size)
{
	const uint32_t core_flags =
		IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	const uint32_t flags = MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX |
			       MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD |
			       MLX5_IB_CREATE_CQ_FLAGS_REAL_TIME_TS;

	if (call_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) & ~core_flags ||
	    request->flags & ~flags || !(request->flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) ||
	    request->reserved0 || request->reserved1)
		return -EINVAL;
	if (request->flags != MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)
		return -EOPNOTSUPP;
	if (size > CQ_MAX_ENTRIES || size & (size - 1) ||
	    call_number(call, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR) >= CQ_VECTORS ||
	    (request->cqe_size != sizeof(struct cqe) &&
	     request->cqe_size != 2 * sizeof(struct cqe)))
		return -EINVAL;
	if (request->cqe_comp_en &&
	    (!port_read(call->port, SET_CQE_COMPRESSION) ||
	     request->cqe_size != sizeof(struct cqe) ||
	     !(request->cqe_comp_res_format == MLX5_IB_CQE_RES_FORMAT_HASH ||
	       request->cqe_comp_res_format == MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX)))
		return -EOPNOTSUPP;
	if (!memory_is_mapped(request->buf_addr, size * request->cqe_size))
		return -EFAULT;
	return doorbell_record_check(request->db_addr);
}

int
uverbs_create_cq(struct call *call)
{
	uint64_t size = call_number(call, UVERBS_ATTR_CREATE_CQ_CQE) + 1;
	struct mlx5_ib_create_cq request;
	struct object *channel = NULL;
	struct uar *uar;
	struct cq *cq;
	int ret;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	ret = check_cq(call, &request, size);
	if (ret)
		return ret;
	if (call_attr(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL)) {
		channel = descriptor_owner(call_number(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL));
		if (!channel || channel->kind != KIND_CHANNEL)
			return -EBADF;
	}
	/* libmlx5 goes on without a UAR if its allocation fails, and a kernel then has none either.
	 */
	uar = call_object_by_handle(call, request.uar_page_index, KIND_UAR);
	if (!uar)
		return -EINVAL;
	cq = call_create(call, KIND_CQ, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	object_use(cq, uar);
	if (channel)
		object_use(cq, channel);
	cq->uar = uar;
	cq->channel = (struct channel *)channel;
	cq->ring = (uint8_t *)(uintptr_t)request.buf_addr;
	cq->records = (record_t *)(uintptr_t)request.db_addr;
	cq->records[CQ_RECORD_ARM] = CQ_ARM_TAKEN;
	cq->size = size;
	cq->stride = request.cqe_size;
	cq->compresses = request.cqe_comp_en;
	cq->minis_have_stride = request.cqe_comp_res_format == MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX;
	cq->may_overrun =
		call_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	cq->user_handle = call_number(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
	cq->fired_sequence = -1;
	call_reply_handle(call, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->object.handle);
	call_reply_number(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, size - 1);
	call_reply_number(call, UVERBS_ATTR_UHW_OUT, cq->object.handle);
	return 0;
}
